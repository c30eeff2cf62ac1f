package elastic

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/model"
	. "heddle/internal/model/modeltest"
)

// fixture applies each plan to its snapshot, and starts no container.
type fixture struct {
	model.Snapshot
	controller *Controller
	now        time.Time
}

func newFixture(hostCount int, clusters ...string) *fixture {
	s := NewSnapshot(hostCount, clusters...)
	return &fixture{s.BuildIndex(s), New(Settings{BorrowsVCPUs: true, MaxOvercommit: 2}), time.Unix(1000, 0)}
}

// setUsage gives a VM that many 1-vcore containers, which use cpu vCPUs together.
func (f *fixture) setUsage(name string, containerCount int, cpu float64) {
	vm := MustFindVM(f.Snapshot, name)
	vm.Used, vm.CPUUsage = model.Resources{}.AddContainers(ContainerSize, containerCount), &cpu
}

func (f *fixture) runFor(duration time.Duration) {
	for end := f.now.Add(duration); f.now.Before(end); f.now = f.now.Add(time.Second) {
		for i, target := range f.controller.PlanTargets(f.now, f.Snapshot, AcrossClusters) {
			f.VMs[i].VCPUs, f.VMs[i].Size.VCores = target.VCPUs, target.VCores
		}
	}
}

func (f *fixture) listVCPUs() (counts []int) {
	for _, vm := range f.VMs {
		counts = append(counts, vm.VCPUs)
	}
	return counts
}

func (f *fixture) listVCores() (counts []int) {
	for _, vm := range f.VMs {
		counts = append(counts, vm.Size.VCores)
	}
	return counts
}

func newRequest(count, vcores int) model.App {
	return model.App{ID: "app", Cluster: "a", Request: model.ResourceRequest{Count: count, Size: model.Resources{MemoryMB: 512, VCores: vcores}}}
}

func TestAClusterBorrowsAnIdleVCPUAndReturnsItInOneStep(t *testing.T) {
	f := newFixture(1, "a", "b")
	f.setUsage("h1v1", 2, 2)
	f.runFor(time.Second)
	require.Equal(t, []int{3, 1}, f.listVCPUs())
	require.Equal(t, []int{2, 2}, f.listVCores(), "the lender's scheduler must see no change")

	f.setUsage("h1v1", 2, 3)
	f.setUsage("h1v2", 1, 1)
	f.runFor(time.Second)
	require.Equal(t, []int{2, 2}, f.listVCPUs())
}

func TestAnUnusedLoanExpires(t *testing.T) {
	f := newFixture(1, "a", "b")
	f.setUsage("h1v1", 2, 2)
	f.runFor(time.Second)
	f.setUsage("h1v1", 2, 0)
	f.runFor(loanTimeout + time.Second)
	require.Equal(t, []int{2, 2}, f.listVCPUs())
}

func TestAVMWithoutASampleNeitherLendsNorGrows(t *testing.T) {
	f := newFixture(1, "a", "a")
	f.setUsage("h1v1", 2, 2)
	f.setUsage("h1v2", 2, 0)
	MustFindVM(f.Snapshot, "h1v2").CPUUsage, f.Apps = nil, []model.App{newRequest(5, 1)}
	f.runFor(time.Minute)
	require.Equal(t, []int{2, 2}, f.listVCPUs())
	require.Equal(t, []int{2, 2}, f.listVCores())
}

func TestIdleAllocatedVCoresAreAdvertisedOnlyWhileARequestIsPending(t *testing.T) {
	f := newFixture(2, "a")
	f.setUsage("h1v1", 2, 0)
	f.setUsage("h2v1", 2, 2)
	f.Clusters[0].MaxAllocationVCores, f.Apps = 2, []model.App{newRequest(1, 2)}
	f.runFor(20 * time.Second)
	require.Equal(t, []int{4, 2}, f.listVCores())

	f.controller.MaxOvercommit = 1
	f.runFor(time.Second)
	require.Equal(t, []int{2, 2}, f.listVCores())

	f.controller.MaxOvercommit, f.Apps = 2, nil
	f.runFor(time.Second)
	require.Equal(t, []int{2, 2}, f.listVCores())
}

