package sim

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/coordinator/policy/offload"
	"heddle/internal/config"
	"heddle/internal/model"
)

const (
	// minBatchShare is the fraction of a CPU that batch tasks get when Swift saturates it.
	minBatchShare = 0.01
	// maxBatchTasksPerCore is the task count above which interference stops increasing, because the CPU is shared per cgroup.
	maxBatchTasksPerCore = 3
	// maxQueueSeconds limits the request backlog, because clients time out.
	maxQueueSeconds = 30
)

// StorageLoad is the request load on Swift. Each list has one entry per second, and repeats cyclically.
type StorageLoad struct {
	Load          []float64
	ReadPercents  []int
	SLA           time.Duration
	PeriodSeconds int
}

// swift models the storage nodes. Each core serves its share of the requests in FIFO order, and one simulated core represents all of them.
type swift struct {
	*simulator
	yarn *yarn
	// cpu is the capacity that Swift does not use.
	cpu    *resource
	random *rand.Rand
	// freeAt is when the core's request queue becomes empty, and utilization is Swift's CPU fraction in the current second.
	freeAt, utilization, lastBatchCPUSeconds float64
	traffic                                  model.Traffic
	runs                                     []offload.JobRun
	samples                                  []offload.Sample
	result                                   record.Storage
}

func newSwift(sim *simulator) *swift {
	s := &swift{simulator: sim, random: rand.New(rand.NewPCG(sim.Seed+1, sim.Repeat))}
	s.result = record.Storage{SLAMillis: sim.StorageLoad.SLA.Seconds() * 1000, PeriodSeconds: sim.StorageLoad.PeriodSeconds, Cores: float64(cmp.Or(sim.Layout.StorageCores, experiment.StorageCores))}
	s.cpu, s.yarn = newCPU(s.result.Cores), newYARN(sim, config.StorageCluster, schedulerConfig{amShare: experiment.DefaultMaxAMShare, amVCores: 1})
	sharedHost := new(host)
	for _, name := range sim.Layout.StorageNodes() {
		s.yarn.registerNode(&node{VM: model.VM{Name: name, Base: model.Resources{MemoryMB: experiment.NodeMemoryMB, VCores: experiment.StorageVCores}}, host: sharedHost, cpu: s.cpu})
	}
	return s
}

func (s *swift) isBatchIsolated() bool { return s.Setup.Offload.Policy == config.PolicyHeddle }

func (s *swift) countBatchTasksPerCore() float64 { return float64(len(s.cpu.usages)) / s.result.Cores }

func (s *swift) simulateSecond() {
	s.reportSample()
	s.serveRequests()
	s.scheduleAfter(1, s.simulateSecond)
}

// serveRequests simulates the requests of the second that starts at s.now.
func (s *swift) serveRequests() {
	index := len(s.result.Seconds)
	readFraction, get, put := float64(s.StorageLoad.ReadPercents[index%len(s.StorageLoad.ReadPercents)])/100, s.lookupConstant(getCost), s.lookupConstant(putCost)
	rate, slowdown := s.StorageLoad.Load[index%len(s.StorageLoad.Load)]/(readFraction*get+(1-readFraction)*put), 1.0
	if !s.isBatchIsolated() {
		slowdown += s.lookupConstant(interference) * min(s.countBatchTasksPerCore(), maxBatchTasksPerCore)
	}
	second, cpu := record.StorageSecond{Rate: rate * s.result.Cores, GetMillis: []float64{}}, 0.0
	s.traffic = model.Traffic{}
	for arrivalAt := s.now + s.random.ExpFloat64()/rate; arrivalAt < s.now+1; arrivalAt += s.random.ExpFloat64() / rate {
		cost, isGet := put, s.random.Float64() < readFraction
		if isGet {
			cost = get
		}
		cost *= s.random.ExpFloat64()
		s.freeAt, cpu = min(max(s.freeAt, arrivalAt)+cost*slowdown, arrivalAt+maxQueueSeconds), cpu+cost
		second.Requests++
		if !isGet {
			s.traffic.PutCount++
			continue
		}
		millis := math.Round((s.freeAt-arrivalAt)*1e4) / 10
		second.GetMillis, s.traffic.GetCount = append(second.GetMillis, millis), s.traffic.GetCount+1
		if millis > s.result.SLAMillis {
			s.traffic.SlowGetCount++
		}
	}
	if sorted := slices.Sorted(slices.Values(second.GetMillis)); len(sorted) > 0 {
		s.traffic.P95Millis = sorted[len(sorted)*95/100]
	}
	s.utilization = min(cpu, 1/slowdown)
	s.result.Seconds, s.result.SwiftCPUSeconds = append(s.result.Seconds, second), s.result.SwiftCPUSeconds+s.utilization*s.result.Cores
	s.cpu.capacity = s.result.Cores * max(1-s.utilization, minBatchShare)
	s.recomputeShares(s.cpu)
}

// reportSample passes the sample of the previous second to the engine.
func (s *swift) reportSample() {
	c := s.coordinator
	if c == nil || c.engine.Offload == nil {
		return
	}
	batch := (s.cpu.computeUsage(s.now) - s.lastBatchCPUSeconds) / s.result.Cores
	sample := offload.Sample{
		Time: s.currentTime(), Traffic: new(s.traffic), Load: new(s.utilization + s.countBatchTasksPerCore()), Runs: s.runs,
		Queues: [2]*offload.QueueStats{s.clusters[c.engine.OffloadCluster].buildQueueState(), s.yarn.buildQueueState()},
	}
	if s.isBatchIsolated() {
		sample.StorageCPU = &offload.CPUUsage{Idle: max(1-s.utilization-batch, 0), Batch: batch}
	}
	s.lastBatchCPUSeconds, s.runs, s.samples = s.cpu.computeUsage(s.now), nil, append(s.samples, sample)
	c.engine.ObserveStorage(sample)
	c.scheduleNoLaterThan(&c.dispatchEvent, c.now)
}

func (y *yarn) buildQueueState() *offload.QueueStats {
	q := new(offload.QueueStats)
	for _, a := range y.apps {
		if a.registeredAt > 0 {
			q.Running++
		} else if a.submitted {
			q.Waiting++
		}
		q.WaitingContainers += a.request.Count
	}
	for _, n := range y.nodes {
		q.Containers += len(n.containers)
	}
	return q
}
