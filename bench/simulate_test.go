package bench

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/bench/report"
)

func newDiscardLogger() logrus.FieldLogger {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return log
}

func loadForEngine(t testing.TB, engine, text string) (experiment.Experiment, error) {
	path := filepath.Join(t.TempDir(), "small.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return LoadExperiment(path, engine)
}

func loadSimulatedExperiment(t testing.TB, text string) experiment.Experiment {
	e, err := loadForEngine(t, record.BackendSimulator, text)
	require.NoError(t, err)
	return e
}

func simulateToTempDir(t testing.TB, e experiment.Experiment) (dir string) {
	dir = t.TempDir()
	require.NoError(t, Run(t.Context(), e, Options{OutputDir: dir, Log: newDiscardLogger()}))
	return dir
}

// simulateArms returns each arm's last trial, keyed by arm name.
func simulateArms(t testing.TB, e experiment.Experiment) map[string]record.Trial {
	run, trials, err := record.ReadRun(simulateToTempDir(t, e))
	require.NoError(t, err)
	require.NoError(t, report.SummariseRun(run, trials).Err())
	byArm := map[string]record.Trial{}
	for _, trial := range trials {
		byArm[trial.Arm] = trial
	}
	return byArm
}

func readFiles(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(text)
		return err
	}))
	return files
}

func TestBuiltInExperimentsSimulateDeterministically(t *testing.T) {
	paths, err := filepath.Glob("../configs/experiments/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			e, err := LoadExperiment(path, record.BackendSimulator)
			onTestbed, testbedErr := LoadExperiment(path, record.BackendTestbed)
			require.NoError(t, testbedErr)
			if onTestbed.NeedsHive() {
				require.ErrorContains(t, err, "does not model Hive")
				return
			}
			if e.Testbed.Spark {
				require.ErrorContains(t, err, "Spark")
				return
			}
			require.NoError(t, err)
			e.Repeats = 1
			first, second := simulateToTempDir(t, e), simulateToTempDir(t, e)
			require.Equal(t, readFiles(t, first), readFiles(t, second))
			summary, err := report.WriteReport(first)
			require.NoError(t, err)
			require.NoError(t, summary.Err())
			require.Len(t, summary.Arms, len(e.Arms))
			require.Contains(t, readFiles(t, first)[record.ReportFile], "Simulated")
		})
	}
}

const linkExperimentFormat = `name: links
testbed: {link: %s}
workload:
  jobs: [{kind: grep, count: 6, maps: 3}]
arms:
  - {name: stock}
  - {name: all-local, all_local: true}
  - {name: heddle, locality: {policy: heddle}}
`

func TestSlowLinkDelaysOnlyNonLocalMaps(t *testing.T) {
	fast, slow := simulateArms(t, loadSimulatedExperiment(t, fmt.Sprintf(linkExperimentFormat, "1Gbit"))), simulateArms(t, loadSimulatedExperiment(t, fmt.Sprintf(linkExperimentFormat, "5Mbit")))
	require.Greater(t, slow["stock"].Seconds, 32*8*1.048/5, "duration must exceed the transfer time of one 32 MiB block at 5 Mbit/s")
	require.Greater(t, slow["stock"].Seconds, 1.5*fast["stock"].Seconds)
	require.InEpsilon(t, fast["all-local"].Seconds, slow["all-local"].Seconds, 0.2)
	require.Less(t, slow["heddle"].Seconds, slow["stock"].Seconds)
	require.NotEmpty(t, slow["heddle"].VCPUChanges)
}

func TestDifferentSeedChangesJobRecords(t *testing.T) {
	e := loadSimulatedExperiment(t, fmt.Sprintf(linkExperimentFormat, "20Mbit"))
	first := simulateArms(t, e)
	e.Seed++
	require.NotEqual(t, first["stock"].Jobs, simulateArms(t, e)["stock"].Jobs)
}

func TestReplicatedJobStartsMapsConcurrentlyOnLargeCluster(t *testing.T) {
	trials := simulateArms(t, loadSimulatedExperiment(t, `name: wide
testbed: {hosts: 200, vms_per_host: 1, vcpus: 4, vcpu_share: 1}
workload: {replicas: 3, jobs: [{kind: grep, count: 1, maps: 40}]}
arms: [{name: stock}, {name: heddle, locality: {policy: heddle}}, {name: gated, locality: {policy: gated}}]
`))
	require.Less(t, trials["heddle"].Seconds, 1.5*trials["stock"].Seconds)
	require.Less(t, trials["gated"].Seconds, 1.5*trials["stock"].Seconds)
	require.InDelta(t, 1, report.ComputeMetrics(trials["gated"])["local_map_fraction"], 0.05)
}

func TestLoadExperimentRejectsSettingsUnsupportedByEngine(t *testing.T) {
	_, err := loadForEngine(t, record.BackendSimulator, smallExperiment)
	require.ErrorContains(t, err, "the simulator does not model some.key")
	large := strings.Replace(fmt.Sprintf(linkExperimentFormat, "1Gbit"), "{link", "{hosts: 100, link", 1)
	_, err = loadForEngine(t, record.BackendTestbed, large)
	require.ErrorContains(t, err, "must be from 1 to 64")
	_, err = loadForEngine(t, "cloud", large)
	require.ErrorContains(t, err, `unknown engine "cloud"`)
}

func TestResumeRejectsDifferentEngine(t *testing.T) {
	text := fmt.Sprintf(linkExperimentFormat, "1Gbit")
	onTestbed, err := loadForEngine(t, record.BackendTestbed, text)
	require.NoError(t, err)
	_, _, err = loadSavedTrials(onTestbed, simulateToTempDir(t, loadSimulatedExperiment(t, text)))
	require.ErrorContains(t, err, "contains results for --engine sim")
}
