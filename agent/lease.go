package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"heddle/agent/cpulimit"
	"heddle/internal/config"
	"heddle/internal/linux/cgroup"
	"heddle/internal/model"
	"heddle/internal/wait"
)

const restoreTimeout = 5 * time.Second

// renewLeaseIf extends the lease if accept returns nil. It holds a.mu, so the lease cannot expire in between.
func (a *Agent) renewLeaseIf(accept func() error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopping {
		return errors.New("cannot renew the lease: the agent is shutting down")
	}
	if err := accept(); err != nil {
		return err
	}
	a.leaseExpiry, a.atBase = time.Now().Add(a.deployment.Lease), false
	return nil
}

func (a *Agent) watchLease(ctx, changeCtx context.Context) {
	var failures wait.FailureLogger
	wait.RunPeriodically(ctx, sampleInterval, func() {
		err := a.restoreIfLeaseExpired(ctx, changeCtx, "the coordinator's lease ran out")
		if ctx.Err() == nil {
			failures.LogFirstError(a.log, err, "cannot restore NodeManager base sizes; retrying every "+sampleInterval.String())
		}
	})
}

func (a *Agent) restoreIfLeaseExpired(ctx, changeCtx context.Context, reason string) (err error) {
	a.mu.Lock()
	expiry := a.leaseExpiry
	if a.atBase || time.Now().Before(expiry) {
		a.mu.Unlock()
		return nil
	}
	a.vcpuManager.restoreBaseline(changeCtx, reason)
	a.mu.Unlock()
	// Restore vCPUs before YARN allocates containers on them, but delay jobs by at most responseTimeout.
	a.vcpuManager.waitForAttempts(responseTimeout, a.vcpuManager.vmNames...)

	a.mu.Lock()
	renewed := !a.leaseExpiry.Equal(expiry)
	a.mu.Unlock()
	if renewed {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, restoreTimeout)
	defer cancel()
	// Restore clusters concurrently, so that one unresponsive ResourceManager does not leave other clusters' nodes cordoned.
	var restoreGroup errgroup.Group
	for _, c := range a.clusters {
		restoreGroup.Go(func() error { return a.restoreSizes(ctx, c) })
	}
	err = restoreGroup.Wait()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.atBase = err == nil && a.leaseExpiry.Equal(expiry)
	return err
}

// restoreOnShutdown expires the lease, and returns an error for each VM that is not at its base count within stopTimeout.
func (a *Agent) restoreOnShutdown(changeCtx context.Context) error {
	a.mu.Lock()
	a.leaseExpiry, a.stopping = time.Time{}, true
	a.mu.Unlock()
	err := a.restoreIfLeaseExpired(changeCtx, changeCtx, "the agent stopped")
	// Poll the report instead of calling waitForAttempts: an unresponsive VM has no attempt in progress yet.
	return errors.Join(err, wait.Until(changeCtx, a.stopTimeout, confirmInterval, func(context.Context) (err error) {
		report := a.vcpuManager.buildReport()
		for _, name := range a.vcpuManager.vmNames {
			if vm := report.VMs[name]; vm.Target != 0 {
				err = errors.Join(err, fmt.Errorf("VM %s: base count of %d vCPUs not confirmed, last observed %d", name, vm.Target, vm.VCPUs))
			}
		}
		return err
	}))
}

func newCPULimiters(d *config.Deployment, host config.Host, dryRun bool, log logrus.FieldLogger) map[string]*cpulimit.VM {
	vms := map[string]*cpulimit.VM{}
	for _, vm := range host.VMs {
		if d.NeedsCPULimits() && vm.Cgroup != "" && !dryRun {
			vms[vm.Name] = cpulimit.New(cgroup.NewGroup(cgroup.Mount, vm.Cgroup), host.VCPUShare, log.WithField("vm", vm.Name))
		}
	}
	return vms
}

// enforceCPUShares applies a.shares while the lease is valid, and removes all limits when ctx is canceled.
func (a *Agent) enforceCPUShares(ctx context.Context) {
	applyShares := func() {
		var leasedShares map[string]model.CPUShare
		a.mu.Lock()
		if ctx.Err() == nil && time.Now().Before(a.leaseExpiry) {
			leasedShares = a.shares
		}
		a.mu.Unlock()
		report := a.vcpuManager.buildReport()
		for name, vm := range a.cpuLimiters {
			vm.ApplyShares(time.Now(), report.VMs[name].VCPUs, leasedShares)
		}
	}
	wait.RunPeriodically(ctx, cpulimit.Interval, applyShares)
	applyShares()
}
