package bench

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/internal/config"
	"heddle/internal/jsonfile"
)

const smallExperiment = `name: small
repeats: 2
workload:
  jobs: [{kind: grep, count: 2, maps: 1}]
arms:
  - {name: stock, max_repeats: 1}
  - {name: delay, yarn: {some.key: 1}}
  - {name: heddle, locality: {policy: heddle}}
`

func loadTestbedExperiment(t *testing.T, text string) (experiment.Experiment, error) {
	return loadForEngine(t, record.BackendTestbed, text)
}

func TestResumeRejectsChangedSettings(t *testing.T) {
	e, err := loadTestbedExperiment(t, smallExperiment)
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, config.WriteYAML(filepath.Join(dir, record.ExperimentFile), e))
	_, _, err = loadSavedTrials(e, dir)
	require.ErrorContains(t, err, "set --out to a new or empty directory")

	require.NoError(t, jsonfile.WriteFile(filepath.Join(dir, record.RunFile), record.Run{Format: record.FormatVersion, Backend: record.BackendTestbed}))
	require.NoError(t, jsonfile.WriteFile(record.BuildTrialPath(dir, "delay", 1, "json"), record.Trial{Arm: "delay", Repeat: 1}))
	for _, c := range []struct {
		old, edited string
		resumes     bool
	}{
		{"repeats: 2", "repeats: 3", true},
		{"policy: heddle", "policy: drr-sync", true},
		{"some.key: 1", "some.key: 2", false},
		{"repeats: 2", "seed: 2", false},
		{"maps: 1", "maps: 2", false},
	} {
		edited, err := loadTestbedExperiment(t, strings.Replace(smallExperiment, c.old, c.edited, 1))
		require.NoError(t, err)
		_, savedTrials, err := loadSavedTrials(edited, dir)
		if c.resumes {
			require.NoError(t, err)
			require.Len(t, savedTrials, 1)
		} else {
			require.ErrorContains(t, err, "contains results for different settings")
		}
	}
}
