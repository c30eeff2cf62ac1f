package elastic

import (
	"time"

	"heddle/internal/model"
)

const (
	// donorUtilization is the most that a donor may use of the vCPUs that it keeps. The gap to cluster.Saturated prevents oscillation.
	donorUtilization = 0.7
	// sampleDelay is how long after a VM was saturated its samples may still be those from before it gained vCPUs.
	sampleDelay = 2 * time.Second
	// loanTimeout is how long a VM keeps a borrowed vCPU that no VM needs.
	loanTimeout = 10 * time.Second
)

// balanceVCPUs moves vCPUs within the host, one at a time.
func (h *host) balanceVCPUs(now time.Time) {
	// The bound only guards against a cycle of transfers.
	for range 2 * h.Cores {
		if !h.relieveSaturation(now) && !h.returnLoan(now) {
			return
		}
	}
}

// relieveSaturation gives one vCPU to a VM that needs it, and reports whether it did.
func (h *host) relieveSaturation(now time.Time) bool {
	var bestDonor, bestRecipient *node
	for _, recipient := range h.nodes {
		if !recipient.needsVCPU(now) || recipient.loanCount() >= 0 && !h.borrows || bestRecipient != nil && !recipient.hasPriorityOver(bestRecipient) {
			continue
		}
		if donor, found := h.findDonor(now, recipient); found {
			bestDonor, bestRecipient = donor, recipient
		}
	}
	if bestRecipient == nil {
		return false
	}
	reason := " is using all of its vCPUs"
	if bestRecipient.loanCount() < 0 {
		reason = " needs a vCPU that it had lent"
	}
	h.transferVCPU(bestDonor, bestRecipient, bestRecipient.vm.Name+reason)
	return true
}

// findDonor returns the VM that should give a vCPU to recipient. A nil donor means an unassigned core of the host.
func (h *host) findDonor(now time.Time, recipient *node) (donor *node, found bool) {
	if h.canAssignCore(recipient) {
		return nil, true
	}
	for _, n := range h.nodes {
		if n != recipient && h.canTransfer(now, n, recipient) && (donor == nil || n.idleVCPUs() > donor.idleVCPUs()) {
			donor = n
		}
	}
	return donor, donor != nil
}

func (h *host) canTransfer(now time.Time, donor, recipient *node) bool {
	sameCluster := donor.vm.Cluster == recipient.vm.Cluster
	switch {
	case donor.target.VCPUs <= donor.vm.MinVCPUs || !sameCluster && !h.lendsAcrossClusters:
		return false
	case !donor.vm.Up || !donor.measured:
		return donor.loanCount() > 0
	case donor.hasIdleVCPU(now):
		return true
	case sameCluster:
	case donor.loanCount() <= 0 || h.clusterLoanCount(donor.vm.Cluster) <= 0 || h.clusterLoanCount(recipient.vm.Cluster) >= 0:
		return false
	case h.loanCounts[recipient.vm.Cluster] < 0:
		return true
	}
	// The VMs are of one cluster, or the recipient's cluster has borrowed as much on other hosts as it has lent.
	// The donor must keep fewer vcores per vCPU than the recipient had, or the vCPU would return in the next step. A tie favours the base sizes.
	donorAfter, recipientBefore := donor.activeVCores()*recipient.target.VCPUs, recipient.activeVCores()*(donor.target.VCPUs-1)
	return donorAfter < recipientBefore || donorAfter == recipientBefore && donor.loanCount() > 0 && recipient.loanCount() < 0
}

