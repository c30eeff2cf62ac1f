package ordering

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"heddle/internal/model"
)

// TwoPass keeps a job queue per worker. Pass 1 rebuilds the queues after each submission, and pass 2 reassigns a queue
// whose running job exceeds its estimate. Estimates depend only on input size (SecondsBySize).
type TwoPass struct {
	workers []*worker
	planned map[uint64]bool
}

type worker struct {
	// running.ID is 0 while the worker is idle.
	running model.Job
	queue   []model.Job
	// rebalanced is true once pass 2 has reassigned queue during the running job.
	rebalanced bool
}

func (w *worker) computeOverrunSeconds(now time.Time) float64 {
	return now.Sub(w.running.StartedAt).Seconds() - w.running.Estimate.SecondsBySize
}

func (w *worker) computeLoadSeconds(now time.Time) (seconds float64) {
	if w.running.ID != 0 {
		// The 1 ms minimum ranks an overrunning worker as more loaded than an idle one.
		seconds = max(-w.computeOverrunSeconds(now), 1e-3)
	}
	for _, job := range w.queue {
		seconds += job.Estimate.SecondsBySize
	}
	return seconds
}

// PlanAdmission implements Policy.
func (t *TwoPass) PlanAdmission(now time.Time, q Queue) Plan {
	sortedJobs := sortJobsBy(q.Waiting, func(job model.Job) float64 { return -job.Estimate.SecondsBySize })
	if t.syncWorkers(q) || slices.ContainsFunc(sortedJobs, func(job model.Job) bool { return !t.planned[job.ID] }) {
		t.runFirstPass(now, sortedJobs)
	}
	t.runSecondPass(now)
	next := map[uint64]bool{}
	for _, w := range t.workers {
		if w.running.ID == 0 && len(w.queue) > 0 {
			next[w.queue[0].ID] = true
		}
	}
	sortedJobs = sortJobsBy(sortedJobs, func(job model.Job) float64 {
		if next[job.ID] {
			return 0
		}
		return 1
	})
	return Plan{SortedJobs: sortedJobs, AdmitCount: min(len(next), q.computeAdmitCount(now)), Reason: "it is next on a free worker's list"}
}

// syncWorkers updates t.workers from q, and reports whether their queues must be rebuilt.
func (t *TwoPass) syncWorkers(q Queue) (stale bool) {
	// Cap the worker count at the job count.
	if count := min(q.WorkerCount, len(q.Waiting)+len(q.Running)); len(t.workers) < count || len(t.workers) > q.WorkerCount {
		t.workers, stale = t.workers[:min(len(t.workers), count)], true
		for len(t.workers) < count {
			t.workers = append(t.workers, new(worker))
		}
	}
	unassigned, waiting := map[uint64]model.Job{}, map[uint64]bool{}
	for _, job := range q.Running {
		unassigned[job.ID] = job
	}
	for _, job := range q.Waiting {
		waiting[job.ID] = true
	}
	maps.DeleteFunc(t.planned, func(id uint64, _ bool) bool { return !waiting[id] })
	assignJob := func(w *worker, id uint64) {
		w.running, w.rebalanced = unassigned[id], w.rebalanced && id == w.running.ID
		delete(unassigned, id)
	}
	for _, w := range t.workers {
		assignJob(w, w.running.ID)
		if w.running.ID == 0 && len(w.queue) > 0 {
			assignJob(w, w.queue[0].ID)
		}
		w.queue = slices.DeleteFunc(w.queue, func(job model.Job) bool { return !waiting[job.ID] })
	}
	for _, job := range q.Running {
		if _, isUnassigned := unassigned[job.ID]; isUnassigned {
			if i := slices.IndexFunc(t.workers, func(w *worker) bool { return w.running.ID == 0 }); i >= 0 {
				assignJob(t.workers[i], job.ID)
				stale = true
			}
		}
	}
	return stale
}

func (t *TwoPass) runFirstPass(now time.Time, longestFirst []model.Job) {
	t.planned = map[uint64]bool{}
	loads := make([]float64, len(t.workers))
	for i, w := range t.workers {
		w.queue, w.rebalanced = nil, false
		loads[i] = w.computeLoadSeconds(now)
	}
	for _, job := range longestFirst {
		leastLoadedIndex := slices.Index(loads, slices.Min(loads))
		t.workers[leastLoadedIndex].queue, t.planned[job.ID] = append(t.workers[leastLoadedIndex].queue, job), true
		loads[leastLoadedIndex] += job.Estimate.SecondsBySize
	}
}

func (t *TwoPass) runSecondPass(now time.Time) {
	byLoad := slices.SortedStableFunc(slices.Values(t.workers), func(a, b *worker) int { return cmp.Compare(b.computeLoadSeconds(now), a.computeLoadSeconds(now)) })
	for i, w := range byLoad {
		if i+1 < len(byLoad) && w.running.ID != 0 && !w.rebalanced && len(w.queue) > 0 && w.computeOverrunSeconds(now) > 0 {
			byLoad[i+1].queue, w.queue, w.rebalanced = append(byLoad[i+1].queue, w.queue...), nil, true
		}
	}
}
