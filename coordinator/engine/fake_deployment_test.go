package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	registry "heddle/coordinator/policy"
	"heddle/coordinator/policy/offload"
	"heddle/coordinator/policy/profile"
	"heddle/internal/config"
	"heddle/internal/model"
	. "heddle/internal/model/modeltest"
)

const maxRunning = 4

// fakeDeployment simulates the inputs of all five policies: two clusters, a node pool, a job queue and a storage cluster.
type fakeDeployment struct {
	t *rapid.T
	model.Snapshot
	settings *config.Deployment
	// replica receives the same input as engine, to check determinism.
	engine, replica *Engine
	now             time.Time
	// isSteadyState keeps the load constant and disables fault injection.
	isSteadyState bool
	// hadFailure is true once a vCPU change has failed or a host was unavailable. vCPUs are then restored per host, regardless of fair shares.
	hadFailure bool

	jobs             []*fakeJob
	violationSeconds int
	// pendingVCPUs maps a VM name to the target of its incomplete vCPU change.
	pendingVCPUs       map[string]int
	pendingNodeChanges map[string]model.NodeChange
}

type fakeJob struct {
	model.Job
	submitted, finished bool
	dispatchTargets     []offload.ClusterRole
	// pending holds the replica node of each pending task, and running the node of each running task.
	pending, running []string
}

func (j *fakeJob) isRunningOn(role offload.ClusterRole) bool {
	return !j.finished && len(j.dispatchTargets) > 0 && j.dispatchTargets[len(j.dispatchTargets)-1] == role
}

// newFakeDeployment enables one policy per bit of policyMask. With variants, each is drawn from heddle and the papers' policies.
func newFakeDeployment(t *rapid.T, policyMask int, variants bool) *fakeDeployment {
	w := &fakeDeployment{t: t, Snapshot: NewSnapshot(rapid.IntRange(1, 3).Draw(t, "hosts"), "a", "b", "b"), now: startTime, pendingVCPUs: map[string]int{}, pendingNodeChanges: map[string]model.NodeChange{}}
	drawPolicy := func(bit int, alternatives ...string) string {
		switch {
		case policyMask&(1<<bit) == 0:
			return ""
		case variants:
			return rapid.SampledFrom(append([]string{config.PolicyHeddle}, alternatives...)).Draw(t, "policy")
		}
		return config.PolicyHeddle
	}
	d := &config.Deployment{Locality: config.Locality{Policy: cmp.Or(drawPolicy(0, config.PolicyDRRSync, config.PolicyDRRQueue, config.PolicyGated), config.PolicyOff), MaxWait: maxWait, MaxOvercommit: 2}}
	if policy := drawPolicy(1, config.PolicyStatic, config.PolicyMPLEX); policy != "" {
		d.Offload = &config.Offload{OffloadPolicy: config.OffloadPolicy{Policy: policy}, Cluster: "a", Nodes: make([]config.StorageNode, 2)}
	}
	if policy := drawPolicy(2, config.PolicyStatic, config.PolicyDemand, config.PolicyUsage, config.PolicyService); policy != "" {
		d.Fairshare = config.Fairshare{Policy: policy, Interval: 5 * time.Second, Threshold: new(0.01), Grow: config.GrowTransientCore}
	}
	d.Colocate.Policy = drawPolicy(3, config.PolicyExclusive, config.PolicyEqual, config.PolicyProportional)
	if policy := drawPolicy(4, registry.ListNames().Ordering[1:]...); policy != "" {
		d.Ordering = config.Ordering{Policy: policy, Workers: rapid.IntRange(0, 3).Draw(t, "workers"),
			SpareCores: rapid.SampledFrom([]string{"", config.SpareFirstCome, config.SpareLaggard}).Draw(t, "spare cores")}
	}
	d.Sharing, w.settings = d.WithDefaults(), d
	for i := range w.Clusters {
		d.Clusters = append(d.Clusters, config.Cluster{Name: w.Clusters[i].Name, Jobs: &config.Jobs{MaxRunning: maxRunning}})
		w.Clusters[i].HDFS = &model.HDFS{Replication: rapid.IntRange(1, 4).Draw(t, "replication")}
	}
	for i := range w.VMs {
		vm := &w.VMs[i]
		if vm.DiskBytesPerSecond, vm.SupportsCPULimits = 1e6, true; i%3 == 2 {
			vm.InPool, vm.Cluster, vm.Up = true, "", false
		}
	}
	w.engine, w.replica = New(NewPolicies(d, offload.Model{}, newTestProfiles())), New(NewPolicies(d, offload.Model{}, newTestProfiles()))
	w.drawJobs()
	return w
}

