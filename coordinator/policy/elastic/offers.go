package elastic

import (
	"cmp"
	"math"
	"slices"
	"time"

	"heddle/internal/model"
)

const (
	// minIdlePerVCore is the idle CPU, in vCPUs, that justifies one more vcore.
	minIdlePerVCore = 0.5
	// maxRemoteReadTime is the longest transfer of a split for which a node without that split is enlarged.
	maxRemoteReadTime = 2 * time.Second
	// defaultSplitBytes is HDFS's default block size, for an application whose splits are unknown.
	defaultSplitBytes = 128 << 20
)

// offers enlarges a partition's nodes for its pending requests, where their hosts have idle CPU.
type offers struct {
	*partition
	// isFull is true if the partition's base vcores are allocated. Otherwise vcoreBudget is what other nodes can give up.
	isFull      bool
	vcoreBudget int
	// claimed is, by node, the free resources that requests earlier in this step are expected to take.
	claimed map[*node]model.Resources
	offered map[*node]bool
	// candidates are the nodes that may have idle CPU.
	candidates  []*node
	addedVCores int
	// onlyUrgent is true if every pending request may start on a busy host.
	onlyUrgent bool
}

func newOffers(p *partition, isFull bool) *offers {
	return &offers{partition: p, isFull: isFull, vcoreBudget: math.MaxInt, claimed: map[*node]model.Resources{}, offered: map[*node]bool{}}
}

// offerPendingRequests serves node-local requests first, and returns the vcores that it added.
func (o *offers) offerPendingRequests() int {
	// YARN selects the application that gets added capacity, so overcommit only if all pending requests are urgent.
	o.onlyUrgent = !slices.ContainsFunc(o.apps, func(app *model.App) bool { return !app.CanOvercommit() })
	idleCPU := map[*node]float64{}
	for _, n := range o.nodes {
		if !n.isResizable() || n.isCongested(o.now) {
			continue
		}
		if idle := n.estimateIdleCPU(); idle >= minIdlePerVCore || o.onlyUrgent {
			o.candidates, idleCPU[n] = append(o.candidates, n), idle
		}
	}
	slices.SortStableFunc(o.candidates, func(a, b *node) int { return cmp.Compare(idleCPU[b], idleCPU[a]) })
	remaining := make([]int, len(o.apps))
	for i, app := range o.apps {
		remaining[i] = app.Request.Count
		for j := 0; j < len(o.candidates) && remaining[i] > 0 && len(app.Request.NodeLocal) > 0; j++ {
			n := o.candidates[j]
			for count := app.Request.NodeLocal[n.vm.Name]; count > 0 && remaining[i] > 0 && o.offerContainer(n, app); count-- {
				remaining[i]--
			}
		}
	}
	hasCapacity := map[model.Resources]bool{}
	for i, app := range o.apps {
		size := app.Request.Size
		if _, known := hasCapacity[size]; !known {
			hasCapacity[size] = !o.isFull && slices.ContainsFunc(o.nodes, func(n *node) bool { return n.canFit(size) })
		}
		// A request that is pending despite free capacity is blocked by a limit or a placement constraint, so more capacity would not help.
		for j := 0; j < len(o.candidates) && remaining[i] > 0 && !hasCapacity[size]; j++ {
			for n := o.candidates[j]; remaining[i] > 0 && canReadRemotely(app, n) && o.offerContainer(n, app); {
				remaining[i]--
			}
		}
	}
	return o.addedVCores
}

// offerContainer reserves capacity on n for one container of app, enlarging n if needed, and reports whether it succeeded.
func (o *offers) offerContainer(n *node, app *model.App) bool {
	size := app.Request.Size
	claimed := o.claimed[n].AddContainers(size, 1)
	required := n.vm.Used.VCores + claimed.VCores
	added := required - n.target.VCores
	switch {
	case claimed.MemoryMB > n.freeMemoryMB() || !app.Job.AllowsHost(n.vm.Host):
		return false
	case added <= 0:
	case required > o.maxVCores(n):
		return false
	case added > o.vcoreBudget && size.VCores <= o.largestBaseVCores:
		// A container above every base size is exempt: YARN accepted it while a node had grown, and it fits nowhere else.
		return false
	case float64(n.host.committedVCores()+max(required-max(n.target.VCores, n.baseVCores()), 0)) > o.MaxOvercommit*float64(n.host.Cores):
		return false
	case n.estimateIdleCPU() < minIdlePerVCore*float64(size.VCores) && (!o.onlyUrgent || !n.vm.SupportsCPULimits):
		return false
	default:
		n.target.VCores, n.target.VCoreReason = required, n.vm.Host+" has idle CPU and "+app.ID+" has a pending request"
		if required > n.vm.Size.VCores {
			n.lastEnlarged = o.now
		}
		o.offered[n], o.vcoreBudget, o.addedVCores = true, o.vcoreBudget-added, o.addedVCores+added
	}
	o.claimed[n], n.claimedVCores = claimed, claimed.VCores
	return true
}

// canReadRemotely reports whether n's uplink can transfer app's largest split within maxRemoteReadTime. Otherwise the container would be network-bound.
func canReadRemotely(app *model.App, n *node) bool {
	if len(app.Request.NodeLocal) == 0 {
		return true
	}
	splitBytes := float64(defaultSplitBytes)
	if len(app.Splits) > 0 {
		splitBytes = float64(app.Splits[0].Bytes) // The client lists the largest first.
	}
	return splitBytes <= n.host.UplinkBytesPerSecond*maxRemoteReadTime.Seconds()
}

func (n *node) canFit(size model.Resources) bool {
	return size.MemoryMB <= n.freeMemoryMB() && size.VCores <= n.target.VCores-n.vm.Used.VCores
}

// estimateIdleCPU returns the vCPUs that one more container on n could use: the VM's own, and those that its host could move to it.
func (n *node) estimateIdleCPU() float64 {
	if !n.measured {
		return 0
	}
	obtainable := float64(n.host.Cores)
	if !n.host.lendsAcrossClusters {
		obtainable = float64(n.target.VCPUs)
	}
	for _, sibling := range n.host.nodes {
		if sibling == n {
			continue
		}
		kept := float64(sibling.target.VCPUs)
		if sibling.vm.Up && sibling.measured && n.host.borrows {
			load := sibling.estimateLoad() + float64(sibling.claimedVCores)
			kept = max(min(math.Ceil(load/donorUtilization), kept), float64(sibling.vm.MinVCPUs))
		}
		if n.host.lendsAcrossClusters {
			obtainable -= kept
		} else if sibling.vm.Cluster == n.vm.Cluster {
			obtainable += float64(sibling.target.VCPUs) - kept
		}
	}
	return min(obtainable, float64(n.vm.MaxVCPUs)) - n.estimateLoad() - float64(n.claimedVCores)
}

// committedVCores returns the most that YARN could allocate on the host. Every node may return to its base at any time.
func (h *host) committedVCores() (count int) {
	for _, n := range h.nodes {
		count += max(n.target.VCores, n.baseVCores(), n.vm.Used.VCores)
	}
	return count
}
