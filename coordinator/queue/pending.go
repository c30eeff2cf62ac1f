package queue

import (
	"context"
	"slices"

	"heddle/internal/job"
)

// pendingQueue holds every unfinished job, from its acceptance until its final state is stored. It is not safe for concurrent use.
type pendingQueue struct {
	jobs       map[uint64]*pendingJob
	idByOutput map[outputKey]uint64
	clusters   map[string]*clusterFIFO
	// wake signals that popStartable may return a job.
	wake chan struct{}
}

type outputKey struct{ cluster, path string }

type clusterFIFO struct {
	waiting                  []*pendingJob
	startedCount, maxStarted int
}

type pendingJob struct {
	id uint64
	outputKey
	// expedited exempts the job from maxStarted.
	expedited bool
	// cancel is nil until the job is started.
	cancel context.CancelCauseFunc
	done   chan struct{}
}

func newPendingQueue() *pendingQueue {
	return &pendingQueue{jobs: map[uint64]*pendingJob{}, idByOutput: map[outputKey]uint64{}, clusters: map[string]*clusterFIFO{}, wake: make(chan struct{}, 1)}
}

func (p *pendingQueue) pushJob(accepted job.Job) {
	j := &pendingJob{id: accepted.ID, outputKey: outputKey{accepted.Cluster, accepted.Output}, done: make(chan struct{})}
	p.jobs[j.id] = j
	if j.path != "" {
		p.idByOutput[j.outputKey] = j.id
	}
	p.clusters[j.cluster].waiting = append(p.clusters[j.cluster].waiting, j)
	p.notifyDispatcher()
}

// popStartable marks the first waiting job of a cluster as started, and returns it. It returns nil if no job may start.
func (p *pendingQueue) popStartable() *pendingJob {
	for _, c := range p.clusters {
		if len(c.waiting) > 0 && (c.startedCount < c.maxStarted || c.waiting[0].expedited) {
			j := c.waiting[0]
			c.waiting, c.startedCount = c.waiting[1:], c.startedCount+1
			return j
		}
	}
	return nil
}

// expediteJob makes the waiting job j the next to start on its cluster.
func (p *pendingQueue) expediteJob(j *pendingJob) {
	c := p.clusters[j.cluster]
	j.expedited = true
	c.waiting = slices.Insert(slices.DeleteFunc(c.waiting, func(other *pendingJob) bool { return other == j }), 0, j)
	p.notifyDispatcher()
}

// removeJob removes the started job j, and closes j.done.
func (p *pendingQueue) removeJob(j *pendingJob) {
	close(j.done)
	delete(p.jobs, j.id)
	delete(p.idByOutput, j.outputKey)
	p.clusters[j.cluster].startedCount--
	p.notifyDispatcher()
}

func (p *pendingQueue) notifyDispatcher() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}
