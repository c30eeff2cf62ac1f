package cgroup

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCPULimitAndUsageOnV1AndV2(t *testing.T) {
	for name, c := range map[string]struct {
		files               map[string]string
		limitFile, expected string
	}{
		"v1": {map[string]string{
			"cpu/vm/cpu.cfs_quota_us": "-1\n", "cpu/vm/cpu.cfs_period_us": "100000\n", "cpuacct/vm/cpuacct.usage": "1500000000\n",
		}, "cpu/vm/cpu.cfs_quota_us", "21000"},
		"v2": {map[string]string{
			"cgroup.controllers": "cpu\n", "vm/cpu.max": "max 100000\n", "vm/cpu.stat": "usage_usec 1500000\nuser_usec 1\n",
		}, "vm/cpu.max", "21000 50000"},
	} {
		t.Run(name, func(t *testing.T) {
			mount := t.TempDir()
			for file, text := range c.files {
				require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(mount, file)), 0o755))
				require.NoError(t, writeFile(mount, file, text))
			}
			group := NewGroup(mount, "vm")
			limit, err := group.ReadCPULimit()
			require.NoError(t, err)
			require.Zero(t, limit)

			require.NoError(t, group.SetCPULimit(0.42))
			written, err := readFiles(mount, c.limitFile)
			require.NoError(t, err)
			require.Equal(t, c.expected, written)
			limit, err = group.ReadCPULimit()
			require.NoError(t, err)
			require.InDelta(t, 0.42, limit, 1e-9)

			used, err := group.ReadCPUUsage()
			require.NoError(t, err)
			require.Equal(t, 1500*time.Millisecond, used)
		})
	}
}

func TestCheckYieldsToRequiresSiblingSubtree(t *testing.T) {
	mount := t.TempDir()
	swift := NewGroup(mount, "system.slice/swift.service")
	for batch, yields := range map[string]bool{
		"batch.slice": true, "system.slice/nodemanager.service": true, "system": true, "system.slice": false, "hadoop.slice/nodemanager.service": false,
	} {
		require.Equal(t, yields, NewGroup(mount, batch).CheckYieldsTo(swift) == nil, batch)
	}
}

func TestListPIDsReportsInvalidEntriesAndSkipsExitedProcesses(t *testing.T) {
	mount := t.TempDir()
	require.NoError(t, writeFile(mount, "cgroup.controllers", "cpu\n"))
	// PIDs never exceed 2^22.
	require.NoError(t, writeFile(mount, "cgroup.procs", "99999999\n"))
	pids, err := NewGroup(mount, "").ListPIDs()
	require.NoError(t, err)
	require.Empty(t, pids)

	require.NoError(t, writeFile(mount, "cgroup.procs", "invalid\n"))
	_, err = NewGroup(mount, "").ListPIDs()
	require.ErrorContains(t, err, `"invalid"`)
}
