// Package engine computes actions from a snapshot. It does no I/O, starts no goroutines and reads no clock.
package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"heddle/coordinator/policy/colocate"
	"heddle/coordinator/policy/elastic"
	"heddle/coordinator/policy/ordering"
	"heddle/coordinator/policy/profile"
	"heddle/internal/model"
)

// Actions are applied in field order. Cordon and Offers are set only under the scheduling gate.
type Actions struct {
	// NodeChanges are applied asynchronously.
	NodeChanges []model.NodeChange
	// CPUShares is keyed by application ID. It is nil if no application has a CPU limit.
	CPUShares map[string]model.CPUShare
	// Cordon resizes nodes to have no free capacity, so that YARN allocates only offered containers.
	Cordon []Resize
	// Unplug is applied before Plug, so that a core is never assigned to two VMs.
	Unplug, Plug []VCPUTarget
	Offers       []Offer
	// Uncordon sets the node sizes when YARN schedules containers without the gate.
	Uncordon []Resize

	// Rejections describes each proposed change that failed validation.
	Rejections []string
	// FallbackReason is why all VMs revert to their base size and stock YARN scheduling. It is empty while the policies are active.
	FallbackReason string
}

// Resize is the target size of a NodeManager.
type Resize struct {
	VM   string
	Size model.Resources
	// Reason is empty for Actions.Cordon.
	Reason string
	// Shrinks is true if Size is below the current size. Such entries sort last.
	Shrinks bool
}

// VCPUTarget is the target vCPU count of a VM.
type VCPUTarget struct {
	VM     string
	VCPUs  int
	Reason string
}

// Offer adds node capacity for one application. The nodes are cordoned again after YARN allocates the containers.
type Offer struct {
	App model.App
	// BoostPriority is true if YARN could otherwise allocate the capacity to another application.
	BoostPriority bool
	NodeOffers    []NodeOffer
}

// NodeOffer is capacity for ContainerCount containers on one VM.
type NodeOffer struct {
	VM             string
	ContainerCount int
	Reason         string
	// CordonedSize is the node's size before and after the offer.
	CordonedSize model.Resources
}

// Engine validates the policies' proposals and admits the safe ones. RunStep plans nodes, vCPUs and containers, and
// DispatchJobs starts jobs. Each reads the state that the other last wrote.
type Engine struct {
	Policies
	tracker appTracker
	gate    schedulingGate
	elastic *elastic.Controller
	// expectedVCPUDelta maps a VM name to its expected vCPU count minus its base, after the actions planned for lastSnapshot.
	lastSnapshot      model.Snapshot
	expectedVCPUDelta map[string]int

	jobs map[uint64]*queuedJob
	// hosts is keyed by cluster name. It is empty if Colocate is nil.
	hosts                map[string][]colocate.Host
	missedStorageSamples int

	stallDetector  stallDetector
	fallbackUntil  time.Time
	fallbackReason string
}

// New returns an engine with no snapshot and no jobs.
func New(policies Policies) *Engine {
	policies.Profiles = cmp.Or(policies.Profiles, profile.NewStore())
	return &Engine{
		Policies: policies, gate: schedulingGate{}, elastic: elastic.New(policies.Capacity),
		stallDetector: stallDetector{}, jobs: map[uint64]*queuedJob{}, hosts: map[string][]colocate.Host{},
	}
}

// RunStep plans fair shares, then locality within each job's hosts, then spare cores. It retains observed.VMs until the
// next step, and returns the actions and the snapshot annotated with inferred state.
func (e *Engine) RunStep(now time.Time, observed model.Snapshot) (Actions, model.Snapshot) {
	s := e.linkJobsToApps(e.tracker.annotateSnapshot(now, observed.BuildIndex(e.lastSnapshot)))
	fallbackReason := e.findFallbackReason(now, s)
	e.lastSnapshot, e.expectedVCPUDelta = s, map[string]int{}
	var resizing model.ResizeProposal
	if e.Fairshare != nil && s.ObservationError == "" {
		// Node migrations are slow and have no lease, so they continue during fallback. Only vCPU transfers are dropped.
		resizing = e.Fairshare.ProposeResizing(now, s)
		if fallbackReason != "" {
			resizing.Transfers = nil
		}
	}
	resized, resizing, rejections := admitResizing(s, resizing)
	var actions Actions
	switch {
	case fallbackReason != "":
		actions = RestoreBaseline(s, fallbackReason)
	case e.Placement != nil:
		actions = e.planGatedPlacement(now, observed, s, resized, resizing.Transfers)
	default:
		actions = e.planElasticCapacity(now, s, resized, resizing.Transfers)
	}
	actions.NodeChanges, actions.Rejections = resizing.Nodes, append(rejections, actions.Rejections...)
	return actions, s
}

