package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"gonum.org/v1/gonum/stat"

	"heddle/bench/record"
	"heddle/bench/report/chart"
	"heddle/internal/table"
)

// PairedRatios holds the subject arm's metrics divided by each other arm's, from trials that ran concurrently or were simulated with the same seed.
type PairedRatios struct {
	Subject    string               `json:"subject"`
	ByBaseline map[string]ArmRatios `json:"against"`
}

// ArmRatios are the ratios against one baseline arm. ByMetric is keyed by Metric.Key, and Queues, the mean job time ratios, by "cluster/queue".
type ArmRatios struct{ ByMetric, Queues map[string]*Ratio }

// MarshalJSON inlines r.ByMetric in the order of allMetrics.
func (r ArmRatios) MarshalJSON() (_ []byte, err error) {
	var members []string
	addMember := func(key string, value any) {
		text, marshalErr := json.Marshal(value)
		members, err = append(members, fmt.Sprintf("%q:%s", key, text)), errors.Join(err, marshalErr)
	}
	for _, m := range filterItems(allMetrics, func(m Metric) bool { return r.ByMetric[m.Key] != nil }) {
		addMember(m.Key, r.ByMetric[m.Key])
	}
	if len(r.Queues) > 0 {
		addMember("queue_"+MeanJobSeconds.Key, r.Queues)
	}
	return []byte("{" + strings.Join(members, ",") + "}"), err
}

// Ratio is a geometric mean over seeds. Interval is the 95% Student's t interval of the logarithms, or nil for one seed.
type Ratio struct {
	Mean     float64     `json:"geometric_mean"`
	Interval *[2]float64 `json:"interval,omitempty"`
	Seeds    []SeedRatio `json:"seeds"`
}

// SeedRatio is the ratio within one pair of trials.
type SeedRatio struct {
	Seed  uint64  `json:"seed"`
	Ratio float64 `json:"ratio"`
}

// trialPair is the numerator's trial and the denominator's.
type trialPair [2]record.Trial

// SelectSubject returns the arm that the others are compared with: heddle, or else the last of armNames.
func SelectSubject(armNames []string) string {
	if slices.Contains(armNames, "heddle") {
		return "heddle"
	}
	return armNames[len(armNames)-1]
}

// matchTrials returns at most one pair per repeat. If Concurrency exceeds 1, both trials belong to the same group.
func (s Summary) matchTrials(numerator, denominator string) (pairs []trialPair) {
	for _, a := range s.trialsByArm[numerator] {
		i := slices.IndexFunc(s.trialsByArm[denominator], func(b record.Trial) bool {
			return a.Repeat == b.Repeat && (s.run.Concurrency <= 1 || a.IsInSameGroup(b))
		})
		if i >= 0 && !slices.ContainsFunc(pairs, func(p trialPair) bool { return p[0].Repeat == a.Repeat }) {
			pairs = append(pairs, trialPair{a, s.trialsByArm[denominator][i]})
		}
	}
	slices.SortFunc(pairs, func(a, b trialPair) int { return cmp.Compare(a[0].Repeat, b[0].Repeat) })
	return pairs
}

// estimateRatio skips pairs with a zero value, and returns nil if no pair remains.
func estimateRatio(pairs []trialPair, getValue func(record.Trial) float64) *Ratio {
	var ratio Ratio
	var logarithms []float64
	for _, pair := range pairs {
		if a, b := getValue(pair[0]), getValue(pair[1]); a > 0 && b > 0 {
			ratio.Seeds, logarithms = append(ratio.Seeds, SeedRatio{pair[0].Seed, a / b}), append(logarithms, math.Log(a/b))
		}
	}
	if len(logarithms) == 0 {
		return nil
	}
	mean, deviation := stat.MeanStdDev(logarithms, nil)
	ratio.Mean = math.Exp(mean)
	if count := float64(len(logarithms)); count > 1 {
		halfWidth := computeHalfWidth(stat.StdErr(deviation, count), count-1, 1)
		ratio.Interval = &[2]float64{math.Exp(mean - halfWidth), math.Exp(mean + halfWidth)}
	}
	return &ratio
}

func (m Metric) computeValue(trial record.Trial) float64 {
	return newTrialData(trial, nil).computeMetrics(m)[m.Key]
}

// computePairedRatios returns nil if the arms ran sequentially, because their ratios would include machine speed drift.
func (s Summary) computePairedRatios() *PairedRatios {
	if len(s.armNames) < 2 || s.run.Concurrency <= 1 && (s.Engine != record.BackendSimulator || !s.run.SeedPerRepeat) {
		return nil
	}
	paired := &PairedRatios{Subject: s.getSubjectArm(), ByBaseline: map[string]ArmRatios{}}
	for _, name := range s.armNames {
		pairs := s.matchTrials(paired.Subject, name)
		if name == paired.Subject || len(pairs) == 0 {
			continue
		}
		ratios := ArmRatios{ByMetric: map[string]*Ratio{}, Queues: map[string]*Ratio{}}
		for _, m := range filterItems(allMetrics, func(m Metric) bool { return m.paired }) {
			ratios.ByMetric[m.Key] = estimateRatio(pairs, m.computeValue)
		}
		for queue := range s.Arms[name].Queues {
			if ratio := estimateRatio(pairs, func(t record.Trial) float64 { return computeGroupMetrics(t, getQueueKey, queue)[MeanJobSeconds.Key] }); ratio != nil {
				ratios.Queues[queue] = ratio
			}
		}
		paired.ByBaseline[name] = ratios
	}
	return paired
}

