package yarn

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"heddle/internal/rest"
)

var taskIDPattern = regexp.MustCompile(`task_\d+_\d+_[mr]_\d+`)

// HistoryClient calls a JobHistory server.
type HistoryClient struct{ api *rest.Client }

// NewHistoryClient returns a client for the JobHistory server at URL base.
func NewHistoryClient(base string, dial rest.Dial, sign rest.Signer) *HistoryClient {
	return &HistoryClient{rest.NewClient(base, dial, nil).WithSigner(sign)}
}

// ToJobID converts an application ID to its MapReduce job ID.
func ToJobID(appID string) string { return strings.Replace(appID, "application_", "job_", 1) }

func buildJobPath(appID string) string { return "/ws/v1/history/mapreduce/jobs/" + ToJobID(appID) }

// Job is Hadoop's record of a finished job.
type Job struct {
	FinishedAt time.Time
	// MapHosts is the host of each map task's successful attempt, indexed by task number.
	MapHosts    []string
	ReduceCount int
	// Uber is true if the tasks ran inside the AM.
	Uber bool
	// AttemptsLost counts task attempts that failed or were killed, for any reason.
	AttemptsLost int
}

// GetJob returns the history record of appID, which must have succeeded.
func (h *HistoryClient) GetJob(ctx context.Context, appID string) (Job, error) {
	var summary struct {
		Job struct {
			FinishTime                                 int64
			Uberized                                   bool
			MapsTotal, ReducesTotal                    int
			FailedMapAttempts, KilledMapAttempts       int
			FailedReduceAttempts, KilledReduceAttempts int
		}
	}
	if err := h.api.Get(ctx, buildJobPath(appID), nil, &summary); err != nil {
		return Job{}, err
	}
	s := summary.Job
	job := Job{
		FinishedAt: time.UnixMilli(s.FinishTime), ReduceCount: s.ReducesTotal, Uber: s.Uberized,
		AttemptsLost: s.FailedMapAttempts + s.KilledMapAttempts + s.FailedReduceAttempts + s.KilledReduceAttempts,
	}
	for number := range s.MapsTotal {
		succeeded, err := h.findAttempt(ctx, appID, fmt.Sprintf("task_%s_m_%06d", strings.TrimPrefix(appID, "application_"), number), "SUCCEEDED")
		if err != nil {
			return Job{}, err
		}
		job.MapHosts = append(job.MapHosts, parseHost(succeeded.NodeHTTPAddress))
	}
	return job, nil
}

type taskAttempt struct {
	State, NodeHTTPAddress, Diagnostics string
	StartTime                           int64
	Progress                            float64
}

type attemptsReply struct {
	TaskAttempts orEmpty[struct{ TaskAttempt jsonList[taskAttempt] }]
}

func (h *HistoryClient) findAttempt(ctx context.Context, appID, taskID, state string) (taskAttempt, error) {
	var reply attemptsReply
	if err := h.api.Get(ctx, buildJobPath(appID)+"/tasks/"+taskID+"/attempts", nil, &reply); err != nil {
		return taskAttempt{}, err
	}
	for _, attempt := range reply.TaskAttempts.value.TaskAttempt {
		if attempt.State == state {
			return attempt, nil
		}
	}
	return taskAttempt{}, fmt.Errorf("%s has no attempt in state %s", taskID, state)
}

// GetTaskDiagnostics returns the diagnostics of the failed task named in o.Diagnostics, or "" if no task is named.
func (h *HistoryClient) GetTaskDiagnostics(ctx context.Context, o AppStatus) (string, error) {
	task := taskIDPattern.FindString(o.Diagnostics)
	if task == "" {
		return "", nil
	}
	failed, err := h.findAttempt(ctx, o.ID, task, "FAILED")
	return failed.Diagnostics, err
}

// Ping returns nil if the JobHistory server responds.
func (h *HistoryClient) Ping(ctx context.Context) error {
	return h.api.Get(ctx, "/ws/v1/history/info", nil, nil)
}

// ListRunTimes returns the run time of each job that succeeded after since, keyed by application ID.
func (h *HistoryClient) ListRunTimes(ctx context.Context, since time.Time) (map[string]time.Duration, error) {
	var reply struct {
		Jobs orEmpty[struct {
			Job jsonList[struct {
				ID                    string
				StartTime, FinishTime int64
			}]
		}]
	}
	query := url.Values{"state": {"SUCCEEDED"}, "finishedTimeBegin": {strconv.FormatInt(since.UnixMilli(), 10)}}
	err := h.api.Get(ctx, "/ws/v1/history/mapreduce/jobs", query, &reply)
	times := map[string]time.Duration{}
	for _, job := range reply.Jobs.value.Job {
		times[strings.Replace(job.ID, "job_", "application_", 1)] = time.Duration(job.FinishTime-job.StartTime) * time.Millisecond
	}
	return times, err
}

// Counters is the resource usage of a finished job's tasks. Intermediate data is not counted,
// because it is read back from the page cache.
type Counters struct {
	CPUTime       time.Duration
	HDFSBytesRead int64
}

// GetCounters returns the counter totals of the finished application appID.
func (h *HistoryClient) GetCounters(ctx context.Context, appID string) (total Counters, err error) {
	var reply struct {
		JobCounters struct {
			CounterGroup jsonList[struct {
				Counter jsonList[struct {
					Name              string
					TotalCounterValue int64
				}]
			}]
		}
	}
	err = h.api.Get(ctx, buildJobPath(appID)+"/counters", nil, &reply)
	for _, group := range reply.JobCounters.CounterGroup {
		for _, c := range group.Counter {
			switch c.Name {
			case "HDFS_BYTES_READ":
				total.HDFSBytesRead = c.TotalCounterValue
			case "CPU_MILLISECONDS":
				total.CPUTime = time.Duration(c.TotalCounterValue) * time.Millisecond
			}
		}
	}
	return total, err
}