func TestARequestEnlargesOnlyNodesOfItsPartition(t *testing.T) {
	f := newFixture(1, "a", "a")
	f.setUsage("h1v1", 2, 0)
	f.setUsage("h1v2", 2, 0)
	f.Apps = []model.App{newRequest(1, 1)}
	MustFindVM(f.Snapshot, "h1v2").Partition, f.Apps[0].Request.Partition = "fast", "fast"
	f.runFor(20 * time.Second)
	require.Equal(t, []int{2, 3}, f.listVCores())
}

func TestFreeVCoresMoveToTheNodeWithTheInput(t *testing.T) {
	f := newFixture(1, "a", "a")
	f.setUsage("h1v1", 2, 0)
	f.Apps = []model.App{NewAppWithPendingMaps("job", "a", "h1v1", "h1v1")}
	f.runFor(20 * time.Second)
	require.Equal(t, []int{3, 1}, f.listVCores())
}

func TestANodeWithoutTheInputGrowsOnlyOnAFastLink(t *testing.T) {
	f := newFixture(2, "a")
	f.setUsage("h1v1", 2, 2)
	f.setUsage("h2v1", 2, 0)
	f.Clusters[0].MaxAllocationVCores, f.Apps = 2, []model.App{NewAppWithPendingMaps("job", "a", "h1v1")}
	f.runFor(20 * time.Second)
	require.Equal(t, []int{2, 2}, f.listVCores())

	f.Hosts[1].UplinkBytesPerSecond = 1e9 / 8
	f.runFor(time.Second)
	require.Equal(t, []int{2, 3}, f.listVCores())
}

func TestOnlyTheFairSchedulersNodeIsAdvertisedBelowItsUsage(t *testing.T) {
	for isFair, expectedVCores := range map[bool]int{false: 4, true: 3} {
		f := newFixture(1, "a")
		f.setUsage("h1v1", 4, 2)
		f.VMs[0].Size.VCores, f.Apps = 4, []model.App{newRequest(9, 1)}
		f.Clusters[0].FairScheduler, f.Clusters[0].MaxAllocationVCores = isFair, 2
		f.runFor(withdrawalDelay)
		require.Equal(t, []int{4}, f.listVCores())
		f.runFor(time.Hour)
		require.Equal(t, []int{expectedVCores}, f.listVCores())
	}
}

func TestAnUnavailableHostIsLeftUnchanged(t *testing.T) {
	f := newFixture(2, "a", "a")
	f.setUsage("h1v1", 2, 2)
	f.setUsage("h2v1", 2, 2)
	f.Hosts[0].UnavailableReason = "its agent is silent"
	f.runFor(time.Second)
	require.Equal(t, []int{2, 2, 3, 1}, f.listVCPUs())
}

func TestOvercommitIsWithdrawnFromACongestedHost(t *testing.T) {
	f := newFixture(1, "a")
	f.setUsage("h1v1", 3, 0)
	f.Hosts[0].UplinkUtilization, f.Clusters[0].MaxAllocationVCores, f.Apps = 1, 2, []model.App{newRequest(9, 1)}
	f.Clusters[0].FairScheduler = true
	f.runFor(congestionDelay)
	require.Equal(t, []int{4}, f.listVCores())
	f.runFor(time.Second)
	require.Equal(t, []int{2}, f.listVCores())
}

func TestTheOnlyNodeWithMemoryForARequestKeepsItsFreeVCores(t *testing.T) {
	f := newFixture(1, "a", "a")
	f.setUsage("h1v1", 2, 0)
	f.setUsage("h1v2", 1, 0)
	f.Apps = []model.App{NewAppWithPendingMaps("job", "a", "h1v1"), newRequest(1, 1)}
	f.Apps[1].Request.Size.MemoryMB = 3584
	f.runFor(20 * time.Second)
	require.Equal(t, []int{2, 2}, f.listVCores())
}
