package model_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/internal/model"
	. "heddle/internal/model/modeltest"
)

func TestMoveVCPUsRejectsUnsafeTransfersAtomically(t *testing.T) {
	type transfers = []model.VCPUTransfer
	inbound, outbound := model.VCPUTransfer{From: "h2v1", To: "h1v1"}, model.VCPUTransfer{From: "h1v2", To: "h2v2"}
	for name, c := range map[string]struct {
		prepare   func(model.Snapshot)
		transfers transfers
		expected  error
	}{
		"paired transfers":                 {func(model.Snapshot) {}, transfers{inbound, outbound}, nil},
		"unpaired transfer to a full host": {func(model.Snapshot) {}, transfers{inbound}, model.ErrHostFull},
		"host with an unassigned core":     {func(s model.Snapshot) { s.Hosts[0].Cores++ }, transfers{inbound}, nil},
		"cross-cluster transfer":           {func(model.Snapshot) {}, transfers{{From: "h1v2", To: "h1v1"}}, model.ErrCrossClusterTransfer},
		"below MinVCPUs":                   {func(model.Snapshot) {}, transfers{inbound, outbound, inbound, outbound}, model.ErrBelowMinVCPUs},
		"above MaxVCPUs":                   {func(s model.Snapshot) { MustFindVM(s, "h1v1").MaxVCPUs = 2 }, transfers{inbound, outbound}, model.ErrAboveMaxVCPUs},
		"vCPU in use":                      {func(s model.Snapshot) { AllocateContainers(s, "h1v2", "h1v2") }, transfers{inbound, outbound}, model.ErrVCPUInUse},
		"stopped VM":                       {func(s model.Snapshot) { MustFindVM(s, "h2v2").Up = false }, transfers{inbound, outbound}, model.ErrNotFound},
		"stopped VM keeps its cores":       {func(s model.Snapshot) { MustFindVM(s, "h1v2").Up = false }, transfers{inbound}, model.ErrHostFull},
	} {
		t.Run(name, func(t *testing.T) {
			s := NewSnapshot(2, "a", "b")
			c.prepare(s)
			ledger := model.NewLedger(s, false)
			require.Equal(t, c.expected, ledger.MoveVCPUs("test", c.transfers...))
			require.Equal(t, map[bool]int{true: 3, false: 2}[c.expected == nil], ledger.FindVM("h1v1").VCPUs)
			require.Equal(t, 2, MustFindVM(s, "h1v1").VCPUs, "MoveVCPUs must not mutate the snapshot")
		})
	}
}

func TestLedgerReusesIdleAMCoreButNotMemory(t *testing.T) {
	s := NewSnapshot(1, "a")
	AllocateContainers(s, "h1v1", "h1v1")
	vm := MustFindVM(s, "h1v1")
	vm.IdleAMCount = 1
	s.Apps = []model.App{NewAppWithPendingMaps("job", "a", "h1v1")}
	placeContainer := func(reuseIdleAMCores bool) error {
		ledger := model.NewLedger(s, reuseIdleAMCores)
		return ledger.PlaceContainer(ledger.FindApp("job"), ledger.FindVM("h1v1"), "test")
	}
	require.NoError(t, placeContainer(true))
	require.ErrorIs(t, placeContainer(false), model.ErrInsufficientResources)

	vm.CPUUsage = nil
	require.ErrorIs(t, placeContainer(true), model.ErrInsufficientResources, "nil CPUUsage must not count as idle")
	vm.CPUUsage, vm.Base.MemoryMB = new(0.0), 1024
	require.ErrorIs(t, placeContainer(true), model.ErrInsufficientResources)
}

func TestConsumeTaskNeverOverestimatesCounts(t *testing.T) {
	type counts = map[string]int
	for name, c := range map[string]struct {
		before, after model.ResourceRequest
	}{
		"one replica":      {model.ResourceRequest{Count: 3, NodeLocal: counts{"x": 2, "y": 1}}, model.ResourceRequest{Count: 2, NodeLocal: counts{"x": 1, "y": 1}}},
		"two replicas":     {model.ResourceRequest{Count: 2, NodeLocal: counts{"x": 2, "y": 1, "z": 1}}, model.ResourceRequest{Count: 1, NodeLocal: counts{"x": 1}}},
		"remote":           {model.ResourceRequest{Count: 3, NodeLocal: counts{"y": 2, "z": 1}}, model.ResourceRequest{Count: 2, NodeLocal: counts{"y": 1}}},
		"unknown replicas": {model.ResourceRequest{Count: 2, NodeLocal: counts{"y": 1, "z": 1}}, model.ResourceRequest{NodeLocal: counts{}}},
		"reduce tasks":     {model.ResourceRequest{Count: 2}, model.ResourceRequest{Count: 1}},
	} {
		c.before.ConsumeTask("x")
		require.Equal(t, c.after, c.before, name)
	}
}
