package offload

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"
)

const (
	// Offloading is disabled while at least violationThreshold of the last violationWindowSeconds samples violated the SLA.
	violationWindowSeconds, violationThreshold = 5, 3
	// maxInterferenceSeconds is the duration of SLA violation, while batch work gets CPU, after which a job is evicted.
	maxInterferenceSeconds = 10
	// With less than starvationCPUFraction available, batch work neither interferes with Swift nor makes progress.
	starvationCPUFraction = 0.05
	maxStarvedSeconds     = 30
	// spareCPUFraction is the idle CPU fraction above which the storage nodes may run more than one map each.
	spareCPUFraction = 0.25
	// A job is overdue after overdueFactor times its estimated duration on the compute cluster, plus overdueGracePeriod.
	overdueFactor, overdueGracePeriod = 3, 10 * time.Second
	smoothingFactor                   = 0.3
	// slowdownDecayRate decays slowdown towards 1 while the storage cluster is idle, so that offloading is retried.
	slowdownDecayRate = 0.02
	maxClasses        = 10_000
)

// jobClass groups jobs with similar expected durations.
type jobClass struct {
	program   string
	log2Bytes int
}

// classifyJob rounds log2(job.Bytes) to the nearest integer, since input sizes are concentrated around powers of two.
func classifyJob(job Job) jobClass {
	return jobClass{job.Program, int(math.Round(math.Log2(float64(job.Bytes + 1))))}
}

// Heddle queues jobs until a cluster has capacity, and offloads only while batch work is isolated on the storage nodes.
type Heddle struct {
	// slots is the number of maps that saturates each cluster.
	slots      [2]int
	baseSlots  int
	lastSample Sample
	// hasExtraSlot allows one job in excess of slots, until the next sample.
	hasExtraSlot [2]bool
	// violationWindow is a bitmask of the last violationWindowSeconds samples, in which 1 is an SLA violation.
	violationWindow                                     uint
	interferenceSeconds, starvedSeconds, blockedSeconds int

	durations map[jobClass][2]movingAverage
	// slowdown is the ratio of job duration on the storage cluster to that on the compute cluster.
	slowdown movingAverage
}

// NewHeddle returns the policy. vcpus is the compute cluster's base vCPU count, and nodes the storage node count.
func NewHeddle(vcpus, nodes int) *Heddle {
	return &Heddle{slots: [2]int{max(vcpus, 1), nodes}, baseSlots: max(vcpus, 1), durations: map[jobClass][2]movingAverage{}, slowdown: 1}
}

// ObserveSample implements Policy.
func (h *Heddle) ObserveSample(s Sample) {
	h.lastSample, h.violationWindow = s, h.violationWindow<<1%(1<<violationWindowSeconds)
	if s.DescribeViolation() != "" {
		h.violationWindow++
	}
	starved := s.StorageCPU != nil && s.StorageCPU.Idle+s.StorageCPU.Batch < starvationCPUFraction
	h.starvedSeconds, h.interferenceSeconds = countConsecutive(h.starvedSeconds, starved), countConsecutive(h.interferenceSeconds, h.isViolatingSLA() && !starved)
	h.blockedSeconds = countConsecutive(h.blockedSeconds, !s.Queues[Storage].hasNoBacklog() && s.StorageCPU != nil && s.StorageCPU.Idle > spareCPUFraction)
	h.hasExtraSlot[Compute] = s.Queues[Compute].hasNoBacklog() && s.Queues[Compute].Containers < h.slots[Compute]
	h.hasExtraSlot[Storage] = s.Queues[Storage].hasNoBacklog() && s.StorageCPU != nil && s.StorageCPU.Idle > spareCPUFraction
	if q := s.Queues[Storage]; q != nil && q.Running == 0 {
		h.slowdown.addSample(1, slowdownDecayRate)
	}
	for _, run := range s.Runs {
		h.recordRun(run)
	}
}

func countConsecutive(length int, condition bool) int {
	if condition {
		return length + 1
	}
	return 0
}

func (h *Heddle) isViolatingSLA() bool {
	return bits.OnesCount(h.violationWindow) >= violationThreshold
}

func (h *Heddle) recordRun(run JobRun) {
	if len(h.durations) >= maxClasses {
		clear(h.durations)
	}
	seconds := h.durations[classifyJob(run.Job)]
	seconds[run.Role].addSample(run.ElapsedSeconds, smoothingFactor)
	h.durations[classifyJob(run.Job)] = seconds
	if seconds[Storage] > 0 && seconds[Compute] > 0 {
		h.slowdown.addSample(float64(seconds[Storage]/seconds[Compute]), smoothingFactor)
	}
}

