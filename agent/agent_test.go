package agent

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/agent/vcpu"
	"heddle/internal/agentapi"
	"heddle/internal/pki"
)

func TestMutationsRequireCoordinatorCertificate(t *testing.T) {
	f, otherCADir := startAgent(t), t.TempDir()
	require.NoError(t, pki.IssueCertificates(otherCADir, nil))
	for name, clientTLS := range map[string]*tls.Config{
		"no certificate":       f.newTLSConfig("", ""),
		"untrusted CA":         f.newTLSConfig(otherCADir, pki.Coordinator),
		"operator certificate": f.newTLSConfig(f.Certificates, pki.Operator),
		"agent certificate":    f.newTLSConfig(f.Certificates, pki.NewAgentIdentity("other")),
	} {
		client := agentapi.NewClient(f.Hosts[0], clientTLS, nil)
		_, err := client.SetVCPUs(t.Context(), "vm1", agentapi.Target{VCPUs: 1})
		require.Error(t, err, name)
		_, err = client.RenewLease(t.Context(), agentapi.Lease{})
		require.Error(t, err, name)
	}
	f.requireUnchanged()
	require.NoError(t, f.setVCPUs("vm1", 1))
}

func TestSetVCPUsRejectsInvalidCounts(t *testing.T) {
	f := startAgent(t, func(f *fixture) { f.Hosts[0].VMs[1].MaxVCPUs = 8 })
	require.ErrorContains(t, f.setVCPUs("vm9", 1), `VM "vm9" not found on host`)
	require.ErrorContains(t, f.setVCPUs("vm1", 0), "VM vm1: requested 0 vCPUs, allowed range is 1 to 4")
	require.ErrorContains(t, f.setVCPUs("vm1", 5), "requested 5 vCPUs")
	require.ErrorContains(t, f.setVCPUs("vm2", 5), "requested total of 7 vCPUs exceeds 4 cores")
	require.ErrorContains(t, f.setVCPUs("vm1", 3), "requested total of 5 vCPUs exceeds 4 cores")
	f.requireUnchanged()
}

func (f *fixture) requireUnchanged() {
	require.Equal(f, baseVCPUs, f.backend.getVCPUCounts())
	written, err := os.ReadDir(f.StateDir)
	require.NoError(f, err)
	require.Empty(f, written)
	require.Contains(f, f.getBody("/metrics", http.StatusOK), "heddle_agent_lease_seconds 0\n")
}

func (f *fixture) sendGet(clientTLS *tls.Config, path string) (*http.Response, error) {
	transport := &http.Transport{TLSClientConfig: pki.WithServerIdentity(clientTLS, pki.NewAgentIdentity("host")), DisableKeepAlives: true}
	return (&http.Client{Transport: transport}).Get("https://" + f.Hosts[0].Agent + path)
}

// getBody requests path with the operator certificate and requires the given status code.
func (f *fixture) getBody(path string, status int) string {
	response, err := f.sendGet(f.newTLSConfig(f.Certificates, pki.Operator), path)
	require.NoError(f, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(f, err)
	require.Equal(f, status, response.StatusCode, string(text))
	return string(text)
}

func TestMetricsAndHealthRequireClientCertificate(t *testing.T) {
	f := startAgent(t)
	for _, path := range []string{"/metrics", "/healthz", "/v1/report"} {
		_, err := f.sendGet(f.newTLSConfig("", ""), path) //nolint:bodyclose // The response is nil on error.
		require.Error(t, err, path)
		require.NotEmpty(t, f.getBody(path, http.StatusOK))
	}
	require.NoError(t, f.setVCPUs("vm1", 1))
	metrics := f.getBody("/metrics", http.StatusOK)
	require.Contains(t, metrics, `heddle_agent_vm_vcpus{vm="vm1"} 1`)
	require.Contains(t, metrics, `heddle_agent_changes_total{outcome="done",vm="vm1"} 1`)
	require.NotContains(t, metrics, "heddle_agent_vm_busy_vcpus", "unknown usage must be omitted, not reported as 0")

	for _, vm := range []string{"vm1", "vm2"} {
		require.Equal(t, "ok\n", f.getBody("/healthz", http.StatusOK))
		f.backend.updateGuest(vm, func(g *fakeGuest) { g.State = vcpu.State{Err: vcpu.ErrStopped} })
		f.waitUntil(func() bool { return f.getVMReports()[vm].Error != "" })
	}
	require.Contains(t, f.getBody("/healthz", http.StatusServiceUnavailable), "vm2: the VM is not running")
}

func TestLeaseExpiryRestoresBaseVCPUs(t *testing.T) {
	f := startAgent(t, func(f *fixture) { f.Lease = 100 * time.Millisecond })
	_ = f.setVCPUs("vm2", 1) // The lease may expire before the response.
	f.waitForVCPUs(2, 2)
	require.Equal(t, []string{"vm2 2>1 test", "vm2 1>2 the coordinator's lease ran out"}, f.readAuditEntries())
}

func TestShutdownUnplugsBeforePluggingAndAuditsChanges(t *testing.T) {
	f := startAgent(t, useLongStopTimeout)
	require.NoError(t, f.setVCPUs("vm1", 1))
	require.NoError(t, f.setVCPUs("vm2", 3))
	require.NoError(t, f.setVCPUs("vm2", 3), "setting a target must be idempotent")
	require.NoError(t, f.stop())
	require.Equal(t, []string{"vm1 2>1 test", "vm2 2>3 test", "vm2 3>2 the agent stopped", "vm1 1>2 the agent stopped"}, f.readAuditEntries())
	require.Positive(t, f.yarnCallCount.Load())
}

func useLongStopTimeout(f *fixture) { f.stopTimeout = time.Minute }

func TestShutdownWaitsForUnresponsiveVM(t *testing.T) {
	f := startAgent(t, useLongStopTimeout)
	require.NoError(t, f.setVCPUs("vm1", 1))
	f.backend.updateGuest("vm1", func(g *fakeGuest) { g.Err = context.DeadlineExceeded })
	f.waitUntil(func() bool { return f.getVMReports()["vm1"].Error != "" })
	time.AfterFunc(100*time.Millisecond, func() { f.backend.updateGuest("vm1", func(g *fakeGuest) { g.Err = nil }) })
	require.NoError(t, f.stop())
	require.Equal(t, baseVCPUs, f.backend.getVCPUCounts())
}

func setUnbalancedVCPUs(f *fixture) {
	f.backend.guests["vm1"].Running, f.backend.guests["vm2"].Running = 1, 3
}

func TestStartupRestoresBaseVCPUs(t *testing.T) {
	f := startAgent(t, setUnbalancedVCPUs)
	f.waitForVCPUs(2, 2)
	require.Equal(t, []string{"vm2 3>2 the agent started", "vm1 1>2 the agent started"}, f.readAuditEntries())
}

func TestDryRunValidatesRequestsWithoutSideEffects(t *testing.T) {
	f := startAgent(t, setUnbalancedVCPUs, useLongStopTimeout, func(f *fixture) { f.dryRun = true })
	require.ErrorContains(t, f.setVCPUs("vm1", 3), "total of 5 vCPUs")
	require.NoError(t, f.setVCPUs("vm2", 1))
	require.NoError(t, f.setVCPUs("vm1", 3))
	require.NoError(t, f.stop())
	require.Equal(t, map[string]int{"vm1": 1, "vm2": 3}, f.backend.getVCPUCounts())
	require.Zero(t, f.yarnCallCount.Load())
	require.NoFileExists(t, f.StateDir+"/"+agentapi.GetAuditFileName("host"))
}
