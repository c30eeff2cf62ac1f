package agent

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/agent/vcpu"
	"heddle/internal/agentapi"
)

func TestUnplugCompletingAfterTimeoutIsCountedOnce(t *testing.T) {
	f := startAgent(t)
	f.backend.updateGuest("vm1", func(g *fakeGuest) { g.ignoresSet, g.setErr = true, errors.New("timed out") })
	require.ErrorIs(t, f.setVCPUs("vm1", 1), agentapi.ErrInProgress)
	require.Equal(t, agentapi.VMReport{VCPUs: 2, Target: 1, Error: "timed out"}, f.getVMReports()["vm1"])
	require.ErrorContains(t, f.setVCPUs("vm2", 3), "total of 5 vCPUs")

	f.backend.updateGuest("vm1", func(g *fakeGuest) { g.Running, g.setErr = 1, nil })
	f.waitForVCPUs(1, 2)
	require.NoError(t, f.setVCPUs("vm2", 3))
	require.Equal(t, []string{"vm1 2>2 test: timed out", "vm1 2>1 test", "vm2 2>3 test"}, f.readAuditEntries())
}

func TestPendingPlugReservesCore(t *testing.T) {
	f := startAgent(t)
	require.NoError(t, f.setVCPUs("vm1", 1))
	f.backend.updateGuest("vm2", func(g *fakeGuest) { g.ignoresSet = true })
	require.ErrorContains(t, f.setVCPUs("vm2", 3), "VM vm2: 2 vCPUs online, requested 3")
	require.ErrorContains(t, f.setVCPUs("vm1", 2), "total of 5 vCPUs")

	require.NoError(t, f.setVCPUs("vm2", 2))
	f.backend.updateGuest("vm2", func(g *fakeGuest) {
		require.Equal(t, 2, g.requestedVCPUs, "the new target must supersede the pending request")
	})
	require.NoError(t, f.setVCPUs("vm1", 2))
}

func TestOfflinePluggedVCPUReservesCore(t *testing.T) {
	f := startAgent(t)
	f.backend.updateGuest("vm1", func(g *fakeGuest) { g.Plugged = 2 })
	require.ErrorIs(t, f.setVCPUs("vm1", 1), agentapi.ErrInProgress)
	require.ErrorContains(t, f.setVCPUs("vm2", 3), "total of 5 vCPUs")
}

func TestBlockedBackendCallDoesNotBlockOtherRequests(t *testing.T) {
	f, unblock := startAgent(t), make(chan struct{})
	f.backend.updateGuest("vm1", func(g *fakeGuest) { g.unblock = unblock })
	require.ErrorIs(t, f.setVCPUs("vm1", 1), agentapi.ErrInProgress)
	report, err := f.client.RenewLease(t.Context(), agentapi.Lease{})
	require.NoError(t, err)
	require.Equal(t, agentapi.VMReport{VCPUs: 2, Target: 1}, report.VMs["vm1"])
	require.NoError(t, f.setVCPUs("vm2", 1))
	close(unblock)
	f.waitForVCPUs(1, 1)
}

func TestDriftIsReconciledWithAndWithoutLease(t *testing.T) {
	f := startAgent(t)
	f.backend.updateGuest("vm1", func(g *fakeGuest) { g.Running = 4 })
	f.waitForVCPUs(2, 2)
	require.NoError(t, f.setVCPUs("vm1", 1))
	f.backend.updateGuest("vm1", func(g *fakeGuest) { g.Running = 2 })
	f.waitForVCPUs(1, 2)
	require.Equal(t, []string{
		"vm1 4>2 drift: it had 4 vCPUs, and its base is 2", "vm1 2>1 test", "vm1 2>1 drift: it had 2 vCPUs, and its lease is 1",
	}, f.readAuditEntries())
}

func TestStoppedVMReservesBaseVCPUsAndDoesNotBlockOtherVMs(t *testing.T) {
	f := startAgent(t)
	require.NoError(t, f.setVCPUs("vm1", 1))
	f.backend.updateGuest("vm1", func(g *fakeGuest) { g.State = vcpu.State{Err: vcpu.ErrStopped} })
	f.waitUntil(func() bool { return f.getVMReports()["vm1"] == agentapi.VMReport{Error: "the VM is not running"} })
	require.ErrorContains(t, f.setVCPUs("vm1", 2), "vm1: the VM is not running")
	require.ErrorContains(t, f.setVCPUs("vm2", 3), "total of 5 vCPUs")
	require.NoError(t, f.setVCPUs("vm2", 1))

	f.backend.updateGuest("vm1", func(g *fakeGuest) { g.State = vcpu.State{Running: 4} })
	f.waitForVCPUs(2, 1)
	require.Contains(t, f.readAuditEntries(), "vm1 4>2 the VM started")
}

func TestPausedVMRetainsCores(t *testing.T) {
	f := startAgent(t)
	require.NoError(t, f.setVCPUs("vm1", 1))
	require.NoError(t, f.setVCPUs("vm2", 3))
	f.backend.updateGuest("vm2", func(g *fakeGuest) { g.State = vcpu.State{Err: errors.New("paused")} })
	f.waitUntil(func() bool { return f.getVMReports()["vm2"] == agentapi.VMReport{VCPUs: 3, Error: "paused"} })
	err := f.stop()
	require.ErrorContains(t, err, "VM vm2: base count of 2 vCPUs not confirmed, last observed 3")
	require.Equal(t, 1, f.backend.getVCPUCounts()["vm1"])
}

func TestUnknownVMSizeBlocksScaleUp(t *testing.T) {
	f := startAgent(t, func(f *fixture) {
		f.backend.guests["vm1"].State, f.backend.guests["vm2"].State = vcpu.State{Running: 1}, vcpu.State{Err: errors.New("read timed out")}
	})
	require.ErrorContains(t, f.setVCPUs("vm1", 2), "vCPU count of VM vm2 is unknown")
	require.Equal(t, 1, f.backend.getVCPUCounts()["vm1"])
	f.backend.updateGuest("vm2", func(g *fakeGuest) { g.State = vcpu.State{Running: 3} })
	f.waitForVCPUs(2, 2)
}
