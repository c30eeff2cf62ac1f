//go:build integration

package test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"

	"heddle/bench/record"
	"heddle/bench/report"
	"heddle/internal/linux/cgroup"
	"heddle/internal/wait"
)

const tinyExperiment = `name: tiny
testbed: {hosts: 1, vms_per_host: 2, vcpu_share: 0.4}
workload:
  block: 2MiB
  jobs: [{kind: aggregation, count: 1, maps: 2}]
arms:
  - {name: stock}
  - {name: heddle, locality: {policy: heddle}}
`

func writeExperimentFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "experiment.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func waitForFile(t *testing.T, path string) {
	// The first run on a machine also downloads Hadoop and builds its class archive.
	require.NoError(t, wait.Until(t.Context(), 3*testTimeout, 100*time.Millisecond, func(context.Context) error {
		_, err := os.Stat(path)
		return err
	}))
}

// listLeakedPairedResources returns the state directories and cgroups of a paired run's other testbeds. A cgroup cannot be removed while it has a process.
func listLeakedPairedResources(t *testing.T) (found []string) {
	for _, pattern := range []string{getStateDir(t), cgroup.Mount + "/heddle-" + testbedName, cgroup.Mount + "/*/heddle-" + testbedName} {
		matches, err := filepath.Glob(pattern + ".[0-9]")
		require.NoError(t, err)
		found = append(found, matches...)
	}
	return found
}

func TestInterruptedPairedRunCleansUpAndResumes(t *testing.T) {
	registerTestbedCleanup(t)
	out := filepath.Join(t.TempDir(), "run")
	args := []string{"bench", "run", writeExperimentFile(t, tinyExperiment), "--out", out, "--json", "--repeat"}

	run := newHeddleCommand(t, append(args, "2")...)
	require.NoError(t, run.Start())
	waitForFile(t, filepath.Join(out, "report.html"))
	require.NoError(t, run.Process.Signal(os.Interrupt))
	require.Error(t, run.Wait())
	require.Empty(t, listLeakedResources(t))
	require.Empty(t, listLeakedPairedResources(t))
	_, trials, err := record.ReadRun(out)
	require.NoError(t, err)
	require.Len(t, trials, 2)
	require.True(t, trials[0].IsInSameGroup(trials[1]))
	require.Equal(t, trials[0].Started, trials[1].Started)
	require.InDelta(t, 0.4, trials[0].VMs[0].Cores, 1e-9, "2 vCPUs at half of vcpu_share")

	var summary struct {
		Arms   map[string]map[string]any
		Paired struct {
			Against map[string]struct {
				Throughput report.Ratio `json:"jobs_per_hour"`
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(requireSuccess(t, newHeddleCommand(t, append(args, "1")...))), &summary))
	for _, arm := range []string{"stock", "heddle"} {
		require.EqualValues(t, 1, summary.Arms[arm]["jobs_completed"], arm)
		require.EqualValues(t, 1, summary.Arms[arm]["host_local_map_fraction"], arm)
	}
	require.Len(t, summary.Paired.Against["stock"].Throughput.Seeds, 1)
	_, resumed, err := record.ReadRun(out)
	require.NoError(t, err)
	require.Equal(t, trials, resumed, "a finished trial must not be run again")
}

func TestKilledRunTerminatesTestbed(t *testing.T) {
	registerTestbedCleanup(t)
	run := newHeddleCommand(t, "bench", "run", writeExperimentFile(t, tinyExperiment), "--out", t.TempDir())
	require.NoError(t, run.Start())
	waitForFile(t, filepath.Join(getStateDir(t), "pids", "nodemanager@h1v2"))
	waitForFile(t, filepath.Join(getStateDir(t)+".2", "pids", "nodemanager@h1v2"))
	require.NotEmpty(t, listTestbedProcesses(t))
	require.Contains(t, requireFailure(t, newHeddleCommand(t, "testbed", "up")), "is already up")

	require.NoError(t, run.Process.Kill())
	require.Error(t, run.Wait())
	waitUntil(t, func(context.Context) error {
		if remaining := listTestbedProcesses(t); len(remaining) > 0 {
			return fmt.Errorf("testbed processes still running: %v", remaining)
		}
		return nil
	})
	require.Contains(t, requireFailure(t, newHeddleCommand(t, "testbed", "status")), "the testbed is not up")
	requireSuccess(t, newHeddleCommand(t, "testbed", "down"))
	require.Empty(t, listLeakedResources(t))
	require.Empty(t, listLeakedPairedResources(t))
}

func TestDaemonStartupErrorIncludesCause(t *testing.T) {
	registerTestbedCleanup(t)
	broken := tinyExperiment + "  - {name: broken, yarn: {yarn.resourcemanager.scheduler.class: no.such.Scheduler}}\n"
	output := requireFailure(t, newHeddleCommand(t, "bench", "run", writeExperimentFile(t, broken), "--out", t.TempDir(), "--arms", "broken"))
	require.Contains(t, output, "resourcemanager@master-a has stopped")
	require.Contains(t, output, "no.such.Scheduler")
	require.Empty(t, listLeakedResources(t))
}

func TestInvalidExperimentStartsNoTestbed(t *testing.T) {
	out := filepath.Join(t.TempDir(), "run")
	output := requireFailure(t, newHeddleCommand(t, "bench", "run", writeExperimentFile(t, tinyExperiment+"sede: 1\n"), "--out", out))
	require.Contains(t, output, `experiment.yaml: line 9: unknown key "sede"`)
	require.NoDirExists(t, out)
	require.Empty(t, listLeakedResources(t))
}

func TestMissingPrivilegeErrorIncludesFix(t *testing.T) {
	registerTestbedCleanup(t)
	// Execute through a file descriptor, since other users may lack permission to traverse the checkout.
	binary, err := os.Open(heddleBinary)
	require.NoError(t, err)
	defer binary.Close()
	unprivilegedCommand := exec.Command("/proc/self/fd/3", "testbed", "up")
	unprivilegedCommand.ExtraFiles, unprivilegedCommand.Dir = []*os.File{binary}, "/"
	unprivilegedCommand.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	require.Contains(t, requireFailure(t, unprivilegedCommand), "run this with sudo")

	noSysAdminCommand := exec.Command("setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin", heddleBinary, "testbed", "up", "--testbed", testbedName)
	require.Contains(t, requireFailure(t, noSysAdminCommand), "needs CAP_SYS_ADMIN")
	require.Empty(t, listLeakedResources(t))
}
