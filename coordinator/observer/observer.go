// Package observer reads YARN, HDFS and the agents into a model.Snapshot. It owns their clients, because each response to a write also updates the observed state.
package observer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"

	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/model"
)

// Pool is the subset of nodepool.Pool that a snapshot includes.
type Pool interface {
	GetQuota(cluster string) model.PoolQuota
	ResolveMembership(vm string, reported *agentapi.Node) agentapi.Node
}

// Observer observes one deployment. Only the control loop may call TakeSnapshot and FindCluster.
type Observer struct {
	Hosts     []*Host
	Clusters  []*Cluster
	Announced *AnnouncedApps

	deployment  *config.Deployment
	pool        Pool
	dryRun      bool
	hostByVM    map[string]*Host
	clusterByVM map[string]*Cluster
	// Leases are renewed only while active is true, so the agents restore node sizes if the coordinator cannot reach YARN.
	active           atomic.Bool
	cpuLimits        atomic.Pointer[map[string]model.CPUShare]
	recordCPUSamples func(vm string, secondsByApp map[string]float64)
}

// New returns an observer without opening any connection.
func New(d *config.Deployment, tlsConfig *tls.Config, pool Pool, recordCPUSamples func(string, map[string]float64), dryRun bool, log logrus.FieldLogger) *Observer {
	o := &Observer{
		Announced: newAnnouncedApps(), deployment: d, pool: pool, dryRun: dryRun, recordCPUSamples: recordCPUSamples,
		hostByVM: map[string]*Host{}, clusterByVM: map[string]*Cluster{},
	}
	o.cpuLimits.Store(new(map[string]model.CPUShare))
	for _, settings := range d.Clusters {
		o.Clusters = append(o.Clusters, newCluster(d, settings, o.Announced, dryRun, log))
	}
	for i, settings := range d.Hosts {
		o.Hosts = append(o.Hosts, newHost(settings, tlsConfig))
		for _, vm := range settings.VMs {
			o.hostByVM[vm.Name] = o.Hosts[i]
		}
	}
	return o
}

// CheckDeployment reads every cluster and agent once. It returns only permanent configuration errors: later cycles retry an unreachable server.
func (o *Observer) CheckDeployment(ctx context.Context) error {
	for _, c := range o.Clusters {
		err := c.refreshState(ctx)
		if settingErr, ok := errors.AsType[yarn.SettingError](err); ok && !settingErr.Transient && !o.pool.GetQuota(c.Name).Suspended {
			return fmt.Errorf("cluster %s: %w", c.Name, err)
		}
	}
	o.pollAgents(ctx, false)
	// Only one process can listen on an address, so comparing addresses prevents two coordinators from controlling the same agents.
	for _, h := range o.Hosts {
		if report, _ := h.GetReport(); !o.dryRun && report.Coordinator != "" && report.Coordinator != o.deployment.Coordinator {
			return fmt.Errorf("agent on %s: coordinator address is %s, expected %s: to change it, stop that coordinator and restart the agents with this deployment file", h.Name, report.Coordinator, o.deployment.Coordinator)
		}
	}
	return nil
}

// FindCluster returns the cluster of vm in the last snapshot.
func (o *Observer) FindCluster(vm string) *Cluster { return o.clusterByVM[vm] }

// TakeSnapshot reads the ResourceManagers and uses the agents' last reports. A failure sets ObservationError and the affected hosts' UnavailableReason.
func (o *Observer) TakeSnapshot(ctx context.Context) model.Snapshot {
	failures := make([]error, len(o.Clusters))
	var group sync.WaitGroup
	for i, c := range o.Clusters {
		group.Go(func() { failures[i] = c.observeWithBackoff(ctx, o.pool.GetQuota(c.Name).Suspended) })
	}
	group.Wait()

	var s model.Snapshot
	clusterFailures := map[string]string{}
	for i, c := range o.Clusters {
		observed := model.Cluster{Name: c.Name, PoolQuota: o.pool.GetQuota(c.Name), HDFS: c.getLatestDetails().hdfs}
		switch {
		case failures[i] == nil:
			observed.MinAllocation, s.Apps = c.limits.MinAllocation, append(s.Apps, c.apps...)
			observed.MaxAllocationVCores, observed.FairScheduler = c.limits.MaxAllocationVCores(), c.limits.IsFair()
			if c.limits.ResizeUnsupportedReason != "" {
				s.ResizeUnsupportedReason = fmt.Sprintf("cluster %s: %s", c.Name, c.limits.ResizeUnsupportedReason)
			}
		case observed.Suspended:
			c.nodes = nil // A suspended cluster's ResourceManager may be stopped.
		default:
			s.ObservationError = fmt.Sprintf("cluster %s: %v", c.Name, failures[i])
			clusterFailures[c.Name] = s.ObservationError
			continue
		}
		s.Clusters = append(s.Clusters, observed)
	}
	for _, h := range o.Hosts {
		report, err := h.GetReport()
		host := model.Host{Name: h.Name, Cores: h.Cores, UplinkBytesPerSecond: float64(h.Uplink) / 8}
		if traffic := report.UplinkBytesPerSecond; traffic != nil {
			host.UplinkUtilization = *traffic / host.UplinkBytesPerSecond
		}
		for _, settings := range h.VMs {
			vm := o.observeVM(h, settings, report.VMs[settings.Name])
			s.VMs, host.UnavailableReason = append(s.VMs, vm), cmp.Or(host.UnavailableReason, clusterFailures[vm.Cluster])
			o.recordCPUSamples(vm.Name, report.Applications[vm.Name])
		}
		h.leaseSuspended.Store(host.UnavailableReason != "")
		// A dry-run coordinator changes nothing that an agent must restore, so it accepts a dry-run agent.
		if bothDryRun := o.dryRun && report.DryRun; err != nil && !bothDryRun {
			s.ObservationError, host.UnavailableReason = err.Error(), err.Error()
		}
		s.Hosts = append(s.Hosts, host)
	}
	return s
}

func (o *Observer) observeVM(h *Host, settings config.VM, report agentapi.VMReport) model.VM {
	vm := model.VM{
		Name: settings.Name, Host: h.Name, Cluster: settings.Cluster, Base: settings.BaseResources(), DiskBytesPerSecond: float64(settings.Disk), InPool: settings.Pool,
		Excluded: settings.Exclude,
		// Default to the base count: a disconnected agent restores it on lease expiry.
		VCPUs: cmp.Or(report.VCPUs, settings.VCPUs), CPUUsage: report.CPU, SupportsCPULimits: report.SupportsCPULimits,
	}
	vm.MinVCPUs, vm.MaxVCPUs = h.getVCPURange(settings, report)
	if vm.InPool {
		member := o.pool.ResolveMembership(vm.Name, report.Node)
		vm.Cluster, vm.RunsDataNode, vm.Decommissioning = member.Cluster, member.RunsDataNode, member.Decommissioning
	}
	if i := slices.IndexFunc(o.Clusters, func(c *Cluster) bool { return c.Name == vm.Cluster }); i >= 0 {
		o.clusterByVM[vm.Name] = o.Clusters[i]
		o.Clusters[i].populateNodeFields(&vm)
	}
	return vm
}
