package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/coordinator/engine"
	"heddle/coordinator/policy/locality"
	"heddle/coordinator/policy/offload"
	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/model"
)

// The coordinator daemon's intervals and timeouts, in seconds.
const (
	dispatchInterval, sampleInterval = 0.1, 1.0
	// offerTimeout is the time from the start of a cycle after which no offer begins.
	offerTimeout = 2.8
	// maxIdleInterval is the longest time between two cycles while jobs run and no state changes.
	maxIdleInterval = 64
)

// coordinator observes the model, steps the production engine and applies its actions. For speed it skips
// cycles with no state change and no pending request.
type coordinator struct {
	*simulator
	engine     *engine.Engine
	snapshot   model.Snapshot
	cycleEvent event
	// busyUntil is when the last cycle's actions complete, and idleInterval the time to the next cycle if no state changes.
	busyUntil, idleInterval, sampledAt float64
	cycleInterval                      float64

	dispatchEvent event
	queuedCount   int
}

func newCoordinator(s *simulator, d *config.Deployment) *coordinator {
	policies := engine.NewPolicies(d, s.Model, nil)
	if s.Setup.Profiles != nil {
		policies.Profiles = s.Setup.Profiles.Clone()
	}
	if queue, isDRR := policies.Placement.(*locality.Queue); isDRR {
		queue.OnDequeue = func(waited time.Duration) {
			s.result.CoreWaitSeconds = append(s.result.CoreWaitSeconds, waited.Seconds())
		}
	}
	if policies.Fairshare != nil {
		s.result.Pool = new(record.Pool)
	}
	c := &coordinator{simulator: s, engine: engine.New(policies), cycleInterval: policies.ComputeCycleInterval(len(s.nodes)).Seconds()}
	c.cycleEvent.callback, c.dispatchEvent.callback = c.runCycle, c.dispatchJobs
	return c
}

// scheduleNextCycle schedules a cycle at the next multiple of cycleInterval.
func (c *coordinator) scheduleNextCycle() {
	c.idleInterval = 0
	c.scheduleNoLaterThan(&c.cycleEvent, max(c.computeNextTick(0, c.cycleInterval), c.busyUntil))
}

// scheduleImmediateCycle schedules a cycle without delay, as the daemon does when the queue announces an application.
func (c *coordinator) scheduleImmediateCycle() {
	c.scheduleNoLaterThan(&c.cycleEvent, max(c.now, c.busyUntil))
}

// fillSnapshot reuses the slices of snapshot, because the engine retains it only until its next step.
func (s *simulator) fillSnapshot(snapshot *model.Snapshot) {
	snapshot.Clusters, snapshot.VMs, snapshot.Apps = nil, snapshot.VMs[:0], snapshot.Apps[:0]
	snapshot.Hosts = snapshot.Hosts[:0]
	for _, h := range s.hosts {
		snapshot.Hosts = append(snapshot.Hosts, h.Host)
	}
	for _, n := range s.nodes {
		snapshot.VMs = append(snapshot.VMs, n.VM)
	}
	for _, name := range s.Layout.ClusterNames() {
		y := s.clusters[name]
		snapshot.Clusters = append(snapshot.Clusters, model.Cluster{
			Name: name, MinAllocation: model.Resources{MemoryMB: experiment.MinAllocationMB, VCores: 1}, PoolQuota: y.quota, HDFS: y.buildHDFSState(),
			MaxAllocationVCores: y.maxAllocationVCores, FairScheduler: y.fair,
		})
		for _, a := range y.apps {
			observed := a.info
			if a.request.Count > 0 {
				observed.Request = a.request
				observed.Request.AcceptsOffSwitch = a.request.Priority != mapPriority || a.computeOffSwitchDelay() == 0
			}
			observed.ContainerCount = len(a.containers)
			if a.am != nil {
				observed.AMNode, observed.Started = a.am.node.Name, a.request.Count > 0 || observed.ContainerCount > 1
			}
			snapshot.Apps = append(snapshot.Apps, observed)
		}
	}
}

func (c *coordinator) sampleUsage() {
	elapsed := c.now - c.sampledAt
	if elapsed < sampleInterval {
		return
	}
	for _, n := range c.nodes {
		used := c.computeCPUSeconds(n)
		n.usage, n.sampledCPUSeconds = (used-n.sampledCPUSeconds)/elapsed/c.Layout.VCPUShare, used
	}
	for i := 0; c.Layout.LinkRate > 0 && i < len(c.hosts); i++ {
		h := c.hosts[i]
		sent, received := h.egress.computeUsage(c.now), h.ingress.computeUsage(c.now)
		h.UplinkUtilization = max(sent-h.sentBytes, received-h.receivedBytes) / elapsed / h.UplinkBytesPerSecond
		h.sentBytes, h.receivedBytes = sent, received
	}
	c.sampledAt = c.now
}

