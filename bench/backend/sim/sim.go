// Package sim is a deterministic discrete-event model of hosts, HDFS, YARN, MapReduce and Swift. It runs the production
// engine, and implements no policy itself.
package sim

import (
	"context"
	"math/rand/v2"
	"time"

	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/bench/workload"
	"heddle/coordinator/policy/offload"
	"heddle/coordinator/policy/profile"
	"heddle/internal/config"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/model"
)

// Trial is the configuration of one simulated trial.
type Trial struct {
	Constants Constants
	Layout    experiment.Layout
	Setup     experiment.Setup
	// PlanJobs generates the workload, given the pool nodes that run a DataNode.
	PlanJobs func(poolDataNodes []experiment.VM) []workload.Job
	// Replicas is the replica count of each block, limited to the DataNode count.
	Replicas int
	UseQueue bool
	// ShrinkNodeCount is the number of nodes that the first cluster releases at the start. DepartingClusters are suspended after their last job.
	ShrinkNodeCount   int
	DepartingClusters []string
	// StorageLoad is nil if the trial has no Swift.
	StorageLoad *StorageLoad
	Model       offload.Model
	// Seed and Repeat seed the random variation between two runs of the same jobs.
	Seed, Repeat uint64
	StallTimeout time.Duration
}

// Result is a trial's record, with the profiles and offload samples that its coordinator collected.
type Result struct {
	record.Trial
	Profiles *profile.Store
	Samples  []offload.Sample
}

// simulator holds the state of one trial.
type simulator struct {
	clock
	Trial
	random *rand.Rand
	// nodes are the VMs, in the layout's order.
	nodes       []*node
	nodesByName map[string]*node
	hosts       []*host
	clusters    map[string]*yarn
	// clientCPU is the CPU of the machines that run job clients.
	clientCPU         *resource
	planner           mapreduce.Planner
	schedulerSettings schedulerConfig

	// coordinator is nil if the arm has no locality policy, and swift if StorageLoad is nil.
	coordinator *coordinator
	swift       *swift

	jobs []*job
	// activeJobs counts the unfinishedJobs that have arrived, and appCount all applications ever submitted.
	unfinishedJobs, activeJobs, appCount int
	// activeOperations counts the operations and delays in progress, and lastProgressAt is when the simulation was last busy.
	activeOperations int
	wasBusy          bool
	lastProgressAt   float64
	err              error
	result           record.Trial
}

// Run simulates t. The result is deterministic.
func Run(ctx context.Context, t Trial) (Result, error) {
	s := &simulator{Trial: t, random: rand.New(rand.NewPCG(t.Seed, t.Repeat)), nodesByName: map[string]*node{}, clusters: map[string]*yarn{}}
	var err error
	if s.schedulerSettings, err = parseSchedulerConfig(t.Setup.Scheduling); err != nil {
		return Result{}, err
	}
	s.result.Started = s.currentTime()
	deployment := t.Layout.BuildDeployment(t.Setup)
	deployment.SetDefaults()
	s.planner = mapreduce.Planner{Site: t.Setup.Scheduling.BuildSite(), Settings: config.Jobs{ClassArchive: "classes.jsa"}, Topology: mapreduce.NewTopology(&deployment)}
	s.buildTopology(&deployment)
	if t.StorageLoad != nil {
		s.swift = newSwift(s)
	}
	if t.Setup.Locality.Policy != "" {
		s.coordinator = newCoordinator(s, &deployment)
	}
	s.loadJobs(t.PlanJobs(s.distributePool()))
	s.startSimulation()
	for eventCount := 0; s.err == nil && s.Len() > 0 && !s.checkFinished(); eventCount++ {
		s.runNextEvent()
		if eventCount%4096 == 0 && ctx.Err() != nil {
			return Result{}, context.Cause(ctx)
		}
	}
	return s.buildResult(), s.err
}

func (s *simulator) startSimulation() {
	if s.ShrinkNodeCount > 0 {
		maxNodes := s.Layout.PoolVMsPerHost*s.Layout.HostCount/s.Layout.ClusterCount - s.ShrinkNodeCount
		s.clusters[s.Layout.ClusterNames()[0]].quota = model.PoolQuota{MaxNodes: &maxNodes}
	}
	if s.coordinator != nil {
		s.coordinator.runCycle()
	}
	if s.swift != nil {
		s.swift.simulateSecond()
	}
	if curve := s.Layout.PowerCurve; curve != nil {
		s.result.Energy = &record.Energy{Source: config.PowerModel, HostCount: len(s.hosts), PowerCurve: curve}
		s.scheduleEvery(1, s.accumulateEnergy)
	}
}

func (s *simulator) checkFinished() bool {
	shrinking := s.ShrinkNodeCount > 0 && len(s.result.Pool.Decommissions) < s.ShrinkNodeCount
	busy := s.activeOperations > 0 || s.activeJobs == 0 && !shrinking
	if busy || s.wasBusy {
		s.lastProgressAt = s.now
	}
	s.wasBusy = busy
	return s.unfinishedJobs == 0 && !shrinking || s.now-s.lastProgressAt > s.StallTimeout.Seconds()
}

// accumulateEnergy adds each host's energy since its meteredAt to result.Energy.
func (s *simulator) accumulateEnergy() {
	for _, h := range s.hosts {
		used, cores := 0.0, 0.0
		for _, n := range h.nodes {
			used, cores = used+s.computeCPUSeconds(n), cores+s.computeBaseCores()
		}
		if elapsed := s.now - h.meteredAt; elapsed > 0 {
			s.result.Energy.Joules += elapsed * s.Layout.PowerCurve.InterpolateWatts((used-h.meteredCPUSeconds)/cores/elapsed)
		}
		h.meteredCPUSeconds, h.meteredAt = used, s.now
	}
}

func (s *simulator) buildResult() Result {
	s.result.Seconds = s.now
	for _, n := range s.nodes {
		vm := record.VM{Name: n.Name, Host: n.Host, Cluster: n.Cluster, VCPUs: n.Base.VCores, Cores: s.computeBaseCores(), CPUSeconds: s.computeCPUSeconds(n)}
		if n.InPool {
			vm.Cluster = ""
		}
		s.result.VMs = append(s.result.VMs, vm)
	}
	if s.result.Energy != nil {
		s.accumulateEnergy()
	}
	for _, j := range s.jobs {
		if !j.ended {
			j.record.Finished, j.record.Error = s.now, "unfinished when the arm was stopped for making no progress"
		}
		s.result.Jobs = append(s.result.Jobs, j.record)
		if s.result.Energy != nil && s.Layout.DiskReadRate > 0 {
			s.result.Energy.DiskSeconds += float64(j.SumInputBytes()) / float64(s.Layout.DiskReadRate) / float64(len(s.nodes))
		}
	}
	var result Result
	if s.swift != nil {
		s.swift.result.BatchCPUSeconds = s.swift.cpu.computeUsage(s.now)
		s.result.Storage, result.Samples = &s.swift.result, s.swift.samples
	}
	if c := s.coordinator; c != nil {
		result.Profiles = c.engine.Profiles
		if c.engine.Fairshare != nil {
			s.result.Pool.Discrimination = c.engine.Fairshare.Status().Discrimination
		}
	}
	result.Trial = s.result
	return result
}

func (s *simulator) lookupConstant(name string) float64 { return s.Constants.Values[name] }

// addJitter varies cost by up to 10%, so that identical tasks do not end simultaneously.
func (s *simulator) addJitter(cost float64) float64 { return cost * (0.9 + 0.2*s.random.Float64()) }
