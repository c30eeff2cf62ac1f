package bench

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/sirupsen/logrus"

	"heddle/bench/backend"
	"heddle/bench/backend/cluster"
	"heddle/bench/backend/testbed"
	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/coordinator/policy"
	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
)

// Backend runs measured trials: a testbed or a deployment. Cluster parameters are the experiment's cluster names.
type Backend interface {
	GetEnvironment() *backend.Environment
	// ApplySetup starts a coordinator with the setup's policies and empty state. It starts none if the setup has no locality policy.
	ApplySetup(context.Context, experiment.Setup) error
	CheckHealth() error
	// NewHDFSWriter returns a writer that stores each file's first replica on vm.
	NewHDFSWriter(cluster, vm string) hdfs.WriteFunc
	NewClientCommand(ctx context.Context, cluster string, argv ...string) (*exec.Cmd, error)
	// StartMeasurement starts measuring CPU time and energy. The returned function adds them to a trial whose Seconds is set.
	StartMeasurement(context.Context) (func(*record.Trial) error, error)
	ReadVCPUChanges(ctx context.Context, after time.Time) ([]agentapi.AuditEntry, error)
}

// runOnTestbed starts one testbed for each concurrent trial, runs groups and stops the testbeds.
func runOnTestbed(ctx context.Context, e experiment.Experiment, o Options, groups []trialGroup) (err error) {
	if e.Testbed.ComputeTotalCores() > float64(runtime.NumCPU()) {
		return fmt.Errorf("the VMs require %.1f cores, available %d: lower testbed.vcpu_share", e.Testbed.ComputeTotalCores(), runtime.NumCPU())
	}
	testbeds, err := testbed.StartConcurrently(ctx, o.TestbedName, e.Concurrency, e.ScaleToConcurrency().Testbed, o.Program, o.Log)
	if err != nil {
		return err
	}
	defer func() {
		o.Log.Info("stopping the testbed")
		err = errors.Join(err, testbed.DestroyConcurrently(testbeds))
	}()
	if e.Storage != nil {
		// The load generator runs in this process.
		release, pinErr := testbeds[0].PinToComputeCPUs()
		if pinErr != nil {
			return pinErr
		}
		defer func() { err = errors.Join(err, release()) }()
	}
	var backends []Backend
	for _, t := range testbeds {
		if e.NeedsHive() {
			if err := t.InstallHive(ctx); err != nil {
				return err
			}
		}
		backends = append(backends, t)
	}
	return runGroups(ctx, e, o, backends, groups, collectTestbedVersions(e, testbeds[0], o.Log))
}

func collectTestbedVersions(e experiment.Experiment, t *testbed.Testbed, log logrus.FieldLogger) map[string]string {
	versions := map[string]string{"hadoop": testbed.HadoopVersion, "java": t.JavaVersion(), "cores": strconv.Itoa(runtime.NumCPU())}
	if e.Testbed.StorageNodeCount > 0 {
		versions["swift"] = testbed.SwiftVersion
	}
	if processors, err := cpu.Info(); err != nil {
		log.Warnf("reading the processor model: %v", err)
	} else if len(processors) > 0 {
		versions["processor"] = processors[0].ModelName
	}
	return versions
}

// runOnCluster runs groups on an existing deployment, and removes the run's files afterwards.
func runOnCluster(ctx context.Context, e experiment.Experiment, o Options, groups []trialGroup, savedTrials []record.Trial) (err error) {
	d, err := config.LoadDeployment(o.DeploymentFile, policy.ListNames())
	if err != nil {
		return err
	}
	e.DeployedVMs = cluster.ListVMs(d)
	if err := validateDeployment(e, d, slices.Concat(groups...), savedTrials).Err(e.Name + ", on " + o.DeploymentFile); err != nil {
		return err
	}
	b, err := cluster.Open(ctx, d, e.Testbed.YARNClusters())
	if err != nil {
		return err
	}
	defer func() {
		o.Log.Info("removing the run's files from the cluster")
		err = errors.Join(err, b.Close(ctx))
	}()
	return runGroups(ctx, e, o, []Backend{b}, groups, map[string]string{"hadoop": b.HadoopVersion}, b.BuildReportNotes()...)
}

// validateDeployment returns the requirements of specs that deployment d does not meet.
func validateDeployment(e experiment.Experiment, d *config.Deployment, specs []trialSpec, savedTrials []record.Trial) (p config.ValidationErrors) {
	p.RequireTrue(e.Testbed.ClusterCount <= len(d.Clusters), "testbed.clusters: is %d, and the deployment has %d", e.Testbed.ClusterCount, len(d.Clusters))
	p.RequireTrue(e.Testbed.PoolVMsPerHost == 0, "testbed.pool: must be 0: only the testbed can redistribute the pool before each trial")
	p.RequireTrue(e.Storage == nil || d.Offload != nil && d.Offload.Cluster == d.Clusters[0].Name, "storage: the deployment requires an offload section for its first cluster")
	for i, name := range e.Testbed.ClusterNames()[:min(e.Testbed.ClusterCount, len(d.Clusters))] {
		c := d.Clusters[i]
		p.RequireTrue(c.Jobs != nil && c.Jobs.Program != "", "cluster %s: jobs.program is required", c.Name)
		p.RequireTrue(e.Workload.Replicas <= len(e.ListClusterVMs(name)), "workload.replicas: cluster %s has only %d VMs", c.Name, len(e.ListClusterVMs(name)))
	}
	for _, arm := range e.Arms {
		if slices.ContainsFunc(specs, func(t trialSpec) bool { return t.arm.Name == arm.Name }) {
			err := cluster.ValidateSetup(d, arm.Setup)
			p.RequireTrue(arm.VCores == 0, "arm %s: vcores would resize the cluster's NodeManagers: remove it, or exclude the arm with --arms", arm.Name)
			p.RequireTrue(err == nil, "arm %s: %v, or exclude the arm with --arms", arm.Name, err)
		}
	}
	isSameVM := func(a record.VM, b experiment.VM) bool { return a.Name == b.Name && a.Host == b.Host }
	p.RequireTrue(len(savedTrials) == 0 || slices.EqualFunc(savedTrials[0].VMs, e.DeployedVMs, isSameVM), "the run directory contains results from different VMs: set --out to a new directory")
	return p
}
