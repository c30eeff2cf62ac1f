//go:build hypervisors

package hypervisors

import (
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/internal/agentapi"
	"heddle/internal/config"
)

func bootLinux(t *testing.T, host config.Host) (*agentFixture, console) {
	linux, address := newGuestImage(t, genericKernel, nicModule), findFreeAddress(t)
	a := installAgentInImage(linux, host, address)
	return a, bootQEMU(t, address, "-m", "512", "-smp", "4", "-kernel", linux.kernel, "-initrd", linux.buildInitramfs(),
		"-append", "console=ttyS0 "+kernelOptions)
}

func TestSysfsBackendSetsOnlineCPUs(t *testing.T) {
	a, guest := bootLinux(t, config.Host{Backend: config.BackendSysfs, VMs: []config.VM{{Name: "a"}}})
	a.countGuestCPUs = func(string) int { return guest.readInt("count_cpus") }

	guest.runCommand("start_agent --dry-run")
	a.waitForReport("a", func(r agentapi.VMReport) bool { return r.VCPUs == 2 })
	guest.runCommand("stop_agent")
	require.Equal(t, 4, a.countGuestCPUs("a"), "a dry run must not change the CPU count")

	guest.runCommand("start_agent")
	a.waitForVCPUCount("a", 2)
	for _, count := range []int{4, 1, 3} {
		a.setVCPUs("a", count)
	}
	a.requireSetVCPUsError("a", 0, "requested 0 vCPUs, allowed range")
	a.requireSetVCPUsError("a", 5, "requested 5 vCPUs, allowed range")
	a.requireSetVCPUsError("b", 1, `VM "b" not found on host`)
	require.Equal(t, 3, a.countGuestCPUs("a"))

	guest.runCommand("echo 0 >/sys/devices/system/cpu/cpu1/online")
	a.waitForVCPUCount("a", 3)
	guest.runCommand("stop_agent")
	require.Equal(t, 2, a.countGuestCPUs("a"))
	require.Contains(t, guest.runCommand("cat /etc/heddle/audit-host.jsonl"), "drift: it had 2 vCPUs, and its lease is 3")
}

func TestCgroupV2BackendEnforcesQuota(t *testing.T) {
	a, host := bootLinux(t, config.Host{VCPUShare: 0.05, VMs: []config.VM{{Name: "a", Cgroup: "a"}, {Name: "b", Cgroup: "b"}}})
	a.countGuestCPUs = func(vm string) int { return host.readInt("awk '{ print $1 / $2 / 0.05 }' " + vm + "/cpu.max") }
	host.runCommand("mount -t cgroup2 none /sys/fs/cgroup && cd /sys/fs/cgroup && echo +cpu >cgroup.subtree_control")
	host.runCommand("mkdir a && start_agent")
	a.waitForReportError("b", "not running")
	a.waitForVCPUCount("a", 2)
	host.runCommand("mkdir b")
	a.transferVCPU("a", "b")

	// The kernel throttles a busy loop to the quota of 1 vCPU, which the agent must report as its usage.
	host.runCommand("sh -c 'echo $$ >a/cgroup.procs; while :; do :; done' &")
	a.waitForReport("a", func(r agentapi.VMReport) bool { return r.CPU != nil && *r.CPU > 0.7 && *r.CPU < 1.3 })
	require.Positive(t, host.readInt("awk '/nr_throttled/ { print $2 }' a/cpu.stat"))

	host.runCommand("kill -9 $agent; wait $agent; start_agent")
	a.waitForVCPUCount("a", 2)
	a.waitForVCPUCount("b", 2)
}
