package engine

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"heddle/coordinator/policy/colocate"
	"heddle/coordinator/policy/offload"
	"heddle/coordinator/policy/ordering"
	"heddle/internal/model"
)

// maxMissedStorageSamples is the number of consecutive 1 s samples without storage cluster data after which jobs are evicted, under any policy.
const maxMissedStorageSamples = 60

// DispatchDecision starts Job on the Target cluster or, if Evicted, moves it from the storage cluster to the compute cluster.
type DispatchDecision struct {
	Job     model.Job
	Target  offload.ClusterRole
	Evicted bool
	Reason  string
}

type queuedJob struct {
	model.Job
	// routedToComputeAt is when the offload policy selected the compute cluster. The job may still be waiting for admission there.
	routedToComputeAt time.Time
}

// AddJob registers a waiting job or, if job.StartedAt is set, a job that is already running.
func (e *Engine) AddJob(job model.Job) {
	job.RunnableTaskCount, job.Estimate = max(job.MapCount, 1), e.Profiles.EstimateCost(job)
	e.jobs[job.ID] = &queuedJob{Job: job}
}

// RemoveJob unregisters job id and returns its last state.
func (e *Engine) RemoveJob(id uint64) model.Job {
	defer delete(e.jobs, id)
	return e.jobs[id].Job
}

// ListJobs returns the registered jobs in ID order, which is submission order.
func (e *Engine) ListJobs() []model.Job {
	jobs := slices.Grow([]model.Job(nil), len(e.jobs))
	for _, id := range slices.Sorted(maps.Keys(e.jobs)) {
		jobs = append(jobs, e.jobs[id].Job)
	}
	return jobs
}

// ObserveStorage records the Swift sample s. It must be called once per second.
func (e *Engine) ObserveStorage(s offload.Sample) {
	e.missedStorageSamples++
	if s.Queues[offload.Storage] != nil {
		e.missedStorageSamples = 0
	}
	e.Offload.ObserveSample(s)
}

// EvictJob moves job id from the storage cluster to the compute cluster, if it is offloaded. It was already admitted, so it restarts immediately.
func (e *Engine) EvictJob(now time.Time, id uint64, reason string) []DispatchDecision {
	job := e.jobs[id]
	if job == nil || !job.Offloaded {
		return nil
	}
	job.Offloaded, job.StartedAt = false, now
	return []DispatchDecision{{job.Job, offload.Compute, true, reason}}
}

// DispatchJobs selects the jobs to start and their clusters. Ordering sorts each queue, Offload selects jobs within the storage SLA,
// and Colocate admits from the remainder. A job is admitted once, and is never moved off the compute cluster.
func (e *Engine) DispatchJobs(now time.Time) (decisions []DispatchDecision) {
	clusterNames := map[string]bool{}
	for _, job := range e.jobs {
		clusterNames[job.Cluster] = true
		if job.StartedAt.IsZero() {
			job.Estimate = e.Profiles.EstimateCost(job.Job)
		}
	}
	// Include clusters without jobs: an ordering policy resets its state on an empty queue.
	for clusterName := range e.Ordering {
		clusterNames[clusterName] = true
	}
	for _, clusterName := range slices.Sorted(maps.Keys(clusterNames)) {
		if e.Offload != nil && clusterName == e.OffloadCluster {
			decisions = append(decisions, e.applyOffloadPolicy(now, clusterName)...)
		}
		decisions = append(decisions, e.startComputeJobs(now, clusterName)...)
	}
	return decisions
}

// planAdmission returns the ordering policy's plan for clusterName and the running jobs. Urgent jobs sort first under every policy.
func (e *Engine) planAdmission(now time.Time, clusterName string) (ordering.Plan, []model.Job) {
	q := ordering.Queue{WorkerCount: cmp.Or(e.OrderingConfig.Workers, max(e.countVCPUs(clusterName, false), 1))}
	for _, job := range e.ListJobs() {
		switch {
		case job.Cluster != clusterName || job.Offloaded:
		case job.StartedAt.IsZero():
			q.Waiting = append(q.Waiting, job)
		default:
			q.Running = append(q.Running, job)
		}
	}
	plan := ordering.Plan{SortedJobs: q.Waiting, AdmitCount: math.MaxInt}
	if policy := e.Ordering[clusterName]; policy != nil {
		plan = policy.PlanAdmission(now, q)
	}
	if limit, limited := e.MaxRunning[clusterName]; limited {
		plan.AdmitCount = max(min(plan.AdmitCount, limit-len(q.Running)), 0)
	}
	plan.SortedJobs = sortUrgentFirst(plan.SortedJobs, func(job model.Job) bool { return job.Urgent })
	return plan, q.Running
}

