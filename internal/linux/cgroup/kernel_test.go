//go:build integration

package cgroup

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Runs against the cgroup version mounted at Mount.
func TestKernelEnforcesCPULimit(t *testing.T) {
	name := fmt.Sprint("heddle-test-", os.Getpid())
	parent, group := NewGroup(Mount, name), NewGroup(Mount, name+"/vm")
	t.Log("cgroup v2:", group.unified)
	require.NoError(t, parent.CreateDirectories())
	t.Cleanup(func() {
		require.NoError(t, parent.RemoveDirectories())
		require.NoDirExists(t, parent.limitDir)
	})
	require.NoError(t, group.CreateDirectories())

	busyLoop := exec.Command("sh", "-c", "while :; do :; done")
	require.NoError(t, busyLoop.Start())
	t.Cleanup(func() {
		require.NoError(t, busyLoop.Process.Kill())
		require.Error(t, busyLoop.Wait())
	})
	for _, file := range group.ListProcsFiles() {
		require.NoError(t, os.WriteFile(file, []byte(strconv.Itoa(busyLoop.Process.Pid)), 0))
	}
	measureUsage := func(cores float64) float64 {
		require.NoError(t, group.SetCPULimit(cores))
		limit, err := group.ReadCPULimit()
		require.NoError(t, err)
		require.InDelta(t, cores, limit, 1e-9)
		started := time.Now()
		before, err := group.ReadCPUUsage()
		require.NoError(t, err)
		time.Sleep(2 * time.Second)
		after, err := group.ReadCPUUsage()
		require.NoError(t, err)
		return (after - before).Seconds() / time.Since(started).Seconds()
	}
	small, large := measureUsage(0.04), measureUsage(0.4)
	t.Logf("measured %.3f and %.3f cores with limits of 0.04 and 0.4", small, large)
	require.Less(t, small, 0.06)
	require.Greater(t, large, small)
	require.Less(t, large, 0.5)
}
