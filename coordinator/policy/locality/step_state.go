package locality

import (
	"slices"

	"heddle/internal/model"
)

// stepState is the working state of one ProposePlacements call.
type stepState struct {
	*model.Ledger
	// availableVMs holds the VMs whose host has an unallocated core. In a large, loaded cluster this is a small subset.
	availableVMs []*model.VM
	// backlog counts the pending and expected maps, by VM index. A map is divided equally between its replicas.
	backlog []float64
}

func newStepState(l *model.Ledger) *stepState {
	return &stepState{Ledger: l, availableVMs: l.ListCandidateVMs(), backlog: make([]float64, l.VMCount())}
}

// listCandidateVMs returns the VMs on which the next container of app might fit.
func (r *stepState) listCandidateVMs(app *model.App) []*model.VM {
	if app.CanStartOnFullHost() {
		return r.VMs
	}
	return r.availableVMs
}

func (r *stepState) countBacklog() {
	clear(r.backlog)
	for _, app := range r.Apps {
		localCounts, replicaCount := r.ListNodeLocalCounts(app), int32(0)
		for _, localCount := range localCounts {
			replicaCount += localCount.Count
		}
		fraction := min(1, float64(app.Request.Count)/float64(replicaCount))
		for _, localCount := range localCounts {
			r.backlog[localCount.VMIndex] += float64(localCount.Count) * fraction
		}
		for i := 0; !app.Started && i < len(app.Splits); i++ {
			for _, name := range app.Splits[i].VMs {
				if vm := r.FindVM(name); vm != nil {
					r.backlog[vm.Index] += 1 / float64(len(app.Splits[i].VMs))
				}
			}
		}
	}
}

// computeBacklogPerVCPU returns the backlog per vCPU over the VMs of target's cluster on target's host.
func (r *stepState) computeBacklogPerVCPU(target *model.VM) float64 {
	var mapCount, cores float64
	for _, vm := range r.ListColocatedVMs(target) {
		if vm.Cluster == target.Cluster {
			mapCount, cores = mapCount+r.backlog[vm.Index], cores+float64(vm.VCPUs)
		}
	}
	return mapCount / cores
}

func (r *stepState) sumHostBacklog(target *model.VM) (mapCount float64) {
	for _, vm := range r.ListColocatedVMs(target) {
		mapCount += r.backlog[vm.Index]
	}
	return mapCount
}

func (r *stepState) countBusyVCPUs(vm *model.VM) float64 {
	return float64(vm.VCPUs - r.CountFreeVCPUs(vm))
}

// selectLeastAllocated returns a VM in vms that fits a container of app, or nil. It prefers the host where the cluster has the most
// free vCPUs, then the fewest busy vCPUs, then the smallest backlog.
func (r *stepState) selectLeastAllocated(vms []*model.VM, app *model.App) (best *model.VM) {
	var minScore [3]float64
	for _, vm := range vms {
		if !r.CanPlaceContainer(app, vm) {
			continue
		}
		score := [3]float64{0, r.countBusyVCPUs(vm), r.backlog[vm.Index] + r.sumHostBacklog(vm)}
		for _, sibling := range r.ListColocatedVMs(vm) {
			if sibling.Cluster == vm.Cluster {
				score[0] -= float64(r.CountFreeVCPUs(sibling))
			}
		}
		if best == nil || score != minScore && slices.Compare(score[:], minScore[:]) < 0 {
			best, minScore = vm, score
		}
	}
	return best
}

func (r *stepState) placeOnLeastAllocated(vms []*model.VM, app *model.App, reason string) {
	for app.Request.Count > 0 && tryPlaceContainer(r.Ledger, app, r.selectLeastAllocated(vms, app), reason) {
		continue
	}
}

// areSiblings reports whether a and b, which must share a host, are distinct VMs of the same cluster.
func areSiblings(a, b *model.VM) bool { return a != b && a.Cluster == b.Cluster }