func newTestProfiles() *profile.Store {
	store := profile.NewStore()
	store.RecordRun(startTime, model.Job{Program: "count", InputBytes: 1 << 20}, model.Cost{Seconds: 20, CPUSeconds: 20, DiskBytes: 1 << 20})
	store.RecordRun(startTime, model.Job{Program: "scan", InputBytes: 1 << 20}, model.Cost{Seconds: 4, CPUSeconds: 1, DiskBytes: 8 << 20})
	return store
}

func (w *fakeDeployment) drawJobs() {
	submitTime := w.now
	for i := range rapid.IntRange(1, 10).Draw(w.t, "jobs") {
		submitTime = submitTime.Add(time.Duration(rapid.IntRange(0, 4).Draw(w.t, "gap")) * time.Second)
		j := &fakeJob{Job: model.Job{
			ID: uint64(i + 1), Tag: fmt.Sprint("tag", i), Cluster: rapid.SampledFrom([]string{"a", "a", "b"}).Draw(w.t, "cluster"), AcceptedAt: submitTime,
			Program: rapid.SampledFrom([]string{"count", "scan", "new"}).Draw(w.t, "program"), Tenant: fmt.Sprint(i % 2),
			Urgent: rapid.IntRange(0, 7).Draw(w.t, "urgent") == 7, InputBytesByHost: map[string]int64{},
		}}
		coreNodes := slices.DeleteFunc(slices.Clone(w.VMs), func(vm model.VM) bool { return vm.Cluster != j.Cluster })
		for _, vm := range rapid.SliceOfN(rapid.SampledFrom(coreNodes), 1, 8).Draw(w.t, "maps") {
			j.pending, j.MapCount, j.InputBytes = append(j.pending, vm.Name), j.MapCount+1, j.InputBytes+1<<20
			j.InputBytesByHost[vm.Host] += 1 << 20
		}
		j.Offloadable = w.settings.Offload != nil && j.Cluster == "a" && !j.Urgent
		w.jobs = append(w.jobs, j)
	}
}

func (w *fakeDeployment) drawOneIn(n int, label string) bool {
	return !w.isSteadyState && rapid.IntRange(1, n).Draw(w.t, label) == 1
}

func (w *fakeDeployment) applyToEngines(apply func(*Engine)) {
	apply(w.engine)
	apply(w.replica)
}

// simulateSecond advances the simulation by 1 s, runs one engine step and applies its actions.
func (w *fakeDeployment) simulateSecond() Actions {
	w.now = w.now.Add(time.Second)
	w.advanceJobs()
	w.advanceVMs()
	w.updateSnapshot()
	snapshot := w.Snapshot
	snapshot.VMs = slices.Clone(w.VMs)
	actions, _ := w.engine.RunStep(w.now, snapshot)
	replicaActions, _ := w.replica.RunStep(w.now, snapshot)
	require.Equal(w.t, actions, replicaActions, "RunStep is not deterministic")
	w.applyActions(actions)
	w.dispatchJobs()
	return actions
}

