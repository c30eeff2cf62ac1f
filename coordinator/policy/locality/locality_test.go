package locality

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/model"
	. "heddle/internal/model/modeltest"
)

const maxWait = 45 * time.Second

var startTime = time.Unix(1000, 0)

// formatProposal returns "from>to" for each vCPU transfer and "app@vm" for each placement.
func formatProposal(p model.Proposal) (steps []string) {
	for _, move := range p.Moves {
		for _, s := range move.Transfers {
			steps = append(steps, s.From+">"+s.To)
		}
	}
	for _, placement := range p.Placements {
		steps = append(steps, fmt.Sprintf("%s@%s", placement.App, placement.VM))
	}
	return steps
}

// newFullHostSnapshot returns a snapshot with one pending map local to h1v1, in which only h2v1 has free vCPUs.
func newFullHostSnapshot() model.Snapshot {
	s := NewSnapshot(2, "a", "a")
	AllocateContainers(s, "h1v1", "h1v1", "h1v2", "h1v2", "h2v2", "h2v2")
	s.Apps = []model.App{NewAppWithPendingMaps("j", "a", "h1v1")}
	return s
}

func TestHeddleTransfersSiblingVCPUThenPlacesHostLocal(t *testing.T) {
	s := NewSnapshot(2, "a", "a")
	s.Apps = []model.App{NewAppWithPendingMaps("j", "a", "h1v1", "h1v1", "h1v1", "h1v1", "h1v1")}
	require.Equal(t, []string{"h1v2>h1v1", "j@h1v1", "j@h1v1", "j@h1v1", "j@h1v2"}, formatProposal(NewHeddle(maxWait).ProposePlacements(startTime, s)))
}

func TestHeddleSkipsSiblingIfAMCouldSelectRemoteMap(t *testing.T) {
	s := NewSnapshot(2, "a", "a")
	AllocateContainers(s, "h1v1", "h1v1", "h2v1", "h2v1", "h2v2", "h2v2")
	MustFindVM(s, "h1v2").MinVCPUs = 2
	s.Apps = []model.App{NewAppWithPendingMaps("j", "a", "h1v1", "h2v1")}
	require.Empty(t, formatProposal(NewHeddle(maxWait).ProposePlacements(startTime, s)))
}

func TestHeddleReusesVCPUOfIdleAM(t *testing.T) {
	s := newFullHostSnapshot()
	MustFindVM(s, "h1v1").IdleAMCount = 1
	require.Equal(t, []string{"j@h1v1"}, formatProposal(NewHeddle(maxWait).ProposePlacements(startTime, s)))
}

func TestHeddleTransfersIdleVCPUOnlyToSaturatedVM(t *testing.T) {
	s, policy := NewSnapshot(1, "a", "a"), NewHeddle(maxWait)
	AllocateContainers(s, "h1v1", "h1v1")
	require.Empty(t, formatProposal(policy.ProposePlacements(startTime, s)))
	MustFindVM(s, "h1v1").CPUUsage = new(2.0)
	require.Equal(t, []string{"h1v2>h1v1"}, formatProposal(policy.ProposePlacements(startTime, s)))

	MustFindVM(s, "h1v1").VCPUs, MustFindVM(s, "h1v2").VCPUs, MustFindVM(s, "h1v1").CPUUsage, MustFindVM(s, "h1v2").CPUUsage = 3, 1, new(3.0), new(1.0)
	AllocateContainers(s, "h1v2")
	require.Empty(t, formatProposal(policy.ProposePlacements(startTime, s)), "the vCPU transfer must not be reversed")
}

func TestHeddlePlacesAMOnHostWithoutInput(t *testing.T) {
	s := NewSnapshot(2, "a")
	job := NewAppWithPendingAM("j", "a")
	job.Splits = NewAppWithPendingMaps("j", "a", "h1v1", "h1v1").Splits
	s.Apps = []model.App{job}
	require.Equal(t, []string{"j@h2v1"}, formatProposal(NewHeddle(maxWait).ProposePlacements(startTime, s)))
}

func TestHeddleDelaysRemoteMapOnSlowLinkUntilMaxWait(t *testing.T) {
	s, policy := newFullHostSnapshot(), NewHeddle(maxWait)
	require.Empty(t, formatProposal(policy.ProposePlacements(startTime, s)))
	require.Equal(t, []string{"j@h2v1"}, formatProposal(policy.ProposePlacements(startTime.Add(maxWait), s)))
}

func TestHeddlePlacesRemoteMapImmediatelyOnFastLink(t *testing.T) {
	s := newFullHostSnapshot()
	s.Hosts[0].UplinkBytesPerSecond, s.Hosts[1].UplinkBytesPerSecond = 10e9/8, 10e9/8
	require.Equal(t, []string{"j@h2v1"}, formatProposal(NewHeddle(maxWait).ProposePlacements(startTime, s)))
}

