package sim

import (
	"maps"
	"slices"

	"heddle/bench/workload"
	"heddle/internal/model"
)

// These values match the MapReduce AM's.
const (
	reducePriority, mapPriority = 10, 20
	amExitDelaySeconds          = 5
)

// split is one map task's input and assignment state.
type split struct {
	blocks     []*block
	bytes      int64
	replicaVMs []string
	assigned   bool
	taskNode   *node
}

// app is a MapReduce application: its ResourceManager state and the behavior of its AM.
type app struct {
	*simulator
	job  *job
	yarn *yarn
	// info holds the immutable fields that the coordinator observes.
	info   model.App
	step   workload.StepEstimate
	splits []*split
	// uber is true if the AM runs the tasks in its own JVM.
	uber, offloaded bool
	// amCost and taskCost are CPU seconds per JVM, and byteCost per byte.
	amCost, taskCost, byteCost   float64
	heartbeatInterval, slowStart float64
	share                        model.CPUShare

	// submitted is true once YARN lists the application, and active once it may request an AM container.
	submitted, active, ended bool
	// request is the ResourceManager's view. Its node-local counts for other replicas are stale until the next AM heartbeat.
	request                       model.ResourceRequest
	missedOffers, allowedLocality int
	lastScheduledAt               float64
	containers                    []*container
	am                            *container

	registeredAt float64
	heartbeat    event
	// newContainers are allocated but not yet reported to the AM.
	newContainers []*container
	// pendingMapsByVM counts the maps without a container, and mapQueues lists them by VM. The key "" lists all of them.
	pendingMapsByVM                  map[string]int
	mapQueues                        map[string][]*split
	pendingMaps, remainingMaps       int
	pendingReduces, remainingReduces int
	// shufflingReduces holds the reduce containers that wait for the last map to finish.
	shufflingReduces []*container
}

func (a *app) requestAMContainer() {
	a.request = model.ResourceRequest{IsAM: true, Size: a.yarn.amContainerSize(), Count: 1}
	a.yarn.notifyChange()
}

func (a *app) allocateContainer(n *node) {
	c := &container{app: a, node: n, size: a.request.Size, priority: a.request.Priority, index: len(a.containers)}
	a.containers, n.containers, n.Used = append(a.containers, c), append(n.containers, c), n.Used.AddContainers(c.size, 1)
	a.updateOverhead(n)
	if n.InPool && !slices.Contains(n.servedApps, a) {
		n.servedApps = append(slices.DeleteFunc(n.servedApps, func(a *app) bool { return a.ended }), a)
	}
	a.request.Count--
	if a.request.NodeLocal[n.Name] > 0 {
		decrementCount(a.request.NodeLocal, n.Name)
	}
	if a.request.IsAM {
		a.am, a.request = c, model.ResourceRequest{}
		a.job.record.ContainerCount++
		c.launchJVM(a.amCost, a.registerAM)
	} else {
		a.newContainers = append(a.newContainers, c)
		a.scheduleHeartbeat()
	}
	a.yarn.notifyChange()
}

// decrementCount deletes the entry of vm when it reaches 0.
func decrementCount(counts map[string]int, vm string) {
	if counts[vm]--; counts[vm] == 0 {
		delete(counts, vm)
	}
}

func (a *app) registerAM() {
	a.registeredAt = a.now
	if a.uber {
		a.runUberTasks(a.splits)
		return
	}
	a.pendingMapsByVM, a.mapQueues, a.newContainers, a.shufflingReduces = map[string]int{}, map[string][]*split{}, nil, nil
	a.pendingMaps, a.remainingMaps, a.pendingReduces, a.remainingReduces = 0, len(a.splits), a.step.ReduceCount, a.step.ReduceCount
	for _, s := range a.splits {
		a.enqueueMap(s)
	}
	a.heartbeat.callback, a.lastScheduledAt = a.sendHeartbeat, a.now
	a.sendHeartbeat()
}

func (a *app) runUberTasks(remaining []*split) {
	switch c := a.am; {
	case len(remaining) > 0:
		c.consumeCPU(a.taskCost, func() { c.runMap(remaining[0], func() { a.runUberTasks(remaining[1:]) }) })
	case a.step.ReduceCount > 0:
		c.consumeCPU(a.taskCost, func() { c.runReduce(a.commitOutput) })
	default:
		a.commitOutput()
	}
}

func (a *app) enqueueMap(s *split) {
	s.assigned, a.pendingMaps, a.mapQueues[""] = false, a.pendingMaps+1, append(a.mapQueues[""], s)
	for _, vm := range s.replicaVMs {
		a.pendingMapsByVM[vm], a.mapQueues[vm] = a.pendingMapsByVM[vm]+1, append(a.mapQueues[vm], s)
	}
}