func sortUrgentFirst[T any](items []T, isUrgent func(T) bool) []T {
	if !slices.ContainsFunc(items, isUrgent) {
		return items
	}
	return append(slices.DeleteFunc(slices.Clone(items), func(t T) bool { return !isUrgent(t) }), slices.DeleteFunc(slices.Clone(items), isUrgent)...)
}

// countVCPUs returns the vCPUs of clusterName in lastSnapshot. With onlyBorrowed, it subtracts the base vCPUs of the core nodes.
func (e *Engine) countVCPUs(clusterName string, onlyBorrowed bool) (count int) {
	for i := range e.lastSnapshot.VMs {
		if vm := &e.lastSnapshot.VMs[i]; vm.Cluster == clusterName && !vm.Decommissioning {
			count += vm.VCPUs
			if onlyBorrowed && !vm.InPool {
				count -= vm.Base.VCores
			}
		}
	}
	return max(count, 0)
}

func (e *Engine) applyOffloadPolicy(now time.Time, clusterName string) (decisions []DispatchDecision) {
	jobs := offload.JobSet{BorrowedVCPUs: e.countVCPUs(clusterName, true)}
	plan, _ := e.planAdmission(now, clusterName)
	for _, job := range plan.SortedJobs {
		if job.Offloadable && e.jobs[job.ID].routedToComputeAt.IsZero() {
			jobs.Waiting = append(jobs.Waiting, offload.NewJob(job))
		}
	}
	for _, job := range e.ListJobs() {
		job.StartedAt = cmp.Or(job.StartedAt, e.jobs[job.ID].routedToComputeAt)
		switch {
		case job.Offloaded:
			jobs.Running[offload.Storage] = append(jobs.Running[offload.Storage], offload.NewJob(job))
		case job.Offloadable && !job.StartedAt.IsZero():
			jobs.Running[offload.Compute] = append(jobs.Running[offload.Compute], offload.NewJob(job))
		}
	}
	isStorageUnreachable := e.missedStorageSamples > maxMissedStorageSamples
	for _, routing := range e.Offload.RouteJobs(now, jobs) {
		switch job := e.jobs[routing.JobID]; {
		case routing.Target == offload.Compute && job.Offloaded:
			decisions = append(decisions, e.EvictJob(now, job.ID, routing.Reason)...)
		case !job.StartedAt.IsZero() || !job.routedToComputeAt.IsZero():
		case routing.Target == offload.Compute || isStorageUnreachable:
			job.routedToComputeAt = now
		default:
			job.StartedAt, job.Offloaded = now, true
			decisions = append(decisions, DispatchDecision{Job: job.Job, Target: offload.Storage, Reason: routing.Reason})
		}
	}
	for _, job := range jobs.Running[offload.Storage] {
		if isStorageUnreachable {
			decisions = append(decisions, e.EvictJob(now, job.ID, "the storage cluster does not answer")...)
		}
	}
	return decisions
}

func (e *Engine) startComputeJobs(now time.Time, clusterName string) (decisions []DispatchDecision) {
	plan, running := e.planAdmission(now, clusterName)
	slowestDiskHost := colocate.FindSlowestDiskHost(e.hosts[clusterName])
	for i, job := range running {
		job.CPUShare = e.computeCPUShare(job, slowestDiskHost)
		if plan.Deprioritized[job.ID] && !job.Urgent {
			job.CPUShare.Rank = model.RankBackground
		}
		running[i].CPUShare, e.jobs[job.ID].CPUShare = job.CPUShare, job.CPUShare
	}
	needsOffloadDecision := func(job model.Job) bool {
		return job.Offloadable && e.Offload != nil && e.jobs[job.ID].routedToComputeAt.IsZero()
	}
	candidates := slices.DeleteFunc(slices.Clone(plan.SortedJobs), needsOffloadDecision)
	var admissions []colocate.Admission
	// Without host data, admit in queue order so that jobs still run.
	if hosts := e.hosts[clusterName]; len(hosts) > 0 {
		admissions = e.Colocate.AdmitJobs(now, hosts, running, candidates, plan.AdmitCount)
	} else {
		for _, job := range candidates[:min(plan.AdmitCount, len(candidates))] {
			admissions = append(admissions, colocate.Admission{JobID: job.ID})
		}
	}
	for _, admission := range admissions {
		job := e.jobs[admission.JobID]
		job.StartedAt, job.AllowedHosts, job.CPUShare = now, admission.Hosts, e.computeCPUShare(job.Job, slowestDiskHost)
		decisions = append(decisions, DispatchDecision{Job: job.Job, Reason: cmp.Or(admission.Reason, plan.Reason, "its own cluster has room")})
	}
	return decisions
}

