package sim

import (
	"slices"

	"heddle/bench/experiment"
	"heddle/internal/model"
)

const (
	// scheduleInterval is the time between scheduling passes, and delayPollInterval between checks of a locality delay, in seconds.
	scheduleInterval, delayPollInterval = 0.005, 0.1
	// nodeLocalityDelay is the number of missed offers after which the Capacity Scheduler accepts a rack-local node.
	nodeLocalityDelay = 40
)

// yarn is one cluster's ResourceManager.
type yarn struct {
	*simulator
	schedulerConfig
	name  string
	quota model.PoolQuota
	nodes []*node
	// apps are the unfinished applications, oldest first.
	apps []*app
	// size is the sum of the node sizes, and amResources the total reserved for the AMs of active applications.
	size, amResources model.Resources
	scheduleEvent     event
	remainingJobs     int
}

func newYARN(s *simulator, name string, settings schedulerConfig) *yarn {
	y := &yarn{simulator: s, schedulerConfig: settings, name: name}
	y.scheduleEvent.callback = y.scheduleContainers
	return y
}

func (y *yarn) registerNode(n *node) {
	n.yarn, n.Cluster, n.Up, y.nodes = y, y.name, true, append(y.nodes, n)
	y.resizeNode(n, n.Base)
}

func (y *yarn) excludeNode(n *node) {
	y.resizeNode(n, model.Resources{})
	n.Up, y.nodes = false, slices.DeleteFunc(y.nodes, func(other *node) bool { return other == n })
}

func (y *yarn) resizeNode(n *node, size model.Resources) {
	y.size, n.Size = y.size.AddContainers(size, 1).AddContainers(n.Size, -1), size
	y.scheduleNoLaterThan(&y.scheduleEvent, y.now+scheduleInterval)
}

// notifyChange is called when a request or a container is added or removed.
func (y *yarn) notifyChange() {
	y.scheduleNoLaterThan(&y.scheduleEvent, y.now+scheduleInterval)
	if y.coordinator != nil && y.clusters[y.name] == y {
		y.coordinator.scheduleNextCycle()
	}
}

func (y *yarn) amContainerSize() model.Resources {
	return model.Resources{MemoryMB: experiment.ContainerMemoryMB, VCores: y.amVCores}
}

// activateApps lets applications request their AM containers, in submission order, up to amShare of y.size.
func (y *yarn) activateApps() {
	limit := model.Resources{MemoryMB: int(y.amShare * float64(y.size.MemoryMB)), VCores: int(y.amShare * float64(y.size.VCores))}
	for _, a := range y.apps {
		if a.active || !a.submitted {
			continue
		}
		if y.amResources.MemoryMB > 0 && !limit.CanFit(y.amResources.AddContainers(y.amContainerSize(), 1)) {
			return
		}
		a.active, y.amResources = true, y.amResources.AddContainers(y.amContainerSize(), 1)
		a.requestAMContainer()
	}
}

// scheduleContainers offers every node with free capacity, until no more containers can be allocated.
func (y *yarn) scheduleContainers() {
	y.activateApps()
	var requestingApps []*app
	for _, a := range y.apps {
		if a.request.Count > 0 {
			requestingApps = append(requestingApps, a)
		}
	}
	var candidates []*node
	for i := 0; len(requestingApps) > 0 && i < len(y.nodes); i++ {
		if n := y.nodes[i]; n.hasCapacity(taskSize) || n.hasCapacity(y.amContainerSize()) {
			candidates = append(candidates, n)
		}
	}
	y.random.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	for retry := len(candidates) > 0; retry; {
		retry = false
		if y.fair {
			slices.SortStableFunc(candidates, func(a, b *node) int { return a.Used.VCores - b.Used.VCores })
		}
		for _, n := range candidates {
			allocated, skipped := y.offerNode(n, requestingApps)
			retry = retry || allocated || skipped && !y.fair
			if skipped && y.fair {
				y.scheduleNoLaterThan(&y.scheduleEvent, y.now+delayPollInterval)
			}
		}
	}
}

func (n *node) hasCapacity(size model.Resources) bool {
	return n.Size.CanFit(n.Used.AddContainers(size, 1))
}

// offerNode allocates at most one container on n. skipped is true if an application declined n to wait for better locality.
func (y *yarn) offerNode(n *node, requestingApps []*app) (allocated, skipped bool) {
	if y.fair {
		slices.SortStableFunc(requestingApps, func(a, b *app) int { return len(a.containers) - len(b.containers) })
	}
	for _, a := range requestingApps {
		if a.request.Count == 0 || !n.hasCapacity(a.request.Size) {
			continue
		}
		if y.acceptsOffer(a, n) {
			a.allocateContainer(n)
			return true, skipped
		}
		skipped = true
	}
	return false, skipped
}

// Locality levels of a container relative to its map's input.
const (
	nodeLocal = iota
	rackLocal
	offSwitch
)

func (y *yarn) computeLocality(a *app, n *node) int {
	switch {
	case a.request.NodeLocal[n.Name] > 0:
		return nodeLocal
	case !y.hostRacks || slices.ContainsFunc(n.host.nodes, func(sibling *node) bool { return a.pendingMapsByVM[sibling.Name] > 0 }):
		return rackLocal
	}
	return offSwitch
}

// acceptsOffer implements delay scheduling: by time under the Fair Scheduler, and by missed offers under the Capacity Scheduler.
func (y *yarn) acceptsOffer(a *app, n *node) bool {
	if len(a.pendingMapsByVM) == 0 || a.request.Priority != mapPriority {
		return true
	}
	locality := y.computeLocality(a, n)
	if y.fair {
		if delay := [...]float64{y.nodeDelay, y.rackDelay, 0}[a.allowedLocality]; a.allowedLocality < offSwitch && y.now-a.lastScheduledAt >= delay {
			a.allowedLocality, a.lastScheduledAt = a.allowedLocality+1, y.now
		}
		if locality > a.allowedLocality {
			return false
		}
		a.allowedLocality, a.lastScheduledAt = locality, y.now
		return true
	}
	a.missedOffers++
	if locality == nodeLocal || locality == rackLocal && a.missedOffers > min(len(y.nodes), nodeLocalityDelay) {
		a.missedOffers = 0
		return true
	}
	return a.missedOffers > min(len(y.nodes), a.computeOffSwitchDelay())
}

// computeOffSwitchDelay returns the number of missed offers after which the Capacity Scheduler accepts an off-switch node.
func (a *app) computeOffSwitchDelay() int {
	return a.request.Count * (len(a.pendingMapsByVM) + 1) / max(len(a.yarn.nodes), 1)
}