// returnLoan moves one vCPU towards the base sizes, and reports whether it did.
func (h *host) returnLoan(now time.Time) bool {
	for _, owner := range h.nodes {
		if owner.loanCount() >= 0 || owner.target.VCPUs >= owner.vm.MaxVCPUs {
			continue
		}
		if h.canAssignCore(owner) {
			h.transferVCPU(nil, owner, owner.vm.Name+" is below its base and its host has a free core")
			return true
		}
		// Restore an unobserved VM to its base immediately, since its demand cannot be measured.
		unobserved := !owner.vm.Up || !owner.measured
		for _, borrower := range h.nodes {
			sharesVCPUs := h.lendsAcrossClusters || borrower.vm.Cluster == owner.vm.Cluster
			if sharesVCPUs && borrower.canRepay() && (unobserved || borrower.isLoanExpired(now)) {
				h.transferVCPU(borrower, owner, borrower.vm.Name+" returns a borrowed vCPU")
				return true
			}
		}
	}
	for _, borrower := range h.nodes {
		if h.totalLoanCount() > 0 && borrower.canRepay() && borrower.isLoanExpired(now) {
			h.transferVCPU(borrower, nil, borrower.vm.Name+" returns a spare core")
			return true
		}
	}
	return false
}

// canAssignCore reports whether a core that belongs to no VM may go to n. Under a fairshare policy, only one lost in a failed move may.
func (h *host) canAssignCore(n *node) bool {
	assigned := 0
	for _, other := range h.nodes {
		assigned += other.target.VCPUs
	}
	return assigned < h.Cores && (h.lendsAcrossClusters || h.totalLoanCount() < 0 && n.loanCount() < 0)
}

func (h *host) totalLoanCount() (count int) {
	for _, n := range h.nodes {
		count += n.loanCount()
	}
	return count
}

func (h *host) clusterLoanCount(clusterName string) (count int) {
	for _, n := range h.nodes {
		if n.vm.Cluster == clusterName {
			count += n.loanCount()
		}
	}
	return count
}

// transferVCPU moves one vCPU from donor to recipient. nil means the host's unassigned cores.
func (h *host) transferVCPU(donor, recipient *node, reason string) {
	if donor != nil {
		donor.target.VCPUs, donor.target.VCPUReason = donor.target.VCPUs-1, reason
		h.loanCounts[donor.vm.Cluster]--
	}
	if recipient != nil {
		recipient.target.VCPUs, recipient.target.VCPUReason = recipient.target.VCPUs+1, reason
		h.loanCounts[recipient.vm.Cluster]++
	}
}

// loanCount returns the vCPUs that the VM has borrowed, or a negative count if it has lent some.
func (n *node) loanCount() int {
	if n.vm.Excluded {
		return 0
	}
	return n.target.VCPUs - n.vm.Base.VCores
}

// activeVCores returns the used vcores, excluding idle AMs.
func (n *node) activeVCores() int { return n.vm.Used.VCores - n.vm.IdleAMCount }

func (n *node) needsVCPU(now time.Time) bool {
	vcpus := float64(n.target.VCPUs)
	switch {
	case !n.vm.Up || !n.measured || n.target.VCPUs >= n.vm.MaxVCPUs:
		return false
	case n.loanCount() < 0 && n.estimateLoad() > vcpus:
		return true
	}
	// A saturated VM's sample is only a lower bound on its demand, so a lender reclaims all of its vCPUs.
	return n.lastSaturated.Equal(now) && (n.load >= model.SaturationThreshold*vcpus || n.loanCount() < 0)
}

// hasPriorityOver orders recipients: VMs below their base first, then by active vcores per vCPU.
func (n *node) hasPriorityOver(other *node) bool {
	if isOwner := n.loanCount() < 0; isOwner != (other.loanCount() < 0) {
		return isOwner
	}
	return n.activeVCores()*other.target.VCPUs > other.activeVCores()*n.target.VCPUs
}

func (n *node) idleVCPUs() float64 { return float64(n.target.VCPUs) - n.estimateLoad() }

func (n *node) hasIdleVCPU(now time.Time) bool {
	return now.Sub(n.lastSaturated) >= sampleDelay && n.target.VCPUs <= n.vm.VCPUs && n.estimateLoad() <= donorUtilization*float64(n.target.VCPUs-1)
}

func (n *node) canRepay() bool { return n.loanCount() > 0 && n.target.VCPUs > n.vm.MinVCPUs }

func (n *node) isLoanExpired(now time.Time) bool {
	return !n.vm.Up || !n.measured || n.hasIdleVCPU(now) && now.Sub(n.lastSaturated) >= loanTimeout
}
