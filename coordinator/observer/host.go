package observer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/model"
	"heddle/internal/rest"
	"heddle/internal/wait"
)

// MaxReportAge is below the minimum lease duration, so the coordinator falls back before a disconnected agent's lease expires.
const MaxReportAge = 3 * time.Second

// Host is the client and cached report of one host's agent.
type Host struct {
	config.Host
	agent *agentapi.Client
	// leaseSuspended is true while a ResourceManager of its VMs is unreachable. The agent may still reach it, and restores the sizes on lease expiry.
	leaseSuspended atomic.Bool

	mu         sync.Mutex
	lastReport hostReport
	// backoffUntil is keyed by VM name. Retrying a failed vCPU change immediately would repeatedly cordon and uncordon the nodes.
	backoffUntil map[string]time.Time
}

type hostReport struct {
	agentapi.Report
	receiveTime time.Time
	err         error
}

func newHost(settings config.Host, tlsConfig *tls.Config) *Host {
	return &Host{Host: settings, agent: agentapi.NewClient(settings, tlsConfig, nil), backoffUntil: map[string]time.Time{}}
}

// callAgent does not hold h.mu during sendRequest, so that a slow vCPU change never blocks a lease renewal.
func (h *Host) callAgent(ctx context.Context, sendRequest func(context.Context) (agentapi.Report, error)) error {
	ctx, cancel := context.WithTimeout(ctx, MaxReportAge)
	defer cancel()
	start := time.Now()
	report, err := sendRequest(ctx)
	h.mu.Lock()
	defer h.mu.Unlock()
	status, isStatusError := errors.AsType[*rest.StatusError](err)
	switch {
	case isStatusError && status.Code == http.StatusConflict: // The agent rejected the request, so lastReport is still valid.
	case err != nil && !errors.Is(err, agentapi.ErrInProgress):
		h.lastReport = hostReport{receiveTime: time.Now(), err: err}
	case start.After(h.lastReport.receiveTime) || (h.lastReport.err == nil && report.Sequence > h.lastReport.Sequence):
		h.lastReport = hostReport{Report: report, receiveTime: time.Now()}
	}
	return err
}

// getVCPURange returns the vCPU range that a policy may assign to vm: only the current count if vm is excluded, has an error or is in backoff.
func (h *Host) getVCPURange(vm config.VM, report agentapi.VMReport) (minVCPUs, maxVCPUs int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if currentVCPUs := cmp.Or(report.VCPUs, vm.VCPUs); vm.Exclude || report.Error != "" || time.Now().Before(h.backoffUntil[vm.Name]) {
		return currentVCPUs, currentVCPUs
	}
	return vm.MinVCPUs, vm.MaxVCPUs
}

// GetReport returns the last report. It returns an error after a failed call, because the agent may have applied the change.
func (h *Host) GetReport() (agentapi.Report, error) {
	h.mu.Lock()
	latest := h.lastReport
	h.mu.Unlock()
	switch {
	case latest.err != nil:
		return agentapi.Report{}, fmt.Errorf("agent on %s: %w", h.Name, latest.err)
	case time.Since(latest.receiveTime) > MaxReportAge:
		return agentapi.Report{}, fmt.Errorf("agent on %s: no report received within %s", h.Name, MaxReportAge)
	case latest.DryRun:
		// A dry-run agent would not restore node sizes if the coordinator crashed.
		return latest.Report, fmt.Errorf("agent on %s: it is in a dry run", h.Name)
	}
	return h.applyPendingTargets(latest.Report)
}

// applyPendingTargets reports a VM with a pending non-base target as having that target, and returns an error that triggers the fallback.
// The coordinator then reverts the change, and starts no container on a vCPU that is being transferred.
func (h *Host) applyPendingTargets(report agentapi.Report) (_ agentapi.Report, err error) {
	report.VMs = maps.Clone(report.VMs)
	for _, settings := range h.VMs {
		if vm := report.VMs[settings.Name]; vm.Target != 0 && vm.Target != settings.VCPUs {
			err = fmt.Errorf("agent on %s: VM %s has not reached its target of %d vCPUs", h.Name, settings.Name, vm.Target)
			vm.VCPUs = vm.Target
			report.VMs[settings.Name] = vm
		}
	}
	return report, err
}

const agentPollInterval = time.Second

// StartAgentPolling polls each agent, which also renews its lease, until ctx is canceled.
func (o *Observer) StartAgentPolling(ctx context.Context, background *sync.WaitGroup) {
	for _, h := range o.Hosts {
		background.Go(func() {
			wait.RunPeriodically(ctx, agentPollInterval, func() { o.pollAgent(ctx, h, o.active.Load()) })
		})
	}
}

// UpdateLeases sets whether polls renew the leases, and with which cpuLimits. On activation or a change of
// cpuLimits, it blocks until the reachable agents have responded.
func (o *Observer) UpdateLeases(ctx context.Context, active bool, cpuLimits map[string]model.CPUShare) {
	wasActive, previousLimits := o.active.Swap(active), o.cpuLimits.Swap(&cpuLimits)
	if active && !wasActive || !maps.Equal(*previousLimits, cpuLimits) {
		o.pollAgents(ctx, true)
	}
}

func (o *Observer) pollAgent(ctx context.Context, h *Host, renewLease bool) {
	sendRequest := h.agent.GetReport
	if renewLease && !h.leaseSuspended.Load() {
		lease := agentapi.Lease{Shares: *o.cpuLimits.Load(), KeepsMemory: o.deployment.GatePolicy() == ""}
		sendRequest = func(ctx context.Context) (agentapi.Report, error) { return h.agent.RenewLease(ctx, lease) }
	}
	_ = h.callAgent(ctx, sendRequest) // GetReport returns the stored error.
}

func (o *Observer) pollAgents(ctx context.Context, renewLease bool) {
	var group sync.WaitGroup
	for _, h := range o.Hosts {
		if _, err := h.GetReport(); err != nil && renewLease {
			continue // The host's polling goroutine retries.
		}
		group.Go(func() { o.pollAgent(ctx, h, renewLease) })
	}
	group.Wait()
}

// FindHostName returns the name of the host of vm.
func (o *Observer) FindHostName(vm string) string { return o.hostByVM[vm].Name }

// SetVCPUs sends target to the agent of vm and stores its report. After an error, snapshots fix the VM's vCPU count for locality.max_wait.
func (o *Observer) SetVCPUs(ctx context.Context, vm string, target agentapi.Target) error {
	h := o.hostByVM[vm]
	err := h.callAgent(ctx, func(ctx context.Context) (agentapi.Report, error) { return h.agent.SetVCPUs(ctx, vm, target) })
	if err != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.backoffUntil[vm] = time.Now().Add(o.deployment.Locality.MaxWait)
	}
	return err
}
