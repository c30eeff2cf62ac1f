package experiment

import (
	"fmt"
	"slices"
	"time"

	"heddle/bench/record"
	"heddle/bench/workload"
	"heddle/coordinator/policy"
	"heddle/internal/config"
)

const maxVCores, maxLoadSeconds = 64, 3600

func (e Experiment) validateFields(checkSimulated func(Scheduling) error) config.ValidationErrors {
	var p config.ValidationErrors
	p.RequireName("name", e.Name, map[string]bool{})
	p.RequireTrue(e.Repeats >= 1 && e.Repeats <= MaxRepeats, "repeats: must be from 1 to %d", MaxRepeats)
	p.RequireTrue(e.StallTimeout >= time.Second, "stall_limit: must be at least 1s")
	errorCount := len(p)
	e.Testbed.Validate(&p)
	if len(p) == errorCount {
		clusters := e.Testbed.ClusterNames()
		minVMCount := len(e.Testbed.ListClusterVMs(clusters[len(clusters)-1]))
		p.RequireTrue(e.Workload.Replicas >= 1 && (e.Workload.Replicas <= minVMCount || e.Engine == record.BackendCluster), "workload.replicas: must be from 1 to a cluster's %d VMs", minVMCount)
		for i, group := range e.Workload.Jobs {
			p.RequireChoice(fmt.Sprintf("workload.jobs[%d].cluster", i), group.Cluster, clusters...)
		}
		for i, name := range e.DepartingClusters {
			p.RequireChoice(fmt.Sprintf("leavers[%d]", i), name, clusters...)
		}
	}
	e.Workload.Validate(&p)
	e.validateJobRequirements(&p)
	p.RequireTrue((e.Storage != nil) == e.Testbed.StorageYARN, "storage and testbed.storage_yarn must be set together")
	if e.Storage != nil {
		e.Storage.validateFields(&p)
	}
	p.RequireTrue(len(e.Arms) > 0, "arms: at least one arm is required")
	names := map[string]bool{}
	for i, arm := range e.Arms {
		keyPath := fmt.Sprintf("arms[%d]", i)
		p.RequireName(keyPath, arm.Name, names)
		e.validateArm(&p, keyPath, arm)
		if e.Testbed.Simulated {
			err := checkSimulated(arm.Scheduling)
			p.RequireTrue(err == nil, "%s: %v", keyPath, err)
		}
	}
	p.RequireTrue(!e.Testbed.Simulated || !e.NeedsHive(), "workload.jobs: the simulator does not model Hive: use the kinds without hive-")
	if len(p) == 0 {
		e.validateSweep(&p, checkSimulated)
	}
	return p
}

