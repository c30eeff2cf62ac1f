package report

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"heddle/bench/record"
	"heddle/bench/report/chart"
	"heddle/internal/jsonfile"
	"heddle/internal/table"
)

// Output files of WriteHistory.
const (
	TrendsFile = "trends.html"
	JUnitFile  = "junit.xml"
)

// failureSuffix is appended to a run directory's path to name the file that contains the run's error message.
const failureSuffix = ".failure"

// NightlyResult is the result of the latest night. A history directory contains NIGHT/EXPERIMENT run directories, ordered by name.
type NightlyResult struct {
	Name        string             `json:"night"`
	Experiments []ExperimentResult `json:"experiments"`
	// Warnings lists the summary files that the trend plots omit because they are unreadable.
	Warnings []string `json:"warnings,omitempty"`
}

// ExperimentResult is one experiment's nightly result. BaselineNight is the latest earlier night without errors, or empty.
type ExperimentResult struct {
	Name          string `json:"name"`
	Failure       string `json:"failure,omitempty"`
	BaselineNight string `json:"against,omitempty"`
	Comparison
}

func listSubdirectories(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// WriteHistory evaluates the latest night in dir, writes the result to JUnitFile, and plots every night's metrics in TrendsFile.
func WriteHistory(dir string, tolerance float64) (NightlyResult, error) {
	nights, err := listSubdirectories(dir)
	var experiments []string
	if len(nights) > 0 {
		experiments, err = listSubdirectories(filepath.Join(dir, nights[len(nights)-1]))
	}
	if err != nil || len(experiments) == 0 {
		return NightlyResult{}, errors.Join(fmt.Errorf("%s must contain NIGHT/EXPERIMENT run directories, but the latest NIGHT has none", dir), err)
	}
	last := NightlyResult{Name: nights[len(nights)-1]}
	var plots []plot
	for _, name := range experiments {
		last.Experiments = append(last.Experiments, evaluateExperiment(dir, nights, name, tolerance))
		plots = append(plots, buildTrendPlots(nights, name, last.readNightlySummaries(dir, nights, name))...)
	}
	p := page{
		Title: "Nightly runs", Conclusion: last.formatConclusion(), Plots: plots, Tables: []*table.Table{last.buildTable()},
		Methodology: []string{
			"Points are medians over a night's runs. Each night's report is in NIGHT/EXPERIMENT/" + record.ReportFile + ", beside this page.",
			"The table compares geometric means with the last night on which an experiment ran without a fault. Its intervals for one experiment hold together.",
		},
	}
	if err := last.Err(); err != nil {
		p.Errors = []error{err}
	}
	for _, warning := range last.Warnings {
		p.Errors = append(p.Errors, errors.New(warning))
	}
	return last, errors.Join(p.writeFile(filepath.Join(dir, TrendsFile)), last.writeJUnit(filepath.Join(dir, JUnitFile)))
}

func checkRun(run string) error {
	if text, err := os.ReadFile(run + failureSuffix); !errors.Is(err, fs.ErrNotExist) {
		return errors.Join(errors.New("the run failed: "+strings.TrimSpace(string(text))), err)
	}
	s, err := readSummary(run)
	return errors.Join(err, s.Err())
}

func evaluateExperiment(dir string, nights []string, name string, tolerance float64) ExperimentResult {
	o, run := ExperimentResult{Name: name}, filepath.Join(dir, nights[len(nights)-1], name)
	err := checkRun(run)
	for i := len(nights) - 2; i >= 0 && err == nil && o.BaselineNight == ""; i-- {
		if earlier := filepath.Join(dir, nights[i], name); checkRun(earlier) == nil {
			o.BaselineNight = nights[i]
			o.Comparison, err = CompareRuns(earlier, run, tolerance)
		}
	}
	if err != nil {
		o.Failure = err.Error()
	}
	return o
}

// storedSummary is the part of summary.json that the trend plots use.
type storedSummary struct{ Arms map[string]map[string]any }

// readNightlySummaries reads no trials, so that it stays fast for a history of several years. A night without a readable summary has no Arms.
func (n *NightlyResult) readNightlySummaries(dir string, nights []string, name string) []storedSummary {
	summaries := make([]storedSummary, len(nights))
	for i, night := range nights {
		if err := jsonfile.ReadFile(filepath.Join(dir, night, name, record.SummaryFile), &summaries[i]); err != nil && !errors.Is(err, fs.ErrNotExist) {
			summaries[i].Arms = nil
			n.Warnings = append(n.Warnings, fmt.Sprintf(`%v: night %s is omitted from the trends until "heddle bench report" rewrites the file`, err, night))
		}
	}
	return summaries
}

func buildTrendPlots(nights []string, name string, summaries []storedSummary) (plots []plot) {
	for _, m := range filterItems(allMetrics, func(m Metric) bool { return m.trendAxis != "" }) {
		seriesByArm := map[string]chart.Series{}
		for i, summary := range summaries {
			for arm, metrics := range summary.Arms {
				if value, measured := metrics[m.Key].(float64); measured {
					series := seriesByArm[arm]
					series.AddPoint(float64(i), value)
					seriesByArm[arm] = series
				}
			}
		}
		arms := Summary{armNames: slices.Sorted(maps.Keys(seriesByArm))}
		var lines []chart.Series
		for _, arm := range arms.listPlottedArms() {
			lines = append(lines, chart.Series{LegendEntry: arms.getArmLegendEntry(arm), Points: seriesByArm[arm].Points})
		}
		if len(lines) > 0 {
			plots = append(plots, plot{name + "-" + m.Key, name + ": " + m.trendAxis, "", chart.NewLineChart("night", m.trendAxis, lines, nights...)})
		}
	}
	return plots
}

func (o ExperimentResult) checkResult() error {
	if o.Failure != "" {
		return errors.New(o.Failure)
	}
	return o.Err()
}

// Err returns the night's failures and regressions.
func (n NightlyResult) Err() (err error) {
	for _, o := range n.Experiments {
		if resultErr := o.checkResult(); resultErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", o.Name, resultErr))
		}
	}
	return err
}

