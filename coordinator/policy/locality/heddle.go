package locality

import (
	"cmp"
	"slices"
	"time"

	"heddle/internal/model"
)

// Heddle matches all pending requests to vCPUs in one step. It transfers vCPUs to replica nodes, reuses the vCPUs of idle AMs,
// assigns the remaining vCPUs to requests without a locality preference, and places a map remotely only if the remote read
// is faster than waiting.
type Heddle struct {
	maxWait time.Duration
	remote  *remoteReadScheduler
}

// NewHeddle returns the policy. maxWait bounds how long a vCPU stays idle while a map could use it.
func NewHeddle(maxWait time.Duration) *Heddle {
	return &Heddle{maxWait, &remoteReadScheduler{busySeconds: map[string]float64{}, startedCounts: map[string]float64{}, linkFreeAt: map[string]time.Time{}}}
}

const amPlacementReason = "application master, where the fewest maps wait"

// ProposePlacements implements Policy.
func (h *Heddle) ProposePlacements(now time.Time, s model.Snapshot) model.Proposal {
	r := newStepState(model.NewLedger(s, true))
	defer r.Release()
	r.countBacklog()
	h.remote.recordUsage(now, r, s.Clusters)

	r.reclaimVCPUs()
	r.placeAMsOnLowBacklogHosts()
	served := map[string]bool{}
	for _, app := range r.Apps {
		// After maxWait, the first application in a cluster's queue may use any VM, to prevent starvation.
		overdue := app.Request.Count > 0 && !served[app.Cluster] && app.WaitTime >= h.maxWait
		served[app.Cluster] = served[app.Cluster] || app.Request.Count > 0
		if hasNoLocalityPreference(app) && !app.Request.IsAM {
			// YARN allocates a job's reduces before its maps, so reduces cannot be deferred.
			r.placeOnLeastAllocated(r.listCandidateVMs(app), app, "task with no input to be near")
		}
		r.placeNodeLocalMaps(app, transferFromSibling)
		if overdue && app.WaitTime > 0 {
			tryPlaceContainer(r.Ledger, app, r.selectLeastAllocated(r.listCandidateVMs(app), app), "first in line and overdue")
		}
	}
	// Swap vCPUs between clusters only after all same-host placements, so that only unneeded vCPUs are swapped.
	for _, app := range r.Apps {
		r.placeNodeLocalMaps(app, r.transferFromOtherHost)
	}
	r.countBacklog()
	for _, app := range r.Apps {
		if app.Request.IsAM {
			r.placeOnLeastAllocated(r.listCandidateVMs(app), app, amPlacementReason)
		}
	}
	for _, app := range r.Apps {
		r.placeOnSibling(app)
	}
	h.remote.placeRemoteMaps(now, r, h.maxWait)
	r.transferToSaturatedVMs()
	r.preallocateVCPUs()
	return r.AcceptedChanges()
}

// placeAMsOnLowBacklogHosts places AMs before maps on hosts whose backlog is at most the mean. This balances the load, and avoids
// an idle cluster during the startup of a delayed AM.
func (r *stepState) placeAMsOnLowBacklogHosts() {
	lowBacklogVMs := map[string][]*model.VM{}
	for _, app := range r.Apps {
		if !app.Request.IsAM || app.Request.Count == 0 {
			continue
		}
		if _, known := lowBacklogVMs[app.Cluster]; !known {
			lowBacklogVMs[app.Cluster] = r.listLowBacklogVMs(app.Cluster)
		}
		r.placeOnLeastAllocated(lowBacklogVMs[app.Cluster], app, amPlacementReason)
	}
}

func (r *stepState) listLowBacklogVMs(clusterName string) []*model.VM {
	clusterVMs, mapCount := slices.DeleteFunc(slices.Clone(r.VMs), func(vm *model.VM) bool { return vm.Cluster != clusterName }), 0.0
	for _, vm := range clusterVMs {
		mapCount += r.computeBacklogPerVCPU(vm)
	}
	mean := mapCount / float64(len(clusterVMs))
	return slices.DeleteFunc(clusterVMs, func(vm *model.VM) bool { return r.computeBacklogPerVCPU(vm) > mean })
}

// reclaimVCPUs returns swapped vCPUs to a VM below its base as soon as it has pending node-local maps.
func (r *stepState) reclaimVCPUs() {
	for _, app := range r.Apps {
		for _, vm := range r.ListCandidateReplicaNodes(app) {
			if vm.VCPUs < vm.Base.VCores && r.CountFreeVCPUs(vm) <= 0 && r.hasBorrowerOnHost(vm) {
				r.transferFromOtherHost(r.Ledger, vm, "taken back for "+app.ID)
			}
		}
	}
}

func (r *stepState) hasBorrowerOnHost(vm *model.VM) bool {
	return slices.ContainsFunc(r.ListColocatedVMs(vm), func(other *model.VM) bool {
		return other.Cluster != vm.Cluster && other.VCPUs > other.Base.VCores
	})
}

