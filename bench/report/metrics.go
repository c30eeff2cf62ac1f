// Package report computes metrics from a run's records, and renders them as tables and an HTML page.
package report

import (
	"gonum.org/v1/gonum/stat"

	"heddle/bench/record"
)

// Metric defines one value of summary.json.
type Metric struct {
	Key string
	// label is the column heading. format includes the unit: "%%" scales a fraction by 100, and a count has no format.
	label, format string
	// compute returns NaN if the trial did not measure the metric. It is skipped if requires returns false.
	compute  func(trialData) float64
	requires func(trialData) bool
	// aggregateByMax replaces the median over the repeats, which would hide a single failed trial.
	aggregateByMax bool
	// perGroup also computes the metric for the jobs of each cluster and queue. paired gives it a paired ratio.
	perGroup, paired bool
	// logStdDev is the standard deviation of the logarithm between testbed runs. CompareRuns checks only the metrics that set it.
	logStdDev      float64
	higherIsBetter bool
	// trendAxis, if set, labels the metric's plot on the history page.
	trendAxis string
}

// allMetrics is in definition order, which is the order of comparisons, paired ratios and trend plots.
var allMetrics []Metric

func defineMetric(m Metric, compute func(trialData) float64) Metric {
	m.compute = compute
	allMetrics = append(allMetrics, m)
	return m
}

