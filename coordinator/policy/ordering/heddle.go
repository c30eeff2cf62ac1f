package ordering

import (
	"slices"
	"time"

	"heddle/internal/model"
)

// preemptionRatio is the ratio of estimated durations above which a shorter job preempts a longer one.
const preemptionRatio = 2.5

// Heddle sorts a batch longest first, to minimize makespan. Under continuous arrivals it sorts shortest first, and a short job
// may preempt a long one. Aging reduces a job's sort key, so that after MaxWait it sorts first.
type Heddle struct {
	MaxWait time.Duration
	// busySince is the submission time of the first job since the queue was last empty.
	busySince time.Time
}

// PlanAdmission implements Policy.
func (h *Heddle) PlanAdmission(now time.Time, q Queue) Plan {
	allJobs := slices.Concat(q.Running, q.Waiting)
	if len(allJobs) == 0 {
		h.busySince = time.Time{}
		return Plan{}
	}
	if h.busySince.IsZero() {
		h.busySince = allJobs[0].AcceptedAt
	}
	if !slices.ContainsFunc(allJobs, func(job model.Job) bool { return job.Urgent || job.AcceptedAt.Sub(h.busySince) > maxBurstDuration }) {
		return Plan{SortedJobs: sortJobsBy(q.Waiting, getLongestFirstKey), AdmitCount: q.computeAdmitCount(now), Reason: "it is the longest of a batch"}
	}
	computeSortKey := func(job model.Job) float64 {
		secondsUntilOverdue := (h.MaxWait - now.Sub(job.AcceptedAt)).Seconds()
		switch {
		case job.Urgent:
			return 0
		case secondsUntilOverdue <= 0:
			return secondsUntilOverdue
		}
		return job.Estimate.Seconds * secondsUntilOverdue / h.MaxWait.Seconds()
	}
	plan := Plan{SortedJobs: sortJobsBy(q.Waiting, computeSortKey), Deprioritized: map[uint64]bool{}, Reason: "it is the shortest, for its age"}
	// An overdue job is never preempted, and its age does not let it preempt other jobs.
	running := sortJobsBy(q.Running, func(job model.Job) float64 { return -computeSortKey(job) })
	canPreempt := func(long, short model.Job) bool {
		return computeSortKey(long) > 0 && (short.Urgent || computeSortKey(long) > preemptionRatio*short.Estimate.Seconds)
	}
	for _, job := range plan.SortedJobs {
		// Each running job is preempted at most once, longest first.
		if preemptedIndex := len(running) + plan.AdmitCount - q.WorkerCount; preemptedIndex >= 0 && (preemptedIndex >= min(len(running), q.WorkerCount) || !canPreempt(running[preemptedIndex], job)) {
			break
		}
		plan.AdmitCount++
	}
	if active := slices.Concat(running, plan.SortedJobs[:plan.AdmitCount]); len(active) > 0 {
		shortest := sortJobsBy(active, func(job model.Job) float64 { return job.Estimate.Seconds })[0]
		for _, job := range running {
			plan.Deprioritized[job.ID] = job.ID != shortest.ID && canPreempt(job, shortest)
		}
	}
	return plan
}
