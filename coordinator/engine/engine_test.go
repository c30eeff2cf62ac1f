package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/coordinator/policy/locality"
	"heddle/internal/model"
	. "heddle/internal/model/modeltest"
)

const maxWait = 45 * time.Second

var startTime = time.Unix(1000, 0)

type stubPolicy model.Proposal

func (p stubPolicy) ProposePlacements(time.Time, model.Snapshot) model.Proposal {
	return model.Proposal(p)
}

func newEngineWithPlacement(policy locality.Policy) *Engine {
	return New(Policies{Placement: policy, MaxWait: maxWait})
}

func newGatedEngine() *Engine { return newEngineWithPlacement(locality.NewHeddle(maxWait)) }

func TestEngineRejectsUnsafeProposalsWithReason(t *testing.T) {
	s := NewSnapshot(2, "a", "a")
	s.Apps = []model.App{NewAppWithPendingMaps("j", "a", "h1v1")}
	actions, _ := newEngineWithPlacement(stubPolicy{
		Moves:      []model.Move{{Transfers: []model.VCPUTransfer{{From: "h2v1", To: "h1v1"}}}},
		Placements: []model.Placement{{App: "j", VM: "h1v1"}, {App: "j", VM: "h1v1"}, {App: "gone", VM: "h1v1"}},
	}).RunStep(startTime, s)
	require.Empty(t, actions.Plug)
	require.Len(t, actions.Offers, 1)
	require.Equal(t, 1, actions.Offers[0].NodeOffers[0].ContainerCount)
	require.Equal(t, []string{
		"move [{h2v1 h1v1}]: total vCPU count would exceed the host's cores",
		"j on h1v1: application has no pending resource request",
		"gone on h1v1: VM or application not found in the cluster",
	}, actions.Rejections)
}

func TestFallbackRestoresBaseSizes(t *testing.T) {
	for reason, prepare := range map[string]func(*model.Snapshot){
		"no job is running":                  func(s *model.Snapshot) { s.Apps = nil },
		"agent on h2 is silent":              func(s *model.Snapshot) { s.ObservationError = "agent on h2 is silent" },
		"a move in cluster a did not finish": func(s *model.Snapshot) { MustFindVM(*s, "h1v1").VCPUs = 2 },
	} {
		s := NewSnapshot(2, "a", "a")
		s.Apps = []model.App{NewAppWithPendingMaps("j", "a", "h1v1")}
		MustFindVM(s, "h1v1").VCPUs, MustFindVM(s, "h1v2").VCPUs, MustFindVM(s, "h2v1").Size = 3, 1, ContainerSize
		prepare(&s)
		actions, _ := newGatedEngine().RunStep(startTime, s)
		require.Equal(t, reason, actions.FallbackReason)
		require.Equal(t, []VCPUTarget{{"h1v2", 2, "back to base: " + reason}}, actions.Plug)
		require.Equal(t, []Resize{{VM: "h2v1", Size: MustFindVM(s, "h2v1").Base, Reason: "back to base: " + reason}}, actions.Uncordon)
		require.Empty(t, actions.Offers)
	}
}

func TestOfferBoostsPriorityOnlyWithCompetingRequest(t *testing.T) {
	s := NewSnapshot(2, "a")
	s.Apps = []model.App{NewAppWithPendingMaps("first", "a", "h1v1"), NewAppWithPendingMaps("second", "a", "h2v1")}
	actions, _ := newGatedEngine().RunStep(startTime, s)
	require.Len(t, actions.Offers, 2)
	require.True(t, actions.Offers[0].BoostPriority && actions.Offers[1].BoostPriority)
	s.Apps[1].Request = model.ResourceRequest{}
	actions, _ = newGatedEngine().RunStep(startTime, s)
	require.False(t, actions.Offers[0].BoostPriority)
}

func TestEngineIgnoresStaleResourceRequest(t *testing.T) {
	s, e := NewSnapshot(2, "a"), newGatedEngine()
	s.Apps = []model.App{NewAppWithPendingMaps("j", "a", "h1v1")}
	actions, _ := e.RunStep(startTime, s)
	e.RecordAllocations(startTime, actions.Offers[0], map[string]int{"h1v1": 1})

	actions, _ = e.RunStep(startTime.Add(time.Second), s)
	require.Empty(t, actions.Offers)
	actions, _ = e.RunStep(startTime.Add(staleRequestWindow), s)
	require.Len(t, actions.Offers, 1)
}

