package fairshare

import (
	"slices"

	"heddle/internal/config"
	"heddle/internal/model"
)

// paperStrategy computes weights at the end of each settings.Interval, and rebalances if that interval's discrimination exceeds settings.Threshold.
type paperStrategy struct {
	signals        *signalCollector
	activeClusters []string
	// weights are the most recently computed, and appliedWeights those of the last rebalance.
	weights, appliedWeights map[string]float64
	// shareIntegrals is the integral of each cluster's vCPU fraction over the elapsedSeconds of the current interval.
	shareIntegrals map[string]float64
	elapsedSeconds float64
}

// NewPaper returns the paper's policy static, demand, usage or service.
func NewPaper(settings config.Fairshare) *Policy {
	signals := &signalCollector{integrals: map[string]float64{}, completed: map[string]float64{}}
	return newPolicy(settings, &paperStrategy{signals: signals, shareIntegrals: map[string]float64{}})
}

func (p *paperStrategy) resizeClusters(r *stepState) map[string]float64 {
	p.elapsedSeconds += r.elapsedSeconds
	for _, name := range r.activeClusters {
		p.shareIntegrals[name] += r.elapsedSeconds * float64(r.ClusterVCPUs[name]) / r.shareableVCPUs
	}
	p.signals.recordSample(r)

	// A change in activeClusters invalidates all fair shares.
	needsRebalance := !slices.Equal(p.activeClusters, r.activeClusters)
	if needsRebalance || p.elapsedSeconds >= r.settings.Interval.Seconds() {
		signal, known := p.signals.flushInterval(r.settings)
		if known || needsRebalance {
			p.weights = normalizeWeights(signal, r.activeClusters)
		}
		discrimination := map[string]float64{}
		for _, name := range r.activeClusters {
			discrimination[name] = p.shareIntegrals[name] - p.elapsedSeconds*p.weights[name]
		}
		if needsRebalance = needsRebalance || known && computeVariance(discrimination) > *r.settings.Threshold; needsRebalance {
			p.appliedWeights = p.weights
		}
		p.activeClusters, p.shareIntegrals, p.elapsedSeconds = r.activeClusters, map[string]float64{}, 0
	}

	shares := map[string]float64{}
	for name, weight := range p.appliedWeights {
		shares[name] = weight * r.shareableVCPUs
	}
	_ = r.SetFairShares(shares) // Cannot fail: the weights sum to 1.
	for i := range r.VMs {
		if name, _ := r.findLargestDeficit(nil); isFreeNode(&r.VMs[i]) {
			r.joinCluster(&r.VMs[i], name)
		}
	}
	if needsRebalance {
		// The 1e-6 tolerance prevents a migration, caused by rounding error, that would not reduce the imbalance.
		r.rebalanceNodes(func(vm *model.VM, surplus, deficit float64) bool { return surplus+deficit > float64(vm.VCPUs)+1e-6 })
	}
	return p.weights
}
