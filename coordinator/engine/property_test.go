package engine

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"heddle/coordinator/policy/locality"
	"heddle/internal/model"
	. "heddle/internal/model/modeltest"
)

// gatedCluster simulates a cluster under the gate, with random container exits and randomly dropped actions.
type gatedCluster struct {
	t *rapid.T
	model.Snapshot
	// tasks maps an application ID to the replica nodes of each pending map.
	tasks   map[string][][]string
	running []string
}

func newGatedCluster(t *rapid.T) *gatedCluster {
	layout := rapid.SampledFrom([][]string{{"a", "a"}, {"a", "b"}, {"a", "a", "b"}}).Draw(t, "clusters")
	w := &gatedCluster{t: t, Snapshot: NewSnapshot(rapid.IntRange(2, 4).Draw(t, "hosts"), layout...), tasks: map[string][][]string{}}
	for i := range w.Hosts {
		w.Hosts[i].Cores += rapid.IntRange(0, 1).Draw(t, "spare")
	}
	for i := range rapid.IntRange(1, 6).Draw(t, "jobs") {
		app := NewAppWithPendingMaps(fmt.Sprint("job", i), rapid.SampledFrom(layout).Draw(t, "cluster"))
		var vms []string
		for _, vm := range w.VMs {
			if vm.Cluster == app.Cluster {
				vms = append(vms, vm.Name)
			}
		}
		replicas := rapid.SliceOfNDistinct(rapid.SampledFrom(vms), 1, 2, rapid.ID)
		w.tasks[app.ID] = rapid.SliceOfN(replicas, 1, 8).Draw(t, "maps")
		w.Apps = append(w.Apps, app)
	}
	return w
}

func (w *gatedCluster) advanceSecond() {
	w.running = slices.DeleteFunc(w.running, func(name string) bool {
		finished := rapid.IntRange(0, 3).Draw(w.t, "container exits") == 0
		if vm := MustFindVM(w.Snapshot, name); finished {
			vm.Used = vm.Used.AddContainers(ContainerSize, -1)
		}
		return finished
	})
	w.Apps = slices.DeleteFunc(w.Apps, func(app model.App) bool { return len(w.tasks[app.ID]) == 0 })
	for i, app := range w.Apps {
		w.Apps[i].Request = NewAppWithPendingMaps(app.ID, app.Cluster, slices.Concat(w.tasks[app.ID]...)...).Request
		w.Apps[i].Request.Count = len(w.tasks[app.ID])
	}
}

func (w *gatedCluster) launchContainer(app, vm string) {
	local := slices.IndexFunc(w.tasks[app], func(replicas []string) bool { return slices.Contains(replicas, vm) })
	require.NotEmpty(w.t, w.tasks[app], "container offered to %s, which has no pending task", app)
	w.tasks[app] = slices.Delete(w.tasks[app], max(local, 0), max(local, 0)+1)
	w.running = append(w.running, vm)
	AllocateContainers(w.Snapshot, vm)
	require.LessOrEqual(w.t, MustFindVM(w.Snapshot, vm).Used.VCores, MustFindVM(w.Snapshot, vm).VCPUs)
}

func (w *gatedCluster) applyActions(e *Engine, now time.Time, actions Actions) {
	require.Empty(w.t, actions.Rejections)
	for _, resize := range append(actions.Cordon, actions.Uncordon...) {
		MustFindVM(w.Snapshot, resize.VM).Size = resize.Size
	}
	if actions.FallbackReason == "" {
		w.checkCordonedSizes()
	}
	for _, target := range append(actions.Unplug, actions.Plug...) {
		if rapid.IntRange(0, 9).Draw(w.t, "action dropped") == 9 {
			return
		}
		MustFindVM(w.Snapshot, target.VM).VCPUs = target.VCPUs
		w.checkCores()
	}
	for _, offer := range actions.Offers {
		allocatedCounts := map[string]int{}
		for _, nodeOffer := range offer.NodeOffers {
			for range nodeOffer.ContainerCount {
				w.launchContainer(offer.App.ID, nodeOffer.VM)
				allocatedCounts[nodeOffer.VM]++
			}
		}
		e.RecordAllocations(now, offer, allocatedCounts)
	}
}

func (w *gatedCluster) checkCores() {
	onHost, surplus := map[string]int{}, map[string]int{}
	for _, vm := range w.VMs {
		require.GreaterOrEqual(w.t, vm.VCPUs, vm.MinVCPUs)
		onHost[vm.Host] += vm.VCPUs
		surplus[vm.Cluster] += vm.VCPUs - vm.Base.VCores
	}
	for _, host := range w.Hosts {
		require.LessOrEqual(w.t, onHost[host.Name], host.Cores)
	}
	require.LessOrEqual(w.t, slices.Max(slices.Collect(maps.Values(surplus))), 0, "a cluster's vCPU total exceeds its base total")
}

func (w *gatedCluster) checkCordonedSizes() {
	for _, c := range w.Clusters {
		var total, base, largest model.Resources
		schedulableCount := 0
		for _, vm := range w.VMs {
			if vm.Cluster == c.Name {
				require.True(w.t, vm.Size.CanFit(c.MinAllocation), "size of %s is below the minimum allocation", vm.Name)
				total, base = total.AddContainers(vm.Size, 1), base.AddContainers(vm.Base, 1)
				largest = model.Resources{MemoryMB: max(largest.MemoryMB, vm.Size.MemoryMB), VCores: max(largest.VCores, vm.Size.VCores)}
				if vm.Size.CanFit(vm.Used.AddContainers(ContainerSize, 1)) {
					require.Zero(w.t, vm.Used, "cordoned node %s has free capacity but is not empty", vm.Name)
					schedulableCount++
				}
			}
		}
		require.Equal(w.t, base, total)
		require.True(w.t, largest.CanFit(w.VMs[0].Base), "maximum allocation %v is below the base size", largest)
		require.LessOrEqual(w.t, schedulableCount, 1)
	}
}

func TestPlacementPoliciesPreserveInvariantsAndTerminate(t *testing.T) {
	for name, policy := range map[string]func() locality.Policy{
		"heddle":    func() locality.Policy { return locality.NewHeddle(maxWait) },
		"drr-sync":  func() locality.Policy { return locality.Sync{} },
		"drr-queue": func() locality.Policy { return locality.NewQueue(maxWait, false) },
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			w, e, replica := newGatedCluster(t), newEngineWithPlacement(policy()), newEngineWithPlacement(policy())
			w.advanceSecond()
			first, _ := newEngineWithPlacement(policy()).RunStep(startTime, w.Snapshot)
			replicaActions, _ := replica.RunStep(startTime, w.Snapshot)
			require.Equal(t, first, replicaActions, "RunStep is not deterministic")

			for second := range 2000 {
				now := startTime.Add(time.Duration(second) * time.Second)
				w.advanceSecond()
				actions, _ := e.RunStep(now, w.Snapshot)
				if len(w.Apps)+len(actions.Unplug)+len(actions.Plug)+len(actions.Uncordon) == 0 {
					for _, vm := range w.VMs {
						require.Equal(t, vm.Base, vm.Size)
						require.Equal(t, vm.Base.VCores, vm.VCPUs)
					}
					return
				}
				w.applyActions(e, now, actions)
			}
			t.Fatalf("tasks pending after 2000 s: %v", w.tasks)
		}))
	}
}
