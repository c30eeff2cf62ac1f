package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/bench/report"
)

var sweepExperiment = fmt.Sprintf(linkExperimentFormat, "1Gbit") + `sweep:
  testbed.link: [5Mbit, 1Gbit]
  workload.jobs.count: [2, 6]
claims:
  - {says: true, figure: jobs_completed, arm: stock, at: "link=5Mbit,count=6", against_at: "link=5Mbit,count=2", published: 2.5}
  - {says: too modest, figure: jobs_completed, arm: stock, at: "link=5Mbit,count=6", against_at: "link=5Mbit,count=2", published: 1.5, otherwise: a reason}
  - {says: quicker, figure: makespan_seconds, speedup: true, arm: all-local, against: stock, at: "link=5Mbit,count=6", at_least: 1.2}
  - {says: unmeasured, figure: joules, arm: stock, at: "link=5Mbit,count=6", at_most: 1}
`

func TestSweepPointMatchesSingleRun(t *testing.T) {
	dir := simulateToTempDir(t, loadSimulatedExperiment(t, sweepExperiment))
	singleRunDir := simulateToTempDir(t, loadSimulatedExperiment(t, fmt.Sprintf(linkExperimentFormat, "5Mbit")))
	require.Equal(t, readFiles(t, singleRunDir), readFiles(t, filepath.Join(dir, "link=5Mbit,count=6")))
	sweep, err := report.WriteSweep(dir)
	require.NoError(t, err)
	require.Len(t, sweep.Points, 4)
	require.InDelta(t, 2, sweep.Points["link=1Gbit,count=2"].Arms["heddle"].Metrics["jobs_completed"], 0)
	require.ErrorContains(t, Run(t.Context(), loadSimulatedExperiment(t, sweepExperiment), Options{OutputDir: singleRunDir, Log: newDiscardLogger()}), "does not contain a sweep")
}

func TestLoadExperimentReportsInvalidSweepsAndClaims(t *testing.T) {
	for _, c := range []struct{ old, invalid, message string }{
		{"testbed.link:", "testbed.lnk:", `sweep.testbed.lnk: unknown key "lnk"`},
		{"testbed.link:", "name.link:", "is not a sweepable setting"},
		{"[2, 6]", "[]", "each key requires a value"},
		{"[2, 6]", "[2, 6, 2]", "is listed twice"},
		{"[2, 6]", "[2, 6, 0]", "sweep, at link=5Mbit,count=0: workload.jobs[0].count"},
		{"[2, 6]", "[2" + strings.Repeat(", 2", 500) + "]", "at most 1000 combinations"},
		{"[2, 6]", "[2, 7]", "is not one of the sweep's points"},
		{"arm: all-local", "arm: nobody", "claims[2].arm"},
		{", published: 2.5", "", "claims[0]: give either published"},
	} {
		_, err := loadForEngine(t, record.BackendSimulator, strings.Replace(sweepExperiment, c.old, c.invalid, 1))
		require.ErrorContains(t, err, c.message)
	}
}

func TestFailedClaimReportsReason(t *testing.T) {
	claimResults, err := ReproduceClaims(t.Context(), []experiment.Experiment{loadSimulatedExperiment(t, sweepExperiment)}, Options{OutputDir: t.TempDir(), Log: newDiscardLogger()})
	require.NoError(t, err)
	var reasons []string
	for _, v := range claimResults {
		require.Equal(t, v.Reason == "", v.Passed)
		reasons = append(reasons, v.Reason)
	}
	require.Equal(t, []string{"", "a reason", "", "the run has no joules"}, reasons)
	require.InDelta(t, 3, *claimResults[0].Actual, 0)
	require.Greater(t, *claimResults[2].Heddle, 1.0)
}

func TestPaperExperimentsDefineClaims(t *testing.T) {
	papers, err := LoadPaperExperiments()
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(papers), 5)
	for _, paper := range papers {
		require.NotEmpty(t, paper.Claims, paper.Name)
	}
}
