package queue

import (
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/internal/job"
)

// newTestPendingQueue assigns IDs from 1 to specs. Clusters a and b may each start one job.
func newTestPendingQueue(specs ...job.Spec) *pendingQueue {
	p := newPendingQueue()
	p.clusters["a"], p.clusters["b"] = &clusterFIFO{maxStarted: 1}, &clusterFIFO{maxStarted: 1}
	for i, spec := range specs {
		p.pushJob(job.Job{ID: uint64(i + 1), Spec: spec})
	}
	return p
}

func popAllStartable(p *pendingQueue) (ids []uint64) {
	for j := p.popStartable(); j != nil; j = p.popStartable() {
		ids = append(ids, j.id)
	}
	return ids
}

func TestPendingQueueStartsJobsInFIFOOrderUpToClusterLimit(t *testing.T) {
	a, b := job.Spec{Cluster: "a"}, job.Spec{Cluster: "b"}
	p := newTestPendingQueue(a, a, b, a, b)
	require.ElementsMatch(t, []uint64{1, 3}, popAllStartable(p))
	for _, ids := range [][2]uint64{{1, 2}, {2, 4}, {3, 5}} {
		p.removeJob(p.jobs[ids[0]])
		require.Equal(t, []uint64{ids[1]}, popAllStartable(p))
	}
}

func TestExpeditedJobsBypassClusterLimit(t *testing.T) {
	a := job.Spec{Cluster: "a"}
	p := newTestPendingQueue(a, a, a, a)
	require.Equal(t, []uint64{1}, popAllStartable(p))
	p.expediteJob(p.jobs[3])
	p.expediteJob(p.jobs[4])
	require.Equal(t, []uint64{4, 3}, popAllStartable(p))
	p.removeJob(p.jobs[1])
	p.removeJob(p.jobs[3])
	require.Empty(t, popAllStartable(p), "job 4 counts towards maxStarted")
	p.removeJob(p.jobs[4])
	require.Equal(t, []uint64{2}, popAllStartable(p))
}

func TestRemoveJobReleasesOutputAndNotifiesWaiters(t *testing.T) {
	p := newTestPendingQueue(job.Spec{Cluster: "a", Output: "/out"}, job.Spec{Cluster: "b", Output: "/out"}, job.Spec{Cluster: "b"})
	require.Equal(t, map[outputKey]uint64{{"a", "/out"}: 1, {"b", "/out"}: 2}, p.idByOutput)
	require.Len(t, p.wake, 1)
	<-p.wake
	popAllStartable(p)

	first := p.jobs[1]
	p.removeJob(first)
	require.Equal(t, map[outputKey]uint64{{"b", "/out"}: 2}, p.idByOutput)
	require.NotContains(t, p.jobs, first.id)
	require.Len(t, p.wake, 1)
	select {
	case <-first.done:
	default:
		t.Fatal("done is not closed")
	}
}
