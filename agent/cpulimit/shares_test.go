package cpulimit

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"heddle/internal/linux/cgroup"
)

func TestFailedUsageReadKeepsTotalAndCausesNoSpike(t *testing.T) {
	const appID, appDir = "application_1_0001", "vm/heddle-application_1_0001/"
	mount := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(mount, appDir), 0o755))
	writeFile := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(mount, name), []byte(text), 0o644))
	}
	writeFile("cgroup.controllers", "cpu")
	writeFile("vm/cgroup.procs", "")
	writeFile(appDir+"cpu.max", "max")
	log, hook := logtest.NewNullLogger()
	vm, now := New(cgroup.NewGroup(mount, "vm"), 1, log), time.Unix(1000, 0)
	requireUsage := func(cpuStat string, expectedSeconds float64, expectedHealthy bool) {
		writeFile(appDir+"cpu.stat", cpuStat)
		now = now.Add(time.Second)
		vm.ApplyShares(now, 8, nil)
		seconds, healthy := vm.GetUsedSeconds()
		require.Equal(t, map[string]float64{appID: expectedSeconds}, seconds)
		require.Equal(t, expectedHealthy, healthy)
	}
	// The application uses a constant 2 of 8 vCPUs.
	requireUsage("usage_usec 100000000", 100, true)
	requireUsage("invalid", 100, false)
	requireUsage("invalid", 100, false)
	requireUsage("usage_usec 106000000", 106, true)
	require.Equal(t, demand{0.25, 0.25}, vm.apps[appID].demand)
	require.Len(t, hook.AllEntries(), 1)
}
