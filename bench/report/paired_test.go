package report

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"

	"heddle/bench/record"
	"heddle/internal/agentapi"
	"heddle/internal/jsonfile"
)

func newPairedRun(concurrency int) record.Run {
	return record.Run{Format: record.FormatVersion, Backend: record.BackendTestbed, Seed: 1, SeedPerRepeat: true, Concurrency: concurrency, Arms: []string{"stock", "delay", "heddle"}}
}

// newPair returns a group of two trials, each with one job.
func newPair(repeat int, heddleSeconds float64, otherArm string, otherSeconds float64) (trials []record.Trial) {
	group := &record.Group{ID: fmt.Sprint(otherArm, repeat), Arms: []string{"heddle", otherArm}}
	for i, seconds := range []float64{heddleSeconds, otherSeconds} {
		trials = append(trials, record.Trial{
			Arm: group.Arms[i], Repeat: repeat, Seed: uint64(repeat), Group: group, MachineSpeed: 12, Jobs: []record.Job{{Cluster: "a", Queue: "etl", Finished: seconds}},
		})
	}
	return trials
}

func printSummary(t *testing.T, summary Summary) string {
	var printed strings.Builder
	require.NoError(t, summary.Print(&printed))
	return printed.String()
}

func TestPairedRatiosUseOnlyTrialsOfOneGroup(t *testing.T) {
	var trials []record.Trial
	for i, stockSeconds := range []float64{100, 200, 400} {
		trials = append(trials, newPair(i+1, 100, "stock", stockSeconds)...)
	}
	summary := SummariseRun(newPairedRun(2), append(trials, newPair(1, 300, "delay", 330)...))
	require.Equal(t, 3, summary.Arms["heddle"].Repeats)

	stock := summary.Paired.ByBaseline["stock"]
	require.Equal(t, []SeedRatio{{1, 1}, {2, 2}, {3, 4}}, stock.ByMetric[JobsPerHour.Key].Seeds)
	require.InDelta(t, 2, stock.ByMetric[JobsPerHour.Key].Mean, 1e-9)
	// 2 * exp(±4.3027 * ln 2 / √3)
	require.InDeltaSlice(t, []float64{0.3575, 11.190}, stock.ByMetric[JobsPerHour.Key].Interval[:], 1e-3)
	require.InDelta(t, 0.5, stock.ByMetric[MeanJobSeconds.Key].Mean, 1e-9)
	require.Equal(t, stock.ByMetric[MeanJobSeconds.Key], stock.Queues["a/etl"])
	require.InDelta(t, 200, summary.Arms["stock"].Queues["a/etl"]["job_seconds_mean"], 0)

	encoded, err := json.Marshal(stock)
	require.NoError(t, err)
	require.Regexp(t, `^{"jobs_per_hour":.*,"job_seconds_mean":.*,"queue_job_seconds_mean":{"a/etl":`, string(encoded))

	printed := printSummary(t, summary)
	require.Contains(t, printed, ": 2.00x stock (0.36-11.19), 1.10x delay (one seed). Its mean job time was 0.50x stock")
	require.Contains(t, printed, "mean job in a/etl")
	require.Contains(t, printed, "seeds 1 to 3")
}

func TestAlternatedTrialsHaveNoPairedRatio(t *testing.T) {
	summary := SummariseRun(newPairedRun(1), newPair(1, 100, "stock", 200))
	require.Nil(t, summary.Paired)
	require.Contains(t, printSummary(t, summary), "Not paired: the arms alternated, so ratios include the machine's drift. Machine speed: stock 12.0, heddle 12.0.")
}

func TestElasticTrialMayExceedBaseVCPUs(t *testing.T) {
	elastic := newTrial("heddle", 1, 60)
	elastic.Elastic, elastic.VCPUChanges = true, []agentapi.AuditEntry{{VM: "x", Before: 2, After: 3}}
	summary := SummariseRun(newPairedRun(1), []record.Trial{elastic})
	require.NoError(t, summary.Err())
	require.NotContains(t, summary.Arms["heddle"].Metrics, "cluster_vcpus_above_base")
}

func TestCompareMatchesSeedsAndRequiresEqualConcurrency(t *testing.T) {
	saveRun := func(concurrency int, slowdown float64) string {
		var trials []record.Trial
		for i, seconds := range []float64{100, 400, 1600} {
			trials = append(trials, newPair(i+1, seconds*slowdown, "stock", seconds*slowdown)...)
		}
		dir := writeRunDir(t, trials...)
		require.NoError(t, jsonfile.WriteFile(filepath.Join(dir, record.RunFile), newPairedRun(concurrency)))
		return dir
	}
	comparison, err := CompareRuns(saveRun(2, 1), saveRun(2, 1.5), DefaultTolerance)
	require.NoError(t, err)
	require.ErrorContains(t, comparison.Err(), "regression in heddle: jobs_per_hour")

	comparison, err = CompareRuns(saveRun(1, 1), saveRun(2, 2), DefaultTolerance)
	require.NoError(t, err)
	require.NoError(t, comparison.Err())
	require.Equal(t, Incomparable, comparison.Differences[0].Classification)
}