func (e Experiment) validateArm(p *config.ValidationErrors, keyPath string, arm Arm) {
	p.RequireTrue(arm.MaxRepeats >= 0, "%s.max_repeats: must not be negative", keyPath)
	p.RequireTrue(arm.SpareCores >= 0, "%s.spare_cores: must not be negative", keyPath)
	p.RequireTrue(arm.VCores >= 0 && arm.VCores <= maxVCores, "%s.vcores: must be from 1 to %d", keyPath, maxVCores)
	p.RequireTrue(arm.VCores == 0 || arm.Locality.Policy == "" && e.Testbed.PoolVMsPerHost == 0, "%s.vcores: cannot be combined with locality.policy or testbed.pool, which also set node sizes", keyPath)
	p.RequireTrue(arm.VCores == 0 || !e.Testbed.Simulated, "%s.vcores: the simulator does not model a static overcommit", keyPath)
	p.RequireTrue(arm.Scheduling.MaxAMShare >= 0 && arm.Scheduling.MaxAMShare <= 1, "%s.master_share: must be from 0 to 1", keyPath)
	p.RequireTrue(arm.Locality.Policy != "" || arm.Locality == config.Locality{}, "%s.locality.policy: is required when other locality keys are set", keyPath)
	p.RequireTrue(arm.Locality.Policy != "" || !arm.UseQueue, "%s.queue: requires locality.policy, because the queue runs in the coordinator", keyPath)
	arm.Locality.ValidateSettings(p, keyPath+".locality", policy.ListNames())
	p.RequireTrue(arm.Offload.Policy == "" || arm.UseQueue && e.Storage != nil, "%s.offload: requires queue and the experiment's storage section", keyPath)
	p.RequireTrue(arm.Offload.SLA == 0 && arm.Offload.Model == "", "%s.offload: only policy may be set: the SLA is storage.sla, and the model is trained or passed with --model", keyPath)
	arm.Offload.ValidatePolicy(p, keyPath+".offload", policy.ListNames())
	arm.ValidatePolicies(p, keyPath+".", policy.ListNames())
	p.RequireTrue(arm.UseQueue || !arm.NeedsJobProfiles(), "%s: fairshare, colocate and ordering require queue", keyPath)
	p.RequireTrue(arm.JobKind == "" || slices.ContainsFunc(e.Workload.Jobs, func(g workload.Group) bool { return g.Kind == arm.JobKind }), "%s.only: the workload has no %q jobs", keyPath, arm.JobKind)
	p.RequireTrue(arm.ShrinkNodeCount == 0 || arm.Fairshare.Policy != "" && arm.ShrinkNodeCount > 0 && arm.ShrinkNodeCount*e.Testbed.ClusterCount <= e.Testbed.PoolVMsPerHost*e.Testbed.HostCount,
		"%s.shrink: requires a fairshare policy, and must be from 1 to the number of pool nodes per cluster", keyPath)
}

// validateJobRequirements adds an error to p for each job group whose YARN queue or Spark requirement is not met.
func (e Experiment) validateJobRequirements(p *config.ValidationErrors) {
	for i, group := range e.Workload.Jobs {
		p.RequireTrue(group.Queue == "" || slices.Contains(e.Testbed.Queues, group.Queue), "workload.jobs[%d].queue: %q is not in testbed.queues %v", i, group.Queue, e.Testbed.Queues)
		if !workload.IsSparkKind(group.Kind) {
			continue
		}
		if e.Testbed.Simulated {
			p.RequireTrue(false, "workload.jobs[%d].kind: the simulator does not model Spark, which %s needs", i, group.Kind)
			continue
		}
		p.RequireTrue(e.Testbed.Spark, "workload.jobs[%d].kind: %s needs testbed.spark: true", i, group.Kind)
		p.RequireTrue(group.ExecutorCores <= e.Testbed.VCPUs || e.Engine == record.BackendCluster,
			"workload.jobs[%d].executor_cores: %d exceeds testbed.vcpus, %d", i, group.ExecutorCores, e.Testbed.VCPUs)
		p.RequireTrue(group.Idle < e.StallTimeout, "workload.jobs[%d].idle: %s must be below stall_limit, %s", i, group.Idle, e.StallTimeout)
		for _, arm := range e.Arms {
			p.RequireTrue(!arm.UseQueue || arm.JobKind != "" && arm.JobKind != group.Kind,
				"workload.jobs[%d].kind: %s runs only with spark-submit, and arm %s has queue: true", i, group.Kind, arm.Name)
		}
	}
}

func (s StorageLoad) validateFields(p *config.ValidationErrors) {
	p.RequireTrue(len(s.Load) >= 1 && len(s.Load) <= maxLoadSeconds, "storage.load: must list from 1 to %d fractions of Swift's capacity, such as [0.4]", maxLoadSeconds)
	p.RequireTrue(len(s.ReadPercents) >= 1 && len(s.ReadPercents) <= 10, "storage.reads: must list from 1 to 10 percentages, such as [90, 70, 50]")
	for i, load := range s.Load {
		p.RequireTrue(load > 0 && load <= 2, "storage.load[%d]: must be above 0 and at most 2", i)
	}
	for i, percent := range s.ReadPercents {
		p.RequireTrue(percent >= 1 && percent <= 100, "storage.reads[%d]: must be from 1 to 100", i)
	}
	p.RequireTrue(s.SLA >= time.Millisecond, "storage.sla: must be at least 1ms")
}
