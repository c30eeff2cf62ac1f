package engine

import (
	"maps"
	"slices"
	"time"

	"heddle/internal/model"
)

const (
	// staleRequestWindow covers two AM heartbeats, during which an AM may repeat a request that was already allocated.
	staleRequestWindow = 2500 * time.Millisecond
	// amExitDelay is how long a MapReduce AM keeps its container after its job has finished.
	amExitDelay = 5 * time.Second
	// offerBackoff delays the next offer to an application that did not use one, so that it does not block other applications.
	offerBackoff = 2 * time.Second
	// stallGracePeriod is how long a policy may take to allocate a container for an overdue application before fallback.
	stallGracePeriod = 10 * time.Second
)

// appTracker holds application state across snapshots.
type appTracker struct {
	apps       map[string]*appState
	exitingAMs []exitingAM
}

type appState struct {
	started          bool
	idleAMNode       string
	exitingAMNode    string
	lastRequestCount int
	pendingSince     time.Time
	backoffUntil     time.Time
	// remainingRequests maps a request priority to the unallocated part of the request after the last offer.
	remainingRequests map[int]remainingRequest
	input             model.Input
}

type remainingRequest struct {
	request   model.ResourceRequest
	expiresAt time.Time
}

type exitingAM struct {
	vm      string
	exitsAt time.Time
}

func (t *appTracker) annotateSnapshot(now time.Time, s model.Snapshot) model.Snapshot {
	s.Apps = slices.Clone(s.Apps)
	idleAMCounts, live := map[string]int{}, make(map[string]*appState, len(s.Apps))
	for i := range s.Apps {
		app := &s.Apps[i]
		localizeUberRequest(app)
		// Drop the locality preference if no running VM has a replica, as with input in an object store.
		if !hasRunningReplicaNode(&s, app) {
			app.Request.NodeLocal = nil
		}
		h := t.apps[app.ID]
		if h == nil {
			h = &appState{remainingRequests: map[int]remainingRequest{}}
		}
		h.annotateApp(now, app)
		idleAMCounts[h.idleAMNode]++
		live[app.ID] = h
		delete(t.apps, app.ID)
	}
	t.exitingAMs = slices.DeleteFunc(t.exitingAMs, func(l exitingAM) bool { return !now.Before(l.exitsAt) })
	for _, ended := range t.apps {
		if s.ObservationError == "" {
			t.exitingAMs = append(t.exitingAMs, exitingAM{ended.exitingAMNode, now.Add(amExitDelay)})
		}
	}
	for _, l := range t.exitingAMs {
		idleAMCounts[l.vm]++
	}
	t.apps = live
	for i := range s.VMs {
		s.VMs[i].IdleAMCount = 0
	}
	addIdleAMCounts(s, idleAMCounts)
	return s
}

func hasRunningReplicaNode(s *model.Snapshot, app *model.App) bool {
	for vm := range app.Request.NodeLocal {
		if s.FindRunningVM(vm, app.Cluster) != nil {
			return true
		}
	}
	return false
}

// addIdleAMCounts adds idleAMCounts, keyed by VM name, to each VM's IdleAMCount, up to its used vcores.
func addIdleAMCounts(s model.Snapshot, idleAMCounts map[string]int) {
	for name, amCount := range idleAMCounts {
		if index, known := s.FindVMIndex(name); known {
			s.VMs[index].IdleAMCount = min(s.VMs[index].IdleAMCount+amCount, s.VMs[index].Used.VCores)
		}
	}
}

// localizeUberRequest rewrites the AM request of a single-split uber job as a node-local map request.
func localizeUberRequest(app *model.App) {
	if !app.Uber || len(app.Splits) != 1 {
		return
	}
	switch split := app.Splits[0]; {
	case app.AMNode != "":
		app.Splits = nil
	case app.Request.IsAM && app.Request.Count > 0 && len(split.VMs) > 0:
		app.Request.IsAM, app.Request.AcceptsOffSwitch, app.Request.NodeLocal = false, true, map[string]int{}
		for _, vm := range split.VMs {
			app.Request.NodeLocal[vm] = 1
		}
		app.Splits = []model.Split{{Bytes: split.Bytes}}
	}
}

