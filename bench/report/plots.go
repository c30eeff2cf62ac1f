package report

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"heddle/bench/record"
	"heddle/bench/report/chart"
)

// maxQuantileSteps is the maximum number of steps in a CDF line.
const maxQuantileSteps = 200

// sizeClassMinBlocks holds the minimum block count of each job size class.
var sizeClassMinBlocks = []int{1, 2, 6, 21, 101}

// buildPlots returns the plots for which the run has data, with cross-arm comparisons first.
func (s Summary) buildPlots() []plot {
	const medianCaption = "Bars are medians, and lines go from the lowest run to the highest."
	baselineArm := s.findBaselineArm()
	all := []plot{
		{"speed-up", "Speed-up", "Jobs an hour, over the median of " + baselineArm + ". " + medianCaption, s.buildBarChart(JobsPerHour, "times "+baselineArm, "%.2fx", s.Arms[baselineArm].Metrics[JobsPerHour.Key])},
		{"job-times", "Job times", "From when each job was due, over all runs.", s.buildCDFChart("seconds", collectJobSeconds)},
		{"locality", "Locality by job size", "Blocks that were read on a VM that held them, over all runs.", s.buildLocalityChart()},
		{"get-times", "Swift's GETs", "From when each was due, over all runs.", s.buildCDFChart("milliseconds", collectGetMillis).SetLogScale()},
		{"get-p95", "GET p95 against the SLA", fmt.Sprintf("Over each %d s of each arm's median run.", p95WindowSeconds), s.buildP95Chart()},
		{"slowdown", "The worst cluster's slowdown", medianCaption, s.buildBarChart(WorstClusterSlowdown, "times its quickest", "%.1f", 1)},
		{"energy", "Energy (" + s.energySource + ")", medianCaption, s.buildBarChart(Joules, "kilojoules", "%.1f", 1000)},
	}
	if s.Paired != nil {
		all[0] = s.buildPairedPlot()
	}
	for _, name := range s.listPlottedArms() {
		trial := findMedianTrial(s.trialsByArm[name])
		run := fmt.Sprintf("Run %d, the median.", trial.Repeat)
		all = append(all,
			plot{"shares-" + name, "Shares under " + name, run, buildSharesChart(trial)},
			plot{"cores-" + name, "Where the cores were under " + name, run + formatTruncationNote(len(trial.VMs), "VMs that changed most"), buildVCPUTimeline(trial)})
		if name == baselineArm || name == s.getSubjectArm() {
			all = append(all, plot{"jobs-" + name, "Jobs under " + name, run + formatTruncationNote(len(trial.Jobs), "longest jobs"), buildJobTimeline(trial)})
		}
	}
	return slices.DeleteFunc(all, func(p plot) bool { return p.chart == nil })
}

// listPlottedArms returns at most len(chart.Palette) arms, always including the subject arm.
func (s Summary) listPlottedArms() []string {
	others := 0
	return slices.DeleteFunc(slices.Clone(s.armNames), func(name string) bool {
		if name != s.getSubjectArm() {
			others++
		}
		return name != s.getSubjectArm() && others >= len(chart.Palette)
	})
}

// getArmLegendEntry returns arm's name and colour, which is the same in every plot.
func (s Summary) getArmLegendEntry(arm string) chart.LegendEntry {
	if arm == s.getSubjectArm() {
		return chart.LegendEntry{Name: arm, Colour: chart.Palette[0]}
	}
	others := slices.DeleteFunc(s.listPlottedArms(), func(name string) bool { return name == s.getSubjectArm() })
	return chart.LegendEntry{Name: arm, Colour: chart.Palette[1+max(slices.Index(others, arm), 0)]}
}

func (s Summary) buildBarChart(m Metric, axis, format string, unit float64) *chart.Chart {
	var rows []chart.Row
	for _, name := range s.armNames {
		arm := s.Arms[name]
		if !arm.Metrics.hasMetric(m) || unit <= 0 {
			continue
		}
		median := chart.Span{LegendEntry: chart.LegendEntry{Name: "median", Colour: s.getArmLegendEntry(name).Colour}, To: arm.Metrics[m.Key] / unit}
		row := chart.Row{Name: name, Text: fmt.Sprintf(format, median.To), Spans: []chart.Span{median}}
		if arm.Repeats > 1 {
			row.Spans = append(row.Spans, chart.Span{LegendEntry: chart.LegendEntry{Name: "range"}, From: arm.Ranges[m.Key][0] / unit, To: arm.Ranges[m.Key][1] / unit, Whisker: true})
		}
		rows = append(rows, row)
	}
	return chart.NewBarChart(axis, rows)
}

func collectGetMillis(trial record.Trial) []float64 {
	if trial.Storage == nil {
		return nil
	}
	return sortGetMillis(trial.Storage.Seconds)
}

func (s Summary) buildCDFChart(unit string, collectValues func(record.Trial) []float64) *chart.Chart {
	var all []chart.Series
	for _, name := range s.listPlottedArms() {
		var values []float64
		for _, trial := range s.trialsByArm[name] {
			values = append(values, collectValues(trial)...)
		}
		slices.Sort(values)
		series, steps := chart.Series{LegendEntry: s.getArmLegendEntry(name), Steps: true}, min(len(values), maxQuantileSteps)
		for i := 0; i <= steps && steps > 0; i++ {
			fraction := float64(i) / float64(steps)
			series.AddPoint(stat.Quantile(fraction, stat.Empirical, values, nil), 100*fraction)
		}
		all = append(all, series)
	}
	return chart.NewLineChart(unit, "percent at or below", all)
}

func (s Summary) buildLocalityChart() *chart.Chart {
	var rows []chart.Row
	for i, minBlocks := range sizeClassMinBlocks {
		size, maxBlocks := fmt.Sprintf("over %d blocks", minBlocks-1), 1<<31
		if i+1 < len(sizeClassMinBlocks) {
			maxBlocks = sizeClassMinBlocks[i+1] - 1
			size = fmt.Sprintf("%d-%d blocks", minBlocks, maxBlocks)
		}
		if maxBlocks == 1 {
			size = "1 block"
		}
		for _, name := range s.listPlottedArms() {
			var jobs record.Trial
			for _, trial := range s.trialsByArm[name] {
				jobs.Jobs = append(jobs.Jobs, filterItems(trial.Jobs, func(j record.Job) bool { return len(j.Maps) >= minBlocks && len(j.Maps) <= maxBlocks })...)
			}
			if f := newTrialData(jobs, nil).computeMetrics(LocalMapFraction); len(f) > 0 {
				rows = append(rows, chart.Row{Name: size, Text: LocalMapFraction.formatValue(f), Spans: []chart.Span{{LegendEntry: s.getArmLegendEntry(name), To: 100 * f[LocalMapFraction.Key]}}})
			}
		}
	}
	return chart.NewBarChart("percent local", rows)
}
