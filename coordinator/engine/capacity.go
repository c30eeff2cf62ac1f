package engine

import (
	"cmp"
	"slices"
	"time"

	"heddle/coordinator/policy/elastic"
	"heddle/coordinator/policy/ordering"
	"heddle/internal/model"
)

// planElasticCapacity admits the elastic controller's targets host by host, so that a failure affects only its host.
// resized is s after the fairshare policy's transfers.
func (e *Engine) planElasticCapacity(now time.Time, s, resized model.Snapshot, transfers []model.Move) Actions {
	scope := elastic.WithinCluster
	if e.LendsAcrossClusters {
		scope = elastic.AcrossClusters
	} else if e.Fairshare != nil && s.ObservationError != "" {
		scope = elastic.RepaymentsOnly // The fairshare policy is suspended, so it cannot revert its vCPU transfers.
	}
	targets := e.elastic.PlanTargets(now, resized, scope)
	if e.OrderingConfig.SpareCores != "" {
		e.assignSpareCores(now, resized, targets)
	}
	actions, transferReasons := Actions{CPUShares: collectCPUShares(s.Apps)}, indexMoveReasons(transfers)
	for _, host := range s.Hosts {
		fallbackReason := host.UnavailableReason
		if err := s.CheckCapacity(host, targets); err != nil && fallbackReason == "" {
			fallbackReason, actions.Rejections = err.Error(), append(actions.Rejections, err.Error())
		}
		for _, index := range s.ListHostVMIndexes(host.Name) {
			vm, target := &s.VMs[index], targets[index]
			if fallbackReason != "" {
				actions.restoreVMBaseline(vm, "back to base: "+fallbackReason)
				continue
			}
			actions.setVCPUs(vm, target.VCPUs, cmp.Or(target.VCPUReason, transferReasons[vm.Name]))
			if target.VCores != vm.Size.VCores {
				actions.Uncordon = append(actions.Uncordon, Resize{VM: vm.Name, Size: model.Resources{MemoryMB: vm.Size.MemoryMB, VCores: target.VCores}, Reason: target.VCoreReason})
			}
		}
	}
	sortResizes(s, actions.Uncordon)
	return actions
}

// assignSpareCores updates targets according to the ordering.spare_cores rule.
func (e *Engine) assignSpareCores(now time.Time, s model.Snapshot, targets []model.Capacity) {
	s.VMs = slices.Clone(s.VMs)
	for i := range s.VMs {
		s.VMs[i].VCPUs = targets[i].VCPUs
	}
	ledger := model.NewLedger(s, false)
	defer ledger.Release()
	ordering.AssignSpareCores(e.OrderingConfig.SpareCores, now, ledger)
	reasons := indexMoveReasons(ledger.AcceptedChanges().Moves)
	for i := range targets {
		if vm := ledger.GetVMByIndex(i); vm.VCPUs != targets[i].VCPUs {
			targets[i].VCPUs, targets[i].VCPUReason = vm.VCPUs, reasons[vm.Name]
		}
	}
}

// ComputeCycleInterval returns the interval between steps. Each step lists every node, so the interval grows with vmCount.
// Under the gate it is always minInterval, since no container starts without a step.
func (p Policies) ComputeCycleInterval(vmCount int) time.Duration {
	const minInterval, maxInterval, intervalPerVM = 200 * time.Millisecond, 5 * time.Second, 3 * time.Millisecond
	if p.Placement != nil {
		return minInterval
	}
	return min(max(time.Duration(vmCount)*intervalPerVM, minInterval), maxInterval)
}