func (c *coordinator) runCycle() {
	c.sampleUsage()
	c.fillSnapshot(&c.snapshot)
	actions, _ := c.engine.RunStep(c.currentTime(), c.snapshot)
	if c.engine.Fairshare != nil {
		c.result.Pool.RecordAllocation(c.now, c.engine.Fairshare.Status().CountVCPUsByCluster())
	}
	hasPendingRequests := slices.ContainsFunc(c.snapshot.Apps, func(a model.App) bool { return a.Request.Count > 0 })
	c.idleInterval = min(max(4*c.idleInterval, sampleInterval), maxIdleInterval)
	switch {
	case hasPendingRequests:
		c.scheduleAt(&c.cycleEvent, c.computeNextTick(0, c.cycleInterval))
	case c.engine.Fairshare != nil || c.engine.Capacity.BorrowsVCPUs && c.activeOperations > 0:
		c.scheduleAt(&c.cycleEvent, c.now+max(sampleInterval, c.cycleInterval))
	case len(c.snapshot.Apps) > 0:
		c.scheduleAt(&c.cycleEvent, c.now+c.idleInterval)
	}
	if c.busyUntil = c.now + c.applyActions(actions); c.cycleEvent.isScheduled() && c.cycleEvent.at < c.busyUntil {
		c.scheduleAt(&c.cycleEvent, c.busyUntil)
	}
}

// applyActions applies actions and returns their simulated duration.
func (c *coordinator) applyActions(actions engine.Actions) (seconds float64) {
	for _, change := range actions.NodeChanges {
		c.applyNodeChange(change)
	}
	c.applyCPUShares(actions.CPUShares)
	for _, r := range slices.Concat(actions.Cordon, actions.Uncordon) {
		if n := c.nodesByName[r.VM]; n.Up {
			n.yarn.resizeNode(n, r.Size)
		}
	}
	for _, t := range slices.Concat(actions.Unplug, actions.Plug) {
		n := c.nodesByName[t.VM]
		c.result.VCPUChanges = append(c.result.VCPUChanges, agentapi.AuditEntry{Time: c.currentTime(), VM: t.VM, Before: n.VCPUs, After: t.VCPUs, Reason: t.Reason})
		c.setVCPUs(n, t.VCPUs)
		seconds = c.lookupConstant(hotplugDelay)
	}
	for i := 0; i < len(actions.Offers) && seconds < offerTimeout; i++ {
		c.applyOffer(actions.Offers[i])
		seconds += c.lookupConstant(offerDelay)
	}
	return seconds
}

func (c *coordinator) applyOffer(offer engine.Offer) {
	apps := c.clusters[offer.App.Cluster].apps
	a, allocatedCount := apps[slices.IndexFunc(apps, func(a *app) bool { return a.info.ID == offer.App.ID })], map[string]int{}
	remainingCount := a.request.Count
	for _, nodeOffer := range offer.NodeOffers {
		allocatedCount[nodeOffer.VM] = min(nodeOffer.ContainerCount, remainingCount)
		remainingCount -= allocatedCount[nodeOffer.VM]
	}
	// The engine reads the request before the allocations change it.
	c.engine.RecordAllocations(c.currentTime(), offer, allocatedCount)
	for _, nodeOffer := range offer.NodeOffers {
		for range allocatedCount[nodeOffer.VM] {
			a.allocateContainer(c.nodesByName[nodeOffer.VM])
		}
	}
}

func (c *coordinator) applyCPUShares(shares map[string]model.CPUShare) {
	for _, name := range c.Layout.ClusterNames() {
		for _, a := range c.clusters[name].apps {
			if a.share == shares[a.info.ID] {
				continue
			}
			a.share = shares[a.info.ID]
			for _, container := range a.containers {
				if op := container.cpuOperation; op != nil {
					op.weight = container.computeCPUWeight()
					c.recomputeShares(container.node.cpu)
				}
			}
		}
	}
}

func (c *coordinator) enqueueJob(j *job) {
	queuedJob, err := j.describeJob()
	if err != nil {
		c.err = fmt.Errorf("job %s: %w", j.Name, err)
	}
	c.queuedCount++
	c.engine.AddJob(queuedJob)
	c.scheduleNoLaterThan(&c.dispatchEvent, c.now)
}

func (c *coordinator) dispatchJobs() {
	for _, decision := range c.engine.DispatchJobs(c.currentTime()) {
		j := c.jobs[decision.Job.ID-1]
		if decision.Evicted {
			j.record.Evicted = true
			j.currentApp.releaseAllContainers()
			j.currentApp.unregisterApp()
		} else {
			j.record.Started, c.queuedCount = new(c.now), c.queuedCount-1
		}
		j.startStep(decision.Target == offload.Storage)
	}
	if c.queuedCount > 0 && c.Setup.NeedsJobProfiles() {
		c.scheduleNoLaterThan(&c.dispatchEvent, c.computeNextTick(0, dispatchInterval))
	}
}

func (c *coordinator) completeJob(j *job, lastApp *app) {
	completed := c.engine.RemoveJob(j.id)
	elapsed := c.currentTime().Sub(completed.StartedAt).Seconds()
	if run, offloadable := offload.NewJobRun(completed, elapsed); offloadable {
		run.Seconds = cmp.Or(c.now-lastApp.registeredAt, elapsed)
		c.swift.runs = append(c.swift.runs, run)
	}
	if c.Setup.NeedsJobProfiles() {
		c.engine.Profiles.RecordRun(c.currentTime(), completed, model.Cost{Seconds: elapsed, CPUSeconds: j.cpuCost / c.Layout.VCPUShare})
	}
	c.scheduleNoLaterThan(&c.dispatchEvent, c.now)
}