func (w *fakeDeployment) advanceJobs() {
	for _, j := range w.jobs {
		if !j.submitted && !w.now.Before(j.AcceptedAt) {
			j.submitted = true
			w.applyToEngines(func(e *Engine) { e.AddJob(j.Job) })
		}
		j.running = slices.DeleteFunc(j.running, func(name string) bool {
			finished := w.drawOneIn(3, "container exits")
			if vm := MustFindVM(w.Snapshot, name); finished {
				vm.Used = vm.Used.AddContainers(ContainerSize, -1)
			}
			return finished
		})
		if j.isRunningOn(offload.Compute) && len(j.pending)+len(j.running) == 0 || j.isRunningOn(offload.Storage) && w.drawOneIn(8, "offloaded job finishes") {
			j.finished = true
			w.applyToEngines(func(e *Engine) { e.RemoveJob(j.ID) })
		}
	}
}

func (w *fakeDeployment) advanceVMs() {
	for i := range w.VMs {
		vm := &w.VMs[i]
		if target, isPending := w.pendingVCPUs[vm.Name]; isPending && (w.isSteadyState || w.drawOneIn(2, "vCPU change completes")) {
			delete(w.pendingVCPUs, vm.Name)
			w.setVCPUs(vm, target)
		}
		if change, isPending := w.pendingNodeChanges[vm.Name]; isPending && vm.Used.VCores == 0 && (w.isSteadyState || w.drawOneIn(3, "node change completes")) {
			delete(w.pendingNodeChanges, vm.Name)
			if vm.Up, vm.Decommissioning, vm.Size = !change.Decommission, false, vm.Base; change.Decommission {
				vm.Cluster, vm.RunsDataNode = "", false
			}
		}
		if vm.CPUUsage = new(min(0.9*float64(vm.Used.VCores), float64(vm.VCPUs))); w.drawOneIn(30, "no sample") {
			vm.CPUUsage = nil
		}
	}
}

func (w *fakeDeployment) updateSnapshot() {
	if w.ObservationError, w.Apps = "", nil; len(w.pendingVCPUs) > 0 || w.drawOneIn(40, "agent timeout") {
		w.ObservationError, w.hadFailure = "agent timed out or vCPU change in progress", true
	}
	for i := range w.Hosts {
		host := &w.Hosts[i]
		hasPendingVCPUs := func(vm model.VM) bool { return vm.Host == host.Name && w.pendingVCPUs[vm.Name] > 0 }
		if host.UnavailableReason = ""; slices.ContainsFunc(w.VMs, hasPendingVCPUs) || i == 0 && len(w.pendingVCPUs) == 0 {
			host.UnavailableReason = w.ObservationError
		}
	}
	for _, j := range w.jobs {
		if j.isRunningOn(offload.Compute) {
			app := NewAppWithPendingMaps(j.Tag, j.Cluster, j.pending...)
			app.Tags, app.ContainerCount = []string{j.Tag}, 1+len(j.running)
			for _, vm := range j.running {
				app.Attempts = append(app.Attempts, model.Attempt{VM: vm, Started: j.AcceptedAt, Progress: 0.5})
			}
			w.Apps = append(w.Apps, app)
		}
	}
	for _, c := range w.Clusters {
		c.HDFS.DataNodes = map[string]model.DataNode{}
		for _, vm := range w.VMs {
			if vm.Cluster == c.Name && (!vm.InPool || vm.RunsDataNode) {
				c.HDFS.DataNodes[vm.Name] = model.DataNode{UsedBytes: 1, RemainingBytes: 100, InService: !vm.Decommissioning}
			}
		}
	}
	if w.settings.Offload != nil {
		sample := offload.Sample{Traffic: &model.Traffic{GetCount: 40}, Load: new(0.5), StorageCPU: &offload.CPUUsage{Idle: 0.3, Batch: 0.3}, Queues: [2]*offload.QueueStats{{}, {}}}
		if w.violationSeconds++; w.drawOneIn(6, "SLA state changes") == (w.violationSeconds > 1) {
			w.violationSeconds = 0
		}
		if w.violationSeconds > 0 {
			sample.Traffic.SlowGetCount = 20
		}
		w.applyToEngines(func(e *Engine) { e.ObserveStorage(sample) })
	}
}

