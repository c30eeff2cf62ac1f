package trace

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

const maxRunningAttempts = 100_000

// eventFields is the union of the fields used from all job history event types.
type eventFields struct {
	JobID         string    `json:"jobid" avro:"jobid"`
	AttemptID     string    `json:"attemptId" avro:"attemptId"`
	SubmitTime    int64     `json:"submitTime" avro:"submitTime"`
	LaunchTime    int64     `json:"launchTime" avro:"launchTime"`
	StartTime     int64     `json:"startTime" avro:"startTime"`
	FinishTime    int64     `json:"finishTime" avro:"finishTime"`
	TotalMaps     int64     `json:"totalMaps" avro:"totalMaps"`
	TotalReduces  int64     `json:"totalReduces" avro:"totalReduces"`
	Counters      *counters `json:"counters" avro:"counters"`
	TotalCounters *counters `json:"totalCounters" avro:"totalCounters"`
}

type counters struct {
	Groups []struct {
		Name   string `json:"name" avro:"name"`
		Counts []struct {
			Name  string `json:"name" avro:"name"`
			Value int64  `json:"value" avro:"value"`
		} `json:"counts" avro:"counts"`
	} `json:"groups" avro:"groups"`
}

// getValue returns the built-in Hadoop counter name, or 0. It skips user-defined groups, which may reuse the same names.
func (c *counters) getValue(name string) int64 {
	for _, group := range c.Groups {
		if !strings.HasPrefix(group.Name, "org.apache.hadoop.mapred") && group.Name != "FileSystemCounters" {
			continue
		}
		for _, count := range group.Counts {
			if count.Name == name {
				return max(count.Value, 0)
			}
		}
	}
	return 0
}

// addToJob adds the byte counters to job. It uses BYTES_READ and BYTES_WRITTEN if they exceed the HDFS counters, as for non-HDFS data.
func (c *counters) addToJob(job *Job) error {
	if c == nil {
		return nil
	}
	return errors.Join(
		addChecked(&job.InputBytes, max(c.getValue("HDFS_BYTES_READ"), c.getValue("BYTES_READ"))),
		addChecked(&job.ShuffleBytes, c.getValue("REDUCE_SHUFFLE_BYTES")),
		addChecked(&job.OutputBytes, max(c.getValue("HDFS_BYTES_WRITTEN"), c.getValue("BYTES_WRITTEN"))))
}

type jobBuilder struct {
	job                 Job
	submitted, launched optionalInt
	attemptStarts       map[string]optionalInt
	maps, reduces       durationStats
}

func (h *jobBuilder) applyEvent(kind string, e *eventFields) error {
	toTimestamp := func(millis int64) optionalInt { return optionalInt{value: max(millis, 0)}.toTimestamp() }
	switch kind {
	case "JOB_SUBMITTED":
		if h.job.Name != "" {
			return errors.New("duplicate JOB_SUBMITTED event: store each job's history in its own file")
		}
		h.job.Name = e.JobID
		fallthrough
	case "JOB_INFO_CHANGED":
		h.submitted = cmp.Or(h.submitted, toTimestamp(e.SubmitTime))
	case "JOB_INITED":
		if max(e.TotalMaps, e.TotalReduces) > maxTasks {
			return errTooManyTasks
		}
		h.launched, h.job.MapCount, h.job.ReduceCount = toTimestamp(e.LaunchTime), int(max(e.TotalMaps, 0)), int(max(e.TotalReduces, 0))
	case "MAP_ATTEMPT_STARTED", "REDUCE_ATTEMPT_STARTED":
		if len(h.attemptStarts) >= maxRunningAttempts || len(e.AttemptID) > maxIDBytes {
			return fmt.Errorf("exceeded the limit of %d attempts running concurrently or %d bytes per attemptId: %d attempts running, attemptId of %d bytes", maxRunningAttempts, maxIDBytes, len(h.attemptStarts), len(e.AttemptID))
		}
		h.attemptStarts[strings.Clone(e.AttemptID)] = toTimestamp(e.StartTime)
	case "MAP_ATTEMPT_FINISHED":
		return h.maps.addDuration(computeElapsed(h.removeAttempt(e.AttemptID), toTimestamp(e.FinishTime)), 1)
	case "REDUCE_ATTEMPT_FINISHED":
		return h.reduces.addDuration(computeElapsed(h.removeAttempt(e.AttemptID), toTimestamp(e.FinishTime)), 1)
	case "MAP_ATTEMPT_FAILED", "MAP_ATTEMPT_KILLED", "REDUCE_ATTEMPT_FAILED", "REDUCE_ATTEMPT_KILLED":
		h.removeAttempt(e.AttemptID)
	case "TASK_FINISHED": // the only counters available without a JOB_FINISHED event
		return e.Counters.addToJob(&h.job)
	case "JOB_FINISHED":
		if e.TotalCounters != nil {
			h.job.InputBytes, h.job.ShuffleBytes, h.job.OutputBytes = 0, 0, 0
		}
		return e.TotalCounters.addToJob(&h.job)
	}
	return nil
}

func (h *jobBuilder) removeAttempt(attempt string) optionalInt {
	defer delete(h.attemptStarts, attempt)
	return h.attemptStarts[attempt]
}

func (h *jobBuilder) emitJob(visit func(Job) error) (err error) {
	submitted := cmp.Or(h.submitted, h.launched)
	if h.job.Name == "" || !submitted.valid {
		return fmt.Errorf("%w (a JOB_SUBMITTED event)", errNoSubmitTime)
	}
	h.job.MapTime, h.job.ReduceTime = h.maps.computeMean(), h.reduces.computeMean()
	if h.job.SubmitTime, err = submitted.millisToDuration(); err != nil {
		return err
	}
	return visit(h.job)
}
