package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/bench/backend/sim"
	"heddle/bench/backend/testbed"
	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/bench/report"
	"heddle/internal/config"
	"heddle/internal/jsonfile"
)

const unlimitedMemory config.Bytes = 1 << 40

func loadWithArms(t *testing.T, settings string, armNames ...string) experiment.Experiment {
	e, err := loadTestbedExperiment(t, fmt.Sprintf("name: groups\n%s\nworkload: {jobs: [{kind: grep, count: 1, maps: 1}]}\narms: [{name: %s}]\n", settings, strings.Join(armNames, "}, {name: ")))
	require.NoError(t, err)
	return e
}

// formatGroups returns each group as "repeat:arm+arm".
func formatGroups(t *testing.T, e experiment.Experiment, saved []record.Trial, concurrency int, armNames ...string) (groups []string) {
	specs, err := listTrials(e, armNames)
	require.NoError(t, err)
	for _, group := range groupTrials(e, specs, saved, concurrency) {
		groups = append(groups, fmt.Sprint(group[0].repeat, ":", strings.Join(group.listArmNames(), "+")))
	}
	return groups
}

func TestUnpairedArmsAlternate(t *testing.T) {
	e, err := loadTestbedExperiment(t, smallExperiment)
	require.NoError(t, err)
	require.Equal(t, []string{"1:stock", "1:delay", "1:heddle", "2:heddle", "2:delay"}, formatGroups(t, e, nil, 1))
	_, err = listTrials(e, []string{"fast"})
	require.EqualError(t, err, `experiment small: unknown arm "fast", expected one of stock, delay, heddle`)
}

func TestEveryGroupContainsSubjectArm(t *testing.T) {
	e := loadWithArms(t, "repeats: 2", "a", "heddle", "b, max_repeats: 1", "c")
	require.Equal(t, []string{"1:heddle+a+b", "1:heddle+c", "2:heddle+a+c"}, formatGroups(t, e, nil, 3))
	require.Equal(t, []string{"1:c+a", "2:c+a"}, formatGroups(t, e, nil, 2, "a", "c"))
}

func TestArmsRotateOverTestbeds(t *testing.T) {
	e := loadWithArms(t, "repeats: 3", "a", "b", "heddle")
	specs, err := listTrials(e, nil)
	require.NoError(t, err)
	indexes := map[string][]int{}
	for _, group := range groupTrials(e, specs, nil, 3) {
		for i, spec := range group {
			indexes[spec.arm.Name] = append(indexes[spec.arm.Name], group.selectTestbed(i, 3))
		}
	}
	require.Equal(t, map[string][]int{"heddle": {0, 1, 2}, "a": {1, 2, 0}, "b": {2, 0, 1}}, indexes)
}

func TestConcurrencyIsLimitedByTheLayoutAndMemory(t *testing.T) {
	three := []string{"a", "b", "heddle"}
	memory := testbed.EstimateMemory(loadWithArms(t, "", "a").Testbed)
	for _, c := range []struct {
		settings string
		armNames []string
		memory   config.Bytes
		expected int
		reason   string
	}{
		{"", three[:1], unlimitedMemory, 1, ""},
		{"", three[:2], unlimitedMemory, 2, ""},
		{"", three, unlimitedMemory, 3, ""},
		{"", three, 2 * memory, 2, ""},
		{"", three, memory, 1, "memory"},
		{"testbed: {vcpu_share: 0.05}", three, unlimitedMemory, 2, ""},
		{"testbed: {vcpu_share: 0.03}", three, unlimitedMemory, 1, "vcpu_share"},
		{"testbed: {pool: 1}", three, unlimitedMemory, 1, "pool"},
		{"testbed: {swift_nodes: 3}", three, unlimitedMemory, 1, "Swift"},
	} {
		e := loadWithArms(t, c.settings, c.armNames...)
		specs, err := listTrials(e, nil)
		require.NoError(t, err)
		concurrency, reason := chooseConcurrency(e, specs, c.memory)
		require.Equal(t, c.expected, concurrency, c)
		require.Contains(t, reason, c.reason)
		require.Equal(t, c.reason == "", reason == "")
	}
}

