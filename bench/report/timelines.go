package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"heddle/bench/record"
	"heddle/bench/report/chart"
)

const (
	// p95WindowSeconds is the aggregation window. One second has too few GETs for a p95.
	p95WindowSeconds = 5
	// maxRows and maxSteps limit the resolution of a large run's charts, to keep them legible.
	maxRows, maxSteps = 24, 300
)

func formatTruncationNote(count int, description string) string {
	if count <= maxRows {
		return ""
	}
	return fmt.Sprintf(" These are the %d %s, of %d.", maxRows, description, count)
}

// selectLargest returns the maxRows elements with the highest getValue, in their original order.
func selectLargest[T any](all []T, getValue func(T) float64) (kept []T) {
	indexes := make([]int, len(all))
	for i := range indexes {
		indexes[i] = i
	}
	slices.SortStableFunc(indexes, func(a, b int) int { return cmp.Compare(getValue(all[b]), getValue(all[a])) })
	for _, i := range slices.Sorted(slices.Values(indexes[:min(len(indexes), maxRows)])) {
		kept = append(kept, all[i])
	}
	return kept
}

func findMedianTrial(trials []record.Trial) record.Trial {
	return slices.SortedStableFunc(slices.Values(trials), func(a, b record.Trial) int { return cmp.Compare(a.Seconds, b.Seconds) })[(len(trials)-1)/2]
}

func (s Summary) buildP95Chart() *chart.Chart {
	var all []chart.Series
	var sla, end float64
	for _, name := range s.listPlottedArms() {
		series, storage := chart.Series{LegendEntry: s.getArmLegendEntry(name)}, findMedianTrial(s.trialsByArm[name]).Storage
		for from := 0; storage != nil && from < len(storage.Seconds); from += p95WindowSeconds {
			to := min(from+p95WindowSeconds, len(storage.Seconds))
			if millis := sortGetMillis(storage.Seconds[from:to]); len(millis) > 0 {
				series.AddPoint(float64(to), computeP95(millis))
				sla, end = storage.SLAMillis, max(end, float64(to))
			}
		}
		all = append(all, series)
	}
	limit := chart.Series{LegendEntry: chart.LegendEntry{Name: "SLA", Colour: chart.ThresholdColour}, Dashed: true}
	if end > 0 {
		limit.AddPoint(0, sla)
		limit.AddPoint(end, sla)
	}
	return chart.NewLineChart("seconds", "milliseconds", append(all, limit))
}

func buildSharesChart(trial record.Trial) *chart.Chart {
	if trial.Pool == nil || len(trial.Pool.Allocations) < 2 {
		return nil
	}
	var all []chart.Series
	for i, name := range slices.Sorted(maps.Keys(trial.Pool.Allocations[0].VCPUs)) {
		series, vcpuCount := chart.Series{LegendEntry: chart.LegendEntry{Name: "cluster " + name, Colour: chart.Palette[i%len(chart.Palette)]}, Steps: true}, 0
		for j, shares := range trial.Pool.Allocations {
			vcpuCount = shares.VCPUs[name]
			if j%(len(trial.Pool.Allocations)/maxSteps+1) == 0 {
				series.AddPoint(shares.From, float64(vcpuCount))
			}
		}
		series.AddPoint(trial.Seconds, float64(vcpuCount))
		all = append(all, series)
	}
	return chart.NewLineChart("seconds", "vCPUs", all)
}

func getVCPULegendEntry(vcpuDelta int) chart.LegendEntry {
	return map[int]chart.LegendEntry{
		-2: {Name: "several fewer", Colour: chart.Palette[6]}, -1: {Name: "one fewer", Colour: chart.Palette[2]}, 0: {Name: "base vCPUs", Colour: chart.BackgroundColour},
		1: {Name: "one more", Colour: chart.Palette[5]}, 2: {Name: "several more", Colour: chart.Palette[0]},
	}[max(min(vcpuDelta, 2), -2)]
}

// buildVCPUTimeline returns nil if trial has no vCPU changes.
func buildVCPUTimeline(trial record.Trial) *chart.Chart {
	type step struct {
		at    float64
		vcpus int
	}
	steps := map[string][]step{}
	for _, change := range trial.VCPUChanges {
		if at := change.Time.Sub(trial.Started).Seconds(); at < trial.Seconds {
			steps[change.VM] = append(steps[change.VM], step{max(at, 0), change.After})
		}
	}
	if len(steps) == 0 {
		return nil
	}
	var rows []chart.Row
	for _, vm := range selectLargest(trial.VMs, func(vm record.VM) float64 { return float64(len(steps[vm.Name])) }) {
		spans := []chart.Span{{LegendEntry: getVCPULegendEntry(0), To: trial.Seconds}}
		for _, s := range steps[vm.Name] {
			switch last, key := &spans[len(spans)-1], getVCPULegendEntry(s.vcpus-vm.VCPUs); {
			case s.at-last.From < trial.Seconds/maxSteps:
				last.LegendEntry = key
			case key != last.LegendEntry:
				last.To = s.at
				spans = append(spans, chart.Span{LegendEntry: key, From: s.at, To: trial.Seconds})
			}
		}
		rows = append(rows, chart.Row{Name: vm.Name, Spans: spans})
	}
	return chart.NewBarChart("seconds", rows)
}

func buildJobTimeline(trial record.Trial) *chart.Chart {
	var rows []chart.Row
	for _, job := range selectLargest(trial.Jobs, getJobSeconds) {
		row, run := chart.Row{Name: job.Name}, chart.Span{LegendEntry: chart.LegendEntry{Name: "in YARN", Colour: chart.Palette[0]}, From: job.ArrivalSeconds, To: job.Finished}
		if job.Started != nil {
			row.Spans, run.From = []chart.Span{{LegendEntry: chart.LegendEntry{Name: "in the queue", Colour: chart.BackgroundColour}, From: job.ArrivalSeconds, To: *job.Started}}, *job.Started
		}
		switch {
		case job.Error != "":
			run.LegendEntry = chart.LegendEntry{Name: "failed", Colour: chart.Palette[6]}
		case job.Offloaded:
			run.LegendEntry = chart.LegendEntry{Name: "on storage nodes", Colour: chart.Palette[3]}
		}
		row.Spans = append(row.Spans, run)
		rows = append(rows, row)
	}
	return chart.NewBarChart("seconds", rows)
}
