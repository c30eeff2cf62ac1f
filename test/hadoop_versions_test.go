//go:build integration

package test

import (
	"cmp"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/bench/backend/testbed"
	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/bench/report"
	"heddle/bench/workload"
	"heddle/internal/config"
)

func TestWithoutResizing(t *testing.T) {
	if testbed.HadoopVersion >= "3.3" {
		t.Skip("requires HEDDLE_HADOOP=3.2.4")
	}
	const unsupportedMessage = "has no call that resizes a node"
	tc := startTestCluster(t, 1, workload.Mix{HotShare: 1, Jobs: []workload.Group{{Kind: "grep", Count: 2, Maps: 1}, {Kind: "aggregation", Count: 1, Maps: 3}}})
	require.NoError(t, tc.ApplySetup(t.Context(), experiment.Setup{
		Locality: config.Locality{Policy: config.PolicyHeddle},
		Sharing:  config.Sharing{Ordering: config.Ordering{Policy: "fcfs", Workers: 1}, Colocate: config.Colocate{Policy: config.PolicyHeddle}},
	}))
	log, err := os.ReadFile(tc.CoordinatorLogPath)
	require.NoError(t, err)
	require.Contains(t, string(log), unsupportedMessage)
	require.Regexp(t, `warning +YARN of a: .*`+unsupportedMessage, requireSuccess(t, newTestbedCommand(t, "heddle", "doctor")))

	trial, err := tc.dataset.RunTrial(t.Context(), t.Name(), true, testTimeout)
	require.NoError(t, err)
	require.EqualValues(t, 3, report.ComputeMetrics(trial)["jobs_completed"], "%+v", trial.Jobs)
	require.Empty(t, trial.VCPUChanges)
	require.Contains(t, requireSuccess(t, newTestbedCommand(t, "heddle", "status")), unsupportedMessage)
	client, err := tc.NewCoordinatorClient()
	require.NoError(t, err)
	waitUntil(t, client.CheckHealth)

	// With Ordering.Workers 1, the jobs run sequentially.
	slices.SortFunc(trial.Jobs, func(a, b record.Job) int { return cmp.Compare(a.Finished, b.Finished) })
	for i, later := range trial.Jobs[1:] {
		require.Greater(t, *later.Started, (*trial.Jobs[i].Started+trial.Jobs[i].Finished)/2, "%+v", trial.Jobs)
	}
}
