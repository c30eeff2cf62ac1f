package sim

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"heddle/bench/record"
	"heddle/bench/workload"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/hadoop/mapreduce"
	spec "heddle/internal/job"
	"heddle/internal/model"
)

const (
	mebibyte = 1 << 20
	// Hadoop's limits for an uber job.
	maxUberMaps, defaultMaxUberBytes = 9, 128 << 20
)

// job is a submission, which runs one application for each of its steps.
type job struct {
	workload.Job
	*simulator
	id     uint64
	steps  []spec.Step
	blocks []*block
	record record.Job

	// finishedSteps counts the completed steps, and input is the next step's input.
	finishedSteps int
	input         []*block
	currentApp    *app
	cpuCost       float64
	ended         bool
}

// loadJobs places the jobs' input blocks, and schedules their arrivals.
func (s *simulator) loadJobs(jobs []workload.Job) {
	dataNodes := map[string][]*node{}
	for _, n := range s.nodes {
		if n.Up && (n.RunsDataNode || !n.InPool) {
			dataNodes[n.Cluster] = append(dataNodes[n.Cluster], n)
		}
	}
	for i, planned := range jobs {
		j := &job{Job: planned, simulator: s, id: uint64(i + 1), record: record.Job{
			Name: planned.Name, Cluster: planned.Cluster, ArrivalSeconds: planned.SubmitOffset.Seconds(), Class: planned.FormatRuntimeClass(), Urgent: planned.Urgent,
		}}
		for _, input := range j.Inputs {
			j.blocks = append(j.blocks, s.placeBlock(input, dataNodes[j.Cluster]))
		}
		s.jobs, s.unfinishedJobs = append(s.jobs, j), s.unfinishedJobs+1
		s.clusters[j.Cluster].remainingJobs++
		s.scheduleAfter(j.SubmitOffset.Seconds(), j.handleArrival)
	}
}

func (j *job) handleArrival() {
	j.activeJobs, j.input = j.activeJobs+1, j.blocks
	j.steps, j.err = workload.BuildSteps(j.ToBenchmark(), spec.BenchmarkPaths{Program: "heddle", Input: "/input", Output: "/output", TempDir: "/scratch"})
	switch {
	case j.err != nil:
	case j.UseQueue:
		j.coordinator.enqueueJob(j)
	default:
		j.startStep(false)
	}
}

// describeJob uses the production queue's code. The storage cluster has the same Hadoop configuration as the others.
func (j *job) describeJob() (model.Job, error) {
	var storage *mapreduce.OffloadTarget
	if e := j.coordinator.engine; e.Offload != nil && j.Cluster == e.OffloadCluster {
		storage = &mapreduce.OffloadTarget{Planner: j.planner, LocateCopies: func([]mapreduce.File) ([]mapreduce.File, error) { return j.listFiles(true), nil }}
	}
	program := spec.Spec{Benchmark: new(j.ToBenchmark())}.GetProgramID()
	accepted := model.Job{ID: j.id, Cluster: j.Cluster, Tag: j.Name, Program: program, Tenant: j.Tenant, Urgent: j.Urgent, AcceptedAt: j.currentTime()}
	return j.planner.DescribeJob(accepted, j.steps, j.listFiles(false), storage)
}

func (j *job) supportsRESTSubmission() bool {
	return j.UseQueue && j.planner.Site.SupportsRESTSubmission(j.steps[j.finishedSteps])
}

// listFiles returns one file per block of j.input, with its index as Path. The Swift copies of an offloaded job have no Blocks.
func (j *job) listFiles(offloaded bool) []mapreduce.File {
	files := make([]mapreduce.File, len(j.input))
	for i, b := range j.input {
		files[i] = mapreduce.File{Path: strconv.Itoa(i), Size: b.bytes, BlockSize: math.MaxInt64}
		if !offloaded {
			files[i].Blocks = []hdfs.Block{{Length: b.bytes, Hosts: b.listReplicaNames()}}
		}
	}
	return files
}

// planSplits uses the production queue's planner for a step that supports REST submission. Any other step has one map per block.
func (j *job) planSplits(offloaded bool) (splits []*split, properties mapreduce.Properties, uber bool) {
	step, settings := j.steps[j.finishedSteps], j.planner.Settings
	if !j.supportsRESTSubmission() {
		for i, b := range j.input {
			splits = append(splits, &split{blocks: j.input[i : i+1], bytes: b.bytes, replicaVMs: b.listReplicaNames()})
		}
		if j.UseQueue {
			step.Properties = j.planner.Site.BuildDriverOverrides(step.Properties, settings)
		}
		return splits, j.planner.Site.WithOverrides(step.Properties), false
	}
	plan, err := j.planner.Site.BuildPlan(step, j.listFiles(offloaded), settings, j.planner.Topology)
	if err != nil {
		j.err = fmt.Errorf("job %s: %w", j.Name, err)
	}
	for _, m := range plan.Maps {
		s := &split{bytes: m.TotalBytes(), replicaVMs: m.VMs}
		for _, fileRange := range m.Ranges {
			i, _ := strconv.Atoi(fileRange.File) // listFiles formats Path with strconv.Itoa.
			s.blocks = append(s.blocks, j.input[i])
		}
		splits = append(splits, s)
	}
	return splits, plan.Properties(), plan.Uber
}