// findOffloadDisabledReason returns why no job may be offloaded, or "" if offloading is allowed.
func (h *Heddle) findOffloadDisabledReason() string {
	switch {
	case h.lastSample.StorageCPU == nil:
		return "batch work is not known to be isolated"
	case h.lastSample.Queues[Storage] == nil:
		return "the storage cluster is not known to be up"
	case h.lastSample.Traffic == nil:
		return h.lastSample.DescribeViolation()
	case h.isViolatingSLA():
		return "Swift is missing its SLA"
	case h.starvedSeconds > 0:
		return "Swift needs all of its CPU"
	}
	return ""
}

// RouteJobs implements Policy.
func (h *Heddle) RouteJobs(now time.Time, jobs JobSet) (decisions []Decision) {
	h.slots[Compute] = h.baseSlots + jobs.BorrowedVCPUs
	mapCounts, backlog := [2]int{countMaps(jobs.Running[Compute]), countMaps(jobs.Running[Storage])}, countMaps(jobs.Waiting)
	hasCapacity := func(role ClusterRole) bool { return mapCounts[role] < h.slots[role] || h.hasExtraSlot[role] }
	routeJob := func(job Job, target ClusterRole, reason string) {
		mapCounts[target], h.hasExtraSlot[target] = mapCounts[target]+max(job.Maps, 1), false
		decisions = append(decisions, Decision{job.ID, target, reason})
	}
	for _, job := range slices.Backward(jobs.Running[Storage]) {
		if h.interferenceSeconds >= maxInterferenceSeconds {
			h.interferenceSeconds = maxInterferenceSeconds / 2
			routeJob(job, Compute, "Swift keeps missing its SLA while batch work runs")
		} else if backlog == 0 && hasCapacity(Compute) && h.lastSample.Queues[Compute].hasNoBacklog() && h.isStalled(now, job) {
			routeJob(job, Compute, "it is getting nowhere, and the compute cluster has room")
		}
	}
	countQueuedMaps := func(role ClusterRole) int {
		return max(mapCounts[role], h.estimateExternalBacklog(role, mapCounts[role]))
	}
	computeUtilization := func(role ClusterRole) float64 { return float64(countQueuedMaps(role)+1) / float64(h.slots[role]) }
	disabledReason := h.findOffloadDisabledReason()
	for _, job := range jobs.Waiting {
		// Each makespan is the time for that cluster alone to finish the backlog, in units of one job's duration on the compute cluster.
		countWaves := func(role ClusterRole) float64 {
			return max(float64(countQueuedMaps(role)+backlog)/float64(h.slots[role]), 1)
		}
		computeMakespan, storageMakespan := countWaves(Compute), countWaves(Storage)*float64(h.slowdown)
		shouldOffload := disabledReason == "" && hasCapacity(Storage) && float64(h.slowdown) <= computeMakespan
		switch {
		case shouldOffload && (!hasCapacity(Compute) || computeUtilization(Storage)*float64(h.slowdown) < computeUtilization(Compute)):
			routeJob(job, Storage, fmt.Sprintf("it takes %.1f times as long there, and compute has work for %.1f times as long", h.slowdown, computeMakespan))
		case !hasCapacity(Compute):
			return decisions
		case disabledReason != "":
			routeJob(job, Compute, disabledReason)
		// Below 50% utilization the compute cluster is faster than measured, so do not wait for a long job on the storage cluster.
		case storageMakespan < 1 && 2*mapCounts[Compute] >= h.slots[Compute] && !hasCapacity(Storage):
			return decisions
		default:
			routeJob(job, Compute, "it will end sooner there")
		}
		backlog -= max(job.Maps, 1)
	}
	return decisions
}

// estimateExternalBacklog returns the assumed map count of a cluster that is unreachable or has more pending work than routedMapCount, and otherwise 0.
func (h *Heddle) estimateExternalBacklog(role ClusterRole, routedMapCount int) int {
	switch q := h.lastSample.Queues[role]; {
	case q == nil:
		return 2 * h.slots[role]
	case max(q.Waiting, q.WaitingContainers) > routedMapCount:
		return h.slots[role] + max(q.Waiting, q.WaitingContainers)
	}
	return 0
}

func (h *Heddle) isStalled(now time.Time, job Job) bool {
	computeSeconds := float64(h.durations[classifyJob(job)][Compute])
	return max(h.starvedSeconds, h.blockedSeconds) >= maxStarvedSeconds || computeSeconds > 0 && (now.Sub(job.StartedAt)-overdueGracePeriod).Seconds() > overdueFactor*computeSeconds
}

func countMaps(jobs []Job) (total int) {
	for _, job := range jobs {
		total += max(job.Maps, 1)
	}
	return total
}