// placeNodeLocalMaps places the maps of app on their replica nodes, calling acquireVCPU when a node has no free vCPU.
func (r *stepState) placeNodeLocalMaps(app *model.App, acquireVCPU func(*model.Ledger, *model.VM, string) bool) {
	replicaNodes := r.ListCandidateReplicaNodes(app)
	slices.SortStableFunc(replicaNodes, func(a, b *model.VM) int { return cmp.Compare(r.CountFreeVCPUs(b), r.CountFreeVCPUs(a)) })
	for _, vm := range replicaNodes {
		for app.Request.NodeLocal[vm.Name] > 0 && r.HasMemory(vm, app.Request.Size) {
			if !tryPlaceContainer(r.Ledger, app, vm, "map on its data") && !acquireVCPU(r.Ledger, vm, vm.Name+" holds input of "+app.ID) {
				break
			}
		}
	}
}

// transferFromOtherHost transfers one vCPU from another host. It prefers a donor with a low backlog, on a host whose other VMs have a high one.
func (r *stepState) transferFromOtherHost(l *model.Ledger, to *model.VM, reason string) bool {
	canSwapVCPU := func(vm *model.VM) bool { return vm.Cluster != to.Cluster && canDonateVCPU(l, vm) }
	if to.VCPUs >= to.MaxVCPUs || r.CountUnassignedCores(to) <= 0 && !slices.ContainsFunc(r.ListColocatedVMs(to), canSwapVCPU) {
		return false
	}
	type donor struct {
		*model.VM
		otherDemand float64
	}
	var donors []donor
	for _, vm := range r.availableVMs {
		if r.backlog[vm.Index] < r.backlog[to.Index] && canDonateVCPU(l, vm) && vm.Cluster == to.Cluster && vm.Host != to.Host {
			donors = append(donors, donor{vm, r.sumHostBacklog(vm) - 2*r.backlog[vm.Index]})
		}
	}
	slices.SortFunc(donors, func(a, b donor) int { return cmp.Or(cmp.Compare(b.otherDemand, a.otherDemand), a.Index-b.Index) })
	return slices.ContainsFunc(donors, func(from donor) bool { return transferAcrossHosts(l, from.VM, to, reason) })
}

// transferToSaturatedVMs transfers an unallocated vCPU to a sibling whose measured CPU usage is saturated.
// Usage can exceed the allocated vcores, since containers are multithreaded JVMs and the VM's daemons also use CPU.
func (r *stepState) transferToSaturatedVMs() {
	for _, to := range r.availableVMs {
		if to.CPUUsage == nil || *to.CPUUsage < model.SaturationThreshold*float64(to.VCPUs) {
			continue
		}
		for _, from := range r.ListColocatedVMs(to) {
			// The donor's load after the transfer must be below the recipient's current load, or the next step would reverse it.
			if areSiblings(from, to) && from.CPUUsage != nil && canDonateVCPU(r.Ledger, from) && r.countBusyVCPUs(from)/float64(from.VCPUs-1) < r.countBusyVCPUs(to)/float64(to.VCPUs) {
				_ = r.MoveVCPUs(to.Name+" is using all of its vCPUs", newTransfer(from, to)) // Rejected if the recipient is at MaxVCPUs.
				break
			}
		}
	}
}

// preallocateVCPUs transfers idle vCPUs to the replica nodes of a submitted job while its AM is starting.
func (r *stepState) preallocateVCPUs() {
	expectedMapCounts := map[*model.VM]int{}
	for _, app := range r.Apps {
		for i := 0; app.SubmittedByQueue && !app.Started && i < len(app.Splits); i++ {
			if vms := app.Splits[i].VMs; len(vms) > 0 {
				expectedMapCounts[r.FindVM(vms[0])]++
			}
		}
	}
	for _, to := range r.availableVMs {
		for _, from := range r.ListColocatedVMs(to) {
			// The donor must be idle and have no backlog, or the next step would reverse the transfer.
			idle := areSiblings(from, to) && r.backlog[from.Index] <= 0 && r.countBusyVCPUs(from) == 0 && from.CPUUsage != nil && *from.CPUUsage < model.SaturationThreshold*float64(from.VCPUs-1)
			if idle && r.CountFreeVCPUs(to) < expectedMapCounts[to] {
				_ = r.MoveVCPUs(to.Name+" holds input of a job that is starting", newTransfer(from, to)) // Rejected if the recipient is at MaxVCPUs.
			}
		}
	}
}

// placeOnSibling places a map on a sibling whose free vCPU cannot be transferred, so the map reads over the host's bridge. The AM selects
// the map, so all pending maps must have a replica on this host, and no competing request may be allocated the container first.
func (r *stepState) placeOnSibling(app *model.App) {
	localCounts := r.ListNodeLocalCounts(app)
	if len(localCounts) == 0 || !app.Request.AcceptsOffSwitch && r.hasCompetingRequest(app) {
		return
	}
	host := r.GetVMByIndex(int(localCounts[0].VMIndex)).Host
	spansHosts := slices.ContainsFunc(localCounts, func(localCount model.NodeLocalCount) bool {
		return r.GetVMByIndex(int(localCount.VMIndex)).Host != host
	})
	for _, replicaNode := range r.ListCandidateReplicaNodes(app) {
		if app.Request.NodeLocal[replicaNode.Name] < app.Request.Count && spansHosts {
			continue
		}
		for _, vm := range r.ListColocatedVMs(replicaNode) {
			for tryPlaceContainer(r.Ledger, app, vm, "map on the host of its data") {
				continue
			}
		}
	}
}

func (r *stepState) hasCompetingRequest(app *model.App) bool {
	return slices.ContainsFunc(r.Apps, func(other *model.App) bool {
		return other != app && other.Cluster == app.Cluster && other.Request.Count > 0
	})
}
