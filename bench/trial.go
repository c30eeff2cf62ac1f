package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"heddle/bench/record"
	"heddle/internal/agentapi"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/wait"
)

const pollInterval, killTimeout = time.Second, 10 * time.Second

// trial is one run of a dataset's jobs under the backend's current setup.
type trial struct {
	*Dataset
	// id makes this trial's job names and output paths unique.
	id        string
	startedAt time.Time
	monitor   *poolMonitor
	result    record.Trial
	// finishMeasurement adds the CPU time and energy to result.
	finishMeasurement func(*record.Trial) error

	mu sync.Mutex
	// jobStates is keyed by job name.
	jobStates map[string]*jobState
}

// jobState tracks one job's submission and YARN applications.
type jobState struct {
	// tag is the YARN tag of the job's applications, and listedAt is when apps was requested.
	tag      string
	apps     []yarn.AppStatus
	listedAt time.Time
	// submitReturnedAt is when submitToQueue or submitWithClient returned.
	submitReturnedAt time.Time
	submission       submitResult
}

func (s *jobState) hasEnded() bool {
	return s.submission.err != nil || !s.submitReturnedAt.IsZero() && s.listedAt.After(s.submitReturnedAt) &&
		len(s.apps) > 0 && !slices.ContainsFunc(s.apps, func(app yarn.AppStatus) bool { return !app.IsFinal() })
}

// RunTrial submits each job at its due time, to the coordinator's queue if useQueue or else with "hadoop jar", waits for all and verifies their
// output. A failed job is recorded, not returned as an error. After stallTimeout without progress, unfinished jobs are recorded as failed.
func (d *Dataset) RunTrial(ctx context.Context, label string, useQueue bool, stallTimeout time.Duration) (record.Trial, error) {
	t, err := d.newTrial(ctx)
	if err != nil {
		return record.Trial{}, err
	}
	if err = t.runJobs(ctx, time.Now(), label, useQueue, stallTimeout); err == nil {
		err = errors.Join(t.collectJobs(ctx), t.collectVCPUChanges(ctx))
	}
	return t.result, err
}

// newTrial starts the pool monitor and the measurement, which must precede the first submission.
func (d *Dataset) newTrial(ctx context.Context) (t *trial, err error) {
	// YARN converts tags to lower case.
	t = &trial{Dataset: d, id: strings.ToLower(rand.Text()[:8]), jobStates: map[string]*jobState{}}
	for _, job := range d.jobs {
		t.jobStates[job.Name] = &jobState{}
	}
	if d.PoolPlan != nil {
		t.monitor, err = t.newPoolMonitor(ctx)
	}
	if err == nil {
		t.finishMeasurement, err = d.backend.StartMeasurement(ctx)
	}
	return t, err
}

// runJobs runs the jobs, whose due times are relative to startedAt.
func (t *trial) runJobs(ctx context.Context, startedAt time.Time, label string, useQueue bool, stallTimeout time.Duration) error {
	t.startedAt, t.result.Started = startedAt, startedAt
	defer t.killUnfinishedApps(ctx)
	var stopLoad func() error
	if t.LoadGenerator != nil {
		t.result.Storage, stopLoad = t.LoadGenerator.startLoad(ctx)
	}
	submitCtx, stop := context.WithCancel(ctx)
	var clients sync.WaitGroup
	for _, job := range t.jobs {
		clients.Go(func() { t.submitJob(submitCtx, job, useQueue) })
	}
	err := t.waitForJobs(ctx, label, stallTimeout)
	t.result.Seconds = time.Since(startedAt).Seconds()
	if err == nil {
		err = t.finishMeasurement(&t.result)
	}
	stop()
	clients.Wait()
	if stopLoad != nil {
		err = errors.Join(err, stopLoad())
	}
	if t.monitor != nil {
		t.result.Pool = &t.monitor.result
	}
	return err
}

func (t *trial) collectJobs(ctx context.Context) error {
	result := &t.result
	for _, job := range t.jobs {
		jobRecord, err := t.collectJobRecord(ctx, job)
		if err != nil {
			return fmt.Errorf("job %s: %w", job.Name, err)
		}
		if jobRecord.Error != "" {
			// collectJobRecord sets a failed job's Finished to the current time, which can be long after the trial's end.
			jobRecord.Finished = min(jobRecord.Finished, result.Seconds)
		}
		result.Jobs = append(result.Jobs, jobRecord)
		if result.Energy != nil && result.Energy.PowerCurve != nil && t.layout.DiskReadRate > 0 {
			result.Energy.DiskSeconds += float64(job.SumInputBytes()) / float64(t.layout.DiskReadRate) / float64(len(result.VMs))
		}
	}
	return nil
}

func (t *trial) collectVCPUChanges(ctx context.Context) (err error) {
	t.result.VCPUChanges, err = t.backend.ReadVCPUChanges(ctx, t.startedAt)
	slices.SortStableFunc(t.result.VCPUChanges, func(a, b agentapi.AuditEntry) int { return a.Time.Compare(b.Time) })
	return err
}

