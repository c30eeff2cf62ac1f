package report

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"heddle/bench/record"
	"heddle/internal/table"
)

// DefaultTolerance is the relative change up to which a metric is not a regression, even if statistically significant.
const DefaultTolerance = 0.05

const (
	confidence = 0.95
	// priorDegreesOfFreedom is the weight of a metric's prior variance. The prior gives single runs a confidence interval,
	// and prevents a narrow interval when a small sample has low variance by chance.
	priorDegreesOfFreedom = 10
	// simulatedNoiseFactor scales the prior standard deviation for simulated runs, which have no machine speed drift.
	simulatedNoiseFactor = 0.2
)

// Values of Difference.Classification.
const (
	Regression   = "worse"
	Improvement  = "better"
	Inconclusive = "no clear change"
	// Incomparable marks runs with different Concurrency, whose testbeds had different resource limits.
	Incomparable = "not comparable"
)

// Difference compares the geometric means of one metric of one arm in two runs. Change and Interval are relative to Before.
type Difference struct {
	Arm            string     `json:"arm"`
	Metric         string     `json:"figure"`
	Before         float64    `json:"before"`
	After          float64    `json:"after"`
	Change         float64    `json:"change"`
	Interval       [2]float64 `json:"interval"`
	Classification string     `json:"judgement"`
}

func (d Difference) String() string {
	return fmt.Sprintf("%s: %s went from %.4g to %.4g: %+.1f%% (%s)", d.Arm, d.Metric, d.Before, d.After, 100*d.Change, d.formatInterval())
}

func (d Difference) formatInterval() string {
	return fmt.Sprintf("%+.1f%% to %+.1f%%", 100*d.Interval[0], 100*d.Interval[1])
}

// Comparison holds the differences between two runs. Its intervals have a simultaneous confidence level of 95%.
type Comparison struct {
	Differences []Difference `json:"differences"`
	// Notes describe configuration differences between the runs.
	Notes []string `json:"notes,omitempty"`

	runErr error
}

// CompareRuns compares the run directories before and after, without modifying them.
func CompareRuns(before, after string, tolerance float64) (Comparison, error) {
	a, err := readSummary(before)
	b, afterErr := readSummary(after)
	if err = errors.Join(err, afterErr); err != nil {
		return Comparison{}, err
	}
	if a.Engine != b.Engine {
		return Comparison{}, fmt.Errorf("run %s used --engine %s and run %s used --engine %s, so their metrics cannot be compared", before, a.Engine, after, b.Engine)
	}
	arms := filterItems(a.armNames, func(name string) bool { return slices.Contains(b.armNames, name) })
	if len(arms) == 0 {
		return Comparison{}, fmt.Errorf("runs %s and %s have no arm in common", before, after)
	}
	c := Comparison{Differences: computeDifferences(a, b, arms, tolerance), runErr: b.Err()}
	for _, pair := range [][3]string{
		{"experiments", a.Experiment, b.Experiment}, {"seeds", fmt.Sprint(a.run.Seed), fmt.Sprint(b.run.Seed)},
		{"arms", strings.Join(a.armNames, ","), strings.Join(b.armNames, ",")}, {"processors", a.run.Versions["processor"], b.run.Versions["processor"]},
	} {
		if pair[1] != pair[2] {
			c.Notes = append(c.Notes, fmt.Sprintf("The %s differ: %s and %s.", pair[0], pair[1], pair[2]))
		}
	}
	if first, second := max(a.Concurrency, 1), max(b.Concurrency, 1); first != second {
		c.Notes = append(c.Notes, fmt.Sprintf("The runs divided the machine between %d and %d testbeds, so no change is judged.", first, second))
		for i := range c.Differences {
			c.Differences[i].Classification = Incomparable
		}
	}
	if a.Err() != nil {
		c.Notes = append(c.Notes, fmt.Sprintf(`The earlier run had faults: see "heddle bench report %s".`, before))
	}
	return c, nil
}

func (a Arm) collectLogValues(key string) (values []float64) {
	for _, f := range a.repeatMetrics {
		if f[key] > 0 {
			values = append(values, math.Log(f[key]))
		}
	}
	return values
}

