package elastic

import (
	"cmp"
	"math"
	"slices"
	"time"

	"heddle/internal/model"
)

const (
	// fullFraction is the allocated fraction of its base vcores at which a partition is full. Some are always free between two heartbeats.
	fullFraction = 0.95
	// offerHoldTime covers a NodeManager's heartbeat, on which a synchronous scheduler allocates.
	offerHoldTime = 1500 * time.Millisecond
	// withdrawalDelay is how long a VM must be saturated before its node is advertised below its usage.
	withdrawalDelay = 10 * time.Second
)

// partition is the running nodes of one cluster that have one node label, and the requests for them. YARN derives queue
// and user limits from its total.
type partition struct {
	Settings
	now               time.Time
	cluster           model.Cluster
	nodes             []*node
	largestBaseVCores int
	// apps are those with a pending request, in the scheduler's order.
	apps []*model.App
}

func (c *Controller) groupPartitions(now time.Time, s *model.Snapshot) (partitions []*partition) {
	byKey := map[[2]string]*partition{}
	for i := range c.nodes {
		n := &c.nodes[i]
		if !n.vm.Up {
			continue
		}
		key := [2]string{n.vm.Cluster, n.vm.Partition}
		if byKey[key] == nil {
			byKey[key] = &partition{Settings: c.Settings, now: now, cluster: s.FindCluster(n.vm.Cluster)}
			partitions = append(partitions, byKey[key])
		}
		byKey[key].nodes = append(byKey[key].nodes, n)
	}
	for i := range s.Apps {
		app := &s.Apps[i]
		if p := byKey[[2]string{app.Cluster, app.Request.Partition}]; p != nil && app.Request.Count > 0 {
			p.apps = append(p.apps, app)
		}
	}
	return partitions
}

// planVCores sets the advertised vcores of the partition's nodes. While base capacity is unallocated, the partition's total is
// constant, so that queue and user limits are unchanged.
func (p *partition) planVCores() {
	baseTotal, usedTotal, plannedTotal := 0, 0, 0
	for _, n := range p.nodes {
		if n.isResizable() {
			p.followUsage(n)
			// YARN may be about to use a recent offer, and the node would then be below its usage.
			if len(p.apps) > 0 && p.now.Sub(n.lastEnlarged) < offerHoldTime {
				n.target.VCores = max(n.target.VCores, n.vm.Size.VCores)
			}
		}
		p.largestBaseVCores = max(p.largestBaseVCores, n.baseVCores())
		baseTotal, usedTotal, plannedTotal = baseTotal+n.baseVCores(), usedTotal+n.vm.Used.VCores, plannedTotal+n.target.VCores
	}
	if len(p.apps) == 0 || p.MaxOvercommit == 0 {
		return
	}
	o := newOffers(p, float64(usedTotal) >= fullFraction*float64(baseTotal))
	var donors []*node
	if !o.isFull {
		donors, o.vcoreBudget = p.findVCoreDonors(), baseTotal-plannedTotal
		for _, n := range donors {
			o.vcoreBudget += n.target.VCores - p.minVCores(n)
		}
	}
	excess := plannedTotal + o.offerPendingRequests() - baseTotal
	for _, n := range donors {
		if count := min(excess, n.target.VCores-p.minVCores(n)); count > 0 && !o.offered[n] {
			n.target.VCores, n.target.VCoreReason, excess = n.target.VCores-count, "its free vcores are advertised on a node with pending requests", excess-count
		}
	}
}

// followUsage advertises the base size, or the usage if that is higher.
func (p *partition) followUsage(n *node) {
	used, base := n.vm.Used.VCores, n.vm.Base.VCores
	n.target.VCores, n.target.VCoreReason = base, "back to base: no request needs more"
	if used <= base || p.MaxOvercommit == 0 {
		return
	}
	n.target.VCores, n.target.VCoreReason = min(used, max(p.maxVCores(n), n.vm.Size.VCores)), "it matches the allocated vcores"
	// Under a backlog YARN refills a freed vcore at once, so it can be withdrawn only while it is still allocated.
	switch {
	case len(p.apps) == 0:
	case !p.cluster.FairScheduler:
		// The Capacity Scheduler would kill a container if the node were drained and then recommissioned.
	case n.isCongested(p.now):
		n.target.VCores, n.target.VCoreReason = min(n.target.VCores, used-1), "its host's uplink is saturated"
	case n.activeVCores() > n.target.VCPUs && p.now.Sub(n.lastUnsaturated) >= withdrawalDelay:
		n.target.VCores, n.target.VCoreReason = min(n.target.VCores, used-1), "its vCPUs are saturated"
	}
}

// findVCoreDonors returns the nodes whose free vcores no pending request prefers, those with the least free memory first.
func (p *partition) findVCoreDonors() (donors []*node) {
	// A larger container needs free vcores to accumulate on one node.
	if slices.ContainsFunc(p.apps, func(app *model.App) bool { return app.Request.Size.VCores > 1 }) {
		return nil
	}
	preferred := map[string]bool{}
	for _, app := range p.apps {
		for name := range app.Request.NodeLocal {
			preferred[name] = true
		}
	}
	largestOther := 0
	for _, n := range p.nodes {
		if n.isResizable() && n.target.VCores > p.minVCores(n) && !preferred[n.vm.Name] {
			donors = append(donors, n)
		} else {
			largestOther = max(largestOther, n.target.VCores)
		}
	}
	// The maximum allocation is the largest node, so it must not shrink.
	donors = slices.DeleteFunc(donors, func(n *node) bool { return n.target.VCores > largestOther })
	slices.SortStableFunc(donors, func(a, b *node) int { return cmp.Compare(a.freeMemoryMB(), b.freeMemoryMB()) })
	if last := len(donors) - 1; last >= 0 && p.needsMemoryOf(donors[last]) {
		return donors[:last]
	}
	return donors
}

// needsMemoryOf reports whether a pending request fits donor's free memory, and not that of a node that could get its vcores.
func (p *partition) needsMemoryOf(donor *node) bool {
	smallestMB, largestMB := math.MaxInt, 0
	for _, app := range p.apps {
		smallestMB = min(smallestMB, app.Request.Size.MemoryMB)
		if app.Request.Size.MemoryMB <= donor.freeMemoryMB() {
			largestMB = max(largestMB, app.Request.Size.MemoryMB)
		}
	}
	return slices.ContainsFunc(p.nodes, func(n *node) bool { return n.freeMemoryMB() >= smallestMB && n.freeMemoryMB() < largestMB })
}

func (p *partition) minVCores(n *node) int { return max(n.vm.Used.VCores, p.cluster.MinNodeVCores()) }

// maxVCores keeps YARN from accepting a container that has more vcores than the VM could ever have vCPUs.
func (p *partition) maxVCores(n *node) int {
	vcpus := n.host.Cores
	for _, sibling := range n.host.nodes {
		if sibling != n {
			vcpus -= sibling.vm.MinVCPUs
		}
	}
	vcpus = max(min(vcpus, n.vm.MaxVCPUs), n.vm.Base.VCores)
	if limit := p.cluster.MaxAllocationVCores; limit == 0 || limit > vcpus {
		return vcpus
	}
	return int(p.MaxOvercommit * float64(vcpus))
}

func (n *node) isResizable() bool { return n.host != nil && n.vm.IsResizable() }

// baseVCores returns the size that the node has without Heddle.
func (n *node) baseVCores() int {
	if n.isResizable() {
		return n.vm.Base.VCores
	}
	return n.vm.Size.VCores
}

func (n *node) freeMemoryMB() int { return n.vm.Size.MemoryMB - n.vm.Used.MemoryMB }
