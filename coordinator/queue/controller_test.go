package queue

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/coordinator/policy/offload"
	"heddle/coordinator/queue/runner"
	"heddle/internal/job"
	"heddle/internal/model"
)

type fakeScheduler struct {
	runner.OffloadScheduler
	openSubmissionCount atomic.Int64
	placements          chan offload.ClusterRole
	submitted, finished chan uint64
}

func (s *fakeScheduler) BeginSubmission() func() {
	s.openSubmissionCount.Add(1)
	return sync.OnceFunc(func() { s.openSubmissionCount.Add(-1) })
}

func (s *fakeScheduler) SubmitJob(j model.Job) <-chan offload.ClusterRole {
	s.submitted <- j.ID
	return s.placements
}

func (s *fakeScheduler) FinishJob(id uint64, _ []string) { s.finished <- id }

func TestScheduledJobStartsOnlyAfterPlacement(t *testing.T) {
	r := newFixture(t, 1)
	scheduler := &fakeScheduler{placements: make(chan offload.ClusterRole), submitted: make(chan uint64, 1), finished: make(chan uint64, 1)}
	r.stopQueue()
	r.scheduler = scheduler
	r.startQueue()

	killed := r.submitScript("echo a >>started")
	require.Equal(t, killed.ID, <-scheduler.submitted)
	require.NoError(t, r.KillJob(t.Context(), killed.ID))
	require.Equal(t, killed.ID, <-scheduler.finished)
	require.Equal(t, job.Killed, r.waitForCompletion(killed).State)

	placed := r.submitScript("echo b >>started")
	require.Equal(t, placed.ID, <-scheduler.submitted)
	scheduler.placements <- offload.Compute
	require.Equal(t, placed.ID, <-scheduler.finished)
	require.Equal(t, job.Succeeded, r.waitForCompletion(placed).State)
	require.Equal(t, "b\n", r.readFile("started"))
	require.Zero(t, scheduler.openSubmissionCount.Load())
}
