package report

import (
	"maps"
	"math"
	"slices"

	"heddle/bench/record"
)

// Metrics maps Metric.Key to its value. Unmeasured metrics have no entry.
type Metrics map[string]float64

func (f Metrics) hasMetric(m Metric) bool {
	_, measured := f[m.Key]
	return measured
}

// ComputeMetrics returns the metrics of trial.
func ComputeMetrics(trial record.Trial) Metrics {
	return newTrialData(trial, nil).computeMetrics(allMetrics...)
}

func (t trialData) computeMetrics(metrics ...Metric) Metrics {
	f := Metrics{}
	for _, m := range metrics {
		if m.requires != nil && !m.requires(t) {
			continue
		}
		if value := m.compute(t); !math.IsNaN(value) {
			f[m.Key] = value
		}
	}
	return f
}

func getClusterKey(job record.Job) string { return job.Cluster }

// getQueueKey returns "cluster/queue", or "" if job.Queue is empty.
func getQueueKey(job record.Job) string {
	if job.Queue == "" {
		return ""
	}
	return job.Cluster + "/" + job.Queue
}

// computeGroupMetrics returns the perGroup metrics of the jobs whose getKey is key, or nil if there are none.
func computeGroupMetrics(trial record.Trial, getKey func(record.Job) string, key string) Metrics {
	jobs := filterItems(trial.Jobs, func(j record.Job) bool { return getKey(j) == key })
	if len(jobs) == 0 {
		return nil
	}
	return newTrialData(record.Trial{Jobs: jobs}, nil).computeMetrics(filterItems(allMetrics, func(m Metric) bool { return m.perGroup })...)
}

// aggregateGroups aggregates computeGroupMetrics over the repeats, for each key except "".
func aggregateGroups(trials []record.Trial, getKey func(record.Job) string) map[string]Metrics {
	groups := map[string]Metrics{}
	for _, trial := range trials {
		for _, job := range trial.Jobs {
			if key := getKey(job); key != "" && groups[key] == nil {
				groups[key], _ = aggregateMetrics(aggregateByRepeat(trials, func(t record.Trial) Metrics { return computeGroupMetrics(t, getKey, key) }))
			}
		}
	}
	return groups
}

// aggregateByRepeat returns one Metrics per repeat, because the subject arm has a trial in each group of a repeat.
func aggregateByRepeat(trials []record.Trial, computeMetrics func(record.Trial) Metrics) (repeats []Metrics) {
	byRepeat := map[int][]Metrics{}
	for _, trial := range trials {
		byRepeat[trial.Repeat] = append(byRepeat[trial.Repeat], computeMetrics(trial))
	}
	for _, repeat := range slices.Sorted(maps.Keys(byRepeat)) {
		medians, _ := aggregateMetrics(byRepeat[repeat])
		repeats = append(repeats, medians)
	}
	return repeats
}

// aggregateMetrics returns each metric's median or maximum, and its [min, max] range, over repeats.
func aggregateMetrics(repeats []Metrics) (aggregates Metrics, ranges map[string][2]float64) {
	values := map[string][]float64{}
	for _, f := range repeats {
		for key, value := range f {
			values[key] = append(values[key], value)
		}
	}
	aggregates, ranges = Metrics{}, map[string][2]float64{}
	for _, m := range filterItems(allMetrics, func(m Metric) bool { return values[m.Key] != nil }) {
		v := slices.Sorted(slices.Values(values[m.Key]))
		aggregates[m.Key], ranges[m.Key] = (v[(len(v)-1)/2]+v[len(v)/2])/2, [2]float64{v[0], v[len(v)-1]}
		if m.aggregateByMax {
			aggregates[m.Key] = v[len(v)-1]
		}
	}
	return aggregates, ranges
}
