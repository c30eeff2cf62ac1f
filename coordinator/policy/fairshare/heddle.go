package fairshare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"heddle/internal/config"
	"heddle/internal/model"
)

const (
	// targetUtilization is the CPU utilization for which a cluster's vCPU demand is computed.
	targetUtilization = 0.7
	// demandHoldTime is how long a cluster's peak demand is retained, so that the interval between two tasks causes no vCPU transfer.
	demandHoldTime = 3 * time.Second
	// initialMigrationTime is the estimated duration of a node migration until one has been measured.
	initialMigrationTime = time.Minute
)

// heddleStrategy recomputes the fair shares at every step, and transfers vCPUs between the clusters on a host. It migrates a node only
// for a deficit that vCPU transfers cannot remove and that has lasted longer than 2*migrationTime.
type heddleStrategy struct {
	peakDemands    map[string]peakDemand
	deficitSince   map[string]time.Time
	drainStartedAt map[string]time.Time
	migrationTime  time.Duration
}

type peakDemand struct {
	vcpus      int
	observedAt time.Time
}

// NewHeddle returns the heddle policy.
func NewHeddle(settings config.Fairshare) *Policy {
	return newPolicy(settings, &heddleStrategy{map[string]peakDemand{}, map[string]time.Time{}, map[string]time.Time{}, initialMigrationTime})
}

func (h *heddleStrategy) resizeClusters(r *stepState) map[string]float64 {
	shares := h.computeFairShares(r)
	_ = r.SetFairShares(shares) // Cannot fail: computeFairShares allocates at most the pool's total.
	for i := range r.VMs {
		vm := &r.VMs[i]
		switch drainStart, isMigrating := h.drainStartedAt[vm.Name]; {
		case isFreeNode(vm):
			// Exclude the time that a node is unassigned from migrationTime.
			h.assignFreeNode(r, vm, shares)
			if isFreeNode(vm) {
				delete(h.drainStartedAt, vm.Name)
			}
		case vm.Decommissioning && !isMigrating:
			h.drainStartedAt[vm.Name] = r.now
		case vm.Up && isMigrating:
			h.migrationTime = (h.migrationTime + r.now.Sub(drainStart)) / 2
			delete(h.drainStartedAt, vm.Name)
		}
	}
	overdue := false
	for _, name := range r.activeClusters {
		if r.ComputeSurplus(name) <= -1 {
			transferVCPUs(r, name)
		}
		if _, known := h.deficitSince[name]; !known || r.ComputeSurplus(name) > -1 {
			h.deficitSince[name] = r.now
		}
		overdue = overdue || r.now.Sub(h.deficitSince[name]) > 2*h.migrationTime
	}
	if overdue && len(r.AcceptedChanges().Transfers) == 0 {
		// The donor must stay at or above its fair share, or the migration would be reversed.
		r.rebalanceNodes(func(vm *model.VM, surplus, deficit float64) bool {
			return deficit >= 1 && surplus >= float64(vm.VCPUs)
		})
	}
	return normalizeWeights(shares, r.activeClusters)
}

// assignFreeNode adds vm to the cluster with the largest deficit or, if none has a deficit, to the cluster with the fewest vCPUs.
func (h *heddleStrategy) assignFreeNode(r *stepState, vm *model.VM, shares map[string]float64) {
	name, deficit := r.findLargestDeficit(nil)
	if name != "" && deficit <= 0 {
		eligible := slices.DeleteFunc(slices.Clone(r.activeClusters), func(name string) bool { return !r.CanAddNode(name) })
		name = slices.MinFunc(eligible, func(a, b string) int { return cmp.Compare(r.ClusterVCPUs[a], r.ClusterVCPUs[b]) })
		before := shares[name]
		if shares[name] = float64(r.ClusterVCPUs[name] + vm.VCPUs); r.SetFairShares(shares) != nil {
			shares[name] = before
		}
	}
	r.joinCluster(vm, name)
}

