package offload

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/model"
)

var startTime = time.Unix(1e9, 0)

func newHealthySample() Sample {
	return Sample{
		Time: startTime, Traffic: &model.Traffic{GetCount: 40, P95Millis: 30}, Load: new(0.5), StorageCPU: &CPUUsage{Idle: 0.1, Batch: 0.7},
		Queues: [2]*QueueStats{{Running: 2, Containers: 4}, {Running: 1}},
	}
}

func newViolationSample() Sample {
	s := newHealthySample()
	s.Traffic.SlowGetCount = 3
	return s
}

func newJobs(ids ...uint64) (result []Job) {
	for _, id := range ids {
		result = append(result, Job{ID: id, Program: "grep", Bytes: 1000, Maps: 1, StartedAt: startTime})
	}
	return result
}

// collectTargets calls p.RouteJobs and returns the Target of each decision, keyed by job ID.
func collectTargets(p Policy, elapsed time.Duration, jobSet JobSet) map[uint64]ClusterRole {
	targets := map[uint64]ClusterRole{}
	for _, decision := range p.RouteJobs(startTime.Add(elapsed), jobSet) {
		targets[decision.JobID] = decision.Target
	}
	return targets
}

func observeRepeatedly(p Policy, seconds int, s Sample) Policy {
	for range seconds {
		p.ObserveSample(s)
	}
	return p
}

func TestErrorsAndMissingTrafficViolateSLA(t *testing.T) {
	for traffic, expectedViolation := range map[*model.Traffic]bool{
		nil: true, {}: false, {GetCount: 40, SlowGetCount: 2}: false, {GetCount: 40, SlowGetCount: 3}: true, {ErrorCount: 1}: true, {GetCount: 40, SlowGetCount: 1, ErrorCount: 2}: true,
	} {
		require.Equal(t, expectedViolation, Sample{Traffic: traffic}.DescribeViolation() != "", "%+v", traffic)
	}
}

func TestStaticOffloadsEveryThirdJob(t *testing.T) {
	require.Equal(t, map[uint64]ClusterRole{1: Compute, 2: Compute, 3: Storage, 4: Compute}, collectTargets(new(Static), 0, JobSet{Waiting: newJobs(1, 2, 3, 4)}))
}

func TestMPLEXRoutesByScoreAndEvictsOnViolation(t *testing.T) {
	selectTarget := func(violationModel Model, compute, storage int, runs ...JobRun) ClusterRole {
		s := newHealthySample()
		s.Queues[Compute].Waiting, s.Queues[Storage].Waiting, s.Runs = compute, storage, runs
		return collectTargets(observeRepeatedly(&MPLEX{Model: violationModel}, 1, s), 0, JobSet{Waiting: newJobs(1)})[1]
	}
	safe := Model{Intercept: -1}
	require.Equal(t, Compute, selectTarget(safe, 0, 0), "equal scores must select Compute")
	require.Equal(t, Storage, selectTarget(safe, 1, 0))
	newRuns := func(storage float64) []JobRun {
		return []JobRun{{newJobs(1)[0], Compute, 1, 1}, {newJobs(1)[0], Storage, storage, storage}}
	}
	require.Equal(t, Storage, selectTarget(safe, 2, 1, newRuns(7.9)...), "doubling the queue length must multiply the score by 8")
	require.Equal(t, Compute, selectTarget(safe, 2, 1, newRuns(8.1)...))
	require.Equal(t, Compute, selectTarget(Model{Intercept: -1.5, Coefficients: map[string]float64{featureRunning: 1}}, 1, 0), "the prediction must include the new job in jobs_running")

	running := JobSet{Running: [2][]Job{newJobs(1), newJobs(2, 3)}}
	require.Empty(t, collectTargets(observeRepeatedly(&MPLEX{}, 9, newHealthySample()), 0, running))
	require.Empty(t, collectTargets(observeRepeatedly(&MPLEX{}, 1, Sample{}), 0, running), "an empty sample during warm-up must not cause eviction")
	require.Equal(t, map[uint64]ClusterRole{2: Compute, 3: Compute}, collectTargets(observeRepeatedly(observeRepeatedly(&MPLEX{}, 9, newHealthySample()), 1, newViolationSample()), 0, running))
}