// computeJVMFactor multiplies by the square root of defaultJVMFactor for each of the fast-start and class archive options missing from options.
func (j *job) computeJVMFactor(options string) float64 {
	factor := 1.0
	for _, option := range []string{"TieredStopAtLevel", "SharedArchiveFile"} {
		if !strings.Contains(options, option) {
			factor *= math.Sqrt(j.lookupConstant(defaultJVMFactor))
		}
	}
	return factor
}

func (j *job) newApp(offloaded bool) *app {
	splits, properties, announcedUber := j.planSplits(offloaded)
	amOptions, taskOptions := properties.GetAdminJVMOptions()
	j.appCount++
	a := &app{
		simulator: j.simulator, job: j, yarn: j.clusters[j.Cluster], splits: splits, offloaded: offloaded,
		amCost: j.lookupConstant(amCost) * j.computeJVMFactor(amOptions), taskCost: j.lookupConstant(taskCost) * j.computeJVMFactor(taskOptions),
		heartbeatInterval: max(getFloatProperty(properties, amHeartbeatKey, 1000), 10) / 1000, slowStart: min(getFloatProperty(properties, slowStartKey, 0.05), 1),
		info: model.App{
			ID: fmt.Sprintf("application_0_%04d", j.appCount), Cluster: j.Cluster, MapReduce: true, SubmittedByQueue: j.supportsRESTSubmission(), Uber: announcedUber, Tags: []string{j.Name},
		},
	}
	var bytes int64
	for _, s := range splits {
		bytes, a.info.Splits = bytes+s.bytes, append(a.info.Splits, model.Split{Bytes: s.bytes, VMs: s.replicaVMs})
	}
	a.step = j.EstimateStep(j.steps, j.finishedSteps, bytes)
	// Sorting and reducing a byte is assumed to cost the same as mapping one.
	a.byteCost = j.Constants.LookupCostPerMiB(j.Kind) / mebibyte / (1 + min(float64(a.step.ShuffleBytes)/float64(max(bytes, 1)), 1))
	if a.uber = isPropertyTrue(properties, uberEnableKey) && len(splits) <= maxUberMaps && a.step.ReduceCount <= 1 && float64(bytes) <= getFloatProperty(properties, uberMaxBytesKey, defaultMaxUberBytes); a.uber {
		a.taskCost = j.lookupConstant(uberTaskCost) * j.computeJVMFactor(amOptions)
	}
	if offloaded {
		a.yarn = j.swift.yarn
	}
	return a
}

func (j *job) startStep(offloaded bool) {
	a := j.newApp(offloaded)
	j.currentApp, j.record.Application = a, a.info.ID
	announceApp := func() {
		a.yarn.apps = append(a.yarn.apps, a)
		if a.info.SubmittedByQueue && !offloaded {
			j.coordinator.scheduleImmediateCycle()
		}
	}
	submitApp := func() {
		if a.ended {
			return
		}
		if !a.info.Uber {
			announceApp()
		}
		a.submitted = true
		a.yarn.notifyChange()
	}
	if a.info.Uber {
		announceApp()
	}
	if a.info.SubmittedByQueue {
		j.scheduleAfter(j.lookupConstant(submitDelay), submitApp)
		return
	}
	factor := 1.0
	if j.Setup.Scheduling.StockJVMs {
		factor = j.lookupConstant(defaultJVMFactor)
	}
	j.startActiveOperation(j.addJitter(factor*j.lookupConstant(clientCost)), 1, submitApp, j.clientCPU)
}

func (j *job) finishStep(a *app) {
	for i := 0; i < len(a.splits) && j.finishedSteps == 0 && !a.offloaded; i++ {
		for _, b := range a.splits[i].blocks {
			j.record.Maps = append(j.record.Maps, record.MapTask{VM: a.splits[i].taskNode.Name, ReplicaNodes: b.listReplicaNames()})
		}
	}
	if j.finishedSteps++; j.finishedSteps < len(j.steps) {
		j.input = []*block{{bytes: max(a.step.OutputBytes, 1), replicaNodes: j.blocks[0].replicaNodes}}
		j.startStep(false)
		return
	}
	j.ended, j.record.Finished, j.record.Offloaded, j.unfinishedJobs, j.activeJobs = true, j.now, a.offloaded, j.unfinishedJobs-1, j.activeJobs-1
	j.currentApp, j.steps = nil, nil
	if j.UseQueue {
		j.coordinator.completeJob(j, a)
	}
	y := j.clusters[j.Cluster]
	if y.remainingJobs--; y.remainingJobs == 0 && slices.Contains(j.DepartingClusters, y.name) {
		y.quota.Suspended = true
	}
}