func (a *app) scheduleHeartbeat() {
	a.scheduleNoLaterThan(&a.heartbeat, a.computeNextTick(a.registeredAt, a.heartbeatInterval))
}

// sendHeartbeat assigns tasks to newContainers, best locality first, and updates request. Reduces are requested only
// after every map has a container, so that they never starve a map.
func (a *app) sendHeartbeat() {
	unassigned := slices.DeleteFunc(a.newContainers, func(c *container) bool { return c.released })
	a.newContainers, unassigned = nil, slices.DeleteFunc(unassigned, func(c *container) bool { return a.assignTask(c, c.node.Name) })
	for _, c := range unassigned {
		assignedOnRack := a.yarn.hostRacks && slices.ContainsFunc(c.node.host.nodes, func(n *node) bool { return a.assignTask(c, n.Name) })
		if !assignedOnRack && !a.assignTask(c, "") {
			c.releaseResources()
		}
	}
	switch finishedMaps := len(a.splits) - a.remainingMaps; {
	case a.pendingMaps > 0:
		a.request = model.ResourceRequest{Priority: mapPriority, Size: taskSize, Count: a.pendingMaps, NodeLocal: maps.Clone(a.pendingMapsByVM)}
	case finishedMaps > 0 && float64(finishedMaps) >= a.slowStart*float64(len(a.splits)):
		a.request = model.ResourceRequest{Priority: reducePriority, Size: taskSize, Count: a.pendingReduces}
	default:
		a.request = model.ResourceRequest{}
	}
	if a.request.Count > 0 {
		a.yarn.notifyChange()
	}
}

// assignTask starts a reduce in c if c has reducePriority, or else the first unassigned map in mapQueues[vm].
func (a *app) assignTask(c *container, vm string) bool {
	if c.priority == reducePriority {
		a.pendingReduces--
		a.job.record.ContainerCount++
		c.launchJVM(a.taskCost, func() {
			a.shufflingReduces = append(a.shufflingReduces, c)
			a.advancePhase()
		})
		return true
	}
	index := slices.IndexFunc(a.mapQueues[vm], func(s *split) bool { return !s.assigned })
	if index < 0 {
		return false
	}
	c.split, a.mapQueues[vm] = a.mapQueues[vm][index], a.mapQueues[vm][index+1:]
	c.split.assigned, a.pendingMaps = true, a.pendingMaps-1
	for _, replicaVM := range c.split.replicaVMs {
		decrementCount(a.pendingMapsByVM, replicaVM)
	}
	a.job.record.ContainerCount++
	c.launchJVM(a.taskCost, func() { c.runMap(c.split, func() { a.finishTask(c, &a.remainingMaps) }) })
	return true
}

func (a *app) finishTask(c *container, remainingCount *int) {
	*remainingCount--
	c.releaseResources()
	a.advancePhase()
	if a.pendingReduces > 0 && a.request.Count == 0 {
		a.scheduleHeartbeat()
	}
}

func (a *app) advancePhase() {
	if a.remainingMaps > 0 {
		return
	}
	for _, c := range a.shufflingReduces {
		if !c.released {
			c.runReduce(func() { a.finishTask(c, &a.remainingReduces) })
		}
	}
	a.shufflingReduces = nil
	if a.remainingReduces == 0 {
		a.commitOutput()
	}
}

func (a *app) commitOutput() {
	a.am.consumeCPU(a.lookupConstant(commitCost), func() {
		a.unregisterApp()
		a.am.runAfterDelay(amExitDelaySeconds, a.am.releaseResources)
		a.job.finishStep(a)
	})
}

// unregisterApp removes the application from the ResourceManager's list.
func (a *app) unregisterApp() {
	y := a.yarn
	a.cancelEvent(&a.heartbeat)
	if a.active {
		y.amResources = y.amResources.AddContainers(y.amContainerSize(), -1)
	}
	a.ended, y.apps = true, slices.DeleteFunc(y.apps, func(other *app) bool { return other == a })
	y.notifyChange()
}

func (a *app) releaseAllContainers() {
	a.cancelEvent(&a.heartbeat)
	for len(a.containers) > 0 {
		a.containers[0].releaseResources()
	}
}

// handleKilledContainer reschedules the task that ran in c. If c is the AM, the whole application restarts.
func (a *app) handleKilledContainer(c *container) {
	started := !slices.Contains(a.newContainers, c)
	c.releaseResources()
	if a.ended {
		return
	}
	a.job.record.AttemptsLost++
	switch {
	case c == a.am:
		a.releaseAllContainers()
		a.am = nil
		a.requestAMContainer()
		return
	case c.split != nil:
		a.enqueueMap(c.split)
	case started:
		a.pendingReduces++
	}
	a.scheduleHeartbeat()
}
