// Package agent is the daemon on each physical host. It reports usage and block locations, sets vCPU
// counts, and reverts every change when the coordinator's lease expires.
package agent

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"heddle/agent/cpulimit"
	"heddle/agent/usage"
	"heddle/agent/vcpu"
	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/linux/cgroup"
	"heddle/internal/model"
	"heddle/internal/pki"
	"heddle/internal/rest"
	"heddle/internal/wait"
)

const sampleInterval = time.Second

type clusterClients struct {
	name string
	yarn *yarn.Client
	hdfs *hdfs.Client
}

// Agent serves one host.
type Agent struct {
	deployment  *config.Deployment
	clusters    []clusterClients
	vcpuManager *vcpuManager
	pool        *poolController
	cpuLimiters map[string]*cpulimit.VM
	sampler     usage.Sampler
	meter       *usage.Meter
	uplink      *usage.Uplink
	dryRun      bool
	log         logrus.FieldLogger
	// stopTimeout is the maximum wait at shutdown for guests to reach their base vCPU count.
	stopTimeout time.Duration
	// restoresMemory is true if the deployment has a GatePolicy, or any lease had KeepsMemory set to false.
	restoresMemory atomic.Bool

	mu          sync.Mutex
	leaseExpiry time.Time
	// atBase is false from a lease renewal until every VM's target is its base count and the NodeManager sizes are restored.
	atBase   bool
	stopping bool
	// shares is keyed by application ID, and expires with the lease.
	shares map[string]model.CPUShare
}

// New returns the agent for host. If dryRun is true, it writes only to log.
func New(d *config.Deployment, host config.Host, backend vcpu.Backend, dryRun bool, log logrus.FieldLogger) *Agent {
	if dryRun {
		backend, log = vcpu.NewDryRun(backend), log.WithField("dry_run", true)
	}
	audit := newAuditLog(filepath.Join(d.StateDir, agentapi.GetAuditFileName(host.Name)), dryRun, log)
	a := &Agent{deployment: d, vcpuManager: newVCPUManager(host, backend, audit, log), dryRun: dryRun, log: log, stopTimeout: 30 * time.Second}
	a.pool, a.cpuLimiters, a.meter = newPoolController(d, host, log), newCPULimiters(d, host, dryRun, log), usage.NewMeter("/", host, a.computeCPUUtilization)
	a.uplink = usage.NewUplink(host.UplinkInterface)
	a.restoresMemory.Store(d.GatePolicy() != "")
	for _, c := range d.Clusters {
		clients := clusterClients{c.Name, yarn.NewClient(c, nil), hdfs.NewClient(c, nil)}
		clients.yarn.Log = log
		a.clusters = append(a.clusters, clients)
	}
	return a
}

// getBaseSizes returns the base size of each of this host's VMs in cluster c. transient lists those that are pool nodes.
func (a *Agent) getBaseSizes(c clusterClients) (sizes map[string]model.Resources, transient []string) {
	sizes = map[string]model.Resources{}
	for _, vm := range a.vcpuManager.host.VMs {
		if node := a.pool.getNode(vm.Name); node != nil && node.Cluster == c.name {
			vm.Cluster, transient = c.name, append(transient, vm.Name)
		}
		if vm.Cluster == c.name {
			sizes[vm.Name] = vm.BaseResources()
		}
	}
	return sizes, transient
}

// restoreSizes resets this host's NodeManagers in cluster c to their base size. It skips excluded VMs, and sets memory only if restoresMemory is true.
func (a *Agent) restoreSizes(ctx context.Context, c clusterClients) error {
	sizes, transient := a.getBaseSizes(c)
	for _, vm := range a.vcpuManager.host.VMs {
		if vm.Exclude {
			delete(sizes, vm.Name)
		} else if _, member := sizes[vm.Name]; member && !a.restoresMemory.Load() {
			sizes[vm.Name] = model.Resources{VCores: vm.VCPUs}
		}
	}
	switch {
	case len(sizes) == 0:
		return nil
	case a.dryRun:
		a.log.WithField("sizes", sizes).Info("dry run: skipped restoring NodeManager base sizes")
		return nil
	}
	return c.yarn.RestoreNodeSizes(ctx, sizes, transient...)
}

// computeCPUUtilization returns the fraction of host cores used by running VMs, or nil if any VM's usage is unknown.
func (a *Agent) computeCPUUtilization() *float64 {
	busyVCPUs, report := 0.0, a.vcpuManager.buildReport()
	sample := a.sampler.GetLatestSample(time.Now())
	for name, vm := range report.VMs {
		if sample.VMs[name] != nil {
			busyVCPUs += *sample.VMs[name]
		} else if vm.VCPUs > 0 || vm.Target > 0 {
			return nil
		}
	}
	return new(busyVCPUs / float64(a.vcpuManager.host.Cores))
}

// Run serves on listener until ctx is canceled. It restores VMs and NodeManagers to their base size at startup and shutdown.
func (a *Agent) Run(ctx context.Context, listener net.Listener) error {
	tlsConfig, err := pki.LoadTLSConfig(a.deployment.Certificates, pki.NewAgentIdentity(a.vcpuManager.host.Name))
	if err = errors.Join(err, a.pool.loadState()); err != nil {
		return err
	}
	unlimited := new(unlimitedCgroups)
	if !a.dryRun {
		if unlimited, err = recordUnlimitedCgroups(a.deployment.StateDir, cgroup.Mount, a.vcpuManager.host); err != nil {
			return err
		}
	}
	// changeCtx outlives ctx, so that sampling and vCPU changes continue until restoreOnShutdown returns.
	changeCtx, cancelChanges := context.WithCancel(context.WithoutCancel(ctx))
	ctx, stop := context.WithCancel(ctx)
	a.vcpuManager.sampleGuests(changeCtx)
	a.vcpuManager.waitForAttempts(responseTimeout, a.vcpuManager.vmNames...)
	var samplerGroup, workerGroup sync.WaitGroup
	samplerGroup.Go(func() {
		var failures wait.FailureLogger
		wait.RunPeriodically(changeCtx, sampleInterval, func() {
			states := a.vcpuManager.sampleGuests(changeCtx)
			err := errors.Join(a.sampler.RecordSample(time.Now(), states), a.uplink.SampleCounters(time.Now()))
			failures.LogFirstError(a.log, err, "cannot read the host's CPU, memory or network counters")
		})
	})
	workerGroup.Go(func() { a.watchLease(ctx, changeCtx) })
	workerGroup.Go(func() {
		if err := a.meter.Run(ctx, a.log); err != nil {
			a.log.WithError(err).Warn("energy metering disabled: cannot read the configured power source")
		}
	})
	if len(a.cpuLimiters) > 0 {
		workerGroup.Go(func() { a.enforceCPUShares(ctx) })
	}
	a.log.WithField("address", listener.Addr()).Info("agent serving")
	err = rest.ServeTLS(ctx, listener, tlsConfig, a.buildHandler(changeCtx))
	stop()
	workerGroup.Wait()

	err = errors.Join(err, a.restoreOnShutdown(changeCtx))
	cancelChanges()
	samplerGroup.Wait()
	a.vcpuManager.attempts.Wait()
	return errors.Join(err, unlimited.removeQuotas())
}