func (e *Engine) computeCPUShare(job model.Job, slowestDiskHost colocate.Host) model.CPUShare {
	if e.Colocate == nil {
		return model.CPUShare{}
	}
	return e.Colocate.ComputeCPUShare(job, slowestDiskHost)
}

// linkJobsToApps matches applications to jobs by tag, sets app.Job, and updates each job's RunnableTaskCount and AllowedHosts.
func (e *Engine) linkJobsToApps(s model.Snapshot) model.Snapshot {
	for i := 0; e.Colocate != nil && s.ResizeUnsupportedReason == "" && i < len(s.Clusters); i++ {
		// Keep the previous e.hosts entry if the snapshot has no running nodes, as during a ResourceManager restart.
		if hosts := colocate.ListHosts(s, s.Clusters[i].Name); len(hosts) > 0 {
			e.hosts[s.Clusters[i].Name] = hosts
		}
	}
	getHostName := func(vm string) string {
		if index, known := s.FindVMIndex(vm); known {
			return s.VMs[index].Host
		}
		return ""
	}
	byTag := make(map[string]*queuedJob, len(e.jobs))
	for _, job := range e.jobs {
		hasRunningNode := func(host string) bool {
			return slices.ContainsFunc(s.ListHostVMIndexes(host), func(index int) bool { return s.VMs[index].Up && s.VMs[index].Cluster == job.Cluster })
		}
		byTag[job.Tag] = job
		if s.ObservationError == "" && !slices.ContainsFunc(job.AllowedHosts, hasRunningNode) {
			job.AllowedHosts = nil
		}
	}
	jobs := make([]*queuedJob, len(s.Apps))
	for i, app := range s.Apps {
		for _, tag := range app.Tags {
			jobs[i] = cmp.Or(jobs[i], byTag[tag])
		}
	}
	if e.Colocate != nil {
		reconcileUberJobHosts(s.Apps, jobs, getHostName)
	}
	diskBoundAMCounts := map[string]int{}
	for i, job := range jobs {
		if app := &s.Apps[i]; job != nil {
			job.RunnableTaskCount, app.Job = app.CountRunnableTasks(), job.Job
			if len(job.AllowedHosts) > 0 {
				app.Request.LimitNodeLocalCounts(func(vm string, count int) int {
					if s.FindRunningVM(vm, app.Cluster) == nil || !job.AllowsHost(getHostName(vm)) {
						return 0
					}
					return count
				})
			}
			if app.Uber && job.CPUShare.Rank == model.RankDiskBound {
				diskBoundAMCounts[app.AMNode]++
			}
		}
	}
	addIdleAMCounts(s, diskBoundAMCounts)
	s.Apps, s.Jobs = sortUrgentFirst(s.Apps, func(app model.App) bool { return app.Job.Urgent }), e.ListJobs()
	return s
}

// reconcileUberJobHosts sets each uber job's AllowedHosts to the host of its AM. If YARN placed the AM elsewhere, on the empty vcore-limited
// node, the job swaps AllowedHosts with a job whose AM is pending, preferably one with the same Program.
func reconcileUberJobHosts(apps []model.App, jobs []*queuedJob, getHostName func(vm string) string) {
	for i, job := range jobs {
		host := getHostName(apps[i].AMNode)
		if job == nil || !apps[i].Uber || host == "" || slices.Contains(job.AllowedHosts, host) {
			continue
		}
		var swapJob *queuedJob
		for j, other := range jobs {
			if other != nil && apps[j].AMNode == "" && slices.Equal(other.AllowedHosts, []string{host}) && (swapJob == nil || other.Program == job.Program) {
				swapJob = other
			}
		}
		if swapJob != nil && len(job.AllowedHosts) > 0 {
			swapJob.AllowedHosts = job.AllowedHosts
		}
		job.AllowedHosts = []string{host}
	}
}

// collectCPUShares returns the CPU shares by application ID, or nil if all are zero.
func collectCPUShares(apps []model.App) map[string]model.CPUShare {
	if !slices.ContainsFunc(apps, func(app model.App) bool { return app.Job.CPUShare != model.CPUShare{} }) {
		return nil
	}
	shares := map[string]model.CPUShare{}
	for _, app := range apps {
		shares[app.ID] = app.Job.CPUShare
	}
	return shares
}
