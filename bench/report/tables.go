package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"heddle/bench/record"
	"heddle/internal/table"
)

// formatValue returns m's value in f with its unit. An unmeasured value is "-", or 0 for a count.
func (m Metric) formatValue(f Metrics) string {
	switch {
	case m.format == "":
		return fmt.Sprint(f[m.Key])
	case !f.hasMetric(m):
		return "-"
	case strings.HasSuffix(m.format, "%%"):
		return fmt.Sprintf(m.format, 100*f[m.Key])
	}
	return fmt.Sprintf(m.format, f[m.Key])
}

func (m Metric) withFormat(format string) Metric {
	m.format = format
	return m
}

type column struct {
	heading    string
	formatCell func(Arm) string
}

func (m Metric) toColumn() column {
	return column{m.label, func(a Arm) string { return m.formatValue(a.Metrics) }}
}

func (m Metric) toRangeColumn(decimals int) column {
	return column{"range", func(a Arm) string {
		if a.Repeats < 2 || !a.Metrics.hasMetric(m) {
			return "-"
		}
		return fmt.Sprintf("%.*f-%.*f", decimals, a.Ranges[m.Key][0], decimals, a.Ranges[m.Key][1])
	}}
}

// buildArmTable returns a table with one row per arm that measured the required metric.
func (s Summary) buildArmTable(required Metric, columns ...column) *table.Table {
	rows, arms := table.New("arm"), filterItems(s.armNames, func(name string) bool { return s.Arms[name].Metrics.hasMetric(required) })
	for _, name := range arms {
		rows.AddRow(name)
	}
	for _, c := range columns {
		rows.Heading = append(rows.Heading, c.heading)
		for i, name := range arms {
			rows.Rows[i] = append(rows.Rows[i], c.formatCell(s.Arms[name]))
		}
	}
	return rows
}

// buildGroupTable has one row per arm and group, for the arms with at least minGroupCount groups.
func (s Summary) buildGroupTable(heading string, minGroupCount int, getGroups func(Arm) map[string]Metrics) *table.Table {
	rows := table.New("arm", heading, JobsPerHour.label, MeanJobSeconds.label, P95JobSeconds.label)
	for _, name := range s.armNames {
		groups := getGroups(s.Arms[name])
		for _, key := range slices.Sorted(maps.Keys(groups)) {
			if f := groups[key]; len(groups) >= minGroupCount {
				rows.AddRow(name, key, JobsPerHour.formatValue(f), MeanJobSeconds.formatValue(f), P95JobSeconds.formatValue(f))
			}
		}
	}
	return rows
}

// newSavingColumn compares m with the first arm's energy.
func (s Summary) newSavingColumn(heading string, m Metric) column {
	baseJoules := s.Arms[s.armNames[0]].Metrics[Joules.Key]
	return column{heading, func(a Arm) string {
		if !a.Metrics.hasMetric(m) || baseJoules == 0 {
			return "-"
		}
		return fmt.Sprintf("%.1f%%", 100*(1-a.Metrics[m.Key]/baseJoules))
	}}
}

func (s Summary) buildTables() []*table.Table {
	baseline := s.findBaselineArm()
	tables := []*table.Table{
		s.buildArmTable(JobsCompleted, column{"runs", func(a Arm) string { return fmt.Sprint(a.Repeats) }}, JobsPerHour.toColumn(), JobsPerHour.toRangeColumn(0),
			column{"vs " + baseline, func(a Arm) string { return s.formatThroughputRatio(a.name, baseline) }}, MeanJobSeconds.toColumn(), P95JobSeconds.toColumn(),
			LocalMapFraction.toColumn(), HostLocalMapFraction.toColumn(), VCPUBusyFraction.toColumn(), JobsFailed.toColumn(), ContainersPreempted.toColumn()),
		s.buildGroupTable("cluster", 2, func(a Arm) map[string]Metrics { return a.Clusters }),
		s.buildGroupTable("cluster/queue", 1, func(a Arm) map[string]Metrics { return a.Queues }),
		s.buildPairedTable(),
		s.buildArmTable(JobsOffloaded, StorageGetP95Millis.toColumn(), StorageGetP95Millis.toRangeColumn(0), SLAViolationFraction.toColumn(), StorageErrorFraction.toColumn(),
			SwiftCPUFraction.toColumn(), IdleCPUUsedFraction.toColumn(), JobsOffloaded.toColumn(), JobsEvicted.toColumn()),
		s.buildArmTable(Discrimination, WorstClusterSlowdown.toColumn(), WorstClusterSlowdown.toRangeColumn(2), Discrimination.toColumn(),
			NodesDecommissioned.toColumn(), MaxDecommissionSeconds.toColumn(), HDFSChecksFailed.toColumn()),
		s.buildArmTable(Joules, column{Joules.label + " (" + s.energySource + ")", Joules.toColumn().formatCell}, Joules.toRangeColumn(0),
			s.newSavingColumn("saving", Joules), s.newSavingColumn("most that any placement could save", JoulesLowerBound)),
	}
	const waitThresholdSeconds = 1.0
	if slices.ContainsFunc(s.armNames, func(name string) bool { return s.Arms[name].Metrics[MaxJobWaitSeconds.Key] > waitThresholdSeconds }) {
		tables = append(tables, s.buildArmTable(MaxJobWaitSeconds, MeanJobSeconds.withFormat("%.1f s").toColumn(), MeanJobSeconds.toRangeColumn(0),
			MakespanSeconds.toColumn(), MakespanSeconds.toRangeColumn(0), MaxJobWaitSeconds.toColumn(), UrgentJobSeconds.toColumn(), UrgentRunSeconds.toColumn()))
	}
	return tables
}

func printTables(w io.Writer, footer string, tables ...*table.Table) error {
	if err := table.PrintTables(w, tables...); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w, footer)
	return err
}

// FormatProgressLine returns a one-line summary of trial for the progress log.
func FormatProgressLine(trial record.Trial) string {
	f := ComputeMetrics(trial)
	line := fmt.Sprintf("%.0f of %d jobs right in %.0f s (mean %s), %s of maps on the host of their data, vCPUs %s busy", f[JobsCompleted.Key], len(trial.Jobs),
		f[MakespanSeconds.Key], MeanJobSeconds.withFormat("%.1f s").formatValue(f), HostLocalMapFraction.formatValue(f), VCPUBusyFraction.formatValue(f))
	if trial.Storage != nil {
		line += fmt.Sprintf("; %.0f jobs offloaded, %s of Swift's idle CPU used, GET p95 %s", f[JobsOffloaded.Key], IdleCPUUsedFraction.formatValue(f), StorageGetP95Millis.formatValue(f))
	}
	return line
}