// computeDifferences returns Student's t intervals for the ratios, with each metric's variance pooled over arms and a Bonferroni correction.
func computeDifferences(a, b Summary, arms []string, tolerance float64) (all []Difference) {
	type pair struct {
		arm           string
		before, after []float64
	}
	comparedMetrics := filterItems(allMetrics, func(m Metric) bool { return m.logStdDev > 0 })
	sameSeeds := a.run.SeedPerRepeat && b.run.SeedPerRepeat && a.run.Seed == b.run.Seed
	pairs, count := make([][]pair, len(comparedMetrics)), 0
	for i, metric := range comparedMetrics {
		for _, name := range arms {
			if p := (pair{name, a.Arms[name].collectLogValues(metric.Key), b.Arms[name].collectLogValues(metric.Key)}); len(p.before) > 0 && len(p.after) > 0 {
				pairs[i], count = append(pairs[i], p), count+1
			}
		}
	}
	for i, metric := range comparedMetrics {
		if a.Engine == record.BackendSimulator {
			metric.logStdDev *= simulatedNoiseFactor
		}
		degreesOfFreedom, sumOfSquares := float64(priorDegreesOfFreedom), priorDegreesOfFreedom*metric.logStdDev*metric.logStdDev
		for _, p := range pairs[i] {
			samples := [][]float64{p.before, p.after}
			if sameSeeds && len(p.before) == len(p.after) {
				// Differences within a seed cancel the variance between workloads. Each has twice the variance of a run.
				changes := floats.SubTo(make([]float64, len(p.after)), p.after, p.before)
				floats.Scale(1/math.Sqrt2, changes)
				samples = [][]float64{changes}
			}
			for _, values := range samples {
				degreesOfFreedom, sumOfSquares = degreesOfFreedom+float64(len(values)-1), sumOfSquares+float64(len(values))*stat.PopVariance(values, nil)
			}
		}
		for _, p := range pairs[i] {
			before, after := stat.Mean(p.before, nil), stat.Mean(p.after, nil)
			standardError := math.Sqrt(sumOfSquares / degreesOfFreedom * (1/float64(len(p.before)) + 1/float64(len(p.after))))
			halfWidth := computeHalfWidth(standardError, degreesOfFreedom, count)
			d := Difference{
				Arm: p.arm, Metric: metric.Key, Before: math.Exp(before), After: math.Exp(after), Change: math.Expm1(after - before),
				Interval: [2]float64{math.Expm1(after - before - halfWidth), math.Expm1(after - before + halfWidth)}, Classification: Inconclusive,
			}
			if math.Abs(after-before) > halfWidth && math.Abs(d.Change) > tolerance {
				d.Classification = map[bool]string{true: Improvement, false: Regression}[after > before == metric.higherIsBetter]
			}
			all = append(all, d)
		}
	}
	return all
}

// computeHalfWidth returns the half-width of a Student's t interval, Bonferroni-corrected for intervalCount intervals.
func computeHalfWidth(standardError, degreesOfFreedom float64, intervalCount int) float64 {
	return standardError * distuv.StudentsT{Sigma: 1, Nu: degreesOfFreedom}.Quantile(1-(1-confidence)/2/float64(intervalCount))
}

// Err returns the regressions and the later run's trial errors.
func (c Comparison) Err() error {
	err := c.runErr
	for _, d := range c.Differences {
		if d.Classification == Regression {
			err = errors.Join(err, errors.New("regression in "+d.String()))
		}
	}
	return err
}

func (c Comparison) buildTable() *table.Table {
	rows := table.New("arm", "figure", "before", "after", "change", "95% interval", "judgement")
	for _, d := range c.Differences {
		rows.AddRow(d.Arm, d.Metric, fmt.Sprintf("%.1f", d.Before), fmt.Sprintf("%.1f", d.After), fmt.Sprintf("%+.1f%%", 100*d.Change), d.formatInterval(), d.Classification)
	}
	return rows
}

// Print writes the differences and notes to w as text.
func (c Comparison) Print(w io.Writer) error {
	lines := slices.Clone(c.Notes)
	if c.Err() == nil {
		lines = append(lines, "No regression.")
	}
	return printTables(w, "\n"+strings.Join(lines, "\n"), c.buildTable())
}
