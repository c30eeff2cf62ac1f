// Package ordering selects which of a cluster's queued jobs start next. It implements the heddle policy and those in Raj and Dhinesh Babu,
// "A Two Pass Scheduling Policy based Resource allocation for MapReduce" (ICICT 2014). It does no I/O and reads no clock.
package ordering

import (
	"cmp"
	"slices"
	"time"

	"heddle/internal/model"
)

// A submission burst ends after burstIdleTimeout without a submission, or maxBurstDuration after its first one.
const burstIdleTimeout, maxBurstDuration = 400 * time.Millisecond, 3 * time.Second

// Queue holds one cluster's jobs in submission order. WorkerCount is the concurrency limit.
type Queue struct {
	Waiting, Running []model.Job
	WorkerCount      int
}

func (q Queue) countFreeWorkers() int { return max(q.WorkerCount-len(q.Running), 0) }

// Plan is the result of Policy.PlanAdmission.
type Plan struct {
	// SortedJobs holds all waiting jobs in start order. The first AdmitCount may start now.
	SortedJobs []model.Job
	AdmitCount int
	// Deprioritized holds the IDs of the running jobs that get only otherwise idle CPU.
	Deprioritized map[uint64]bool
	Reason        string
}

// Policy orders one cluster's queue. It must tolerate a Plan that is applied partially or out of order.
type Policy interface {
	PlanAdmission(now time.Time, q Queue) Plan
}

func sortJobsBy(jobs []model.Job, key func(model.Job) float64) []model.Job {
	return slices.SortedStableFunc(slices.Values(jobs), func(a, b model.Job) int { return cmp.Compare(key(a), key(b)) })
}

func getLongestFirstKey(job model.Job) float64 { return -job.Estimate.Seconds }

// computeAdmitCount returns 0 while q is idle and receiving a submission burst, so that the whole burst is sorted.
func (q Queue) computeAdmitCount(now time.Time) int {
	if len(q.Running) == 0 && len(q.Waiting) > 0 &&
		now.Sub(q.Waiting[len(q.Waiting)-1].AcceptedAt) < burstIdleTimeout && now.Sub(q.Waiting[0].AcceptedAt) < maxBurstDuration {
		return 0
	}
	return q.countFreeWorkers()
}

// FCFS starts jobs in submission order.
type FCFS struct{}

// PlanAdmission implements Policy.
func (FCFS) PlanAdmission(_ time.Time, q Queue) Plan {
	return Plan{SortedJobs: q.Waiting, AdmitCount: q.countFreeWorkers(), Reason: "it came first"}
}

// ByDuration sorts jobs by estimated duration.
type ByDuration struct{ LongestFirst bool }

// PlanAdmission implements Policy.
func (p ByDuration) PlanAdmission(now time.Time, q Queue) Plan {
	if p.LongestFirst {
		return Plan{SortedJobs: sortJobsBy(q.Waiting, getLongestFirstKey), AdmitCount: q.computeAdmitCount(now), Reason: "it has the longest time left"}
	}
	sortedJobs := sortJobsBy(q.Waiting, func(job model.Job) float64 { return job.Estimate.Seconds })
	return Plan{SortedJobs: sortedJobs, AdmitCount: q.computeAdmitCount(now), Reason: "it has the shortest time left"}
}

// ByTenant divides the workers equally between tenants, and is work-conserving. It measures a tenant's usage in jobs (capacity)
// or, with CountsTasks, in tasks (fair).
type ByTenant struct{ CountsTasks bool }

// PlanAdmission implements Policy.
func (p ByTenant) PlanAdmission(_ time.Time, q Queue) Plan {
	tenantUsage, sortKeys := map[string]float64{}, map[uint64]float64{}
	for _, job := range slices.Concat(q.Running, q.Waiting) {
		sortKeys[job.ID] = tenantUsage[job.Tenant]
		tenantUsage[job.Tenant]++
		if p.CountsTasks {
			tenantUsage[job.Tenant] += float64(max(job.RunnableTaskCount-1, 0))
		}
	}
	sortedJobs := sortJobsBy(q.Waiting, func(job model.Job) float64 { return sortKeys[job.ID] })
	return Plan{SortedJobs: sortedJobs, AdmitCount: q.countFreeWorkers(), Reason: "its tenant is running the least"}
}