func (n NightlyResult) formatConclusion() string {
	passed := filterItems(n.Experiments, func(o ExperimentResult) bool { return o.checkResult() == nil })
	return fmt.Sprintf("On %s, %d of %d experiments ran with no fault or regression.", n.Name, len(passed), len(n.Experiments))
}

func (n NightlyResult) buildTable() *table.Table {
	all := table.New(append([]string{"experiment", "against"}, Comparison{}.buildTable().Heading...)...)
	for _, o := range n.Experiments {
		for _, row := range o.buildTable().Rows {
			all.Rows = append(all.Rows, append([]string{o.Name, o.BaselineNight}, row...))
		}
	}
	return all
}

// Print writes the differences, the warnings and the conclusion to w as text.
func (n NightlyResult) Print(w io.Writer) error {
	return printTables(w, strings.Join(append(slices.Clone(n.Warnings), n.formatConclusion()), "\n"), n.buildTable())
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitFailure `xml:"failure"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
}

func (s *junitSuite) addCase(name string, failed bool, text string) {
	c := junitCase{Class: s.Name, Name: name, Output: text}
	if failed {
		c.Failure, s.Failures = &junitFailure{text}, s.Failures+1
	}
	s.Cases, s.Tests = append(s.Cases, c), s.Tests+1
}

// writeJUnit writes one test suite per experiment, with one test case for the run and one per compared metric.
func (n NightlyResult) writeJUnit(path string) error {
	file := struct {
		XMLName xml.Name     `xml:"testsuites"`
		Name    string       `xml:"name,attr"`
		Suites  []junitSuite `xml:"testsuite"`
	}{Name: n.Name}
	for _, o := range n.Experiments {
		suite := junitSuite{Name: o.Name}
		suite.addCase("runs without a fault", o.Failure != "", o.Failure)
		for _, d := range o.Differences {
			suite.addCase(d.Arm+" "+d.Metric, d.Classification == Regression, d.String())
		}
		file.Suites = append(file.Suites, suite)
	}
	text, err := xml.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append([]byte(xml.Header), append(text, '\n')...), 0o644)
}