func TestHeddleQueuesJobsBeyondCapacityOfBothClusters(t *testing.T) {
	require.Equal(t, map[uint64]ClusterRole{1: Compute, 2: Compute, 3: Storage, 4: Compute, 5: Compute, 6: Storage},
		collectTargets(observeRepeatedly(NewHeddle(4, 2), 1, newHealthySample()), 0, JobSet{Waiting: newJobs(1, 2, 3, 4, 5, 6, 7, 8)}))

	idle := newHealthySample()
	idle.StorageCPU.Idle = 0.5
	policy, full := observeRepeatedly(NewHeddle(1, 1), 1, idle), JobSet{Waiting: newJobs(3, 4), Running: [2][]Job{newJobs(1), newJobs(2)}}
	require.Equal(t, map[uint64]ClusterRole{3: Storage}, collectTargets(policy, 0, full))
	require.Empty(t, collectTargets(policy, 0, full), "idle CPU must admit only one extra job per sample")
}

func TestHeddleDisablesOffloadOnUnhealthySample(t *testing.T) {
	for name, injectFault := range map[string]func(*Sample){
		"not isolated":                func(s *Sample) { s.StorageCPU = nil },
		"no traffic metrics":          func(s *Sample) { s.Traffic = nil },
		"ResourceManager unreachable": func(s *Sample) { s.Queues[Storage] = nil },
		"SLA violation":               func(s *Sample) { *s = newViolationSample() },
		"CPU starvation":              func(s *Sample) { s.StorageCPU = &CPUUsage{Batch: 0.01} },
	} {
		s := newHealthySample()
		injectFault(&s)
		policy, waiting := observeRepeatedly(NewHeddle(1, 1), violationThreshold, s), JobSet{Waiting: newJobs(1, 2, 3)}
		require.Equal(t, map[uint64]ClusterRole{1: Compute}, collectTargets(policy, 0, waiting), name)
		require.Len(t, collectTargets(observeRepeatedly(policy, violationWindowSeconds, newHealthySample()), 0, waiting), 2, name)
	}
	require.Equal(t, map[uint64]ClusterRole{1: Compute}, collectTargets(NewHeddle(1, 1), 0, JobSet{Waiting: newJobs(1, 2)}), "before the first sample")
}

func TestHeddleEvictsOnlyInterferingOrStarvedJobs(t *testing.T) {
	running := JobSet{Running: [2][]Job{newJobs(1), newJobs(2, 3)}}
	require.Empty(t, collectTargets(observeRepeatedly(NewHeddle(1, 2), 5, newViolationSample()), 0, running))
	require.Equal(t, map[uint64]ClusterRole{3: Compute}, collectTargets(observeRepeatedly(NewHeddle(1, 2), 15, newViolationSample()), 0, running), "the newest job must be evicted first")

	overloaded := newViolationSample()
	overloaded.StorageCPU = &CPUUsage{Batch: 0.01}
	policy := observeRepeatedly(NewHeddle(1, 2), 60, overloaded)
	require.Empty(t, collectTargets(policy, 0, running))
	running.Running[Compute] = nil
	require.Equal(t, map[uint64]ClusterRole{3: Compute}, collectTargets(policy, 0, running), "a starved job must be evicted once the compute cluster has capacity")
}

func TestHeddleEstimatesStorageSlowdown(t *testing.T) {
	s := newHealthySample()
	s.Runs = []JobRun{{newJobs(1)[0], Compute, 10, 10}, {newJobs(1)[0], Storage, 50, 50}}
	policy, busy := observeRepeatedly(NewHeddle(1, 1), 20, s), [2][]Job{Compute: newJobs(1)}
	require.Empty(t, collectTargets(policy, 0, JobSet{Waiting: newJobs(2, 3), Running: busy}), "no job may be offloaded if the compute makespan is shorter")
	require.Equal(t, map[uint64]ClusterRole{2: Storage}, collectTargets(policy, 0, JobSet{Waiting: newJobs(2, 3, 4, 5, 6), Running: busy}))

	straggler := JobSet{Running: [2][]Job{Storage: newJobs(2)}}
	require.Empty(t, collectTargets(policy, 35*time.Second, straggler))
	require.Equal(t, map[uint64]ClusterRole{2: Compute}, collectTargets(policy, 45*time.Second, straggler))

	s = newHealthySample()
	s.Queues[Storage].Running = 0
	require.Len(t, collectTargets(observeRepeatedly(policy, 300, s), 0, JobSet{Waiting: newJobs(2, 3), Running: busy}), 1, "offloading must resume after slowdown decays")
}

