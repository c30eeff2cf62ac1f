//go:build hypervisors

package hypervisors

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/internal/config"
)

func bootXen(t *testing.T, host config.Host) (*agentFixture, console) {
	guest := newGuestImage(t, cloudKernel).addUdev()
	dom0 := newGuestImage(t, genericKernel, nicModule, "xen/xen-privcmd", "xen/xenfs/xenfs", "xen/xen-evtchn", "xen/xen-gntdev")
	for _, program := range []string{"xl", "xenstored", "xenconsoled", "xen-init-dom0", "xenstore-read"} {
		dom0.addELFFile(dom0.packages.findFile(t, "usr/lib/xen-4.17/bin/"+program, "usr/bin/"+program), "bin/"+program)
	}
	dom0.addLibrary("libgcc_s.so.1")
	dom0.copyFile(guest.kernel, "guest/kernel")
	dom0.copyFile(guest.buildInitramfs(), "guest/initrd")
	dom0.writeFile("guest/xl.cfg", fmt.Appendf(nil,
		"type='pv'\nkernel='/guest/kernel'\nramdisk='/guest/initrd'\ncmdline='console=hvc0 %s'\nmemory=192\nvcpus=2\nmaxvcpus=4\n", kernelOptions))
	address := findFreeAddress(t)
	a := installAgentInImage(dom0, host, address)

	xen := filepath.Join(t.TempDir(), "xen")
	runCommand(t, exec.Command("sh", "-c", `zcat "$0" >"$1"`, dom0.packages.findFile(t, "boot/xen-4.17-amd64.gz"), xen))
	machine := bootQEMU(t, address, "-m", "2048", "-smp", "4", "-kernel", xen,
		"-append", "console=com1 com1=115200,8n1 dom0_mem=768M,max:768M dom0_max_vcpus=1 no_timer_check",
		"-initrd", dom0.kernel+" console=hvc0 "+kernelOptions+","+dom0.buildInitramfs())
	machine.runCommand("start_xen")
	return a, machine
}

func TestXenBackendTransfersVCPUs(t *testing.T) {
	// The second domain's name equals the first domain's ID, to test that the two are not confused.
	domains := map[string]string{"a": "a", "b": "1"}
	a, dom0 := bootXen(t, config.Host{Backend: config.BackendXL, VMs: []config.VM{{Name: "a"}, {Name: "b", Domain: domains["b"]}}})
	a.countGuestCPUs = func(vm string) int { return dom0.readInt("count_domain_cpus " + domains[vm]) }
	dom0.runCommand("create_domain a && create_domain 1 && start_agent")
	a.transferVCPU("a", "b")

	t.Log("the agent repairs vCPU drift")
	dom0.runCommand("xl vcpu-set 2 1; until grep -q drift /etc/heddle/audit-host.jsonl; do sleep 1; done")
	a.waitForVCPUCount("b", 3)

	t.Log("a paused guest keeps its vCPUs")
	dom0.runCommand("xl pause 2")
	a.waitForReportError("b", "paused")
	a.requireSetVCPUsError("b", 2, "paused")
	a.requireSetVCPUsError("a", 2, "requested total of 5 vCPUs")
	dom0.runCommand("xl unpause 2")
	a.setVCPUs("b", 2)

	t.Log("a guest restarts")
	dom0.runCommand("xl destroy a")
	a.waitForReportError("a", "not running")
	a.setVCPUs("b", 1)
	dom0.runCommand("create_domain a")
	a.waitForVCPUCount("a", 2)
	a.setVCPUs("a", 3)

	dom0.runCommand("stop_agent")
	a.waitForBaseline()
	require.Contains(t, dom0.runCommand("cat /etc/heddle/audit-host.jsonl"), "the agent stopped")
}
