// Package locality transfers vCPUs to the VMs that store a job's input. It implements the heddle policy and those in Park et al.,
// "Locality-Aware Dynamic VM Reconfiguration on MapReduce Clouds" (HPDC 2012).
package locality

import (
	"time"

	"heddle/internal/model"
)

// Policy proposes vCPU transfers and container placements under the scheduling gate.
type Policy interface {
	ProposePlacements(now time.Time, s model.Snapshot) model.Proposal
}

// transferFromSibling transfers a free vCPU from another VM of the same cluster and host, and reports whether it succeeded.
func transferFromSibling(l *model.Ledger, to *model.VM, reason string) bool {
	for _, sibling := range l.ListColocatedVMs(to) {
		if areSiblings(sibling, to) && canDonateVCPU(l, sibling) && l.MoveVCPUs(reason, newTransfer(sibling, to)) == nil {
			return true
		}
	}
	return false
}

// transferAcrossHosts transfers a free vCPU between two VMs of one cluster on different hosts. It uses an unassigned core on the
// recipient's host or, if there is none, pairs the transfer with another cluster's transfer in the opposite direction.
func transferAcrossHosts(l *model.Ledger, from, to *model.VM, reason string) bool {
	if l.MoveVCPUs(reason, newTransfer(from, to)) == nil {
		return true
	}
	for _, donor := range l.ListColocatedVMs(to) {
		for _, recipient := range l.ListColocatedVMs(from) {
			if donor.Cluster != to.Cluster && donor.Cluster == recipient.Cluster && canDonateVCPU(l, donor) &&
				l.MoveVCPUs(reason+", traded with cluster "+donor.Cluster, newTransfer(from, to), newTransfer(donor, recipient)) == nil {
				return true
			}
		}
	}
	return false
}

func newTransfer(from, to *model.VM) model.VCPUTransfer {
	return model.VCPUTransfer{From: from.Name, To: to.Name}
}

func canDonateVCPU(l *model.Ledger, vm *model.VM) bool {
	return l.CountFreeVCPUs(vm) > 0 && vm.VCPUs > vm.MinVCPUs
}

func tryPlaceContainer(l *model.Ledger, app *model.App, vm *model.VM, reason string) bool {
	return l.PlaceContainer(app, vm, reason) == nil
}

func hasNoLocalityPreference(app *model.App) bool { return len(app.Request.NodeLocal) == 0 }

// Plain places containers like YARN without delay scheduling, and transfers no vCPUs. It is used if locality is off and another policy requires the gate.
type Plain struct{}

// ProposePlacements implements Policy.
func (Plain) ProposePlacements(_ time.Time, s model.Snapshot) model.Proposal {
	r := newStepState(model.NewLedger(s, true))
	defer r.Release()
	for _, app := range r.Apps {
		for _, vm := range r.ListCandidateReplicaNodes(app) {
			for app.Request.NodeLocal[vm.Name] > 0 && tryPlaceContainer(r.Ledger, app, vm, "map on its data") {
				continue
			}
		}
		r.placeOnLeastAllocated(r.listCandidateVMs(app), app, "on the VM with the most room")
	}
	return r.AcceptedChanges()
}