// The metric table. A job's duration starts at its scheduled submission time.
var (
	JobsCompleted = defineMetric(Metric{Key: "jobs_completed", perGroup: true}, countJobs(hasSucceeded))
	JobsFailed    = defineMetric(Metric{Key: "jobs_failed", label: "failed", perGroup: true, aggregateByMax: true}, countJobs(hasFailed))
	JobsPerHour   = defineMetric(Metric{Key: "jobs_per_hour", label: "jobs/hour", format: "%.0f", perGroup: true, paired: true, logStdDev: 0.1, higherIsBetter: true, trendAxis: "jobs an hour"},
		func(t trialData) float64 { return countMatches(t.Jobs, hasSucceeded) * 3600 / computeMakespan(t) })
	MeanJobSeconds = defineMetric(Metric{Key: "job_seconds_mean", label: "mean job", format: "%.0f s", perGroup: true, paired: true, logStdDev: 0.12},
		func(t trialData) float64 { return stat.Mean(collectJobSeconds(t.Trial), nil) })
	P95JobSeconds = defineMetric(Metric{Key: "job_seconds_p95", label: "p95 job", format: "%.0f s", perGroup: true, logStdDev: 0.12},
		func(t trialData) float64 { return computeP95(collectJobSeconds(t.Trial)) })
	MakespanSeconds   = defineMetric(Metric{Key: "makespan_seconds", label: "makespan", format: "%.1f s", perGroup: true}, computeMakespan)
	MaxJobWaitSeconds = defineMetric(Metric{Key: "job_wait_seconds_max", label: "longest wait", format: "%.0f s"},
		findJobMax(wasQueued, func(j record.Job) float64 { return *j.Started - j.ArrivalSeconds }))
	UrgentJobSeconds = defineMetric(Metric{Key: "urgent_job_seconds", label: "urgent job", format: "%.1f s"}, findJobMax(wasQueuedAsUrgent, getJobSeconds))
	UrgentRunSeconds = defineMetric(Metric{Key: "urgent_run_seconds", label: "its run", format: "%.1f s"},
		findJobMax(wasQueuedAsUrgent, func(j record.Job) float64 { return j.Finished - *j.Started }))
	WorstClusterSlowdown = defineMetric(Metric{Key: "worst_cluster_slowdown", label: "worst slowdown", format: "%.2f"}, computeWorstSlowdown)

	LocalMapFraction = defineMetric(Metric{Key: "local_map_fraction", label: "vm-local", format: "%.0f%%"},
		func(t trialData) float64 { return computeLocalFraction(t, func(vm string) string { return vm }) })
	HostLocalMapFraction = defineMetric(Metric{Key: "host_local_map_fraction", label: "host-local", format: "%.0f%%"},
		func(t trialData) float64 { return computeLocalFraction(t, t.getHost) })
	Containers = defineMetric(Metric{Key: "containers"}, func(t trialData) float64 {
		return requirePositive(sumValues(t.Jobs, func(j record.Job) int { return j.ContainerCount }))
	})
	ContainersPreempted = defineMetric(Metric{Key: "containers_preempted", label: "preempted", aggregateByMax: true, requires: hasJobs},
		sumOverJobs(func(j record.Job) int { return j.ContainersPreempted }))
	AttemptsLost     = defineMetric(Metric{Key: "attempts_lost", requires: hasJobs}, sumOverJobs(func(j record.Job) int { return j.AttemptsLost }))
	CPUSeconds       = defineMetric(Metric{Key: "cpu_seconds", requires: hasVMs}, func(t trialData) float64 { return t.cpuSeconds })
	VCPUBusyFraction = defineMetric(Metric{Key: "vcpu_busy_fraction", label: "cpu busy", format: "%.0f%%"},
		func(t trialData) float64 { return t.cpuSeconds / requirePositive(t.cores) / requirePositive(t.Seconds) })
	VCPUChanges         = defineMetric(Metric{Key: "vcpu_changes"}, func(t trialData) float64 { return float64(len(t.VCPUChanges)) })
	VCPUsAboveBase      = defineMetric(Metric{Key: "cluster_vcpus_above_base", aggregateByMax: true, requires: func(t trialData) bool { return !t.Elastic }}, computePeakExcessVCPUs)
	MachineSpeed        = defineMetric(Metric{Key: "machine_speed", format: "%.1f"}, func(t trialData) float64 { return requirePositive(t.MachineSpeed) })
	MeanCoreWaitSeconds = defineMetric(Metric{Key: "core_wait_seconds_mean"}, func(t trialData) float64 { return stat.Mean(t.CoreWaitSeconds, nil) })
	PromptCoreFraction  = defineMetric(Metric{Key: "prompt_core_fraction"}, func(t trialData) float64 {
		return countMatches(t.CoreWaitSeconds, func(seconds float64) bool { return seconds <= 1 }) / float64(len(t.CoreWaitSeconds))
	})

	StorageGetP95Millis = defineMetric(Metric{Key: "storage_get_p95_ms", label: "get p95", format: "%.0f ms", logStdDev: 0.35, trendAxis: "GET p95, ms"},
		func(t trialData) float64 { return computeP95(t.windowGetMillis) })
	SLAViolationFraction = defineMetric(Metric{Key: "sla_violation_fraction", label: "over sla", format: "%.1f%%", requires: hasStorageSamples}, func(t trialData) float64 {
		slowCount := countMatches(t.windowGetMillis, func(millis float64) bool { return millis > t.Storage.SLAMillis })
		return (slowCount + t.windowFailures) / (float64(len(t.windowGetMillis)) + t.windowFailures)
	})
	StorageErrorFraction = defineMetric(Metric{Key: "storage_error_fraction", label: "errors", format: "%.1f%%", aggregateByMax: true, requires: hasStorageSamples}, func(t trialData) float64 {
		return sumValues(t.Storage.Seconds, getFailedCount) / sumValues(t.Storage.Seconds, func(s record.StorageSecond) int64 { return s.Requests })
	})
	SwiftCPUFraction = defineMetric(Metric{Key: "swift_cpu_fraction", label: "swift cpu", format: "%.0f%%", requires: hasIdleStorageCPU},
		func(t trialData) float64 { return t.Storage.SwiftCPUSeconds / (t.Storage.Cores * t.Seconds) })
	IdleCPUUsedFraction = defineMetric(Metric{Key: "idle_cpu_used_fraction", label: "idle cpu used", format: "%.0f%%", requires: hasIdleStorageCPU},
		func(t trialData) float64 { return t.Storage.BatchCPUSeconds / t.idleStorageCPUSeconds })
	JobsOffloaded = defineMetric(Metric{Key: "jobs_offloaded", label: "offloaded", requires: hasStorage}, countJobs(func(j record.Job) bool { return j.Offloaded }))
	JobsEvicted   = defineMetric(Metric{Key: "jobs_recalled", label: "recalled", requires: hasStorage}, countJobs(func(j record.Job) bool { return j.Evicted }))

	Discrimination         = defineMetric(Metric{Key: "discrimination", label: "discrimination", format: "%.1f s²", requires: hasPool}, func(t trialData) float64 { return t.Pool.Discrimination })
	NodesDecommissioned    = defineMetric(Metric{Key: "nodes_left", label: "nodes left", requires: hasPool}, func(t trialData) float64 { return float64(len(t.Pool.Decommissions)) })
	MaxDecommissionSeconds = defineMetric(Metric{Key: "node_leave_seconds_max", label: "slowest leave", format: "%.0f s", requires: hasPool}, func(t trialData) float64 {
		return findMax(t.Pool.Decommissions, func(d record.Decommission) float64 { return d.EndSeconds - d.StartSeconds })
	})
	HDFSChecksFailed = defineMetric(Metric{Key: "hdfs_checks_failed", label: "failed hdfs checks", aggregateByMax: true, requires: hasPool},
		func(t trialData) float64 { return countMatches(t.Pool.Decommissions, hasIntegrityError) })
	Joules           = defineMetric(Metric{Key: "joules", label: "joules", format: "%.0f", logStdDev: 0.05, trendAxis: "joules", requires: hasEnergy}, func(t trialData) float64 { return t.Energy.Joules })
	JoulesLowerBound = defineMetric(Metric{Key: "joules_floor", requires: hasPowerCurve}, computeJoulesLowerBound)
)