// formatThroughputRatio compares two arms on the seeds that both ran, or by their medians if all repeats had one seed.
func (s Summary) formatThroughputRatio(numerator, denominator string) string {
	if s.run.SeedPerRepeat {
		return estimateRatio(s.matchTrials(numerator, denominator), JobsPerHour.computeValue).formatMean()
	}
	if base := s.Arms[denominator].Metrics[JobsPerHour.Key]; base > 0 {
		return fmt.Sprintf("%.2fx", s.Arms[numerator].Metrics[JobsPerHour.Key]/base)
	}
	return "-"
}

func (r *Ratio) formatMean() string {
	if r == nil {
		return "-"
	}
	return fmt.Sprintf("%.2fx", r.Mean)
}

func (r *Ratio) formatInterval() string {
	if r.Interval == nil {
		return "one seed"
	}
	return fmt.Sprintf("%.2f-%.2f", r.Interval[0], r.Interval[1])
}

// formatPairedConclusion returns the suffix of formatConclusion's first sentence.
func (s Summary) formatPairedConclusion() (text string) {
	appendRatios := func(prefix string, m Metric) {
		for _, name := range s.armNames {
			if ratio := s.Paired.ByBaseline[name].ByMetric[m.Key]; ratio != nil {
				text, prefix = text+fmt.Sprintf("%s%s %s (%s)", prefix, ratio.formatMean(), name, ratio.formatInterval()), ", "
			}
		}
	}
	appendRatios(": ", JobsPerHour)
	appendRatios(". Its mean job time was ", MeanJobSeconds)
	return text
}

func (s Summary) buildPairedTable() *table.Table {
	rows := table.New(s.getSubjectArm()+" against", "figure", "paired ratio", "95% interval", "by seed")
	for _, name := range s.armNames {
		addRow := func(metric string, ratio *Ratio) {
			if ratio == nil {
				return
			}
			var seeds []string
			for _, seed := range ratio.Seeds {
				seeds = append(seeds, strconv.FormatFloat(seed.Ratio, 'f', 2, 64))
			}
			rows.AddRow(name, metric, ratio.formatMean(), ratio.formatInterval(), strings.Join(seeds, " "))
		}
		if s.Paired != nil {
			ratios := s.Paired.ByBaseline[name]
			for _, m := range allMetrics {
				addRow(m.label, ratios.ByMetric[m.Key])
			}
			for _, queue := range slices.Sorted(maps.Keys(ratios.Queues)) {
				addRow(MeanJobSeconds.label+" in "+queue, ratios.Queues[queue])
			}
		}
	}
	return rows
}

// buildPairedPlot replaces the plot of medians, which would compare trials of different seeds and times.
func (s Summary) buildPairedPlot() plot {
	var rows []chart.Row
	for _, name := range s.armNames {
		ratio := s.Paired.ByBaseline[name].ByMetric[JobsPerHour.Key]
		if ratio == nil {
			continue
		}
		row := chart.Row{Name: name, Text: ratio.formatMean(), Spans: []chart.Span{{LegendEntry: chart.LegendEntry{Name: "geometric mean", Colour: s.getArmLegendEntry(name).Colour}, To: ratio.Mean}}}
		if ratio.Interval != nil {
			row.Spans = append(row.Spans, chart.Span{LegendEntry: chart.LegendEntry{Name: "95% interval"}, From: ratio.Interval[0], To: ratio.Interval[1], Whisker: true})
		}
		rows = append(rows, row)
	}
	return plot{
		"speed-up", "Speed-up of " + s.getSubjectArm(), "Its jobs an hour over each other arm's, in paired trials. Bars are geometric means, and lines 95% intervals.",
		chart.NewBarChart("times the arm's throughput", rows),
	}
}

// describePairing returns a note on whether the arms ran concurrently, or nil for a single arm or a simulated run.
func (s Summary) describePairing() []string {
	if count := s.run.Concurrency; count > 1 {
		return []string{fmt.Sprintf("Paired: up to %[1]d arms ran at once, each with 1/%[1]d of the CPU, link and disk rates. Brackets hold 95%% intervals.", count)}
	}
	if len(s.armNames) < 2 || s.Engine == record.BackendSimulator {
		return nil
	}
	var speeds []string
	for _, name := range s.armNames {
		if metrics := s.Arms[name].Metrics; metrics.hasMetric(MachineSpeed) {
			speeds = append(speeds, name+" "+MachineSpeed.formatValue(metrics))
		}
	}
	text := "Not paired: the arms alternated, so ratios include the machine's drift."
	if len(speeds) > 0 {
		text += " Machine speed: " + strings.Join(speeds, ", ") + "."
	}
	return []string{text}
}
