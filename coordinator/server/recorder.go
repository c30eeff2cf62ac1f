package server

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"heddle/coordinator/api"
	"heddle/coordinator/engine"
	"heddle/internal/model"
)

const (
	maxDecisions = 50
	// livenessTimeout is well above the duration of a cycle in which every timeout expires.
	livenessTimeout = 30 * time.Second
)

// Recorder logs and counts the control loop's events, and retains the last maxDecisions decisions for the status API.
type Recorder struct {
	log     logrus.FieldLogger
	metrics *metrics

	mu           sync.Mutex
	status       api.Status
	reasonByVM   map[string]string
	lastStepTime time.Time
	// dryRunMessages is the set of actions proposed in the last dry-run cycle.
	dryRunMessages map[string]bool
}

// NewRecorder returns a Recorder. policy is the name of the locality policy.
func NewRecorder(policy string, dryRun bool, log logrus.FieldLogger) *Recorder {
	return &Recorder{log: log, metrics: newMetrics(), status: api.Status{Policy: policy, DryRun: dryRun, FallbackReason: "starting"}, reasonByVM: map[string]string{}}
}

// Status returns the status fields that the control loop sets. The caller must not modify its slices.
func (r *Recorder) Status() api.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

func (r *Recorder) recordDecisionLocked(message, reason string) {
	r.log.WithField("why", reason).Info(message)
	retained := r.status.Decisions[max(0, len(r.status.Decisions)-maxDecisions+1):]
	r.status.Decisions = append(slices.Clip(retained), api.Decision{Time: time.Now(), Message: message, Reason: reason})
}

// RecordStep updates the status from the result of one engine step.
func (r *Recorder) RecordStep(s model.Snapshot, actions engine.Actions) {
	r.metrics.rejections.Add(float64(len(actions.Rejections)))
	r.mu.Lock()
	defer r.mu.Unlock()
	switch actions.FallbackReason {
	case r.status.FallbackReason:
	case "":
		r.recordDecisionLocked(r.status.DescribeActiveState(), "jobs are running")
	default:
		r.recordDecisionLocked("leaving YARN to itself", actions.FallbackReason)
	}
	for _, rejection := range actions.Rejections {
		r.recordDecisionLocked("refused a proposal", rejection)
	}
	if s.ObservationError != "" && r.status.DegradedReason == "" && actions.FallbackReason == "" {
		r.recordDecisionLocked("leaving some hosts at base", s.ObservationError)
	}
	r.lastStepTime, r.status.DegradedReason = time.Now(), s.ObservationError
	r.status.FallbackReason, r.status.VMs, r.status.PendingApps = actions.FallbackReason, nil, []api.PendingApp{}
	for _, vm := range s.VMs {
		r.status.VMs = append(r.status.VMs, api.VMStatus{VM: vm, ChangeReason: r.reasonByVM[vm.Name]})
	}
	for _, app := range s.Apps {
		if request := app.Request; request.Count > 0 {
			r.status.PendingApps = append(r.status.PendingApps, api.PendingApp{
				App: app.ID, Cluster: app.Cluster, IsAM: request.IsAM, ContainerCount: request.Count, LocalCountByVM: request.NodeLocal, WaitSeconds: app.WaitTime.Seconds(),
			})
		}
	}
}

// RecordVCPUChange implements executor.Recorder.
func (r *Recorder) RecordVCPUChange(target engine.VCPUTarget) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reasonByVM[target.VM] = target.Reason
	r.recordDecisionLocked(fmt.Sprintf("%s set to %d vCPUs", target.VM, target.VCPUs), target.Reason)
}

// RecordResize implements executor.Recorder.
func (r *Recorder) RecordResize(resize engine.Resize) {
	r.metrics.resizes.Inc()
	r.RecordDecision(fmt.Sprintf("%s advertises %d vcores", resize.VM, resize.Size.VCores), resize.Reason)
}

// RecordTransfer implements executor.Recorder.
func (r *Recorder) RecordTransfer(vm string, duration time.Duration) {
	r.metrics.transferSeconds.Observe(duration.Seconds())
	r.log.WithField("seconds", duration.Seconds()).Infof("vCPU transfer to VM %s completed", vm)
}

// RecordOffer implements executor.Recorder.
func (r *Recorder) RecordOffer(app string, offer engine.NodeOffer, allocatedCount int) {
	r.metrics.offers.Inc()
	r.metrics.offeredSlots.Add(float64(offer.ContainerCount))
	r.metrics.allocatedSlots.Add(float64(allocatedCount))
	r.RecordDecision(fmt.Sprintf("%s took %d of %d slots on %s", app, allocatedCount, offer.ContainerCount, offer.VM), offer.Reason)
}

// RecordDecision logs a decision and adds it to the status.
func (r *Recorder) RecordDecision(message, reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recordDecisionLocked(message, reason)
}

// RecordCycle records a cycle that began at startTime, and stores err in the status. Consecutive identical errors are logged once.
func (r *Recorder) RecordCycle(startTime time.Time, err error) {
	r.metrics.cycleSeconds.Observe(time.Since(startTime).Seconds())
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		r.status.Error = ""
		return
	}
	r.metrics.errors.Inc()
	if err.Error() != r.status.Error {
		r.status.Error = err.Error()
		r.log.WithError(err).Error("failed to apply the cycle's actions")
	}
}

// RecordDryRun records actions without applying them. It skips those that the previous cycle also proposed.
func (r *Recorder) RecordDryRun(actions engine.Actions) {
	r.mu.Lock()
	defer r.mu.Unlock()
	previous := r.dryRunMessages
	r.dryRunMessages = map[string]bool{}
	recordAction := func(reason, format string, args ...any) {
		message := "would " + fmt.Sprintf(format, args...)
		r.dryRunMessages[message] = true
		if !previous[message] {
			r.recordDecisionLocked(message, reason)
		}
	}
	for _, n := range actions.NodeChanges {
		recordAction(n.Reason, "have %s %s cluster %s", n.VM, map[bool]string{false: "join", true: "leave"}[n.Decommission], n.Cluster)
	}
	for _, resize := range actions.Cordon {
		recordAction("so that YARN places nothing by itself", "shut %s", resize.VM)
	}
	for _, t := range slices.Concat(actions.Unplug, actions.Plug) {
		recordAction(t.Reason, "set %s to %d vCPUs", t.VM, t.VCPUs)
	}
	for _, offer := range actions.Offers {
		for _, nodeOffer := range offer.NodeOffers {
			recordAction(nodeOffer.Reason, "open %d slots on %s for %s", nodeOffer.ContainerCount, nodeOffer.VM, offer.App.ID)
		}
	}
	for _, resize := range actions.Uncordon {
		recordAction(resize.Reason, "put the NodeManager of %s at %d vcores", resize.VM, resize.Size.VCores)
	}
}

// checkHealth returns an error if the control loop has stalled or the last snapshot was incomplete.
func (r *Recorder) checkHealth() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case time.Since(r.lastStepTime) > livenessTimeout:
		return fmt.Errorf("control loop stalled: no cycle has run within %s", livenessTimeout)
	case r.status.DegradedReason != "":
		return errors.New(r.status.DegradedReason)
	}
	return nil
}
