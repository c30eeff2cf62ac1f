package agent

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"heddle/agent/usage"
	"heddle/agent/vcpu"
	"heddle/internal/agentapi"
	"heddle/internal/config"
)

// guest is the observed and desired state of one VM.
type guest struct {
	config.VM
	state  vcpu.State
	readAt time.Time

	desired agentapi.Target
	// confirmed is true once desired.VCPUs has been requested and then observed.
	confirmed bool
	// reservedVCPUs is the highest count requested since the last confirmation. The guest may apply it at any time.
	reservedVCPUs int

	changing bool
	// lastError is the error of the last attempt to reach desired, and vcpusAtFailure the count observed after it.
	lastError      error
	vcpusAtFailure int
	retryAt        time.Time
}

// countCommittedCores returns the number of host cores unavailable to other VMs. A stopped VM reserves its base count.
func (g *guest) countCommittedCores() int {
	return max(cmp.Or(g.state.Running, g.VCPUs), g.state.Plugged, g.reservedVCPUs)
}

// isSizeUnknown reports whether the VM may be running and its vCPU count has never been read.
func (g *guest) isSizeUnknown() bool {
	return g.state.Err != nil && !errors.Is(g.state.Err, vcpu.ErrStopped) && g.state.Running == 0 && g.state.Plugged == 0
}

func (g *guest) setTarget(target agentapi.Target) {
	if target.VCPUs != g.desired.VCPUs {
		g.desired, g.confirmed, g.lastError = target, false, nil
	}
}

func hasVCPUCount(state vcpu.State, count int) bool {
	return state.Err == nil && state.Running == count && state.Plugged <= count
}

func (g *guest) updateState(state vcpu.State, requestedAt time.Time) {
	if requestedAt.Before(g.readAt) {
		return
	}
	switch {
	case errors.Is(state.Err, vcpu.ErrStopped):
		g.desired = agentapi.Target{VCPUs: g.VCPUs, Reason: "the VM started"}
		g.confirmed, g.reservedVCPUs, g.lastError = false, 0, nil
	case state.Err != nil:
		state.Running, state.Plugged = cmp.Or(state.Running, g.state.Running), cmp.Or(state.Plugged, g.state.Plugged)
	case g.confirmed && !hasVCPUCount(state, g.desired.VCPUs):
		targetSource := "its lease"
		if g.desired.VCPUs == g.VCPUs {
			targetSource = "its base"
		}
		g.confirmed = false
		g.desired.Reason = fmt.Sprintf("drift: it had %d vCPUs, and %s is %d", max(state.Running, state.Plugged), targetSource, g.desired.VCPUs)
	}
	g.state, g.readAt = state, time.Now()
}

func (g *guest) checkAvailable() error {
	if g.state.Err == nil && !g.changing && time.Since(g.readAt) > usage.MaxSampleAge {
		return fmt.Errorf("VM state is stale: no backend response for %s", usage.MaxSampleAge)
	}
	return g.state.Err
}

// needsAttempt reports whether to start a change. A failed one is retried after retryAt, or when the observed count changes.
func (g *guest) needsAttempt() bool {
	return !g.Exclude && !g.confirmed && !g.changing && g.checkAvailable() == nil &&
		(g.lastError == nil || g.state.Running != g.vcpusAtFailure || time.Now().After(g.retryAt))
}

func (g *guest) buildReport() agentapi.VMReport {
	report := agentapi.VMReport{VCPUs: g.state.Running}
	if !g.Exclude && !g.confirmed && !errors.Is(g.state.Err, vcpu.ErrStopped) {
		report.Target = g.desired.VCPUs
	}
	if err := cmp.Or(g.checkAvailable(), g.lastError); err != nil {
		report.Error = err.Error()
	}
	return report
}
