package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"syscall"
	"time"

	"heddle/bench/backend"
	"heddle/bench/experiment"
	"heddle/coordinator/api"
	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/pki"
	"heddle/internal/wait"
)

// DeploymentFile returns the path of the file that the agents and the coordinator read.
func (t *Testbed) DeploymentFile() string { return t.joinPath("heddle.yaml") }

// ApplySetup sets the CPU, link and disk limits, and restarts YARN and Heddle with setup and empty state. HDFS files are preserved.
func (t *Testbed) ApplySetup(ctx context.Context, setup experiment.Setup) error {
	err := errors.Join(t.Unthrottle(ctx), t.resetVCores(ctx), os.RemoveAll(t.CoordinatorDir()), t.writeSiteFiles(setup.Scheduling), config.WriteYAML(t.DeploymentFile(), t.buildDeployment(setup)))
	if err == nil && t.Layout.StorageYARN {
		err = t.resetStorageNodes(ctx, setup.Offload.Policy)
	}
	if err == nil && !t.canKeepYARN(ctx, setup) {
		t.scheduling, err = &setup.Scheduling, t.RestartResourceManagers(ctx, true)
	}
	if err == nil {
		err = t.applyLimits(ctx)
	}
	if err == nil {
		err = t.startAgents(ctx)
	}
	if err == nil && setup.VCores > 0 {
		err = t.overcommitVCores(ctx, setup.VCores)
	}
	if err == nil && t.Layout.PoolVMsPerHost > 0 {
		err = t.distributePoolNodes(ctx, setup)
	}
	if err == nil {
		err = t.WriteProfiles(setup)
	}
	if err == nil && setup.Locality.Policy != "" {
		err = t.StartCoordinator(ctx)
	}
	if err == nil && (setup.Offload.Policy != "" || setup.NeedsJobProfiles()) {
		err = t.waitForStatus(ctx, "the coordinator's first samples", func(s api.Status) error { return backend.CheckReady(setup, s) })
	}
	return err
}

// canKeepYARN reports whether setup needs no ResourceManager restart. It waits for idle clusters, because AMs exit shortly after their jobs finish.
func (t *Testbed) canKeepYARN(ctx context.Context, setup experiment.Setup) bool {
	if !setup.KeepYARN || !reflect.DeepEqual(t.scheduling, &setup.Scheduling) {
		return false
	}
	err := wait.Until(ctx, 15*time.Second, 200*time.Millisecond, func(ctx context.Context) error {
		for _, name := range t.Layout.ClusterNames() {
			if load, err := t.NewYARNClient(name).GetClusterMetrics(ctx); err != nil || load.ContainersAllocated+load.AppsRunning+load.AppsPending > 0 {
				return errors.Join(fmt.Errorf("cluster %s is not idle: %d running applications, %d pending applications, %d allocated containers", name, load.AppsRunning, load.AppsPending, load.ContainersAllocated), err)
			}
		}
		return nil
	})
	if err != nil {
		t.log.Warnf("restarting the ResourceManagers: %v", err)
	}
	return err == nil
}

func (t *Testbed) waitForStatus(ctx context.Context, description string, checkReady func(api.Status) error) error {
	client, err := t.NewCoordinatorClient()
	if err != nil {
		return err
	}
	return t.waitUntil(ctx, description, func(ctx context.Context) error {
		status, err := client.GetStatus(ctx)
		if err != nil {
			return err
		}
		return checkReady(status)
	})
}

func (t *Testbed) buildDeployment(setup experiment.Setup) config.Deployment {
	d := t.Layout.BuildDeployment(setup)
	d.Certificates, d.StateDir, d.Coordinator = t.joinPath("certificates"), t.joinPath("logs"), controlNode+":7470"
	for i, c := range d.Clusters {
		d.Clusters[i] = t.Clusters[c.Name]
		if t.Layout.PoolVMsPerHost > 0 {
			d.Clusters[i].Excludes = t.getExcludeFiles(c.Name)
		}
	}
	if d.Offload != nil {
		d.Offload = t.buildOffloadConfig(setup.Offload)
	}
	for i := range d.Hosts {
		host := &d.Hosts[i]
		host.UplinkInterface = "eth0"
		host.Agent = host.Name + ":7471"
		if t.Layout.PoolVMsPerHost > 0 {
			host.NodeCommand = []string{t.joinPath("bin", "node"), t.joinPath("pool")}
		}
		for j, vm := range host.VMs {
			host.VMs[j].Cgroup = t.getCgroupPath(vm.Name)
		}
	}
	return d
}

func (t *Testbed) startAgents(ctx context.Context) error {
	for _, host := range t.Layout.HostNames() {
		agent, err := t.NewAgentClient(host)
		if err == nil {
			err = t.startHeddleDaemon(ctx, "agent", host)
		}
		if err == nil {
			err = t.waitUntil(ctx, formatProcessName("agent", host), func(ctx context.Context) error {
				_, err := agent.GetReport(ctx)
				return err
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// StartCoordinator starts the coordinator with an empty log, and waits until a status request succeeds.
func (t *Testbed) StartCoordinator(ctx context.Context, options ...string) error {
	if err := os.RemoveAll(t.CoordinatorLogPath); err != nil {
		return err
	}
	if err := t.startHeddleDaemon(ctx, "coordinator", controlNode, options...); err != nil {
		return err
	}
	return t.waitForStatus(ctx, formatProcessName("coordinator", controlNode), func(api.Status) error { return nil })
}

func (t *Testbed) startHeddleDaemon(ctx context.Context, role, node string, options ...string) error {
	return t.startDaemon(ctx, role, node, t.Layout.ClusterNames()[0], append([]string{t.ExecutablePath(), role}, options...)...)
}

// StopCoordinator sends signal to the coordinator, if it is running, and waits for it to exit.
func (t *Testbed) StopCoordinator(ctx context.Context, signal syscall.Signal) error {
	return t.StopDaemon(ctx, "coordinator", controlNode, signal)
}

// NewAgentClient returns a client for host's agent, authenticated with the coordinator's certificate.
func (t *Testbed) NewAgentClient(host string) (*agentapi.Client, error) {
	credentials, err := pki.LoadTLSConfig(t.joinPath("certificates"), pki.Coordinator)
	if err != nil {
		return nil, err
	}
	settings, _ := t.Deployment.FindHost(host)
	return agentapi.NewClient(settings, credentials, t.Dial), nil
}