// computeFairShares allocates each cluster its minVCPUs, then one vCPU at a time to clusters with unmet demand: to the smallest until each
// has equalShare, then to the one with the most tasks per vCPU, which has the highest slowdown.
func (h *heddleStrategy) computeFairShares(r *stepState) map[string]float64 {
	minVCPUs, tasks, usedVCPUs, hasMissingSample := map[string]int{}, map[string]int{}, map[string]float64{}, map[string]bool{}
	for i := range r.VMs {
		switch vm := &r.VMs[i]; {
		case vm.Cluster == "" || vm.Decommissioning:
		case !vm.Up:
			minVCPUs[vm.Cluster] += vm.VCPUs
		case vm.CPUUsage == nil:
			hasMissingSample[vm.Cluster] = true
		case vm.InPool: // A pool node can be drained, so it adds nothing to minVCPUs.
			usedVCPUs[vm.Cluster] += *vm.CPUUsage
		default:
			minVCPUs[vm.Cluster], usedVCPUs[vm.Cluster] = minVCPUs[vm.Cluster]+min(vm.MinVCPUs, vm.VCPUs), usedVCPUs[vm.Cluster]+*vm.CPUUsage
		}
	}
	for _, app := range r.snapshot.Apps {
		tasks[app.Cluster] += app.CountRunnableTasks()
	}
	for _, job := range r.snapshot.Jobs {
		if job.StartedAt.IsZero() {
			tasks[job.Cluster] += max(job.MapCount, 1)
		}
	}
	allocated, remaining := map[string]int{}, r.TotalVCPUs
	for name, currentVCPUs := range r.ClusterVCPUs {
		allocated[name] = minVCPUs[name]
		if hasMissingSample[name] {
			allocated[name] = currentVCPUs // Usage is unknown, so keep the current vCPUs.
		}
		remaining -= allocated[name]
	}
	for _, name := range r.activeClusters {
		demand := int(math.Ceil(usedVCPUs[name] / targetUtilization))
		if tasks[name] > 0 {
			demand = max(demand, tasks[name], r.TotalVCPUs/len(r.activeClusters))
		}
		if last := h.peakDemands[name]; demand >= last.vcpus || r.now.Sub(last.observedAt) > demandHoldTime {
			h.peakDemands[name] = peakDemand{demand, r.now}
		}
	}
	equalShare := r.TotalVCPUs / len(r.snapshot.Clusters)
	computePriority := func(name string) float64 {
		if allocated[name] < equalShare {
			return -float64(allocated[name])
		}
		return -float64(equalShare) - float64(allocated[name])/float64(max(tasks[name], 1))
	}
	for unsatisfied := slices.Clone(r.activeClusters); remaining > 0; remaining-- {
		if unsatisfied = slices.DeleteFunc(unsatisfied, func(name string) bool { return allocated[name] >= h.peakDemands[name].vcpus }); len(unsatisfied) == 0 {
			break
		}
		// Break ties by current vCPU count, to avoid a transfer.
		allocated[slices.MaxFunc(unsatisfied, func(a, b string) int {
			return cmp.Or(cmp.Compare(computePriority(a), computePriority(b)), r.ClusterVCPUs[a]-r.ClusterVCPUs[b])
		})]++
	}
	shares := map[string]float64{}
	for name, vcpus := range allocated {
		shares[name] = float64(vcpus)
	}
	return shares
}

// transferVCPUs raises cluster name to its fair share. Each iteration transfers one vCPU to its most loaded VM, from the least loaded
// VM on the same host whose cluster has a surplus.
func transferVCPUs(r *stepState, name string) {
	computeLoad := func(vm *model.VM) float64 { return float64(vm.Used.VCores+1) / float64(vm.VCPUs) }
	var recipients []*model.VM
	for i := range r.VMs {
		if vm := &r.VMs[i]; vm.Up && vm.Cluster == name {
			recipients = append(recipients, vm)
		}
	}
	compareByLoad := func(a, b *model.VM) int {
		return cmp.Or(cmp.Compare(computeLoad(b), computeLoad(a)), a.Index-b.Index)
	}
	slices.SortFunc(recipients, compareByLoad)
	for len(recipients) > 0 && r.ComputeSurplus(name) <= -1 {
		recipient := recipients[0]
		donors := slices.DeleteFunc(r.ListHostVMs(recipient.Host), func(vm *model.VM) bool { return vm.VCPUs <= vm.MinVCPUs || r.ComputeSurplus(vm.Cluster) < 1 })
		slices.SortStableFunc(donors, func(a, b *model.VM) int { return cmp.Compare(computeLoad(a), computeLoad(b)) })
		recipients = recipients[1:]
		if slices.ContainsFunc(donors, func(donor *model.VM) bool {
			return r.TransferVCPU(donor, recipient, fmt.Sprintf("cluster %s is below its share, and %s above", name, donor.Cluster)) == nil
		}) {
			index, _ := slices.BinarySearchFunc(recipients, recipient, compareByLoad)
			recipients = slices.Insert(recipients, index, recipient)
		}
	}
}
