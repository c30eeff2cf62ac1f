package agent

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"heddle/agent/vcpu"
	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/rest"
)

// vcpuManager is the only writer of a host's vCPU counts. mu is never held during a backend call.
type vcpuManager struct {
	host    config.Host
	backend vcpu.Backend
	audit   *auditLog
	log     logrus.FieldLogger
	// confirmTimeout is the time a guest has to apply a request before the attempt fails.
	confirmTimeout time.Duration
	attempts       sync.WaitGroup

	mu             sync.Mutex
	guests         map[string]*guest
	vmNames        []string
	reportSequence uint64
	// attemptDone is closed and replaced whenever an attempt finishes.
	attemptDone chan struct{}
}

func newVCPUManager(host config.Host, backend vcpu.Backend, audit *auditLog, log logrus.FieldLogger) *vcpuManager {
	c := &vcpuManager{
		host: host, backend: backend, audit: audit, log: log, confirmTimeout: 5 * time.Second,
		guests: map[string]*guest{}, attemptDone: make(chan struct{}),
	}
	for _, vm := range host.VMs {
		c.vmNames = append(c.vmNames, vm.Name)
		c.guests[vm.Name] = &guest{VM: vm, desired: agentapi.Target{VCPUs: vm.VCPUs, Reason: "the agent started"}}
	}
	return c
}

// sampleGuests reads every VM's state, and starts reconciling those that differ from their target.
func (c *vcpuManager) sampleGuests(ctx context.Context) map[string]vcpu.State {
	requestedAt := time.Now()
	states := c.readStates(ctx, c.vmNames...)
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, state := range states {
		g := c.guests[name]
		if g.changing || ctx.Err() != nil {
			continue
		}
		wasUsable := g.state.Err == nil
		g.updateState(state, requestedAt)
		if wasUsable && g.state.Err != nil {
			c.log.WithError(g.state.Err).Warnf("VM %s is unavailable: cannot read or set its vCPU count", name)
		}
	}
	c.reconcileGuests(ctx)
	return states
}

func (c *vcpuManager) requestTarget(ctx context.Context, name string, target agentapi.Target) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	newRequestError := func(code int, format string, args ...any) error {
		return rest.RequestError{Code: code, Reason: fmt.Sprintf(format, args...)}
	}
	g := c.guests[name]
	switch {
	case g == nil:
		return newRequestError(http.StatusNotFound, "VM %q not found on host %s", name, c.host.Name)
	case g.Exclude:
		return newRequestError(http.StatusUnprocessableEntity, "VM %s has exclude: true in the deployment file", name)
	case target.VCPUs < g.MinVCPUs || target.VCPUs > g.MaxVCPUs:
		return newRequestError(http.StatusUnprocessableEntity, "VM %s: requested %d vCPUs, allowed range is %d to %d", name, target.VCPUs, g.MinVCPUs, g.MaxVCPUs)
	case g.checkAvailable() != nil:
		return newRequestError(http.StatusConflict, "%s: %v", name, g.checkAvailable())
	}
	if err := c.checkHostCapacity(g, target.VCPUs); err != nil {
		return newRequestError(http.StatusConflict, "%v", err)
	}
	g.setTarget(target)
	g.reservedVCPUs = max(g.reservedVCPUs, target.VCPUs)
	c.reconcileGuests(ctx)
	return nil
}

// checkHostCapacity returns an error if the host cannot allocate count vCPUs to g. A count within its committed cores always passes.
func (c *vcpuManager) checkHostCapacity(g *guest, count int) error {
	if count <= g.countCommittedCores() {
		return nil
	}
	total := count - g.countCommittedCores()
	for _, other := range c.guests {
		if other.isSizeUnknown() {
			return fmt.Errorf("host %s: cannot compute free cores: vCPU count of VM %s is unknown", c.host.Name, other.Name)
		}
		total += other.countCommittedCores()
	}
	if total > c.host.Cores {
		return fmt.Errorf("host %s: requested total of %d vCPUs exceeds %d cores", c.host.Name, total, c.host.Cores)
	}
	return nil
}

// restoreBaseline sets every VM's target to its base count. An increase is deferred until another VM releases the cores.
func (c *vcpuManager) restoreBaseline(ctx context.Context, reason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range c.guests {
		g.setTarget(agentapi.Target{VCPUs: g.VCPUs, Reason: reason})
	}
	c.reconcileGuests(ctx)
}

func (c *vcpuManager) waitForAttempts(maxWait time.Duration, names ...string) {
	timeout := time.After(maxWait)
	for {
		c.mu.Lock()
		attemptDone := c.attemptDone
		changing := slices.ContainsFunc(names, func(name string) bool { return c.guests[name].changing })
		c.mu.Unlock()
		if !changing {
			return
		}
		select {
		case <-attemptDone:
		case <-timeout:
			return
		}
	}
}

func (c *vcpuManager) buildReport() agentapi.Report {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reportSequence++
	report := agentapi.Report{Sequence: c.reportSequence, VMs: make(map[string]agentapi.VMReport, len(c.guests))}
	for name, g := range c.guests {
		report.VMs[name] = g.buildReport()
	}
	return report
}