func (w *fakeDeployment) dispatchJobs() {
	decisions := w.engine.DispatchJobs(w.now)
	require.Equal(w.t, decisions, w.replica.DispatchJobs(w.now))
	for _, decision := range decisions {
		j := w.jobs[decision.Job.ID-1]
		require.Equal(w.t, decision.Evicted, len(j.dispatchTargets) > 0, "job %d was dispatched twice without eviction", j.ID)
		require.True(w.t, !decision.Evicted || j.isRunningOn(offload.Storage) && decision.Target == offload.Compute, "job %d: eviction must move it from the storage cluster to the compute cluster", j.ID)
		if j.dispatchTargets = append(j.dispatchTargets, decision.Target); decision.Target == offload.Storage {
			require.True(w.t, j.Offloadable)
			require.False(w.t, w.violationSeconds >= 3 && w.settings.Offload.Policy == config.PolicyHeddle, "job %d was offloaded during an SLA violation", j.ID)
		} else if !decision.Evicted {
			computeJobs := slices.DeleteFunc(slices.Clone(w.jobs), func(o *fakeJob) bool { return o.Cluster != j.Cluster || !o.isRunningOn(offload.Compute) })
			require.LessOrEqual(w.t, len(computeJobs), maxRunning)
		}
	}
}

func (w *fakeDeployment) countVCPUs() map[string]int {
	vcpuCounts := map[string]int{}
	for _, vm := range w.VMs {
		vcpuCounts["host "+vm.Host] += vm.VCPUs
		vcpuCounts[vm.Cluster] += vm.VCPUs
	}
	return vcpuCounts
}

// setVCPUs rejects a count that would exceed the host's cores, as the agent does.
func (w *fakeDeployment) setVCPUs(vm *model.VM, count int) (fits bool) {
	require.GreaterOrEqual(w.t, count, vm.MinVCPUs)
	if fits = w.countVCPUs()["host "+vm.Host]+count-vm.VCPUs <= w.Hosts[0].Cores; fits {
		vm.VCPUs = count
	}
	return fits
}

func (w *fakeDeployment) applyActions(actions Actions) {
	require.Empty(w.t, actions.Rejections)
	for _, change := range actions.NodeChanges {
		w.applyNodeChange(change)
	}
	for _, resize := range actions.Cordon {
		MustFindVM(w.Snapshot, resize.VM).Size = resize.Size
	}
	if w.applyVCPUTargets(actions) {
		for _, offer := range actions.Offers {
			w.applyOffer(offer)
		}
	}
	for _, resize := range actions.Uncordon {
		MustFindVM(w.Snapshot, resize.VM).Size = resize.Size
	}
	for _, j := range w.jobs {
		for i := range w.VMs {
			vm, isGated := &w.VMs[i], actions.FallbackReason == "" && w.engine.Placement != nil
			for !isGated && j.isRunningOn(offload.Compute) && len(j.pending) > 0 && vm.Up && vm.Cluster == j.Cluster && vm.Size.CanFit(vm.Used.AddContainers(ContainerSize, 1)) {
				w.launchContainer(j, vm)
			}
		}
	}
}

