package report

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"heddle/bench/record"
)

// trialData is a trial with the intermediate values that several metrics use.
type trialData struct {
	record.Trial
	// minSecondsByClass covers all trials of the run. It is nil outside a summary.
	minSecondsByClass                        map[string]float64
	vmsByName                                map[string]record.VM
	cores, cpuSeconds, idleStorageCPUSeconds float64
	// The window has only complete load cycles, so that trials of different lengths have the same load distribution.
	windowGetMillis []float64
	windowFailures  float64
}

func newTrialData(trial record.Trial, minSecondsByClass map[string]float64) trialData {
	t := trialData{Trial: trial, minSecondsByClass: minSecondsByClass, vmsByName: map[string]record.VM{}}
	for _, vm := range trial.VMs {
		t.vmsByName[vm.Name], t.cores, t.cpuSeconds = vm, t.cores+vm.Cores, t.cpuSeconds+vm.CPUSeconds
	}
	if s := trial.Storage; s != nil {
		window := s.Seconds
		if s.PeriodSeconds > 0 && len(window) > s.PeriodSeconds {
			window = window[:len(window)-len(window)%s.PeriodSeconds]
		}
		t.windowGetMillis, t.windowFailures = sortGetMillis(window), sumValues(window, getFailedCount)
		t.idleStorageCPUSeconds = s.Cores*trial.Seconds - s.SwiftCPUSeconds
	}
	return t
}

func (t trialData) getHost(vm string) string { return t.vmsByName[vm].Host }

func hasJobs(t trialData) bool           { return len(t.Jobs) > 0 }
func hasVMs(t trialData) bool            { return len(t.VMs) > 0 }
func hasStorage(t trialData) bool        { return t.Storage != nil }
func hasStorageSamples(t trialData) bool { return len(t.windowGetMillis) > 0 || t.windowFailures > 0 }
func hasIdleStorageCPU(t trialData) bool { return t.idleStorageCPUSeconds > 0 }
func hasPool(t trialData) bool           { return t.Pool != nil }
func hasEnergy(t trialData) bool         { return t.Energy != nil }
func hasPowerCurve(t trialData) bool     { return hasEnergy(t) && len(t.Energy.PowerCurve) > 1 }

func hasSucceeded(j record.Job) bool               { return j.Error == "" }
func hasFailed(j record.Job) bool                  { return j.Error != "" }
func wasQueued(j record.Job) bool                  { return hasSucceeded(j) && j.Started != nil }
func wasQueuedAsUrgent(j record.Job) bool          { return wasQueued(j) && j.Urgent }
func getJobSeconds(j record.Job) float64           { return j.Finished - j.ArrivalSeconds }
func hasIntegrityError(d record.Decommission) bool { return d.IntegrityError != "" }
func getFailedCount(s record.StorageSecond) int64  { return s.Failed }

func requirePositive(value float64) float64 {
	if value > 0 {
		return value
	}
	return math.NaN()
}

func filterItems[T any](items []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !matches(item) })
}

func countMatches[T any](items []T, matches func(T) bool) float64 {
	return float64(len(filterItems(items, matches)))
}

func sumValues[T any, N int | int64](items []T, getValue func(T) N) (sum float64) {
	for _, item := range items {
		sum += float64(getValue(item))
	}
	return sum
}

// findMax returns NaN if items is empty, and otherwise at least 0.
func findMax[T any](items []T, getValue func(T) float64) (maximum float64) {
	if len(items) == 0 {
		return math.NaN()
	}
	for _, item := range items {
		maximum = max(maximum, getValue(item))
	}
	return maximum
}

func computeP95(sorted []float64) float64 {
	if len(sorted) == 0 {
		return math.NaN()
	}
	return stat.Quantile(0.95, stat.Empirical, sorted, nil)
}

func countJobs(matches func(record.Job) bool) func(trialData) float64 {
	return func(t trialData) float64 { return countMatches(t.Jobs, matches) }
}

