package engine

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"heddle/coordinator/policy/colocate"
	"heddle/coordinator/policy/offload"
	"heddle/coordinator/policy/ordering"
	"heddle/internal/config"
	"heddle/internal/model"
	. "heddle/internal/model/modeltest"
)

func TestMain(m *testing.M) {
	// Command-line flags override these defaults.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "25")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// checkPolicyCombinations runs check for all 32 policy masks. From the highest bit: ordering, colocate, fairshare, offload, locality.
func checkPolicyCombinations(t *testing.T, check func(t *rapid.T, policyMask int)) {
	for policyMask := range 32 {
		t.Run(fmt.Sprintf("%05b", policyMask), func(t *testing.T) {
			t.Parallel()
			rapid.Check(t, func(t *rapid.T) { check(t, policyMask) })
		})
	}
}

func TestInvariantsHoldForAllPolicyCombinationsUnderFaults(t *testing.T) {
	checkPolicyCombinations(t, func(t *rapid.T, policyMask int) {
		w := newFakeDeployment(t, policyMask, true)
		for range 3000 {
			actions := w.simulateSecond()
			converged := w.ObservationError == "" && len(actions.Unplug)+len(actions.Plug)+len(actions.Uncordon)+len(w.pendingVCPUs) == 0
			if converged && actions.FallbackReason != "" && !slices.ContainsFunc(w.jobs, func(j *fakeJob) bool { return !j.finished }) {
				for _, vm := range w.VMs {
					require.Equal(t, vm.Base.VCores, vm.VCPUs, "vCPUs of %s were not restored to base", vm.Name)
					require.True(t, !vm.Up || vm.Size == vm.Base, "size of %s was not restored to base", vm.Name)
				}
				require.Empty(t, actions.CPUShares)
				return
			}
		}
		t.Fatalf("jobs unfinished after 3000 s: %+v", w.engine.ListJobs())
	})
}

func TestVCPUsDoNotOscillateUnderSteadyLoad(t *testing.T) {
	checkPolicyCombinations(t, func(t *rapid.T, policyMask int) {
		w := newFakeDeployment(t, policyMask, false)
		for range rapid.IntRange(0, 20).Draw(t, "warm-up seconds") {
			w.simulateSecond()
		}
		w.isSteadyState = true
		// 200 s covers the last submission (40 s) plus maxWait, and the 2 min delay before a node migration.
		for range 200 {
			w.simulateSecond()
		}
		pluggedVMs, unpluggedVMs := map[string]bool{}, map[string]bool{}
		for range 120 {
			actions := w.simulateSecond()
			for _, target := range actions.Plug {
				pluggedVMs[target.VM] = true
			}
			for _, target := range actions.Unplug {
				unpluggedVMs[target.VM] = true
			}
		}
		for vm := range pluggedVMs {
			require.False(t, unpluggedVMs[vm], "%s had both a vCPU plug and an unplug in steady state", vm)
		}
	})
}

func TestEngineEvictsJobsFromUnreachableStorageCluster(t *testing.T) {
	e := New(Policies{Offload: new(offload.Static), OffloadCluster: "a"})
	e.AddJob(model.Job{ID: 1, Cluster: "a", Offloadable: true, Offloaded: true, StartedAt: startTime})
	for range maxMissedStorageSamples {
		e.ObserveStorage(offload.Sample{})
		require.Empty(t, e.DispatchJobs(startTime))
	}
	e.ObserveStorage(offload.Sample{})
	for id := range uint64(3) {
		e.AddJob(model.Job{ID: id + 2, Cluster: "a", Offloadable: true})
	}
	decisions := e.DispatchJobs(startTime)
	require.Len(t, decisions, 4)
	require.True(t, decisions[0].Evicted)
	require.False(t, slices.ContainsFunc(decisions, func(o DispatchDecision) bool { return o.Target == offload.Storage }), "the static policy must not offload to an unreachable storage cluster")
}

func TestLongJobIsDeprioritizedOnlyWhileShortJobRuns(t *testing.T) {
	settings := config.Ordering{Policy: config.PolicyHeddle, Workers: 1, MaxWait: time.Hour}
	e := New(Policies{OrderingConfig: settings, Ordering: map[string]ordering.Policy{"a": &ordering.Heddle{MaxWait: settings.MaxWait}}})
	s, later := NewSnapshot(1, "a"), startTime.Add(time.Minute)
	s.Apps = []model.App{{ID: "long", Cluster: "a", Tags: []string{"l"}}, {ID: "short", Cluster: "a", Tags: []string{"own", "s"}}}
	e.AddJob(model.Job{ID: 1, Cluster: "a", Tag: "l", InputBytes: 10 << 30, AcceptedAt: startTime, StartedAt: startTime})
	e.AddJob(model.Job{ID: 2, Cluster: "a", Tag: "s", InputBytes: 1 << 20, AcceptedAt: later})
	require.Len(t, e.DispatchJobs(later), 1)
	actions, _ := e.RunStep(later, s)
	require.Equal(t, map[string]model.CPUShare{"long": {Rank: model.RankBackground}, "short": {}}, actions.CPUShares)

	e.RemoveJob(2)
	e.DispatchJobs(later)
	actions, _ = e.RunStep(later, s)
	require.Nil(t, actions.CPUShares)
}

func TestMisplacedUberAMSwapsHostsWithPendingJob(t *testing.T) {
	e, s := newGatedEngine(), NewSnapshot(2, "a")
	e.Colocate = colocate.NewPaper(config.Colocate{Policy: config.PolicyExclusive})
	e.AddJob(model.Job{ID: 1, Cluster: "a", Tag: "first", StartedAt: startTime, AllowedHosts: []string{"h1"}})
	e.AddJob(model.Job{ID: 2, Cluster: "a", Tag: "stray", StartedAt: startTime, AllowedHosts: []string{"h2"}})
	AllocateContainers(s, "h1v1")
	s.Apps = []model.App{NewAppWithPendingAM("first", "a"), {ID: "stray", Cluster: "a", Uber: true, AMNode: "h1v1", Tags: []string{"stray"}}}
	s.Apps[0].Tags = []string{"first"}
	actions, _ := e.RunStep(startTime, s)
	require.Equal(t, "h2v1", actions.Offers[0].NodeOffers[0].VM)
}

func TestObservationErrorDoesNotAdmitQueuedJobs(t *testing.T) {
	e := newGatedEngine()
	e.Colocate = colocate.NewPaper(config.Colocate{Policy: config.PolicyExclusive})
	e.RunStep(startTime, NewSnapshot(1, "a"))
	e.AddJob(model.Job{ID: 1, Cluster: "a"})
	e.AddJob(model.Job{ID: 2, Cluster: "a"})
	require.Len(t, e.DispatchJobs(startTime), 1)
	e.RunStep(startTime, model.Snapshot{ObservationError: "the ResourceManager does not answer"})
	require.Empty(t, e.DispatchJobs(startTime))
}
