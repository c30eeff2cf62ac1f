package cpulimit

import "heddle/internal/model"

const (
	// minCPUFraction is the fraction of a VM reserved for all lower ranks combined, so that their heartbeats continue.
	minCPUFraction = 0.03
	// An application's reservation is its usage times the headroom factor, so that its usage can increase.
	rankHeadroom, peerHeadroom = 1.5, 1.25
	// Decay factors of peak usage per Interval. rankDecay is slower, so that a higher rank's peak outlasts its I/O waits.
	rankDecay, peerDecay = 0.95, 0.6
)

// demand is an application's recent peak usage, as a fraction of the VM's CPU.
type demand struct{ longTermPeak, shortTermPeak float64 }

// newDemand returns the demand of a starting JVM, which uses about two threads.
func newDemand(vcpus int) demand {
	fraction := min(2/float64(max(vcpus, 1)), 1)
	return demand{fraction, fraction}
}

func (d *demand) addSample(fraction float64) {
	d.longTermPeak, d.shortTermPeak = max(fraction, d.longTermPeak*rankDecay), max(fraction, d.shortTermPeak*peerDecay)
}

// computeLimits returns each application's CPU limit as a fraction of the VM. cgroup weights would be simpler, but have no effect between
// threads that a quota lets run on different CPUs. An application absent from shares has finished, and throttles no other.
func computeLimits(demands map[string]demand, shares map[string]model.CPUShare) map[string]float64 {
	sumHigherRankDemand := func(share model.CPUShare) (reservedFraction float64) {
		for id, d := range demands {
			switch other, listed := shares[id]; {
			case !listed || other.Rank <= share.Rank:
			case share.Rank == model.RankDiskBound:
				reservedFraction++ // Even a small CPU limit would let a reader saturate the disk queue.
			case other.Rank == model.RankDiskBound:
				reservedFraction += peerHeadroom * d.shortTermPeak
			default:
				reservedFraction += rankHeadroom * d.longTermPeak
			}
		}
		return reservedFraction
	}
	throttledCount := 0.0
	for id := range demands {
		if sumHigherRankDemand(shares[id]) > 0 {
			throttledCount++
		}
	}
	fractions := map[string]float64{}
	for id := range demands {
		share, weights, used := shares[id], 0.0, 0.0
		for otherID, d := range demands {
			if other := shares[otherID]; otherID != id && other.Rank == share.Rank && other.Weight > 0 {
				weights, used = weights+other.Weight, used+d.shortTermPeak
			}
		}
		switch reservedFraction := sumHigherRankDemand(share); {
		case reservedFraction > 0:
			fractions[id] = max(1-reservedFraction, minCPUFraction) / throttledCount
		case share.Weight > 0 && weights > 0:
			// The limit is the weighted share, or the capacity unused by peers if that is larger.
			fractions[id] = max(share.Weight/(share.Weight+weights), 1-peerHeadroom*used)
		}
	}
	return fractions
}
