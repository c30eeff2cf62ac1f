package agent

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/internal/config"
	"heddle/internal/linux/cgroup"
)

func TestRemoveQuotasRemovesOnlyAgentQuotasAfterRestart(t *testing.T) {
	stateDirectory, mount := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(mount, "cgroup.controllers"), nil, 0o644))
	host := config.Host{Name: "host", Backend: config.BackendCgroup}
	for name, quota := range map[string]string{"unlimited": "max 100000", "limited": "200000 100000"} {
		require.NoError(t, os.Mkdir(filepath.Join(mount, name), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(mount, name, "cpu.max"), []byte(quota), 0o644))
		host.VMs = append(host.VMs, config.VM{Cgroup: name})
	}
	_, err := recordUnlimitedCgroups(stateDirectory, mount, host)
	require.NoError(t, err)
	require.NoError(t, cgroup.NewGroup(mount, "unlimited").SetCPULimit(2))

	restarted, err := recordUnlimitedCgroups(stateDirectory, mount, host)
	require.NoError(t, err)
	require.NoError(t, restarted.removeQuotas())
	for name, expected := range map[string]float64{"unlimited": 0, "limited": 2} {
		cores, err := cgroup.NewGroup(mount, name).ReadCPULimit()
		require.NoError(t, err)
		require.Equal(t, expected, cores, name)
	}
	require.NoFileExists(t, restarted.path)
}
