package engine

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"heddle/coordinator/policy/elastic"
	"heddle/internal/model"
	. "heddle/internal/model/modeltest"
)

const maxOvercommit = 2

// sharedCluster simulates YARN with several queues, whose limits are fractions of the advertised vcores.
type sharedCluster struct {
	t *rapid.T
	model.Snapshot
	engine *Engine
	now    time.Time
	// queueShares is indexed by a job's queue.
	queueShares []float64
	jobs        []*sharedJob
}

type sharedJob struct {
	id, cluster string
	queue       int
	size        model.Resources
	// cpuPerVCore is a running container's CPU demand, in vCPUs per allocated vcore.
	cpuPerVCore float64
	// pending holds the preferred VM of each request, or "" for none. running holds the VM of each container.
	pending, running []string
}

func newSharedCluster(t *rapid.T) *sharedCluster {
	layout := rapid.SampledFrom([][]string{{"a", "a"}, {"a", "b"}, {"a", "a", "b"}}).Draw(t, "clusters")
	c := &sharedCluster{
		t: t, Snapshot: NewSnapshot(rapid.IntRange(1, 4).Draw(t, "hosts"), layout...), now: startTime,
		engine:      New(Policies{Capacity: elastic.Settings{BorrowsVCPUs: true, MaxOvercommit: maxOvercommit}, LendsAcrossClusters: true}),
		queueShares: rapid.SliceOfN(rapid.SampledFrom([]float64{0.25, 0.5, 1}), 1, 3).Draw(t, "queues"),
	}
	for i := range c.Clusters {
		c.Clusters[i].FairScheduler = rapid.Bool().Draw(t, "fair")
		c.Clusters[i].MaxAllocationVCores = rapid.SampledFrom([]int{0, 2, 32}).Draw(t, "maximum allocation")
	}
	for i := range c.Hosts {
		c.Hosts[i].Cores += rapid.IntRange(0, 1).Draw(t, "spare")
	}
	for i := range c.VMs {
		switch vm := &c.VMs[i]; rapid.IntRange(0, 9).Draw(t, "restriction") {
		case 8:
			vm.ResizeDisabledReason = "it has a GPU"
		case 9:
			vm.Excluded, vm.ResizeDisabledReason, vm.MinVCPUs, vm.MaxVCPUs = true, "it is excluded", vm.VCPUs, vm.VCPUs
		}
	}
	for i := range rapid.IntRange(1, 6).Draw(t, "jobs") {
		job := &sharedJob{
			id: fmt.Sprint("job", i), cluster: rapid.SampledFrom(layout).Draw(t, "cluster"), queue: rapid.IntRange(0, len(c.queueShares)-1).Draw(t, "queue"),
			size:        model.Resources{MemoryMB: 512 * rapid.IntRange(1, 6).Draw(t, "memory"), VCores: rapid.IntRange(1, 2).Draw(t, "vcores")},
			cpuPerVCore: rapid.SampledFrom([]float64{0, 0.3, 1, 2}).Draw(t, "cpu"),
		}
		preferences := []string{""}
		if rapid.Bool().Draw(t, "has input") {
			preferences = nil
			for _, vm := range c.getNodes(job.cluster) {
				preferences = append(preferences, vm.Name)
			}
		}
		job.pending = rapid.SliceOfN(rapid.SampledFrom(preferences), 1, 12).Draw(t, "containers")
		c.jobs = append(c.jobs, job)
	}
	return c
}

func (c *sharedCluster) getNodes(clusterName string) (nodes []*model.VM) {
	for i := range c.VMs {
		if c.VMs[i].Cluster == clusterName {
			nodes = append(nodes, &c.VMs[i])
		}
	}
	return nodes
}

func (c *sharedCluster) sumVCores(clusterName string) (base, advertised, used int) {
	for _, vm := range c.getNodes(clusterName) {
		base, advertised, used = base+vm.Base.VCores, advertised+vm.Size.VCores, used+vm.Used.VCores
	}
	return base, advertised, used
}

// scheduleContainers starts containers while their queue is below its limit, on the preferred node if it has capacity.
func (c *sharedCluster) scheduleContainers() {
	for _, job := range c.jobs {
		for len(job.pending) > 0 && c.isBelowLimit(job) {
			nodes := slices.DeleteFunc(c.getNodes(job.cluster), func(vm *model.VM) bool { return !vm.Size.CanFit(vm.Used.AddContainers(job.size, 1)) })
			if len(nodes) == 0 {
				break
			}
			vm := nodes[max(slices.IndexFunc(nodes, func(vm *model.VM) bool { return vm.Name == job.pending[0] }), 0)]
			vm.Used, job.pending, job.running = vm.Used.AddContainers(job.size, 1), job.pending[1:], append(job.running, vm.Name)
		}
	}
}

func (c *sharedCluster) isBelowLimit(job *sharedJob) bool {
	_, advertised, _ := c.sumVCores(job.cluster)
	used := 0
	for _, other := range c.jobs {
		if other.cluster == job.cluster && other.queue == job.queue {
			used += len(other.running) * other.size.VCores
		}
	}
	return float64(used) < c.queueShares[job.queue]*float64(advertised)
}

func (c *sharedCluster) finishContainers() {
	for _, job := range c.jobs {
		job.running = slices.DeleteFunc(job.running, func(name string) bool {
			finished := rapid.IntRange(0, 7).Draw(c.t, "container exits") == 0
			if vm := MustFindVM(c.Snapshot, name); finished {
				vm.Used = vm.Used.AddContainers(job.size, -1)
			}
			return finished
		})
	}
	c.jobs = slices.DeleteFunc(c.jobs, func(job *sharedJob) bool { return len(job.pending)+len(job.running) == 0 })
}

