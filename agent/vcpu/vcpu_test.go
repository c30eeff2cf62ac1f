package vcpu

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/config"
)

func createFileTree(t *testing.T, files map[string]string) string {
	root, contents := t.TempDir(), fstest.MapFS{}
	for name, text := range files {
		contents[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	require.NoError(t, os.CopyFS(root, contents))
	return root
}

func TestSysfsTogglesOnlyHotpluggableCPUs(t *testing.T) {
	const cpus = "sys/devices/system/cpu/"
	for count, expected := range map[int]string{0: "0110", 1: "0000", 2: "0100", 3: "0110", 4: "1110", 5: "1111", 6: "0110"} {
		backend := sysfs{createFileTree(t, map[string]string{
			"proc/stat": "cpu  100 0 50 9000 70 0 0 0 0 0", cpus + "present": "0-4", cpus + "online": "0,2-3",
			cpus + "cpu1/online": "0", cpus + "cpu2/online": "1", cpus + "cpu3/online": "1", cpus + "cpu4/online": "0",
		})}
		state := backend.ReadStates(t.Context(), "vm")["vm"]
		require.Equal(t, State{Running: 3, Busy: 1500 * time.Millisecond, At: state.At}, state)
		require.Equal(t, count == 0 || count == 6, backend.SetVCPUs(t.Context(), "vm", count) != nil, count)
		actual := ""
		for _, cpu := range []string{"cpu1", "cpu2", "cpu3", "cpu4"} {
			text, err := os.ReadFile(backend.getCPUPath(cpu + "/online"))
			require.NoError(t, err)
			actual += strings.TrimSpace(string(text))
		}
		require.Equal(t, expected, actual, count)
	}
}

func TestMissingCgroupReturnsErrStopped(t *testing.T) {
	mount := createFileTree(t, map[string]string{"cgroup.controllers": "cpu", "a/cpu.max": "50000 50000", "a/cpu.stat": "usage_usec 1000000"})
	host := config.Host{VCPUShare: 0.5, VMs: []config.VM{{Name: "a", Cgroup: "a"}, {Name: "b", Cgroup: "b"}}}
	states := newCgroupBackend(mount, host).ReadStates(t.Context(), "a", "b")
	require.Equal(t, State{Running: 2, Busy: 2 * time.Second, At: states["a"].At}, states["a"])
	require.ErrorIs(t, states["b"].Err, ErrStopped)
}

func TestXLPassesDomainIDsInsteadOfNames(t *testing.T) {
	const listing = "Name                                        ID   Mem VCPUs\tState\tTime(s)\n" +
		"Domain-0                                     0  1024     1     r-----      21.0\n" +
		"5                                            3   256     2     -b----       4.5\n" +
		"-f; a b                                      5   256     3     r-----  123456.7\n" +
		"paused                                       6   256     2     --p---       1.0\n" +
		"crashed                                      7   256     1     ---sc-       1.0\n"
	var host config.Host
	names := []string{"Domain-0", "5", "-f; a b", "paused", "crashed", "3"}
	for _, name := range names {
		host.VMs = append(host.VMs, config.VM{Name: name, Domain: name})
	}
	var calls []string
	backend := newXL(host, func(_ context.Context, args ...string) (string, error) {
		calls = append(calls, strings.Join(args, " "))
		return listing, nil
	})
	states := backend.ReadStates(t.Context(), names...)
	require.Equal(t, State{Running: 2, Busy: 4500 * time.Millisecond, At: states["5"].At}, states["5"])
	require.ErrorContains(t, states["Domain-0"].Err, "is dom0")
	require.ErrorIs(t, states["paused"].Err, errPaused)
	require.ErrorIs(t, states["crashed"].Err, ErrStopped)
	require.ErrorIs(t, states["3"].Err, ErrStopped)
	for _, name := range names {
		require.Equal(t, states[name].Err, backend.SetVCPUs(t.Context(), name, 1))
	}
	require.Equal(t, []string{"list", "vcpu-set 3 1", "vcpu-set 5 1"}, calls)
}

func TestLibvirtTimeoutIsNotErrStopped(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "sock")
	backend := newLibvirt(config.Host{Libvirt: config.Libvirt{Socket: socket}, VMs: []config.VM{{Name: "vm", Domain: "vm"}}})
	require.ErrorContains(t, backend.ReadStates(t.Context(), "vm")["vm"].Err, socket)

	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	defer listener.Close()
	err = backend.ReadStates(t.Context(), "vm")["vm"].Err
	require.ErrorContains(t, err, "no response from libvirt")
	require.NotErrorIs(t, err, ErrStopped)
}