func TestHeddleReservesLastJobsForFasterStorageCluster(t *testing.T) {
	s := newHealthySample()
	s.Runs = []JobRun{{newJobs(1)[0], Compute, 40, 40}, {newJobs(1)[0], Storage, 10, 10}}
	policy := observeRepeatedly(NewHeddle(4, 1), 20, s)
	require.Empty(t, collectTargets(policy, 0, JobSet{Waiting: newJobs(5, 6), Running: [2][]Job{newJobs(1, 2), newJobs(4)}}))
	require.Equal(t, map[uint64]ClusterRole{5: Compute}, collectTargets(policy, 0, JobSet{Waiting: newJobs(5, 6), Running: [2][]Job{newJobs(1), newJobs(4)}}))
}

func TestHeddleAccountsForExternalJobs(t *testing.T) {
	backlogged := newHealthySample()
	backlogged.Queues[Compute].WaitingContainers = 50
	require.Equal(t, map[uint64]ClusterRole{1: Storage}, collectTargets(observeRepeatedly(NewHeddle(6, 3), 1, backlogged), 0, JobSet{Waiting: newJobs(1)}))

	blocked := newHealthySample()
	blocked.Queues[Storage].Waiting, blocked.StorageCPU.Idle = 1, 0.8
	require.Equal(t, map[uint64]ClusterRole{1: Compute}, collectTargets(observeRepeatedly(NewHeddle(6, 3), maxStarvedSeconds, blocked), 0, JobSet{Running: [2][]Job{Storage: newJobs(1)}}))
}

// generateSamples returns random samples in which the probability of an SLA violation depends only on the previous load and jobs_running.
func generateSamples(seconds int) (samples []Sample) {
	random, probability := rand.New(rand.NewPCG(7, 7)), 0.0
	for second := range seconds {
		s := newHealthySample()
		s.Time, s.Load, s.Queues[Storage].Running = startTime.Add(time.Duration(second)*time.Second), new(4*random.Float64()), random.IntN(5)
		s.Traffic.PutCount, s.Traffic.P95Millis = 100*random.Float64(), 1000*random.Float64()
		if random.Float64() < probability {
			s.Traffic.SlowGetCount = 10
		}
		probability = computeSigmoid(-7 + 2**s.Load + float64(s.Queues[Storage].Running))
		samples = append(samples, s)
	}
	return samples
}

func TestTrainingSelectsPredictiveFeatures(t *testing.T) {
	trained, err := TrainModel(generateSamples(3001))
	require.NoError(t, err)
	require.NoError(t, trained.CheckCompatibility())
	require.InDeltaMapValues(t, map[string]float64{"load": 2, featureRunning: 1}, trained.Coefficients, 0.2)
	require.InDelta(t, -7, trained.Intercept, 0.7)
	v := trained.Validation
	require.Equal(t, 3000, v.Confusion[0][0]+v.Confusion[0][1]+v.Confusion[1][0]+v.Confusion[1][1])
	require.Greater(t, v.Accuracy, v.MajorityAccuracy+0.15)

	retrained, err := TrainModel(generateSamples(3001))
	require.NoError(t, err)
	require.Equal(t, trained, retrained)
}

func TestTrainingRequiresBothClasses(t *testing.T) {
	samples := generateSamples(100)
	for _, s := range samples {
		s.Traffic.SlowGetCount = 0
	}
	samples[50].Time = startTime.Add(time.Hour)
	_, err := TrainModel(samples)
	require.ErrorContains(t, err, "97 samples meet the SLA and 0 violate it")
}
