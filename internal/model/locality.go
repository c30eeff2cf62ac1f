package model

import (
	"maps"
	"slices"
)

// NodeLocalCount is the number of an application's pending tasks that have an input replica on the VM at VMIndex.
type NodeLocalCount struct{ VMIndex, Count int32 }

// cacheCheckCount is the number of localCountCache entries compared with the ResourceRequest on each reuse.
const cacheCheckCount = 16

// localCountCache is ResourceRequest.NodeLocal sorted by VM index. Without it, name lookups dominate an engine step on a large cluster.
type localCountCache struct {
	index *nameIndex
	// A change in requestCount or nodeCount detects almost every request change. The sampled comparisons from checkCursor detect the rest.
	requestCount, nodeCount, checkCursor int
	counts                               []NodeLocalCount
}

func (x *nameIndex) getLocalCounts(request ResourceRequest) []NodeLocalCount {
	cache := new(localCountCache)
	if request.Input != nil && len(request.NodeLocal) > 2*cacheCheckCount {
		cache = &request.Input.countCache
	}
	valid := cache.index == x && cache.requestCount == request.Count && cache.nodeCount == len(request.NodeLocal) && len(cache.counts) > 0
	for i := 0; valid && i < cacheCheckCount; i++ {
		entry := cache.counts[cache.checkCursor%len(cache.counts)]
		valid, cache.checkCursor = request.NodeLocal[x.vmNames[entry.VMIndex]] == int(entry.Count), cache.checkCursor+1
	}
	if !valid {
		*cache = localCountCache{index: x, requestCount: request.Count, nodeCount: len(request.NodeLocal), counts: cache.counts[:0]}
		for name, count := range request.NodeLocal {
			if index, found := x.vmIndexes[name]; found {
				cache.counts = append(cache.counts, NodeLocalCount{int32(index), int32(count)})
			}
		}
		slices.SortFunc(cache.counts, func(a, b NodeLocalCount) int { return int(a.VMIndex - b.VMIndex) })
	}
	return cache.counts
}

// appLocality is a Ledger's copy of one application's node-local counts, restricted to running VMs.
type appLocality struct {
	counts []NodeLocalCount
	// candidateIndexes lists, in ascending order, the VMs in counts whose host had a free core when counts was built.
	candidateIndexes []int32
	// initialized is true once counts is built. stale is true if a container was placed after that.
	initialized, stale bool
	// cloned is true once Request.NodeLocal is the Ledger's private copy.
	cloned bool
}

func (l *Ledger) getLocality(app *App) *appLocality {
	if l.localityByApp[app] == nil {
		l.localityByApp[app] = new(appLocality)
	}
	return l.localityByApp[app]
}

func (l *Ledger) consumeRequest(app *App, vm *VM) {
	h := l.getLocality(app)
	if !h.cloned {
		app.Request.NodeLocal = maps.Clone(app.Request.NodeLocal)
	}
	h.cloned, h.stale = true, h.initialized
	app.Request.ConsumeTask(vm.Name)
}

func (l *Ledger) loadLocality(app *App) *appLocality {
	h := l.getLocality(app)
	if h.initialized {
		return h
	}
	first := len(l.countBuffer)
	for _, entry := range l.snapshot.index.getLocalCounts(app.Request) {
		if l.clusterByVM[entry.VMIndex] == app.Cluster {
			l.countBuffer = append(l.countBuffer, entry)
			if l.hosts[l.snapshot.index.hostIndexByVM[entry.VMIndex]].hasFreeCore {
				h.candidateIndexes = append(h.candidateIndexes, entry.VMIndex)
			}
		}
	}
	h.counts, h.initialized = l.countBuffer[first:], true
	return h
}

// ListNodeLocalCounts returns the counts of the running VMs in app.Cluster, sorted by VM index.
func (l *Ledger) ListNodeLocalCounts(app *App) []NodeLocalCount {
	if len(app.Request.NodeLocal) == 0 {
		return nil
	}
	h := l.loadLocality(app)
	if h.stale {
		for i := range h.counts {
			h.counts[i].Count = int32(app.Request.NodeLocal[l.allVMs[h.counts[i].VMIndex].Name])
		}
		h.counts, h.stale = slices.DeleteFunc(h.counts, func(entry NodeLocalCount) bool { return entry.Count == 0 }), false
	}
	return h.counts
}

// ListReplicaNodes returns the running VMs that store an input replica for a pending task of app, sorted by VM index.
func (l *Ledger) ListReplicaNodes(app *App) (vms []*VM) {
	for _, entry := range l.ListNodeLocalCounts(app) {
		vms = append(vms, &l.allVMs[entry.VMIndex])
	}
	return vms
}

// ListCandidateReplicaNodes returns the subset of ListReplicaNodes on which a container might start, with or without a vCPU transfer.
func (l *Ledger) ListCandidateReplicaNodes(app *App) (vms []*VM) {
	if len(app.Request.NodeLocal) == 0 || app.CanStartOnFullHost() {
		return l.ListReplicaNodes(app)
	}
	h := l.loadLocality(app)
	for _, index := range h.candidateIndexes {
		if vm := &l.allVMs[index]; l.hosts[l.snapshot.index.hostIndexByVM[index]].hasFreeCore && (!h.cloned || app.Request.NodeLocal[vm.Name] > 0) {
			vms = append(vms, vm)
		}
	}
	return vms
}
