package report

import (
	"encoding/xml"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/bench/record"
)

func newTimedTrials(seconds ...float64) (trials []record.Trial) {
	for i, s := range seconds {
		trials = append(trials, newTrial("stock", i+1, 2*s), newTrial("heddle", i+1, s))
	}
	return trials
}

func compareTrials(t *testing.T, before, after []record.Trial) Comparison {
	c, err := CompareRuns(writeRunDir(t, before...), writeRunDir(t, after...), DefaultTolerance)
	require.NoError(t, err)
	return c
}

func TestCompareReportsOnlySignificantRegressions(t *testing.T) {
	baseline := newTimedTrials(100, 108, 95)
	require.NoError(t, compareTrials(t, baseline, newTimedTrials(112, 99, 104)).Err())
	require.ErrorContains(t, compareTrials(t, baseline, newTimedTrials(140, 150, 135)).Err(), "regression in heddle: jobs_per_hour went from 71.39 to 50.87")
	faster := compareTrials(t, baseline, newTimedTrials(60, 65, 58))
	require.NoError(t, faster.Err())
	require.Equal(t, Improvement, faster.Differences[0].Classification)

	require.NoError(t, compareTrials(t, newTimedTrials(100), newTimedTrials(125)).Err(), "a 25% change between single runs is within the prior variance")
	require.Error(t, compareTrials(t, newTimedTrials(100), newTimedTrials(200)).Err())

	failing := newTimedTrials(100, 108, 95)
	failing[0].Jobs[0].Error = "wrong output"
	require.ErrorContains(t, compareTrials(t, baseline, failing).Err(), "wrong output")
}

func TestIntervalUsesStudentsTDistribution(t *testing.T) {
	// Single runs use the prior variance. The t quantile is 2.634 for 10 degrees of freedom at 95% over two comparisons.
	newSummary := func(f Metrics) Summary { return Summary{Arms: map[string]Arm{"x": {repeatMetrics: []Metrics{f}}}} }
	all := computeDifferences(newSummary(Metrics{"jobs_per_hour": 100, "joules": 1}), newSummary(Metrics{"jobs_per_hour": 50, "joules": 1}), []string{"x"}, 0)
	require.InDelta(t, 0.5*math.Exp(2.634*0.1*math.Sqrt2)-1, all[0].Interval[1], 1e-4)
}

func TestCompareBoundsFalsePositiveRate(t *testing.T) {
	random, falsePositives := rand.New(rand.NewPCG(1, 1)), 0
	newNoisySummary := func() Summary {
		var trials []record.Trial
		for i := range 6 {
			trials = append(trials, newTrial([]string{"stock", "heddle"}[i%2], i, 100*math.Exp(0.1*random.NormFloat64())))
		}
		return SummariseRun(record.Run{Arms: []string{"stock", "heddle"}}, trials)
	}
	for range 1000 {
		if (Comparison{Differences: computeDifferences(newNoisySummary(), newNoisySummary(), []string{"stock", "heddle"}, DefaultTolerance)}).Err() != nil {
			falsePositives++
		}
	}
	require.LessOrEqual(t, falsePositives, 25)
}

func TestCompareRejectsRunsWithoutCommonArm(t *testing.T) {
	_, err := CompareRuns(writeRunDir(t, newTrial("stock", 1, 60)), writeRunDir(t, newTrial("heddle", 1, 60)), 0)
	require.ErrorContains(t, err, "no arm in common")
}

func TestHistoryUsesLastSuccessfulRunAsBaseline(t *testing.T) {
	dir := t.TempDir()
	addNightlyRun := func(night string, trials []record.Trial) string {
		run := filepath.Join(dir, night, "test")
		require.NoError(t, os.CopyFS(run, os.DirFS(writeRunDir(t, trials...))))
		_, err := WriteReport(run)
		require.NoError(t, err)
		return run
	}
	evaluateHistory := func() (NightlyResult, junitSuite) {
		night, err := WriteHistory(dir, DefaultTolerance)
		require.NoError(t, err)
		text, err := os.ReadFile(filepath.Join(dir, JUnitFile))
		require.NoError(t, err)
		var file struct {
			Suite junitSuite `xml:"testsuite"`
		}
		require.NoError(t, xml.Unmarshal(text, &file))
		return night, file.Suite
	}
	addNightlyRun("2027-01-01", newTimedTrials(100, 105, 98))
	night, suite := evaluateHistory()
	require.NoError(t, night.Err())
	require.Equal(t, 1, suite.Tests)

	require.NoError(t, os.WriteFile(addNightlyRun("2027-01-02", newTimedTrials(200))+failureSuffix, []byte("<disk> \x1b full"), 0o644))
	night, suite = evaluateHistory()
	require.ErrorContains(t, night.Err(), "test: the run failed: <disk>")
	require.Equal(t, 1, suite.Failures)

	addNightlyRun("2027-01-03", newTimedTrials(200, 190, 210))
	night, suite = evaluateHistory()
	require.Equal(t, "2027-01-01", night.Experiments[0].BaselineNight)
	require.Equal(t, [2]int{7, 6}, [2]int{suite.Tests, suite.Failures})
	require.Contains(t, readEmbeddedFiles(t, filepath.Join(dir, TrendsFile))["test-jobs_per_hour.csv"], "heddle,'2027-01-03,36\n")
}

func TestHistoryReportsCorruptSummary(t *testing.T) {
	dir := t.TempDir()
	for _, night := range []string{"2027-01-01", "2027-01-02", "2027-01-03"} {
		require.NoError(t, os.CopyFS(filepath.Join(dir, night, "test"), os.DirFS(writeRunDir(t, newTimedTrials(100)...))))
	}
	corruptPath := filepath.Join(dir, "2027-01-02", "test", record.SummaryFile)
	require.NoError(t, os.WriteFile(corruptPath, []byte(`{"arms": {`), 0o644))
	night, err := WriteHistory(dir, DefaultTolerance)
	require.NoError(t, err)
	require.NoError(t, night.Err())
	require.Len(t, night.Warnings, 1, "a missing summary is not a warning")

	var printed strings.Builder
	require.NoError(t, night.Print(&printed))
	require.Contains(t, printed.String(), corruptPath)
	page, err := os.ReadFile(filepath.Join(dir, TrendsFile))
	require.NoError(t, err)
	require.Contains(t, string(page), corruptPath)
}
