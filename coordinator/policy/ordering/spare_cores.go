package ordering

import (
	"cmp"
	"math"
	"slices"
	"time"

	"heddle/internal/config"
	"heddle/internal/model"
)

// AssignSpareCores transfers unallocated vCPUs to the VM of one running task per host and cluster. rule selects the task.
func AssignSpareCores(rule string, now time.Time, l *model.Ledger) {
	hasPendingRequest := map[string]bool{}
	var attempts []model.Attempt
	for _, app := range l.Apps {
		hasPendingRequest[app.Cluster] = hasPendingRequest[app.Cluster] || app.Request.Count > 0 || !app.Started
		for _, attempt := range app.Attempts {
			if attempt.Speculative || rule != config.SpareSpeculative {
				attempts = append(attempts, attempt)
			}
		}
	}
	estimateRemainingSeconds := func(a model.Attempt) float64 {
		return now.Sub(a.Started).Seconds() * (1 - a.Progress) / math.Max(a.Progress, 0.01)
	}
	slices.SortStableFunc(attempts, func(a, b model.Attempt) int {
		if rule == config.SpareLaggard {
			return cmp.Compare(estimateRemainingSeconds(b), estimateRemainingSeconds(a))
		}
		return a.Started.Compare(b.Started)
	})
	served := map[[2]string]bool{}
	for _, attempt := range attempts {
		recipient := l.FindVM(attempt.VM)
		if recipient == nil || hasPendingRequest[recipient.Cluster] || served[[2]string{recipient.Host, recipient.Cluster}] {
			continue
		}
		served[[2]string{recipient.Host, recipient.Cluster}] = true
		for _, donor := range l.ListColocatedVMs(recipient) {
			// Skip a donor that would become saturated, since the next step would reverse the transfer.
			if donor != recipient && donor.Cluster == recipient.Cluster && donor.CPUUsage != nil && *donor.CPUUsage < model.SaturationThreshold*float64(donor.VCPUs-1) {
				_ = l.MoveVCPUs(recipient.Name+" runs the task that "+rule+" picks", model.VCPUTransfer{From: donor.Name, To: recipient.Name}) // Rejected if donor has no free vCPU.
			}
		}
	}
}