func (c *sharedCluster) updateSnapshot() {
	demand := map[string]float64{}
	c.Apps = nil
	for _, job := range c.jobs {
		app := NewAppWithPendingMaps(job.id, job.cluster, slices.DeleteFunc(slices.Clone(job.pending), func(vm string) bool { return vm == "" })...)
		app.Request.Size, app.Request.Count = job.size, len(job.pending)
		c.Apps = append(c.Apps, app)
		for _, vm := range job.running {
			demand[vm] += job.cpuPerVCore * float64(job.size.VCores)
		}
	}
	for i := range c.VMs {
		vm := &c.VMs[i]
		vm.CPUUsage = new(math.Min(demand[vm.Name], float64(vm.VCPUs)))
	}
}

// runStep simulates 1 s, then validates and applies the engine's actions.
func (c *sharedCluster) runStep() Actions {
	c.now = c.now.Add(time.Second)
	c.scheduleContainers()
	c.updateSnapshot()
	snapshot := c.Snapshot
	snapshot.VMs = slices.Clone(c.VMs)
	actions, _ := c.engine.RunStep(c.now, snapshot)
	require.Empty(c.t, actions.Rejections)
	require.Empty(c.t, actions.Cordon)
	require.Empty(c.t, actions.Offers)
	c.checkHostCores()
	for _, target := range slices.Concat(actions.Unplug, actions.Plug) {
		vm := MustFindVM(c.Snapshot, target.VM)
		require.False(c.t, vm.Excluded)
		require.GreaterOrEqual(c.t, target.VCPUs, vm.MinVCPUs)
		vm.VCPUs = target.VCPUs
		c.checkHostCores()
	}
	for _, resize := range actions.Uncordon {
		c.checkResize(resize)
		MustFindVM(c.Snapshot, resize.VM).Size = resize.Size
		c.checkMaximumAllocation()
	}
	return actions
}

func (c *sharedCluster) getHost(vm *model.VM) model.Host {
	return c.Hosts[slices.IndexFunc(c.Hosts, func(h model.Host) bool { return h.Name == vm.Host })]
}

func (c *sharedCluster) checkHostCores() {
	vcpus, vcores := map[string]int{}, map[string]int{}
	for i := range c.VMs {
		vm := &c.VMs[i]
		vcpus[vm.Host] += vm.VCPUs
		require.LessOrEqual(c.t, vcpus[vm.Host], c.getHost(vm).Cores)
		vcores[vm.Host] += vm.Used.VCores
		require.LessOrEqual(c.t, vcores[vm.Host], maxOvercommit*c.getHost(vm).Cores)
	}
}

func (c *sharedCluster) checkResize(resize Resize) {
	vm := MustFindVM(c.Snapshot, resize.VM)
	settings, host := c.FindCluster(vm.Cluster), c.getHost(vm)
	require.Empty(c.t, vm.ResizeDisabledReason)
	require.Equal(c.t, vm.Base.MemoryMB, resize.Size.MemoryMB)
	require.GreaterOrEqual(c.t, resize.Size.VCores, settings.MinAllocation.VCores)
	require.LessOrEqual(c.t, resize.Size.VCores, maxOvercommit*host.Cores)
	if settings.MaxAllocationVCores != vm.Base.VCores {
		require.Less(c.t, resize.Size.VCores, host.Cores, "YARN would accept a container that no VM can run")
	}
	if resize.Size.VCores < vm.Used.VCores && host.UnavailableReason == "" {
		require.GreaterOrEqual(c.t, resize.Size.VCores, vm.Base.VCores)
		require.True(c.t, settings.FairScheduler, "a recommission of %s would kill a container", vm.Name)
	}
}

func (c *sharedCluster) checkMaximumAllocation() {
	for _, settings := range c.Clusters {
		require.True(c.t, slices.ContainsFunc(c.getNodes(settings.Name), func(vm *model.VM) bool { return vm.Size.CanFit(vm.Base) }), "maximum allocation of cluster %s is below the base size", settings.Name)
	}
}

func TestElasticControllerPreservesInvariantsAndCompletesJobs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newSharedCluster(t)
		for range 5000 {
			if c.Hosts[0].UnavailableReason, c.ObservationError = "", ""; rapid.IntRange(0, 29).Draw(t, "agent timeout") == 29 {
				c.Hosts[0].UnavailableReason, c.ObservationError = "agent timed out", "agent timed out"
			}
			c.finishContainers()
			if actions := c.runStep(); len(c.jobs) > 0 {
				require.True(t, actions.FallbackReason == "" || len(c.Hosts) == 1, "one agent timeout caused fallback on all hosts")
				continue
			}
			for _, vm := range c.VMs {
				require.Equal(t, vm.Base, vm.Size)
				require.Equal(t, vm.Base.VCores, vm.VCPUs)
			}
			return
		}
		t.Fatalf("%d jobs unfinished after 5000 s", len(c.jobs))
	})
}

func TestElasticControllerConvergesUnderConstantLoad(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newSharedCluster(t)
		for range 150 {
			c.runStep()
		}
		for range 60 {
			actions := c.runStep()
			require.Empty(t, slices.Concat(actions.Unplug, actions.Plug))
			require.Empty(t, actions.Uncordon)
		}
	})
}

func TestQueueLimitsDoNotGrowWhileBaseCapacityIsFree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newSharedCluster(t)
		c.queueShares = []float64{0.25, 0.25, 0.25}
		for range 60 {
			c.runStep()
			for _, settings := range c.Clusters {
				if base, advertised, used := c.sumVCores(settings.Name); used < base {
					require.Equal(t, base, advertised)
				}
			}
		}
	})
}