func (e *Engine) planGatedPlacement(now time.Time, observed, s, resized model.Snapshot, transfers []model.Move) Actions {
	ledger, rejections := admitProposal(resized, e.Placement.ProposePlacements(now, resized))
	defer ledger.Release()
	if e.OrderingConfig.SpareCores != "" {
		ordering.AssignSpareCores(e.OrderingConfig.SpareCores, now, ledger)
	}
	admitted := ledger.AcceptedChanges()
	actions := Actions{Rejections: rejections, CPUShares: collectCPUShares(s.Apps)}
	cordonedSizes := e.gate.computeCordonedSizes(resized, ledger)
	actions.Cordon, actions.Offers = listResizes(resized, cordonedSizes), buildOffers(observed, s, admitted.Placements, cordonedSizes)
	reasons := indexMoveReasons(transfers, admitted.Moves)
	for i := range s.VMs {
		vm, targetVCPUs := &s.VMs[i], ledger.GetVMByIndex(i).VCPUs
		if targetVCPUs != vm.VCPUs {
			actions.setVCPUs(vm, targetVCPUs, reasons[vm.Name])
		}
		if targetVCPUs != vm.Base.VCores {
			e.expectedVCPUDelta[vm.Name] = targetVCPUs - vm.Base.VCores
		}
	}
	return actions
}

// indexMoveReasons maps each VM name to the Reason of the last move that changed the VM.
func indexMoveReasons(moves ...[]model.Move) map[string]string {
	reasons := map[string]string{}
	for _, move := range slices.Concat(moves...) {
		for _, transfer := range move.Transfers {
			reasons[transfer.From], reasons[transfer.To] = move.Reason, move.Reason
		}
	}
	return reasons
}

// LastSnapshot returns the annotated snapshot of the last RunStep.
func (e *Engine) LastSnapshot() model.Snapshot { return e.lastSnapshot }

func (e *Engine) findFallbackReason(now time.Time, s model.Snapshot) string {
	hasAvailableHost := slices.ContainsFunc(s.Hosts, func(h model.Host) bool { return h.UnavailableReason == "" })
	switch {
	case s.ObservationError != "" && (e.Placement != nil || !hasAvailableHost):
		return s.ObservationError
	case !e.changesVMs():
		return "no policy that moves cores is on"
	case s.ResizeUnsupportedReason != "":
		return s.ResizeUnsupportedReason
	case len(s.Apps) == 0:
		return "no job is running"
	case e.Placement == nil:
		return ""
	}
	surplus := map[string]int{}
	for i := range s.VMs {
		vm := &s.VMs[i]
		surplus[vm.Cluster] += vm.VCPUs - vm.Base.VCores - e.expectedVCPUDelta[vm.Name]
	}
	for _, c := range s.Clusters {
		if surplus[c.Name] != 0 {
			return fmt.Sprintf("a move in cluster %s did not finish", c.Name)
		}
	}
	if app := e.stallDetector.findStalledApp(now, s, e.MaxWait); app != "" {
		e.fallbackUntil, e.fallbackReason = now.Add(e.MaxWait), app+" could not be given a container"
		clear(e.stallDetector)
	}
	if now.Before(e.fallbackUntil) {
		return e.fallbackReason
	}
	return ""
}

// RestoreBaseline returns the actions that reset every VM and NodeManager in s to its base size.
func RestoreBaseline(s model.Snapshot, reason string) Actions {
	actions := Actions{FallbackReason: reason}
	for i := range s.VMs {
		actions.restoreVMBaseline(&s.VMs[i], "back to base: "+reason)
	}
	sortResizes(s, actions.Uncordon)
	return actions
}

func (a *Actions) restoreVMBaseline(vm *model.VM, reason string) {
	if !vm.Excluded {
		a.setVCPUs(vm, vm.Base.VCores, reason)
	}
	if vm.IsResizable() && vm.Size != vm.Base {
		a.Uncordon = append(a.Uncordon, Resize{VM: vm.Name, Size: vm.Base, Reason: reason})
	}
}

func (a *Actions) setVCPUs(vm *model.VM, count int, reason string) {
	if target := (VCPUTarget{vm.Name, count, reason}); count < vm.VCPUs {
		a.Unplug = append(a.Unplug, target)
	} else if count > vm.VCPUs {
		a.Plug = append(a.Plug, target)
	}
}

