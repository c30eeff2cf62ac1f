package queue

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"heddle/coordinator/policy/offload"
	"heddle/coordinator/queue/runner"
	"heddle/internal/config"
	"heddle/internal/job"
	"heddle/internal/wait"
)

const (
	retryInterval = 2 * time.Second
	// retryTimeout is how long starting or cleaning up a job is retried after transient errors.
	retryTimeout = 30 * time.Minute
	// pathCheckTTL is how long the path check at submission remains valid.
	pathCheckTTL = time.Second
)

// jobController drives one job through the state machine.
type jobController struct {
	// Job is the stored job as of the last transition.
	job.Job
	queue *Queue
	// stepsSucceeded is true once every step is done. The output is then never removed.
	stepsSucceeded bool
	// endSubmission tells the scheduler to stop waiting for this job's SubmitJob call. It is nil if no policy schedules the job.
	endSubmission func()
}

// runJob executes pending and reports whether its final state was stored. jobCtx is canceled when the job is killed, daemonCtx on shutdown.
func (c *jobController) runJob(daemonCtx, jobCtx context.Context, pending *pendingJob) (finished bool) {
	q := c.queue
	execution := runner.Execution{
		Job: &c.Job, Target: q.clusters[pending.cluster], Storage: q.clusters[config.StorageCluster], Scheduler: q.scheduler,
		SaveProgress: func(mutate func(*job.Job)) error { return c.applyTransition(markRunning(mutate)) },
	}
	var jobErr, cleanupErr error
	if c.Job, jobErr = q.store.getJob(pending.id); jobErr == nil {
		execution.Dir = q.getJobDir(c.Tag)
		jobErr = c.retryOperation(jobCtx, func() error { return c.runSteps(jobCtx, execution) })
	}
	if c.endSubmission != nil {
		c.endSubmission()
	}
	if jobErr != nil && c.stepsSucceeded {
		jobErr = fmt.Errorf("%w\nThe job's output is in %s", jobErr, runner.GetStepOutput(&c.Job))
	}
	if c.State == job.Running {
		cleanupErr = c.retryOperation(daemonCtx, func() error { return execution.CleanUpJob(daemonCtx, jobErr, c.stepsSucceeded) })
	}
	for daemonCtx.Err() == nil {
		err := c.applyTransition(markFinished(jobErr, cleanupErr))
		if err == nil {
			q.log.WithField("error", c.Error).Infof("job %d %s", pending.id, c.State)
			c.removeUploads()
			return true
		}
		q.log.WithError(err).Errorf("failed to persist the final state of job %d", pending.id)
		_ = wait.Sleep(daemonCtx, retryInterval) // The loop condition tests for cancellation.
	}
	return false
}

func (c *jobController) runSteps(ctx context.Context, execution runner.Execution) error {
	steps, err := execution.Target.BuildSteps(&c.Job, c.queue.catalog)
	if err != nil {
		return err
	}
	var evictions <-chan offload.ClusterRole
	if c.endSubmission != nil && c.CompletedStepCount < len(steps) && !c.KillRequested {
		placements := c.queue.scheduler.SubmitJob(execution.DescribeJob(ctx, steps, c.Cluster == c.queue.offloadCluster))
		defer func() { c.queue.scheduler.FinishJob(c.ID, c.listSuccessfulAppIDs()) }()
		c.endSubmission()
		select {
		case role := <-placements:
			if role == offload.Storage {
				evictions = placements
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	for c.CompletedStepCount < len(steps) {
		if c.KillRequested {
			return runner.ErrKilled
		}
		if c.State == job.Queued && c.Output != "" && time.Since(c.AcceptedAt) > pathCheckTTL {
			if err := execution.Target.CheckPaths(c.Spec); err != nil {
				return err
			}
		}
		step := steps[c.CompletedStepCount]
		if err := execution.SelectRunner(step, evictions).RunStep(ctx, step); err != nil {
			return err
		}
		if err := execution.SaveProgress(func(j *job.Job) { j.CompletedStepCount++ }); err != nil {
			return err
		}
	}
	c.stepsSucceeded = true
	return execution.CommitOutput(ctx)
}

// retryOperation repeats operation after transient errors, for up to retryTimeout or until ctx is canceled.
func (c *jobController) retryOperation(ctx context.Context, operation func() error) error {
	var firstFailureTime time.Time
	for {
		start := time.Now()
		err := operation()
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// A long attempt is assumed to have made progress, so it restarts the timeout.
		if firstFailureTime.IsZero() || time.Since(start) > retryTimeout/10 {
			firstFailureTime = time.Now()
		}
		if err == nil || errors.Is(err, runner.ErrKilled) || runner.IsPermanent(err) || time.Since(firstFailureTime) > retryTimeout {
			return err
		}
		if c.Error != err.Error() {
			log := c.queue.log.WithError(err)
			// The stored error is informational, so the retry does not depend on it.
			if saveErr := c.applyTransition(recordRetry(err)); saveErr != nil {
				log = log.WithField("save_error", saveErr)
			}
			log.Warnf("retrying job %d after a transient error", c.ID)
		}
		if err := wait.Sleep(ctx, retryInterval); err != nil {
			return err
		}
	}
}

func (c *jobController) applyTransition(apply transition) error {
	j, prunedTag, err := c.queue.store.applyTransition(c.ID, apply)
	if err != nil {
		return err
	}
	c.Job = j
	if prunedTag != "" {
		c.queue.removeJobDir(prunedTag)
	}
	return nil
}

func (c *jobController) removeUploads() {
	for _, name := range c.Files {
		if err := os.Remove(filepath.Join(c.queue.getJobDir(c.Tag), runner.FilesDir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			c.queue.log.WithError(err).Warnf("failed to remove an upload of job %d: it remains until the job is pruned", c.ID)
		}
	}
}

// listSuccessfulAppIDs returns the IDs of the job's non-superseded applications, or nil unless every step succeeded.
func (c *jobController) listSuccessfulAppIDs() (ids []string) {
	for i, app := range c.Applications {
		if c.stepsSucceeded && !job.IsSuperseded(c.Applications, i) {
			ids = append(ids, app.ID)
		}
	}
	return ids
}

// transition is an edge of the job state machine. Only store.applyTransition applies one, and never to a job in a final state.
//
//	Queued, Running --markRunning--> Running
//	Queued, Running --markFinished--> Succeeded, Failed or Killed
//	recordRetry and requestKill leave the state unchanged.
type transition func(*job.Job)

// markRunning records the progress that mutate makes, and clears the error of the previous attempt.
func markRunning(mutate func(*job.Job)) transition {
	return func(j *job.Job) {
		j.State, j.Error = job.Running, ""
		if j.StartedAt.IsZero() {
			j.StartedAt = time.Now()
		}
		mutate(j)
	}
}

func recordRetry(transientErr error) transition {
	return func(j *job.Job) { j.Error = transientErr.Error() }
}

func requestKill(wasRequested *bool) transition {
	return func(j *job.Job) { *wasRequested, j.KillRequested = j.KillRequested, true }
}

// markFinished selects the final state by jobErr. cleanupErr is only reported.
func markFinished(jobErr, cleanupErr error) transition {
	return func(j *job.Job) {
		j.State, j.Error, j.FinishedAt = job.Succeeded, "", time.Now()
		if jobErr != nil {
			j.State, j.Error = job.Failed, jobErr.Error()
		}
		if errors.Is(jobErr, runner.ErrKilled) {
			j.State = job.Killed
		}
		if cleanupErr != nil {
			j.Error = strings.TrimSpace(j.Error + "\nCleanup failed: " + cleanupErr.Error())
		}
	}
}