func (w *fakeDeployment) applyNodeChange(change model.NodeChange) {
	vm := MustFindVM(w.Snapshot, change.VM)
	require.True(w.t, vm.InPool, "node change for %s, which is not a pool node", vm.Name)
	require.NotContains(w.t, w.pendingNodeChanges, vm.Name, "concurrent node changes for %s", vm.Name)
	if change.Decommission && vm.RunsDataNode {
		hdfs := w.Clusters[slices.IndexFunc(w.Clusters, func(c model.Cluster) bool { return c.Name == vm.Cluster })].HDFS
		remainingNodes := slices.DeleteFunc(slices.Collect(maps.Keys(hdfs.DataNodes)), func(name string) bool { return name == vm.Name || MustFindVM(w.Snapshot, name).Decommissioning })
		require.GreaterOrEqual(w.t, len(remainingNodes), hdfs.Replication, "decommissioning %s leaves fewer DataNodes than dfs.replication", vm.Name)
	}
	if !w.drawOneIn(8, "node change dropped") {
		w.pendingNodeChanges[vm.Name] = change
		vm.Cluster, vm.RunsDataNode, vm.Decommissioning, vm.Up = change.Cluster, change.RunsDataNode, change.Decommission, false
	}
}

// applyVCPUTargets reports whether every Unplug and Plug target was applied.
func (w *fakeDeployment) applyVCPUTargets(actions Actions) bool {
	before := w.countVCPUs()
	for _, target := range append(actions.Unplug, actions.Plug...) {
		switch {
		case w.drawOneIn(12, "vCPU change fails"):
			w.hadFailure = true
			return false
		case w.drawOneIn(12, "vCPU change delayed"):
			w.pendingVCPUs[target.VM], w.hadFailure = target.VCPUs, true
			return false
		}
		delete(w.pendingVCPUs, target.VM)
		require.True(w.t, w.setVCPUs(MustFindVM(w.Snapshot, target.VM), target.VCPUs) || actions.FallbackReason != "" || w.ObservationError != "", "vCPU target of %s exceeds its host's cores", target.VM)
	}
	for _, c := range w.Clusters {
		switch vcpuCount := w.countVCPUs()[c.Name]; {
		case actions.FallbackReason != "" || w.engine.LendsAcrossClusters || w.engine.Placement == nil && w.hadFailure:
		case w.engine.Fairshare == nil:
			require.Equal(w.t, 2*len(w.Hosts), vcpuCount, "vCPU total of cluster %s changed", c.Name)
		case vcpuCount > before[c.Name]:
			require.LessOrEqual(w.t, float64(vcpuCount), w.getWeight(c.Name)*float64(6*len(w.Hosts))+1e-6, "cluster %s grew beyond its fair share", c.Name)
		}
	}
	return true
}

func (w *fakeDeployment) getWeight(name string) float64 {
	for _, status := range w.engine.Fairshare.Status().Clusters {
		if status.Name == name {
			return status.Weight
		}
	}
	return 0
}

func (w *fakeDeployment) applyOffer(offer Offer) {
	j, allocatedCounts := w.jobs[offer.App.Job.ID-1], map[string]int{}
	for _, nodeOffer := range offer.NodeOffers {
		vm := MustFindVM(w.Snapshot, nodeOffer.VM)
		require.True(w.t, vm.Up && vm.Cluster == j.Cluster && offer.App.Job.AllowsHost(vm.Host), "%s may not run on %s", j.Tag, vm.Name)
		for i := 0; i < nodeOffer.ContainerCount && !w.drawOneIn(20, "offer unused"); i++ {
			w.launchContainer(j, vm)
			allocatedCounts[vm.Name]++
			require.True(w.t, vm.Used.VCores <= vm.VCPUs || j.Urgent && vm.Used.VCores <= 2*vm.VCPUs, "used vcores of %s exceed its vCPU limit", vm.Name)
		}
	}
	w.applyToEngines(func(e *Engine) { e.RecordAllocations(w.now, offer, allocatedCounts) })
}

func (w *fakeDeployment) launchContainer(j *fakeJob, vm *model.VM) {
	require.NotEmpty(w.t, j.pending, "container offered to %s, which has no pending task", j.Tag)
	task := max(slices.Index(j.pending, vm.Name), 0)
	j.pending, j.running = slices.Delete(j.pending, task, task+1), append(j.running, vm.Name)
	AllocateContainers(w.Snapshot, vm.Name)
}