func TestAMCountsAsIdleFromFirstRequestUntilExit(t *testing.T) {
	s, e := NewSnapshot(2, "a"), newGatedEngine()
	AllocateContainers(s, "h1v1", "h2v1")
	spark := model.App{ID: "spark", Cluster: "a", AMNode: "h2v1", Started: true}
	job := model.App{ID: "j", Cluster: "a", MapReduce: true, AMNode: "h1v1"}
	started := job
	started.Started = true
	for i, step := range []struct {
		elapsed         time.Duration
		apps            []model.App
		expectedIdleAMs int
	}{
		{0, []model.App{spark, job}, 0},
		{time.Second, []model.App{spark, started}, 1},
		{2 * time.Second, []model.App{spark, job}, 1},
		{3 * time.Second, []model.App{spark}, 1},
		{3*time.Second + amExitDelay, []model.App{spark}, 0},
	} {
		s.Apps = step.apps
		_, snapshot := e.RunStep(startTime.Add(step.elapsed), s)
		require.Equal(t, step.expectedIdleAMs, MustFindVM(snapshot, "h1v1").IdleAMCount, "step %d", i)
		require.Zero(t, MustFindVM(snapshot, "h2v1").IdleAMCount, "a non-MapReduce AM must not count as idle")
	}
}

func TestStalledAppTriggersFallback(t *testing.T) {
	s, e := NewSnapshot(2, "a"), newGatedEngine()
	s.Apps = []model.App{NewAppWithPendingMaps("labelled", "a", "h1v1", "h1v1")}
	var fallbackSeconds []int
	for second := range 110 {
		now := startTime.Add(time.Duration(second) * time.Second)
		if second == 60 {
			s.Apps = []model.App{NewAppWithPendingMaps("labelled", "a", "h1v1")}
		}
		actions, _ := e.RunStep(now, s)
		for _, offer := range actions.Offers {
			e.RecordAllocations(now, offer, nil)
		}
		if actions.FallbackReason != "" {
			require.Equal(t, "labelled could not be given a container", actions.FallbackReason)
			fallbackSeconds = append(fallbackSeconds, second)
		}
	}
	require.Len(t, fallbackSeconds, 45)
	require.Equal(t, 55, fallbackSeconds[0])
}

func TestMapsWithoutRunningReplicaAreScheduledImmediately(t *testing.T) {
	s := NewSnapshot(2, "a")
	MustFindVM(s, "h2v1").Up = false
	s.Apps = []model.App{NewAppWithPendingMaps("j", "a", "localhost", "h2v1")}
	actions, _ := newGatedEngine().RunStep(startTime, s)
	require.Len(t, actions.Offers, 1)
	require.Equal(t, 2, actions.Offers[0].NodeOffers[0].ContainerCount)
}

func TestOfferSizeFitsExactContainerCount(t *testing.T) {
	used := model.Resources{MemoryMB: 1536, VCores: 3}
	memoryLimitedNode := NodeOffer{ContainerCount: 2, CordonedSize: model.Resources{MemoryMB: 256, VCores: 7}}
	vcoreLimitedNode := NodeOffer{ContainerCount: 2, CordonedSize: model.Resources{MemoryMB: 20000, VCores: 1}}
	require.Equal(t, model.Resources{MemoryMB: 2560, VCores: 7}, memoryLimitedNode.ComputeOfferSize(used, ContainerSize))
	require.Equal(t, model.Resources{MemoryMB: 20000, VCores: 5}, vcoreLimitedNode.ComputeOfferSize(used, ContainerSize))
}

func TestUberAMIsPlacedNodeLocal(t *testing.T) {
	s := NewSnapshot(3, "a", "a")
	s.Apps = []model.App{{ID: "j", Cluster: "a", MapReduce: true, SubmittedByQueue: true, Uber: true, Splits: []model.Split{{Bytes: 32 << 20, VMs: []string{"h2v2"}}}}}
	e := newGatedEngine()
	actions, _ := e.RunStep(startTime, s)
	require.Equal(t, "h2v2", actions.Cordon[0].VM, "the vcore-limited node of an idle cluster must be the replica node")
	require.True(t, actions.Cordon[0].Size.CanFit(ContainerSize))

	AllocateContainers(s, "h1v1")
	s.Apps[0].Request = NewAppWithPendingAM("j", "a").Request
	actions, _ = e.RunStep(startTime, s)
	require.Equal(t, "h2v2", actions.Offers[0].NodeOffers[0].VM)
}
