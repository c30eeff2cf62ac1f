package agent

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"heddle/agent/vcpu"
	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/pki"
)

// fakeGuest applies a request synchronously unless ignoresSet is true.
type fakeGuest struct {
	vcpu.State
	requestedVCPUs int
	ignoresSet     bool
	// SetVCPUs returns setErr. If unblock is not nil, it first blocks until that channel is closed.
	setErr  error
	unblock chan struct{}
}

type fakeBackend struct {
	mu     sync.Mutex
	guests map[string]*fakeGuest
}

func (f *fakeBackend) updateGuest(vm string, update func(*fakeGuest)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	update(f.guests[vm])
}

func (f *fakeBackend) getVCPUCounts() map[string]int {
	counts := map[string]int{}
	for vm := range f.guests {
		f.updateGuest(vm, func(g *fakeGuest) { counts[vm] = g.Running })
	}
	return counts
}

func (f *fakeBackend) ReadStates(_ context.Context, vms ...string) map[string]vcpu.State {
	states := map[string]vcpu.State{}
	for _, vm := range vms {
		f.updateGuest(vm, func(g *fakeGuest) { states[vm] = g.State })
	}
	return states
}

func (f *fakeBackend) SetVCPUs(_ context.Context, vm string, count int) (err error) {
	var unblock chan struct{}
	f.updateGuest(vm, func(g *fakeGuest) { unblock = g.unblock })
	if unblock != nil {
		<-unblock
	}
	f.updateGuest(vm, func(g *fakeGuest) {
		if g.requestedVCPUs, err = count, g.setErr; !g.ignoresSet {
			g.Running = count
		}
	})
	return err
}

var baseVCPUs = map[string]int{"vm1": 2, "vm2": 2}

type fixture struct {
	*config.Deployment
	*testing.T
	backend       *fakeBackend
	dryRun        bool
	stopTimeout   time.Duration
	yarnCallCount atomic.Int32
	client        *agentapi.Client
	stop          func() error
}

func startAgent(t *testing.T, options ...func(*fixture)) *fixture {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	f := &fixture{T: t, stopTimeout: 100 * time.Millisecond, backend: &fakeBackend{guests: map[string]*fakeGuest{}}}
	rm := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		f.yarnCallCount.Add(1)
		const node = `{"nodeHostName":%q,"availableResource":{"memory":1024,"vCores":2},"totalResource":{"memory":1024,"vCores":2}}`
		fmt.Fprintf(w, `{"nodes":{"node":[`+node+`,`+node+`]}}`, "vm1", "vm2")
	}))
	t.Cleanup(rm.Close)
	host := config.Host{Name: "host", Agent: listener.Addr().String(), Cores: 4}
	for _, name := range []string{"vm1", "vm2"} {
		host.VMs = append(host.VMs, config.VM{Name: name, Cluster: "a", VCPUs: 2, MinVCPUs: 1, MaxVCPUs: 4, MemoryMB: 1024})
		f.backend.guests[name] = &fakeGuest{State: vcpu.State{Running: 2}}
	}
	f.Deployment = &config.Deployment{
		Certificates: t.TempDir(), StateDir: t.TempDir(), Lease: time.Hour,
		Hosts: []config.Host{host}, Clusters: []config.Cluster{{Name: "a", ResourceManager: rm.URL}},
	}
	for _, option := range options {
		option(f)
	}
	require.NoError(t, pki.IssueCertificates(f.Certificates, []string{"host", "other"}))
	f.client = agentapi.NewClient(f.Hosts[0], f.newTLSConfig(f.Certificates, pki.Coordinator), nil)

	log := logrus.New()
	log.SetOutput(io.Discard)
	agent := New(f.Deployment, f.Hosts[0], f.backend, f.dryRun, log)
	agent.vcpuManager.confirmTimeout, agent.stopTimeout = 200*time.Millisecond, f.stopTimeout
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- agent.Run(ctx, listener) }()
	f.stop = sync.OnceValue(func() error { cancel(); return <-done })
	t.Cleanup(func() { _ = f.stop() }) // In some tests, restoring the base count is expected to fail.
	f.getVMReports()
	return f
}

// newTLSConfig trusts the agent's CA and presents identity's certificate from dir, or no certificate if dir is empty.
func (f *fixture) newTLSConfig(dir string, identity pki.Identity) *tls.Config {
	clientTLS, err := pki.LoadTLSConfig(f.Certificates, pki.Coordinator)
	require.NoError(f, err)
	clientTLS.Certificates = []tls.Certificate{}
	if dir != "" {
		presented, err := pki.LoadTLSConfig(dir, identity)
		require.NoError(f, err)
		clientTLS.Certificates = presented.Certificates
	}
	return clientTLS
}

func (f *fixture) setVCPUs(vm string, count int) error {
	_, err := f.client.SetVCPUs(f.Context(), vm, agentapi.Target{VCPUs: count, Reason: "test"})
	return err
}

func (f *fixture) getVMReports() map[string]agentapi.VMReport {
	report, err := f.client.GetReport(f.Context())
	require.NoError(f, err)
	return report.VMs
}

func (f *fixture) waitUntil(condition func() bool) {
	f.Helper()
	require.Eventually(f, condition, time.Minute, 10*time.Millisecond)
}

// waitForVCPUs waits until the backend and the agent's report both show the counts vm1 and vm2.
func (f *fixture) waitForVCPUs(vm1, vm2 int) {
	f.Helper()
	f.waitUntil(func() bool {
		return maps.Equal(f.getVMReports(), map[string]agentapi.VMReport{"vm1": {VCPUs: vm1}, "vm2": {VCPUs: vm2}}) &&
			maps.Equal(f.backend.getVCPUCounts(), map[string]int{"vm1": vm1, "vm2": vm2})
	})
}

func (f *fixture) readAuditEntries() (entries []string) {
	audit, err := os.Open(filepath.Join(f.StateDir, agentapi.GetAuditFileName("host")))
	require.NoError(f, err)
	defer audit.Close()
	for lines := json.NewDecoder(audit); lines.More(); {
		var e agentapi.AuditEntry
		require.NoError(f, lines.Decode(&e))
		if e.Error != "" {
			e.Reason += ": " + e.Error
		}
		entries = append(entries, fmt.Sprintf("%s %d>%d %s", e.VM, e.Before, e.After, e.Reason))
	}
	return entries
}
