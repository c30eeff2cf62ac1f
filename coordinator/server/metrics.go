package server

import (
	"github.com/prometheus/client_golang/prometheus"

	"heddle/internal/monitor"
)

// metrics holds the coordinator's counters and histograms. collectGauges computes the gauges at scrape time.
type metrics struct {
	cycleSeconds, transferSeconds                            prometheus.Histogram
	offers, offeredSlots, allocatedSlots, rejections, errors prometheus.Counter
	resizes                                                  prometheus.Counter
}

func newMetrics() *metrics {
	const prefix = "heddle_coordinator_"
	newHistogram := func(name, help string) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: prefix + name, Help: help})
	}
	newCounter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: prefix + name, Help: help})
	}
	return &metrics{
		cycleSeconds:    newHistogram("cycle_seconds", "Time to observe, decide and act once."),
		transferSeconds: newHistogram("move_seconds", "Time from the decision to give a VM cores until it runs them and, under the gate, YARN has its new size."),
		resizes:         newCounter("resizes_total", "Changes to the vcores that a node advertises, outside the gate."),
		offers:          newCounter("grants_total", "Offers of slots on one node to one application."),
		offeredSlots:    newCounter("slots_offered_total", "Slots in those offers."),
		allocatedSlots:  newCounter("slots_taken_total", "Slots that were taken."),
		rejections:      newCounter("refusals_total", "Steps of the policy's proposals that the ledger refused."),
		errors:          newCounter("errors_total", "Cycles in which an action failed."),
	}
}

func (s *Server) collectGauges(emitGauge monitor.Gauge) {
	status := s.getStatus()
	emitGauge("heddle_coordinator_steering", "Whether the coordinator is steering YARN, and not standing aside.", monitor.ConvertBool(!status.DryRun && status.FallbackReason == ""))
	emitGauge("heddle_coordinator_healthy", "Whether /healthz succeeds.", monitor.ConvertBool(s.Recorder.checkHealth() == nil))
	emitGauge("heddle_coordinator_dry_run", "Whether the coordinator only says what it would do.", monitor.ConvertBool(status.DryRun))
	emitGauge("heddle_coordinator_waiting_applications", "Applications that are asking for containers.", float64(len(status.PendingApps)))
	emitGauge("heddle_coordinator_held_jobs", "Jobs that a policy is keeping in the queue.", float64(status.HeldJobCount))
	if status.Fairshare != nil {
		for _, clusterStatus := range status.Fairshare.Clusters {
			emitGauge("heddle_coordinator_cluster_weight", "The part of all vCPUs that is a cluster's fair share.", clusterStatus.Weight, "cluster", clusterStatus.Name)
			emitGauge("heddle_coordinator_cluster_vcpus", "The vCPUs that a cluster holds.", float64(clusterStatus.VCPUs), "cluster", clusterStatus.Name)
		}
	}
	if offload := status.Offload; offload != nil {
		emitGauge("heddle_coordinator_offloaded_jobs", "Jobs that are running on the storage cluster in place of their own.", float64(offload.OffloadedCount))
		emitGauge("heddle_coordinator_storage_sla_violated", "Whether Swift broke its SLA, or was silent, in the last second.", monitor.ConvertBool(offload.Sample.DescribeViolation() != ""))
	}
	for _, h := range s.Observer.Hosts {
		report, _ := h.GetReport() // vm_vcpus is omitted for an unreachable agent.
		for _, vm := range h.VMs {
			labels := []string{"vm", vm.Name, "host", h.Name, "cluster", vm.Cluster}
			emitGauge("heddle_coordinator_vm_base_vcpus", "A VM's vCPUs without Heddle.", float64(vm.VCPUs), labels...)
			if vmReport, known := report.VMs[vm.Name]; known {
				emitGauge("heddle_coordinator_vm_vcpus", "A VM's vCPUs, as its agent last reported.", float64(vmReport.VCPUs), labels...)
			}
		}
	}
}