func TestIncompleteGroupRerunsAllTrials(t *testing.T) {
	e, dir := loadWithArms(t, "", "a", "b", "c", "heddle"), t.TempDir()
	e.Concurrency = 3
	require.NoError(t, writeRunMetadata(e, Options{OutputDir: dir}, map[string]string{}))
	var saved []record.Trial
	saveTrials := func(group record.Group, armNames ...string) (fileNames []string) {
		for _, name := range armNames {
			trial := record.Trial{Arm: name, Repeat: 1, Group: &group}
			path := trial.ChoosePath(dir, saved)
			require.NoError(t, jsonfile.WriteFile(path, trial))
			fileNames = append(fileNames, filepath.Base(path))
		}
		var err error
		_, saved, err = loadSavedTrials(e, dir)
		require.NoError(t, err)
		return fileNames
	}
	saveTrials(record.Group{ID: "interrupted", Arms: []string{"heddle", "a", "b"}}, "heddle", "a")
	require.Equal(t, []string{"1:heddle+a+b", "1:heddle+c"}, formatGroups(t, e, saved, 3))

	first := record.Group{ID: "first", Arms: []string{"heddle", "a", "b"}}
	require.Equal(t, []string{"heddle.1.json", "a.1.json", "b.1.json"}, saveTrials(first, first.Arms...))
	require.Equal(t, []string{"1:heddle+c"}, formatGroups(t, e, saved, 3, "c"))

	second := record.Group{ID: "second", Arms: []string{"heddle", "c"}}
	require.Equal(t, []string{"heddle.1+2.json", "c.1.json"}, saveTrials(second, second.Arms...))
	require.Empty(t, formatGroups(t, e, saved, 3))
}

const twoSeedExperiment = `name: seeds
seed: 7
repeats: 2
testbed: {hosts: 1}
workload: {mean_gap: 5s, jobs: [{kind: grep, count: 2, maps: 1, block: 1MiB}]}
arms: [{name: quick}, {name: plain, stock_jvms: true}]
`

func TestSimulatedRepeatsUseDistinctSeeds(t *testing.T) {
	_, trials, err := record.ReadRun(simulateToTempDir(t, loadSimulatedExperiment(t, twoSeedExperiment)))
	require.NoError(t, err)
	plain, quick := trials[:2], trials[2:]
	require.Equal(t, []uint64{7, 8}, []uint64{quick[0].Seed, quick[1].Seed})
	require.NotEqual(t, quick[0].Jobs[1].ArrivalSeconds, quick[1].Jobs[1].ArrivalSeconds)
	require.Equal(t, quick[1].Jobs[1].ArrivalSeconds, plain[1].Jobs[1].ArrivalSeconds)
}

func simulateMeasuredRun(t *testing.T, dir string) (measuredTrials, simulatedTrials []record.Trial) {
	constants, err := sim.ReadConstants("")
	require.NoError(t, err)
	runs, err := readMeasuredRuns([]string{dir})
	require.NoError(t, err)
	simulatedTrials, err = runs[0].simulateTrials(t.Context(), constants)
	require.NoError(t, err)
	return runs[0].trials, simulatedTrials
}

func TestPairedTrialIsSimulatedWithScaledLayout(t *testing.T) {
	dir := simulateToTempDir(t, loadSimulatedExperiment(t, twoSeedExperiment))
	run, _, err := record.ReadRun(dir)
	require.NoError(t, err)
	run.Backend, run.Concurrency = record.BackendTestbed, 2
	require.NoError(t, jsonfile.WriteFile(filepath.Join(dir, record.RunFile), run))
	unscaled, simulatedTrials := simulateMeasuredRun(t, dir)
	for i, simulatedTrial := range simulatedTrials {
		require.InDelta(t, unscaled[i].VMs[0].Cores/2, simulatedTrial.VMs[0].Cores, 1e-9)
		require.InDelta(t, unscaled[i].Jobs[1].ArrivalSeconds*2, simulatedTrial.Jobs[1].ArrivalSeconds, 1e-6)
	}
}

// testdata/shared-seed was simulated by a version whose repeats shared the seed, and relabelled as a testbed run.
func TestSharedSeedRunDirectoryLoadsAndResumes(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/shared-seed")))
	summary, err := report.WriteReport(dir)
	require.NoError(t, err)
	require.Nil(t, summary.Paired)
	require.Equal(t, 2, summary.Arms["quick"].Repeats)
	comparison, err := report.CompareRuns(dir, dir, report.DefaultTolerance)
	require.NoError(t, err)
	require.NoError(t, comparison.Err())
	trials, simulatedTrials := simulateMeasuredRun(t, dir)
	for i, simulatedTrial := range simulatedTrials {
		require.Equal(t, trials[i].Jobs[1].ArrivalSeconds, simulatedTrial.Jobs[1].ArrivalSeconds)
	}

	e, err := loadTestbedExperiment(t, twoSeedExperiment)
	require.NoError(t, err)
	run, saved, err := loadSavedTrials(e, dir)
	require.NoError(t, err)
	e = e.ApplyRunSettings(run)
	require.Equal(t, []string{"2:plain"}, formatGroups(t, e, saved, e.Concurrency))
	require.EqualValues(t, 7, newTrialSpec(e, "plain", 2).seed)
}
