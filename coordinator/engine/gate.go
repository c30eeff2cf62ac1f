package engine

import (
	"cmp"
	"maps"
	"slices"

	"heddle/internal/model"
)

// schedulingGate computes node sizes that leave no free capacity, even after a container exits. One node per cluster is limited by
// vcores and the others by memory. This preserves the cluster totals, and so queue limits and headroom, and keeps the maximum
// allocation large enough for any container. No size is below the minimum allocation, because a restarted ResourceManager
// would reject that NodeManager.
//
// It maps a cluster name to its vcore-limited node.
type schedulingGate map[string]string

// computeCordonedSizes returns the sizes, indexed like s.VMs.
func (g schedulingGate) computeCordonedSizes(s model.Snapshot, ledger *model.Ledger) []model.Resources {
	sizes, vms := make([]model.Resources, len(s.VMs)), make([]*model.VM, 0, len(ledger.VMs))
	for _, c := range s.Clusters {
		vms = vms[:0]
		var total model.Resources
		for _, vm := range ledger.VMs {
			if vm.Cluster == c.Name {
				vms = append(vms, vm)
				total = total.AddContainers(model.Resources{MemoryMB: vm.Base.MemoryMB, VCores: vm.VCPUs + ledger.CountReusableAMCores(vm)}, 1)
			}
		}
		total.VCores += countOvercommitVCores(s.Apps, c.Name)
		if len(vms) < 2 {
			for _, vm := range vms {
				sizes[vm.Index] = total
			}
			continue
		}
		vcoreLimitedNode := ledger.FindVM(g.selectVCoreLimitedNode(s, c.Name))
		// vcoreLimitedNode advertises the memory removed from the other nodes, and the node at lastIndex advertises the remaining vcores.
		memory, vcores, lastIndex := total.MemoryMB, total.VCores-c.MinAllocation.VCores, 0
		for _, vm := range vms {
			if vm != vcoreLimitedNode {
				sizes[vm.Index] = model.Resources{MemoryMB: c.MinAllocation.MemoryMB, VCores: vm.Base.VCores}
				memory, vcores, lastIndex = memory-c.MinAllocation.MemoryMB, vcores-vm.Base.VCores, vm.Index
			}
		}
		sizes[vcoreLimitedNode.Index] = model.Resources{MemoryMB: memory, VCores: c.MinAllocation.VCores}
		sizes[lastIndex] = sizes[lastIndex].AddContainers(model.Resources{VCores: 1}, max(vcores, 0))
	}
	return sizes
}

// countOvercommitVCores returns the extra vcores needed so that queue limits do not block a container that may overcommit. YARN
// activates AMs in queue order, so all pending AMs are counted.
func countOvercommitVCores(apps []model.App, clusterName string) (vcores int) {
	pendingAMCount, needed := 0, false
	for _, app := range apps {
		if app.Cluster != clusterName {
			continue
		}
		if app.AMNode == "" {
			pendingAMCount, needed = pendingAMCount+1, needed || app.CanOvercommit()
		}
		if app.Job.CPUShare.Rank == model.RankUrgent {
			vcores += app.CountRunnableTasks() + 1
		}
	}
	if needed {
		vcores += pendingAMCount
	}
	return vcores
}

// selectVCoreLimitedNode selects a VM that is likely to keep a container, because an empty vcore-limited node has capacity for one.
// It prefers a node with an AM, which runs longer than its tasks: the current node, or else that of the last application in s.Apps.
func (g schedulingGate) selectVCoreLimitedNode(s model.Snapshot, clusterName string) string {
	mostAllocatedVM, maxUsedVCores := "", -1
	for i := range s.VMs {
		if vm := &s.VMs[i]; vm.Used.VCores > maxUsedVCores && vm.Cluster == clusterName && vm.Up {
			mostAllocatedVM, maxUsedVCores = vm.Name, vm.Used.VCores
		}
	}
	selectedVM := mostAllocatedVM
	if maxUsedVCores == 0 {
		// In an idle cluster YARN allocates the first AM on this node, so select that AM's preferred node.
		selectedVM = cmp.Or(findFirstAMNode(s, clusterName), selectedVM)
	}
	for _, app := range s.Apps {
		if s.FindRunningVM(app.AMNode, clusterName) != nil {
			if selectedVM = app.AMNode; selectedVM == g[clusterName] {
				break
			}
		}
	}
	g[clusterName] = selectedVM
	return selectedVM
}

// findFirstAMNode returns the preferred node for the AM of the first application in clusterName, or "" if it has no preference.
func findFirstAMNode(s model.Snapshot, clusterName string) string {
	first := slices.IndexFunc(s.Apps, func(app model.App) bool { return app.Cluster == clusterName })
	if first < 0 {
		return ""
	}
	app := s.Apps[first]
	var candidateNodes []string
	if app.Uber {
		candidateNodes = slices.Sorted(maps.Keys(app.Request.NodeLocal))
		for _, split := range app.Splits {
			candidateNodes = append(candidateNodes, split.VMs...)
		}
	}
	for i := 0; len(app.Job.AllowedHosts) > 0 && i < len(s.VMs); i++ {
		candidateNodes = append(candidateNodes, s.VMs[i].Name)
	}
	for _, name := range candidateNodes {
		if vm := s.FindRunningVM(name, clusterName); vm != nil && app.Job.AllowsHost(vm.Host) {
			return name
		}
	}
	return ""
}

// ComputeOfferSize returns the size at which the cordoned node fits exactly ContainerCount containers in addition to used.
func (s NodeOffer) ComputeOfferSize(used, container model.Resources) model.Resources {
	offerSize := used.AddContainers(container, s.ContainerCount)
	// Keep the dimension that contributes to the cluster total. The other dimension limits the free capacity.
	if s.CordonedSize.MemoryMB > offerSize.MemoryMB {
		offerSize.MemoryMB = s.CordonedSize.MemoryMB
	} else {
		offerSize.VCores = max(offerSize.VCores, s.CordonedSize.VCores)
	}
	return offerSize
}