// listResizes returns a Resize for each resizable node whose size differs from its entry in sizes.
func listResizes(s model.Snapshot, sizes []model.Resources) (result []Resize) {
	for i, size := range sizes {
		if vm := &s.VMs[i]; vm.IsResizable() && size != vm.Size {
			result = append(result, Resize{VM: vm.Name, Size: size})
		}
	}
	sortResizes(s, result)
	return result
}

// sortResizes orders increases before decreases, so that YARN's maximum allocation never drops temporarily.
func sortResizes(s model.Snapshot, nodeResizes []Resize) {
	s = s.BuildIndex(s)
	getSortKey := func(r Resize) int {
		index, _ := s.FindVMIndex(r.VM)
		current := s.VMs[index].Size
		return cmp.Or(cmp.Compare(current.MemoryMB, r.Size.MemoryMB), cmp.Compare(current.VCores, r.Size.VCores))
	}
	for i, r := range nodeResizes {
		nodeResizes[i].Shrinks = getSortKey(r) > 0
	}
	slices.SortStableFunc(nodeResizes, func(a, b Resize) int { return getSortKey(a) - getSortKey(b) })
}

// admitResizing validates resizing by replaying it on a new pool, which rejects unsafe changes.
func admitResizing(s model.Snapshot, resizing model.ResizeProposal) (resized model.Snapshot, admitted model.ResizeProposal, rejections []string) {
	if len(resizing.Nodes)+len(resizing.Transfers) == 0 {
		return s, resizing, nil
	}
	pool := model.NewPool(s)
	recordRejection := func(subject any, err error) {
		if err != nil {
			rejections = append(rejections, fmt.Sprintf("%v: %v", subject, err))
		}
	}
	recordRejection("shares", pool.SetFairShares(resizing.FairShares))
	for _, n := range resizing.Nodes {
		if n.Decommission {
			recordRejection(n.VM, pool.DecommissionNode(pool.FindVM(n.VM), n.Reason))
		} else {
			recordRejection(n.VM, pool.AddNode(pool.FindVM(n.VM), n.Cluster, n.RunsDataNode, n.Reason))
		}
	}
	for _, move := range resizing.Transfers {
		for _, transfer := range move.Transfers {
			recordRejection(transfer, pool.TransferVCPU(pool.FindVM(transfer.From), pool.FindVM(transfer.To), move.Reason))
		}
	}
	s.VMs = pool.VMs
	return s, pool.AcceptedChanges(), rejections
}

// admitProposal validates proposal by replaying it on a new ledger, which rejects unsafe changes.
func admitProposal(s model.Snapshot, proposal model.Proposal) (ledger *model.Ledger, rejections []string) {
	ledger = model.NewLedger(s, proposal.ReusesIdleAMCores)
	for _, move := range proposal.Moves {
		if err := ledger.MoveVCPUs(move.Reason, move.Transfers...); err != nil {
			rejections = append(rejections, fmt.Sprintf("move %v: %v", move.Transfers, err))
		}
	}
	for _, p := range proposal.Placements {
		if err := ledger.PlaceContainer(ledger.FindApp(p.App), ledger.FindVM(p.VM), p.Reason); err != nil {
			rejections = append(rejections, fmt.Sprintf("%s on %s: %v", p.App, p.VM, err))
		}
	}
	return ledger, rejections
}

// buildOffers groups placements by application, since one application's nodes can be uncordoned concurrently.
func buildOffers(observed, s model.Snapshot, placements []model.Placement, cordonedSizes []model.Resources) []Offer {
	nodeOffersByApp := map[string][]NodeOffer{}
	for _, p := range placements {
		if i := slices.IndexFunc(nodeOffersByApp[p.App], func(s NodeOffer) bool { return s.VM == p.VM }); i >= 0 {
			nodeOffersByApp[p.App][i].ContainerCount++
		} else {
			index, _ := s.FindVMIndex(p.VM)
			nodeOffersByApp[p.App] = append(nodeOffersByApp[p.App], NodeOffer{VM: p.VM, ContainerCount: 1, Reason: p.Reason, CordonedSize: cordonedSizes[index]})
		}
	}
	// Use observed, not s: YARN also serves stale requests, and a just-submitted application may request its AM before the offer is applied.
	requestingAppCounts := map[string]int{}
	for _, app := range observed.Apps {
		if app.Request.Count > 0 || app.SubmittedByQueue && app.AMNode == "" {
			requestingAppCounts[app.Cluster]++
		}
	}
	var offers []Offer
	for _, app := range s.Apps {
		if len(nodeOffersByApp[app.ID]) > 0 {
			offers = append(offers, Offer{App: app, BoostPriority: requestingAppCounts[app.Cluster] > 1, NodeOffers: nodeOffersByApp[app.ID]})
		}
	}
	return offers
}
