package locality

import (
	"cmp"
	"slices"
	"time"

	"heddle/internal/model"
)

// selectAppWithFewestTasks implements the paper's base scheduler: of the applications that fit on vm, it returns the one with the
// fewest running and queued tasks.
func selectAppWithFewestTasks(l *model.Ledger, vm *model.VM, queued map[string]int) *model.App {
	var best *model.App
	countTasks := func(app *model.App) int { return app.ContainerCount + queued[app.ID] }
	for _, app := range l.Apps {
		if app.Request.Count > queued[app.ID] && l.CanPlaceContainer(app, vm) && (best == nil || countTasks(app) < countTasks(best)) {
			best = app
		}
	}
	return best
}

// Sync implements the paper's Algorithm 2. It transfers a vCPU to a replica node only if that host has a free core immediately.
type Sync struct{}

// ProposePlacements implements Policy.
func (Sync) ProposePlacements(_ time.Time, s model.Snapshot) model.Proposal {
	l := model.NewLedger(s, false)
	defer l.Release()
	for _, source := range l.VMs {
		for app := selectAppWithFewestTasks(l, source, nil); app != nil; app = selectAppWithFewestTasks(l, source, nil) {
			if hasNoLocalityPreference(app) || app.Request.NodeLocal[source.Name] > 0 {
				tryPlaceContainer(l, app, source, "on the VM with the free slot")
				continue
			}
			isPlaced := slices.ContainsFunc(l.ListCandidateReplicaNodes(app), func(target *model.VM) bool {
				// If source is at MinVCPUs it cannot donate, so try the other VMs too.
				for _, donor := range append([]*model.VM{source}, l.VMs...) {
					if donor != target && canDonateVCPU(l, donor) && !l.CanPlaceContainer(app, target) && l.HasMemory(target, app.Request.Size) {
						_ = l.MoveVCPUs(target.Name+" holds input of "+app.ID, newTransfer(donor, target)) // If the transfer is rejected, the placement below fails too.
					}
				}
				return tryPlaceContainer(l, app, target, "map on its data")
			})
			if !isPlaced {
				tryPlaceContainer(l, app, source, "map away from its data: no core is free there")
			}
		}
	}
	return l.AcceptedChanges()
}

// Queue implements the paper's Algorithm 3. A map waits in its host's allocation queue for a vCPU from the same host's
// deallocation queue. Unlike in the paper, maxWait bounds the wait.
type Queue struct {
	// OnDequeue, if not nil, is called with the time that each placed map spent in an allocation queue.
	OnDequeue func(waited time.Duration)

	maxWait            time.Duration
	ignoresQueueLength bool
	pending            []allocation
}

// allocation is a map in the allocation queue of target's host. The vCPU offered for it is in the deallocation queue of
// source's host.
type allocation struct {
	app, target, source string
	enqueuedAt          time.Time
}

// NewQueue returns the policy. With ignoresQueueLength, it always selects the first replica node.
func NewQueue(maxWait time.Duration, ignoresQueueLength bool) *Queue {
	return &Queue{maxWait: maxWait, ignoresQueueLength: ignoresQueueLength}
}

// ProposePlacements implements Policy.
func (q *Queue) ProposePlacements(now time.Time, s model.Snapshot) model.Proposal {
	l := model.NewLedger(s, false)
	defer l.Release()
	q.processAllocations(now, l)
	for _, source := range l.VMs {
		for q.offerSlot(now, l, source) {
			continue
		}
	}
	q.processAllocations(now, l)
	return l.AcceptedChanges()
}

func (q *Queue) countAllocations(match func(allocation) bool) (n int) {
	for _, a := range q.pending {
		if match(a) {
			n++
		}
	}
	return n
}

// offerSlot places or enqueues one container for a free vCPU of source that is not in a deallocation queue.
func (q *Queue) offerSlot(now time.Time, l *model.Ledger, source *model.VM) bool {
	if l.CountFreeVCPUs(source) <= q.countAllocations(func(a allocation) bool { return a.source == source.Name }) {
		return false
	}
	queued := map[string]int{}
	for _, a := range q.pending {
		queued[a.app]++
	}
	app := selectAppWithFewestTasks(l, source, queued)
	if app == nil {
		return false
	}
	targets := slices.DeleteFunc(l.ListReplicaNodes(app), func(vm *model.VM) bool {
		return app.Request.NodeLocal[vm.Name] <= q.countAllocations(func(a allocation) bool { return a.app == app.ID && a.target == vm.Name })
	})
	// The paper transfers a vCPU between siblings immediately. If MinVCPUs prevents that, the map reads over the host's bridge.
	isHostLocal := !canDonateVCPU(l, source) && !slices.ContainsFunc(targets, func(vm *model.VM) bool { return vm.Host != source.Host })
	if len(targets) == 0 || slices.Contains(targets, source) || isHostLocal {
		return tryPlaceContainer(l, app, source, "on the VM with the free slot")
	}
	target := targets[0]
	if !q.ignoresQueueLength {
		countHostDeallocations := func(vm *model.VM) int {
			return q.countAllocations(func(a allocation) bool {
				return l.FindVM(a.source).Host == vm.Host && canDonateVCPU(l, l.FindVM(a.source))
			})
		}
		countHostAllocations := func(vm *model.VM) int {
			return q.countAllocations(func(a allocation) bool { return l.FindVM(a.target).Host == vm.Host })
		}
		target = slices.MinFunc(targets, func(a, b *model.VM) int {
			return cmp.Or(cmp.Compare(countHostDeallocations(b), countHostDeallocations(a)), cmp.Compare(countHostAllocations(a), countHostAllocations(b)))
		})
	}
	q.pending = append(q.pending, allocation{app.ID, target.Name, source.Name, now})
	return true
}

// processAllocations places the queued maps whose hosts have a free vCPU, in FIFO order.
func (q *Queue) processAllocations(now time.Time, l *model.Ledger) {
	for i := 0; i < len(q.pending); i++ {
		a := q.pending[i]
		app, target, source := l.FindApp(a.app), l.FindVM(a.target), l.FindVM(a.source)
		isObsolete := app == nil || target == nil || source == nil || app.Request.NodeLocal[a.target] == 0
		if isObsolete || q.tryStartMap(l, i, app, target, source) ||
			now.Sub(a.enqueuedAt) >= q.maxWait && tryPlaceContainer(l, app, source, "map away from its data: it waited too long") {
			if !isObsolete && q.OnDequeue != nil {
				q.OnDequeue(now.Sub(a.enqueuedAt))
			}
			q.pending = slices.Delete(q.pending, i, i+1)
			i--
		}
	}
}

func (q *Queue) tryStartMap(l *model.Ledger, i int, app *model.App, target, source *model.VM) bool {
	reason := target.Name + " holds input of " + app.ID
	if !l.CanPlaceContainer(app, target) && l.HasMemory(target, app.Request.Size) && !transferFromSibling(l, target, reason) {
		transferAcrossHosts(l, source, target, reason)
	}
	if !tryPlaceContainer(l, app, target, "map on its data") {
		return false
	}
	// If the vCPU used was in the deallocation queue for another allocation, that allocation inherits the source of q.pending[i].
	for _, vm := range l.ListColocatedVMs(target) {
		isOfferedByVM := func(a allocation) bool { return a.source == vm.Name }
		if vm != source && vm.Cluster == source.Cluster && q.countAllocations(isOfferedByVM) > max(l.CountFreeVCPUs(vm), 0) {
			q.pending[slices.IndexFunc(q.pending, isOfferedByVM)].source = q.pending[i].source
			break
		}
	}
	return true
}
