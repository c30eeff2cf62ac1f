//go:build hypervisors

package hypervisors

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"
	"github.com/stretchr/testify/require"

	"heddle/internal/config"
)

// libvirtHost is a private libvirtd instance and its agent.
type libvirtHost struct {
	*agentFixture
	dir, kernel, initrd string
	daemon              *libvirt.Libvirt
	agentProcess        *exec.Cmd
	domains             map[string]libvirt.Domain
	guests              map[string]console
}

func startLibvirt(t *testing.T, route string) *libvirtHost {
	guest := newGuestImage(t, cloudKernel, "virtio/virtio_ring", "virtio/virtio", "virtio/virtio_pci_modern_dev",
		"virtio/virtio_pci_legacy_dev", "virtio/virtio_pci", "char/virtio_console").addUdev()
	guest.addELFFile(guest.packages.findFile(t, "usr/sbin/qemu-ga"), "bin/qemu-ga")
	// Debian 12's QEMU never completes a vCPU unplug under TCG.
	qemu := fetchPackages(t, "trixie", "qemu-system-x86/trixie-backports", "qemu-system-common/trixie-backports",
		"qemu-system-data/trixie-backports", "seabios/trixie-backports")
	h := &libvirtHost{
		dir: t.TempDir(), kernel: guest.kernel, initrd: guest.buildInitramfs(), domains: map[string]libvirt.Domain{}, guests: map[string]console{},
	}
	settings := config.Libvirt{Socket: filepath.Join(h.dir, "libvirt-sock"), URI: "qemu:///session", Route: route}
	hadoopStub, address, deploymentDir := httptest.NewServer(http.NotFoundHandler()), findFreeAddress(t), t.TempDir()
	t.Cleanup(hadoopStub.Close)
	host := config.Host{Agent: address, Backend: config.BackendLibvirt, Libvirt: settings, VMs: []config.VM{{Name: "a"}, {Name: "b"}}}
	h.agentFixture = writeDeployment(t, deploymentDir, host, address, hadoopStub.Listener.Addr().String())
	h.countGuestCPUs = func(vm string) int { return h.guests[vm].readInt("count_cpus") }

	buildHeddle(t, filepath.Join(deploymentDir, "heddle"))
	h.agentProcess = exec.Command(filepath.Join(deploymentDir, "heddle"), "agent", "--config", filepath.Join(deploymentDir, "heddle.yaml"), "--host", "host")
	startProcess(t, h.agentProcess)
	h.waitForReportError("a", "libvirt-sock")

	startProcess(t, exec.Command("unshare", "--map-root-user", "--mount", "--net", "--pid", "--kill-child", "--mount-proc",
		"testdata/libvirtd.sh", h.dir, string(guest.packages), string(qemu)))
	h.waitUntil(func(context.Context) error {
		h.daemon = libvirt.NewWithDialer(dialers.NewLocal(dialers.WithSocket(settings.Socket)))
		return h.daemon.ConnectToURI(libvirt.ConnectURI(settings.URI))
	})
	h.waitForReportError("a", `libvirt domain "a" not found`)
	return h
}

func (h *libvirtHost) createDomain(name string, vcpus int) {
	t := h.t
	values := map[string]string{
		"name": name, "vcpus": strconv.Itoa(vcpus), "dir": h.dir, "kernel": h.kernel, "initrd": h.initrd, "options": kernelOptions,
	}
	for id := 1; id < vcpus; id++ {
		values["hotpluggable"] += fmt.Sprintf("<vcpu id='%d' enabled='yes' hotpluggable='yes'/>", id)
	}
	template, err := os.ReadFile("testdata/domain.xml")
	require.NoError(t, err)
	domainXML := os.Expand(string(template), func(key string) string { return values[key] })
	h.domains[name], err = h.daemon.DomainCreateXML(domainXML, libvirt.DomainStartPaused)
	require.NoError(t, err)
	conn, err := net.Dial("unix", filepath.Join(h.dir, name+".console"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	require.NoError(t, h.daemon.DomainResume(h.domains[name]))
	h.guests[name] = attachConsole(t, conn, conn)
}

func (h *libvirtHost) requireBaselineAfterStop() {
	require.NoError(h.t, h.agentProcess.Process.Signal(syscall.SIGTERM))
	require.Error(h.t, h.agentProcess.Wait(), "the agent must exit non-zero, since it cannot restore YARN node sizes")
	h.waitForBaseline()
}

func TestLibvirtPlug(t *testing.T) {
	h := startLibvirt(t, config.RoutePlug)
	h.createDomain("a", 2)
	h.createDomain("b", 2)
	h.guests["b"].runCommand("trigger_unplug")
	h.transferVCPU("b", "a")
	require.Equal(t, "0", h.guests["b"].runCommand("cat /sys/devices/system/cpu/present"), "the vCPU must be unplugged, not only offline")

	t.Log("an unplug completes after its timeout")
	h.requireSetVCPUsError("a", 2, "timed out")
	h.requireSetVCPUsError("b", 2, "requested total of 5 vCPUs")
	h.guests["a"].runCommand("trigger_unplug")
	h.waitForVCPUCount("a", 2)
	h.setVCPUs("b", 2)
	h.transferVCPU("a", "b")
	h.requireBaselineAfterStop()
}

func TestLibvirtGuestAgent(t *testing.T) {
	h := startLibvirt(t, config.RouteGuestAgent)
	h.createDomain("a", 3)
	h.createDomain("b", 3)
	h.transferVCPU("a", "b")

	t.Log("a paused guest keeps its vCPUs")
	require.NoError(t, h.daemon.DomainSuspend(h.domains["b"]))
	h.waitForReportError("b", "paused|no response from libvirt") // The pause may interrupt a guest agent request.
	h.requireSetVCPUsError("a", 2, "requested total of 5 vCPUs")
	require.NoError(t, h.daemon.DomainResume(h.domains["b"]))

	t.Log("an unresponsive guest agent does not affect other VMs' reports")
	h.guests["b"].runCommand("kill -STOP $(cat /run/qemu-ga.pid)")
	h.waitForReportError("b", "guest.agent")
	h.waitForVCPUCount("a", 1)
	h.guests["b"].runCommand("kill -CONT $(cat /run/qemu-ga.pid)")
	h.setVCPUs("b", 2)

	t.Log("a guest restarts")
	require.NoError(t, h.daemon.DomainDestroy(h.domains["a"]))
	h.waitForReportError("a", "not running")
	h.createDomain("a", 3)
	h.transferVCPU("b", "a")
	h.requireBaselineAfterStop()
}
