//go:build hypervisors

// Package hypervisors tests the agent against real Linux, Xen and libvirt under QEMU emulation.
package hypervisors

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/pki"
	"heddle/internal/wait"
)

const (
	guestAgentAddress = "10.0.2.15:7471"
	nicModule         = "net/ethernet/intel/e1000/e1000"
)

// agentFixture pairs an agent client with countGuestCPUs, which reads the actual CPU count inside a guest.
type agentFixture struct {
	t              *testing.T
	client         *agentapi.Client
	countGuestCPUs func(vm string) int
}

func buildHeddle(t *testing.T, path string) {
	command := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", path, "heddle/cmd/heddle")
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	runCommand(t, command)
}

// writeDeployment writes certificates and heddle.yaml for a 4-core host to dir, and returns a fixture for the agent at address.
// These tests run no Hadoop: hadoopAddress does not serve the YARN API.
func writeDeployment(t *testing.T, dir string, host config.Host, address, hadoopAddress string) *agentFixture {
	host.Name, host.Cores = "host", 4
	for i := range host.VMs {
		host.VMs[i].Cluster, host.VMs[i].VCPUs, host.VMs[i].MemoryMB = "main", 2, 256
	}
	require.NoError(t, pki.IssueCertificates(dir, []string{host.Name}))
	require.NoError(t, config.WriteYAML(filepath.Join(dir, "heddle.yaml"), config.Deployment{
		Certificates: ".", StateDir: ".", Coordinator: hadoopAddress, Lease: time.Hour, Hosts: []config.Host{host},
		Clusters: []config.Cluster{{Name: "main", ResourceManager: "http://" + hadoopAddress, WebHDFS: "http://" + hadoopAddress, NameNode: hadoopAddress, User: "u"}},
	}))
	credentials, err := pki.LoadTLSConfig(dir, pki.Coordinator)
	require.NoError(t, err)
	host.Agent = address
	return &agentFixture{t: t, client: agentapi.NewClient(host, credentials, nil)}
}

// installAgentInImage adds the agent and its configuration to image i. After boot, the agent is reachable at address.
func installAgentInImage(i guestImage, host config.Host, address string) *agentFixture {
	buildHeddle(i.t, filepath.Join(i.dir, "bin/heddle"))
	host.Agent = guestAgentAddress
	return writeDeployment(i.t, filepath.Join(i.dir, "etc/heddle"), host, address, "127.0.0.1:8088")
}

func (a *agentFixture) waitUntil(check func(context.Context) error) {
	a.t.Helper()
	require.NoError(a.t, wait.Until(a.t.Context(), stepTimeout, 500*time.Millisecond, check))
}

func (a *agentFixture) waitForReport(vm string, predicate func(agentapi.VMReport) bool) {
	a.t.Helper()
	a.waitUntil(func(ctx context.Context) error {
		report, err := a.client.GetReport(ctx)
		if err == nil && !predicate(report.VMs[vm]) {
			err = fmt.Errorf("unexpected report for VM %s: %+v", vm, report.VMs[vm])
		}
		return err
	})
}

// waitForVCPUCount waits until the agent reports count vCPUs and a CPU usage for vm, and the guest has count CPUs.
func (a *agentFixture) waitForVCPUCount(vm string, count int) {
	a.t.Helper()
	a.waitForReport(vm, func(r agentapi.VMReport) bool {
		return r.VCPUs == count && r.Target == 0 && r.Error == "" && r.CPU != nil && a.countGuestCPUs(vm) == count
	})
}

func (a *agentFixture) waitForReportError(vm, pattern string) {
	a.t.Helper()
	a.waitForReport(vm, func(r agentapi.VMReport) bool { return regexp.MustCompile(pattern).MatchString(r.Error) })
}

// requireSetVCPUsError retries SetVCPUs until its error contains expectedError, and fails the test if the call succeeds.
func (a *agentFixture) requireSetVCPUsError(vm string, count int, expectedError string) {
	a.t.Helper()
	a.waitUntil(func(ctx context.Context) error {
		_, err := a.client.SetVCPUs(ctx, vm, agentapi.Target{VCPUs: count})
		if err == nil {
			return wait.MarkPermanent(fmt.Errorf("VM %s was set to %d vCPUs, expected error %q", vm, count, expectedError))
		}
		if strings.Contains(err.Error(), expectedError) {
			return nil
		}
		return err
	})
}

// setVCPUs asserts that the guest has count CPUs as soon as SetVCPUs succeeds.
func (a *agentFixture) setVCPUs(vm string, count int) {
	a.t.Helper()
	a.waitUntil(func(ctx context.Context) error {
		_, err := a.client.SetVCPUs(ctx, vm, agentapi.Target{VCPUs: count, Reason: "test"})
		return err
	})
	require.Equal(a.t, count, a.countGuestCPUs(vm), vm)
}

// transferVCPU moves one vCPU from donor to recipient. Both start at their base count of 2.
func (a *agentFixture) transferVCPU(donor, recipient string) {
	a.t.Helper()
	a.waitForVCPUCount(donor, 2)
	a.waitForVCPUCount(recipient, 2)
	a.requireSetVCPUsError(recipient, 3, "requested total of 5 vCPUs")
	a.setVCPUs(donor, 1)
	a.setVCPUs(recipient, 3)
}

// waitForBaseline polls the guests' CPU counts directly, so it works after the agent has exited.
func (a *agentFixture) waitForBaseline() {
	a.t.Helper()
	a.waitUntil(func(context.Context) error {
		if first, second := a.countGuestCPUs("a"), a.countGuestCPUs("b"); first != 2 || second != 2 {
			return fmt.Errorf("guests a and b have %d and %d CPUs, expected 2 each", first, second)
		}
		return nil
	})
}