func (h *appState) annotateApp(now time.Time, app *model.App) {
	// An uber AM requests no containers and a non-MapReduce AM may use CPU, so neither is counted as idle.
	h.started = (h.started || app.Started) && !app.Request.IsAM
	app.Started, h.idleAMNode = h.started, ""
	if h.started && app.MapReduce {
		h.idleAMNode = app.AMNode
	}
	h.exitingAMNode = h.idleAMNode
	if app.Uber {
		h.exitingAMNode = app.AMNode
	}
	app.Request.Input = &h.input
	if len(h.input.Splits) == 0 && !app.Uber {
		h.input.Splits = app.Splits
	}
	// A lower request count means that YARN allocated a container without an offer.
	if app.Request.Count == 0 || app.Request.Count < h.lastRequestCount || h.lastRequestCount == 0 {
		h.pendingSince = now
	}
	h.lastRequestCount = app.Request.Count
	app.WaitTime = now.Sub(h.pendingSince)
	if remaining := h.remainingRequests[app.Request.Priority]; now.Before(remaining.expiresAt) {
		app.Request = clampRequest(app.Request, remaining.request)
	}
	if now.Before(h.backoffUntil) {
		app.Request.Count, app.Request.NodeLocal = 0, nil
	}
}

func clampRequest(request, limit model.ResourceRequest) model.ResourceRequest {
	hadLocalRequests := len(request.NodeLocal) > 0
	request.Count = min(request.Count, limit.Count)
	request.LimitNodeLocalCounts(func(vm string, _ int) int { return min(limit.NodeLocal[vm], request.Count) })
	if hadLocalRequests && len(request.NodeLocal) == 0 {
		request.Count = 0
	}
	return request
}

// RecordAllocations records the result of offer. allocatedCounts maps a VM name to the number of containers allocated on it.
func (e *Engine) RecordAllocations(now time.Time, offer Offer, allocatedCounts map[string]int) {
	h := e.tracker.apps[offer.App.ID]
	if h == nil {
		return
	}
	remaining := offer.App.Request
	remaining.NodeLocal = maps.Clone(remaining.NodeLocal)
	for _, nodeOffer := range offer.NodeOffers {
		for range allocatedCounts[nodeOffer.VM] {
			remaining.ConsumeTask(nodeOffer.VM)
			h.pendingSince = now
		}
		if allocatedCounts[nodeOffer.VM] < nodeOffer.ContainerCount {
			h.backoffUntil = now.Add(offerBackoff)
		}
	}
	h.remainingRequests[remaining.Priority] = remainingRequest{remaining, now.Add(staleRequestWindow)}
}

// stallDetector maps an application ID to when it was first observed at the head of its queue, overdue and with no running task,
// while a vCPU was free. It detects constraints that the gate does not model: node labels, blacklists and strict locality.
type stallDetector map[string]time.Time

// findStalledApp returns the ID of an application that has been stalled for stallGracePeriod, or "".
func (stalledSince stallDetector) findStalledApp(now time.Time, s model.Snapshot, maxWait time.Duration) string {
	checkedClusters, overdue := map[string]bool{}, map[string]bool{}
	hasFreeCore := func(app model.App) bool {
		return slices.ContainsFunc(s.VMs, func(vm model.VM) bool {
			return vm.Cluster == app.Cluster && vm.Up && vm.Used.VCores < vm.VCPUs && app.Job.AllowsHost(vm.Host)
		})
	}
	stalledAppID := ""
	for _, app := range s.Apps {
		if app.WaitTime == 0 || checkedClusters[app.Cluster] {
			continue
		}
		checkedClusters[app.Cluster], overdue[app.ID] = true, app.WaitTime >= maxWait && app.ContainerCount <= 1
		switch stallStart, known := stalledSince[app.ID]; {
		case !overdue[app.ID]:
		case !known && hasFreeCore(app):
			stalledSince[app.ID] = now
		case known && now.Sub(stallStart) >= stallGracePeriod:
			stalledAppID = app.ID
		}
	}
	maps.DeleteFunc(stalledSince, func(id string, _ time.Time) bool { return !overdue[id] })
	return stalledAppID
}