// killUnfinishedApps kills the applications of a trial that timed out or was interrupted.
func (t *trial) killUnfinishedApps(ctx context.Context) {
	var tags []string
	for _, state := range t.jobStates {
		if state.tag != "" && !state.hasEnded() {
			tags = append(tags, state.tag)
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	for i, clusters := 0, t.layout.YARNClusters(); i < len(clusters) && len(tags) > 0; i++ {
		client := t.env.NewYARNClient(clusters[i])
		apps, err := client.ListUnfinishedApps(ctx)
		for _, app := range apps {
			if slices.ContainsFunc(tags, app.HasTag) {
				err = errors.Join(err, client.KillApp(ctx, app.ID))
			}
		}
		if err != nil {
			t.log.Warnf("jobs may still be running on cluster %s: %v", clusters[i], err)
		}
	}
}

func (t *trial) buildJobName(job *loadedJob) string { return job.Name + "-" + t.id }
func (t *trial) buildOutputPath(job *loadedJob) string {
	return path.Join(t.env.HDFSDir, "output", t.buildJobName(job))
}

func (t *trial) submitJob(ctx context.Context, job *loadedJob, useQueue bool) {
	if wait.Sleep(ctx, time.Until(t.startedAt.Add(job.SubmitOffset))) != nil {
		return
	}
	submitFunc, state := t.submitWithClient, t.jobStates[job.Name]
	if useQueue {
		submitFunc = t.submitToQueue
	}
	result := submitFunc(ctx, job, func(tag string) {
		t.mu.Lock()
		defer t.mu.Unlock()
		state.tag = tag
	})
	t.mu.Lock()
	defer t.mu.Unlock()
	if ctx.Err() == nil {
		state.submission, state.submitReturnedAt = result, time.Now()
	}
}

// waitForJobs returns when every job has ended, or none has made progress for stallTimeout.
func (t *trial) waitForJobs(ctx context.Context, label string, stallTimeout time.Duration) error {
	var clients []*yarn.Client
	for _, cluster := range t.layout.YARNClusters() {
		clients = append(clients, t.env.NewYARNClient(cluster))
	}
	lastProgress, lastProgressAt, lastLoggedAt := 0.0, time.Now(), time.Now()
	var listFailures wait.FailureLogger
	for {
		if err := errors.Join(wait.Sleep(ctx, pollInterval), t.backend.CheckHealth()); err != nil {
			return err
		}
		// A failed request, as during a ResourceManager restart, counts as no progress.
		listFailures.LogFirstError(t.log, t.updateJobApps(ctx, clients), "trial "+label+": listing applications")
		endedCount, dueCount, progress := t.computeProgress()
		shrinking := false
		if t.monitor != nil {
			var err error
			if shrinking, err = t.monitor.pollStatus(ctx); err != nil {
				return err
			}
		}
		if progress != lastProgress || endedCount == dueCount && !shrinking {
			lastProgress, lastProgressAt = progress, time.Now()
		}
		switch {
		case endedCount == len(t.jobs) && !shrinking:
			return nil
		case time.Since(lastProgressAt) > stallTimeout:
			t.log.Warnf("trial %s: stopped: no job made progress within stall_limit %s", label, stallTimeout)
			return nil
		case time.Since(lastLoggedAt) >= progressInterval:
			t.log.Infof("%s: %d of %d jobs done, %.0f%% of the work", label, endedCount, len(t.jobs), progress/float64(len(t.jobs)))
			lastLoggedAt = time.Now()
		}
	}
}

// updateJobApps assigns to each unfinished job the applications that have its tag.
func (t *trial) updateJobApps(ctx context.Context, clients []*yarn.Client) (err error) {
	requestedAt := time.Now()
	var statuses []yarn.AppStatus
	for _, client := range clients {
		apps, listErr := client.ListAppStatuses(ctx)
		statuses, err = append(statuses, apps...), errors.Join(err, listErr)
	}
	if err != nil {
		return err
	}
	slices.SortFunc(statuses, func(a, b yarn.AppStatus) int { return yarn.CompareIDs(a.ID, b.ID) })
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, job := range t.jobs {
		if state := t.jobStates[job.Name]; state.tag != "" && !state.hasEnded() {
			state.listedAt, state.apps = requestedAt, slices.DeleteFunc(slices.Clone(statuses), func(app yarn.AppStatus) bool { return !app.HasTag(state.tag) })
		}
	}
	return nil
}

func (t *trial) computeProgress() (endedCount, dueCount int, progress float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, job := range t.jobs {
		state := t.jobStates[job.Name]
		if state.hasEnded() {
			endedCount++
		}
		if time.Since(t.startedAt) >= job.SubmitOffset {
			dueCount++
		}
		for _, app := range state.apps {
			progress += app.Progress / float64(len(state.apps))
		}
	}
	return endedCount, dueCount, progress
}
