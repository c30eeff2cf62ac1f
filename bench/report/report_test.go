package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"

	"heddle/bench/record"
	"heddle/internal/agentapi"
	"heddle/internal/jsonfile"
)

func newTrial(arm string, repeat int, seconds float64) record.Trial {
	return record.Trial{
		Arm: arm, Repeat: repeat, Seconds: seconds,
		VMs: []record.VM{
			{Name: "x", Host: "h1", Cluster: "a", Cores: 1, CPUSeconds: seconds},
			{Name: "y", Host: "h1", Cluster: "a", Cores: 1}, {Name: "z", Host: "h2", Cluster: "a", Cores: 2},
		},
		Jobs: []record.Job{
			{Name: "one", Cluster: "a", Finished: 30, Maps: []record.MapTask{{VM: "x", ReplicaNodes: []string{"x"}}, {VM: "y", ReplicaNodes: []string{"x"}}}},
			{Name: "two", Cluster: "a", ArrivalSeconds: 10, Finished: seconds, Maps: []record.MapTask{{VM: "z", ReplicaNodes: []string{"x"}}, {VM: "z", ReplicaNodes: []string{"y", "z"}}}},
		},
	}
}

func writeRunDir(t *testing.T, trials ...record.Trial) string {
	dir := t.TempDir()
	run := record.Run{Format: record.FormatVersion, Experiment: "test", Backend: "testbed", Description: "<script>", Arms: []string{"stock", "delay", "heddle"}}
	require.NoError(t, jsonfile.WriteFile(filepath.Join(dir, record.RunFile), run))
	for _, trial := range trials {
		require.NoError(t, jsonfile.WriteFile(record.BuildTrialPath(dir, trial.Arm, trial.Repeat, "json"), trial))
	}
	return dir
}

func TestComputeMetricsReturnsExpectedValues(t *testing.T) {
	require.Equal(t, Metrics{
		"jobs_completed": 2, "jobs_failed": 0, "jobs_per_hour": 120, "makespan_seconds": 60, "job_seconds_mean": 40, "job_seconds_p95": 50,
		"local_map_fraction": 0.5, "host_local_map_fraction": 0.75, "cpu_seconds": 60, "vcpu_busy_fraction": 0.25,
		"containers_preempted": 0, "attempts_lost": 0, "vcpu_changes": 0, "cluster_vcpus_above_base": 0,
	}, ComputeMetrics(newTrial("stock", 1, 60)))
}

func TestMetricTableIsConsistent(t *testing.T) {
	usedKeys := map[string]bool{"repeats": true, "spread": true, "clusters": true, "queues": true}
	for _, m := range allMetrics {
		require.False(t, usedKeys[m.Key], "duplicate key %s", m.Key)
		require.False(t, m.paired && m.label == "", "paired metric %s has no label", m.Key)
		usedKeys[m.Key] = true
	}
	require.Equal(t, Metrics{"jobs_completed": 0, "jobs_failed": 0, "vcpu_changes": 0, "cluster_vcpus_above_base": 0}, ComputeMetrics(record.Trial{}))
}

func TestSummaryContainsMediansAndRanges(t *testing.T) {
	dir := writeRunDir(t, newTrial("stock", 1, 120), newTrial("heddle", 1, 60), newTrial("heddle", 2, 40), newTrial("heddle", 3, 72))
	summary, err := WriteReport(dir)
	require.NoError(t, err)
	require.NoError(t, summary.Err())
	var printed strings.Builder
	require.NoError(t, summary.Print(&printed))
	require.Contains(t, printed.String(), "heddle ran 120 jobs an hour: 2.00x stock.")

	text, err := os.ReadFile(filepath.Join(dir, record.SummaryFile))
	require.NoError(t, err)
	var file struct {
		Format, Repeats int
		Arms            map[string]struct {
			JobsPerHour float64 `json:"jobs_per_hour"`
			Spread      map[string][2]float64
		}
	}
	require.NoError(t, json.Unmarshal(text, &file))
	require.Equal(t, 1, file.Format)
	require.Equal(t, 3, file.Repeats)
	require.Len(t, file.Arms, 2)
	require.Equal(t, 120.0, file.Arms["heddle"].JobsPerHour)
	require.Equal(t, [2]float64{100, 180}, file.Arms["heddle"].Spread["jobs_per_hour"])
}

func TestSummaryReportsMaximumOfFailureMetrics(t *testing.T) {
	failing := newTrial("heddle", 2, 60)
	failing.Jobs[1].Error = "<b>wrong output"
	failing.VCPUChanges = []agentapi.AuditEntry{{VM: "x", Before: 2, After: 3}, {VM: "z", Before: 2, After: 1}}
	dir := writeRunDir(t, newTrial("heddle", 1, 60), failing, newTrial("heddle", 3, 60))
	summary, err := WriteReport(dir)
	require.NoError(t, err)
	require.Equal(t, 1.0, summary.Arms["heddle"].Metrics["jobs_failed"])
	require.ErrorContains(t, summary.Err(), "heddle, repeat 2: 1 of 2 jobs failed, the first being two")
	require.ErrorContains(t, summary.Err(), "a cluster had 1 vCPUs more than its base")

	page, err := os.ReadFile(filepath.Join(dir, record.ReportFile))
	require.NoError(t, err)
	require.Contains(t, string(page), "&lt;b&gt;wrong output")
	require.NotContains(t, string(page), "<script>")
}

func TestWriteRejectsRunWithoutTrials(t *testing.T) {
	_, err := WriteReport(writeRunDir(t))
	require.ErrorContains(t, err, "contains no finished trial")
}
