package queue

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"heddle/coordinator/queue/runner"
	"heddle/internal/job"
)

// storeQueuedJob returns a function that applies a transition to a new Queued job, and returns the stored result.
func storeQueuedJob(t *testing.T) func(transition) job.Job {
	s, err := openStore(filepath.Join(t.TempDir(), "jobs.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.db.Close()) })
	require.NoError(t, s.insertBatch(func(tx *bbolt.Tx) error { return insertJob(tx, &job.Job{State: job.Queued}) }))
	return func(apply transition) job.Job {
		_, _, err := s.applyTransition(1, apply)
		require.NoError(t, err)
		j, err := s.getJob(1)
		require.NoError(t, err)
		return j
	}
}

func incrementStepCount(j *job.Job) { j.CompletedStepCount++ }

func TestMarkRunningSetsStartTimeOnceAndClearsRetryError(t *testing.T) {
	apply := storeQueuedJob(t)
	queued := apply(recordRetry(errors.New("safe mode")))
	require.Equal(t, job.Job{ID: 1, State: job.Queued, Error: "safe mode"}, queued)

	started := apply(markRunning(incrementStepCount))
	require.NotZero(t, started.StartedAt)
	require.Equal(t, job.Job{ID: 1, State: job.Running, StartedAt: started.StartedAt, CompletedStepCount: 1}, started)
	require.Equal(t, job.Running, apply(recordRetry(errors.New("standby"))).State)
	started.CompletedStepCount = 2
	require.Equal(t, started, apply(markRunning(incrementStepCount)))
}

func TestRequestKillLeavesStateUnchanged(t *testing.T) {
	apply := storeQueuedJob(t)
	for _, expected := range []bool{false, true} {
		var wasRequested bool
		require.Equal(t, job.Job{ID: 1, State: job.Queued, KillRequested: true}, apply(requestKill(&wasRequested)))
		require.Equal(t, expected, wasRequested)
	}
}

func TestMarkFinishedSelectsImmutableFinalState(t *testing.T) {
	cleanupErr := errors.New("permission denied")
	for _, c := range []struct {
		jobErr, cleanupErr error
		state              job.State
		message            string
	}{
		{nil, nil, job.Succeeded, ""},
		{nil, cleanupErr, job.Succeeded, "Cleanup failed: permission denied"},
		{errors.New("exit 3"), cleanupErr, job.Failed, "exit 3\nCleanup failed: permission denied"},
		{fmt.Errorf("app was %w", runner.ErrKilled), nil, job.Killed, "app was killed"},
	} {
		apply := storeQueuedJob(t)
		apply(recordRetry(errors.New("safe mode")))
		finished := apply(markFinished(c.jobErr, c.cleanupErr))
		require.NotZero(t, finished.FinishedAt)
		require.Equal(t, job.Job{ID: 1, State: c.state, Error: c.message, FinishedAt: finished.FinishedAt}, finished)
		for _, next := range []transition{markRunning(incrementStepCount), recordRetry(cleanupErr), requestKill(new(bool)), markFinished(cleanupErr, nil)} {
			require.Equal(t, finished, apply(next))
		}
	}
}
