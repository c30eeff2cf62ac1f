package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/job"
	"heddle/internal/linux/process"
	"heddle/internal/rest"
	"heddle/internal/wait"
)

const (
	historyTimeout = 5 * time.Second
	killTimeout    = time.Minute
	// appPollInterval is the polling interval per ResourceManager, independent of the number of running jobs.
	appPollInterval = 250 * time.Millisecond
)

// diagnoseFailure returns nil if status succeeded, otherwise an error with the YARN and JobHistory diagnostics.
func (c *Cluster) diagnoseFailure(ctx context.Context, status yarn.AppStatus) error {
	if status.FinalStatus == "SUCCEEDED" {
		return nil
	}
	cause := status.Diagnostics
	if status.State == "KILLED" {
		return fmt.Errorf("%s was %w in YARN:\n%s", status.ID, ErrKilled, process.FormatOutputTail([]byte(cause)))
	}
	if c.history != nil {
		err := wait.Until(ctx, historyTimeout, appPollInterval, func(ctx context.Context) error {
			task, err := c.history.GetTaskDiagnostics(ctx, status)
			cause += "\n" + task
			return err
		})
		if err != nil {
			c.log.WithError(err).Warnf("failed to read the task diagnostics of %s from the JobHistory server", status.ID)
		}
	}
	return mapreduce.PermanentErrorf("%s failed:\n%s", status.ID, process.FormatOutputTail([]byte(cause)))
}

// syncApplications returns the YARN applications tagged e.Tag, and adds those that a driver submitted to the job record.
func (e Execution) syncApplications(ctx context.Context) ([]yarn.AppStatus, error) {
	statuses, err := e.Target.yarn.ListAppsByTag(ctx, e.Tag)
	if err != nil {
		return nil, err
	}
	return statuses, e.SaveProgress(func(j *job.Job) {
		for _, status := range statuses {
			if !slices.ContainsFunc(j.Applications, func(a job.Application) bool { return a.ID == status.ID }) {
				j.Applications = append(j.Applications, job.Application{ID: status.ID, Step: j.CompletedStepCount})
			}
		}
	})
}

func (e Execution) killApplications(ctx context.Context) error {
	return wait.Until(ctx, killTimeout, appPollInterval, e.requestKills)
}

// requestKills kills the job's unfinished applications, and returns nil only if there were none.
func (e Execution) requestKills(ctx context.Context) error {
	statuses, err := e.syncApplications(ctx)
	for _, status := range slices.DeleteFunc(statuses, yarn.AppStatus.IsFinal) {
		killErr := e.Target.yarn.WithUser(e.User).KillApp(ctx, status.ID)
		err = errors.Join(err, cmp.Or(killErr, fmt.Errorf("application %s is still in state %s after the kill request", status.ID, status.State)))
	}
	return err
}

// waitForFinalStatus blocks until application id of user has finished.
func (c *Cluster) waitForFinalStatus(ctx context.Context, user, id string) (status yarn.AppStatus, err error) {
	defer c.placer.WithdrawApp(c.Name, id)
	for err == nil && !status.IsFinal() {
		if err = c.watcher.waitUntilFinished(ctx, id); err == nil {
			status, err = c.yarn.WithUser(user).GetAppStatus(ctx, id)
		}
	}
	if rest.IsNotFound(err) {
		err = fmt.Errorf("application %s not found in the ResourceManager", id)
	}
	return status, err
}

// appWatcher notifies jobs when their applications finish.
type appWatcher struct {
	mu sync.Mutex
	// nextPoll is the result of the next poll to start. It is nil if there are no waiters.
	nextPoll *pollResult
}

type pollResult struct {
	done       chan struct{}
	unfinished []yarn.AppStatus
	err        error
}

// PollApplications serves the jobs that wait for an application, until ctx is canceled.
func (c *Cluster) PollApplications(ctx context.Context) {
	w := &c.watcher
	var failures wait.FailureLogger
	wait.RunPeriodically(ctx, appPollInterval, func() {
		w.mu.Lock()
		p := w.nextPoll
		w.nextPoll = nil
		w.mu.Unlock()
		if p == nil {
			return
		}
		p.unfinished, p.err = c.yarn.ListUnfinishedApps(ctx)
		if ctx.Err() == nil {
			failures.LogFirstError(c.log, p.err, "cluster "+c.Name+": failed to list unfinished applications")
		}
		close(p.done)
	})
}

// waitUntilFinished blocks until no unfinished application has the given id. It retries while the ResourceManager is unavailable.
func (w *appWatcher) waitUntilFinished(ctx context.Context, id string) error {
	for {
		w.mu.Lock()
		if w.nextPoll == nil {
			w.nextPoll = &pollResult{done: make(chan struct{})}
		}
		p := w.nextPoll
		w.mu.Unlock()
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-p.done:
			if p.err == nil && !slices.ContainsFunc(p.unfinished, func(status yarn.AppStatus) bool { return status.ID == id }) {
				return nil
			}
		}
	}
}