func sumOverJobs(getCount func(record.Job) int) func(trialData) float64 {
	return func(t trialData) float64 { return sumValues(t.Jobs, getCount) }
}

func findJobMax(matches func(record.Job) bool, getValue func(record.Job) float64) func(trialData) float64 {
	return func(t trialData) float64 { return findMax(filterItems(t.Jobs, matches), getValue) }
}

// collectJobSeconds returns the sorted durations of the successful jobs.
func collectJobSeconds(trial record.Trial) (seconds []float64) {
	for _, job := range filterItems(trial.Jobs, hasSucceeded) {
		seconds = append(seconds, getJobSeconds(job))
	}
	slices.Sort(seconds)
	return seconds
}

func sortGetMillis(seconds []record.StorageSecond) (millis []float64) {
	for _, second := range seconds {
		millis = append(millis, second.GetMillis...)
	}
	slices.Sort(millis)
	return millis
}

func computeMakespan(t trialData) float64 {
	return requirePositive(findMax(t.Jobs, func(j record.Job) float64 { return j.Finished }))
}

// computeLocalFraction returns the fraction of maps whose VM has the same location as a replica of their input.
func computeLocalFraction(t trialData, getLocation func(vm string) string) float64 {
	var localCount, mapCount float64
	for _, job := range t.Jobs {
		mapCount += float64(len(job.Maps))
		localCount += countMatches(job.Maps, func(m record.MapTask) bool {
			return slices.ContainsFunc(m.ReplicaNodes, func(vm string) bool { return getLocation(vm) == getLocation(m.VM) })
		})
	}
	return localCount / mapCount
}

func computePeakExcessVCPUs(t trialData) float64 {
	deltaByCluster, peak := map[string]int{}, 0
	for _, change := range t.VCPUChanges {
		cluster := t.vmsByName[change.VM].Cluster
		if hasPool(t) {
			cluster = "" // With a pool, the vCPU invariant applies to the total of all clusters.
		}
		deltaByCluster[cluster] += change.After - change.Before
		peak = max(peak, deltaByCluster[cluster])
	}
	return float64(peak)
}

// findMinSecondsByClass returns the minimum duration of a successful job of each class, over all trials.
func findMinSecondsByClass(trials []record.Trial) map[string]float64 {
	minSeconds := map[string]float64{}
	for _, trial := range trials {
		for _, job := range trial.Jobs {
			if seconds := getJobSeconds(job); job.Class != "" && hasSucceeded(job) {
				minSeconds[job.Class] = min(cmp.Or(minSeconds[job.Class], seconds), seconds)
			}
		}
	}
	return minSeconds
}

// computeWorstSlowdown requires two clusters. A cluster's slowdown is the mean of job duration / minSecondsByClass[job.Class].
func computeWorstSlowdown(t trialData) float64 {
	sums, counts := map[string]float64{}, map[string]float64{}
	for _, job := range t.Jobs {
		if minSeconds := t.minSecondsByClass[job.Class]; minSeconds > 0 && hasSucceeded(job) {
			sums[job.Cluster], counts[job.Cluster] = sums[job.Cluster]+getJobSeconds(job)/minSeconds, counts[job.Cluster]+1
		}
	}
	if len(sums) < 2 {
		return math.NaN()
	}
	return findMax(slices.Collect(maps.Keys(sums)), func(cluster string) float64 { return sums[cluster] / counts[cluster] })
}

// computeJoulesLowerBound applies to any placement: the same CPU time and disk reads, in the minimum duration that
// cores or disk bandwidth allow, using the steepest linear lower bound of PowerCurve.
func computeJoulesLowerBound(t trialData) float64 {
	curve, cpuSeconds := t.Energy.PowerCurve, t.cpuSeconds/t.cores
	idle, last := curve[0], len(curve)-1
	slope := curve[last] - idle
	for i := 1; i < last; i++ {
		slope = min(slope, (curve[i]-idle)*float64(last)/float64(i))
	}
	return float64(t.Energy.HostCount) * (idle*max(cpuSeconds, t.Energy.DiskSeconds) + slope*cpuSeconds)
}
