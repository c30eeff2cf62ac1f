package bench

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/bench/backend/sim"
	"heddle/bench/record"
	"heddle/internal/jsonfile"
)

func TestFitConstantsRecoversOriginalValues(t *testing.T) {
	e := loadSimulatedExperiment(t, `name: known
testbed: {hosts: 1, vms_per_host: 1, vcpus: 4}
workload:
  jobs:
    - {kind: grep, count: 1, maps: 1, block: 1MiB, at: 0s}
    - {kind: wordcount, count: 1, maps: 1, block: 64MiB, at: 1m}
arms: [{name: quick}, {name: plain, stock_jvms: true}]
`)
	dir := simulateToTempDir(t, e)
	expected, err := sim.ReadConstants("")
	require.NoError(t, err)
	_, err = PredictRuns(t.Context(), []string{dir}, expected)
	require.ErrorContains(t, err, "contains no measured trial")

	run, _, err := record.ReadRun(dir)
	require.NoError(t, err)
	run.Backend = record.BackendTestbed
	require.NoError(t, jsonfile.WriteFile(filepath.Join(dir, record.RunFile), run))
	predictions, err := PredictRuns(t.Context(), []string{dir}, expected)
	require.NoError(t, err)
	require.Len(t, predictions, 2)
	require.InDelta(t, predictions[1].ThroughputRatio[0], predictions[1].ThroughputRatio[1], 0)

	perturbed, err := sim.ReadConstants("")
	require.NoError(t, err)
	names := []string{sim.FormatMapCostKey("wordcount"), "plain_jvm_factor"}
	for _, name := range names {
		perturbed.Values[name] *= 2
	}
	fitted, err := FitConstants(t.Context(), []string{dir}, perturbed, newDiscardLogger())
	require.NoError(t, err)
	// priorWeight biases the result towards the initial values, and a second fit reduces that bias.
	fitted, err = FitConstants(t.Context(), []string{dir}, fitted, newDiscardLogger())
	require.NoError(t, err)
	for _, name := range names {
		require.InEpsilon(t, expected.Values[name], fitted.Values[name], 0.1, name)
	}
}