func TestHeddleSwapsVCPUsBetweenClusters(t *testing.T) {
	s := NewSnapshot(3, "a", "b")
	s.Apps = []model.App{NewAppWithPendingMaps("x", "a", "h1v1", "h1v1", "h1v1"), NewAppWithPendingMaps("y", "b", "h3v2", "h3v2", "h3v2")}
	require.Equal(t, []string{"h3v1>h1v1", "h1v2>h3v2", "x@h1v1", "x@h1v1", "y@h3v2", "y@h3v2", "x@h1v1", "y@h3v2"},
		formatProposal(NewHeddle(maxWait).ProposePlacements(startTime, s)))
}

func TestHeddleReclaimsSwappedVCPUBeforeReuse(t *testing.T) {
	s := NewSnapshot(2, "a", "b")
	MustFindVM(s, "h1v1").VCPUs, MustFindVM(s, "h1v2").VCPUs, MustFindVM(s, "h2v1").VCPUs, MustFindVM(s, "h2v2").VCPUs = 3, 1, 1, 3
	AllocateContainers(s, "h1v1", "h1v1", "h1v2")
	s.Apps = []model.App{NewAppWithPendingMaps("x", "a", "h1v1"), NewAppWithPendingMaps("y", "b", "h1v2")}
	require.Equal(t, []string{"h2v2>h1v2", "h1v1>h2v1", "y@h1v2"}, formatProposal(NewHeddle(maxWait).ProposePlacements(startTime, s)))
}

func TestSyncTransfersVCPUOnlyIfHostHasUnassignedCore(t *testing.T) {
	s := newFullHostSnapshot()
	require.Equal(t, []string{"j@h2v1"}, formatProposal(Sync{}.ProposePlacements(startTime, s)))
	s.Hosts[0].Cores++
	require.Equal(t, []string{"h2v1>h1v1", "j@h1v1"}, formatProposal(Sync{}.ProposePlacements(startTime, s)))
}

func TestDRRPoliciesSelectAppWithFewestTasks(t *testing.T) {
	s := NewSnapshot(1, "a")
	AllocateContainers(s, "h1v1")
	s.Apps = []model.App{NewAppWithPendingMaps("busy", "a", "h1v1"), NewAppWithPendingMaps("idle", "a", "h1v1")}
	s.Apps[0].ContainerCount = 3
	require.Equal(t, []string{"idle@h1v1"}, formatProposal(Sync{}.ProposePlacements(startTime, s)))
	require.Equal(t, []string{"idle@h1v1"}, formatProposal(NewQueue(maxWait, false).ProposePlacements(startTime, s)))
}

func TestQueueWaitsForVCPUOnReplicaHost(t *testing.T) {
	s, policy := newFullHostSnapshot(), NewQueue(maxWait, false)
	require.Empty(t, formatProposal(policy.ProposePlacements(startTime, s)))
	MustFindVM(s, "h1v2").Used = ContainerSize
	require.Equal(t, []string{"h1v2>h1v1", "j@h1v1"}, formatProposal(policy.ProposePlacements(startTime.Add(time.Second), s)))
	require.Empty(t, policy.pending)
}

func TestQueuePlacesRemoteMapAfterMaxWait(t *testing.T) {
	s, policy := newFullHostSnapshot(), NewQueue(maxWait, false)
	require.Empty(t, formatProposal(policy.ProposePlacements(startTime, s)))
	require.Empty(t, formatProposal(policy.ProposePlacements(startTime.Add(maxWait-time.Second), s)))
	require.Equal(t, []string{"j@h2v1"}, formatProposal(policy.ProposePlacements(startTime.Add(maxWait), s)))
}

func TestQueueSelectsReplicaByQueueLengthUnlessDisabled(t *testing.T) {
	for ignoresQueueLength, expected := range map[bool][]string{false: {"h1v1", "h2v1"}, true: {"h1v1", "h1v1"}} {
		s := NewSnapshot(3, "a")
		AllocateContainers(s, "h1v1", "h1v1", "h2v1", "h2v1")
		job := NewAppWithPendingMaps("j", "a", "h1v1", "h1v1")
		job.Request.NodeLocal["h2v1"] = 2
		s.Apps = []model.App{job}
		policy := NewQueue(maxWait, ignoresQueueLength)
		policy.ProposePlacements(startTime, s)
		require.True(t, slices.EqualFunc(policy.pending, expected, func(a allocation, vm string) bool { return a.target == vm }), "%v", policy.pending)
	}
}

func TestHeddlePreallocatesVCPUsBeforeFirstRequest(t *testing.T) {
	s := NewSnapshot(2, "a", "a")
	starting := NewAppWithPendingMaps("j", "a", "h1v1", "h1v1", "h1v1")
	starting.SubmittedByQueue, starting.Started, starting.Request = true, false, model.ResourceRequest{}
	s.Apps = []model.App{starting}
	require.Equal(t, []string{"h1v2>h1v1"}, formatProposal(NewHeddle(maxWait).ProposePlacements(startTime, s)))
	AllocateContainers(s, "h1v2")
	require.Empty(t, formatProposal(NewHeddle(maxWait).ProposePlacements(startTime, s)))
}
