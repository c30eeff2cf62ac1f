package colocate

import (
	"cmp"
	"fmt"
	"time"

	"heddle/internal/model"
)

// maxDiskTasksPerDisk lets a disk-bound task start while the previous one is finishing. More overlap would only lengthen the
// disk's I/O queue, which delays the reads of other jobs.
const maxDiskTasksPerDisk = 2

// Heddle admits enough jobs to saturate every disk and vCPU. Disk-bound jobs need little CPU and get a higher CPU rank than
// other jobs. An urgent job is admitted immediately and has the highest rank.
type Heddle struct{}

// hostLoad counts the tasks assigned to a host: cpuTasks occupy a vCPU, and diskTasks are disk-bound.
type hostLoad struct {
	Host
	index               int
	now                 time.Time
	cpuTasks, diskTasks float64
	// activeDiskTasks counts the diskTasks whose estimated read time has not elapsed.
	activeDiskTasks float64
	// vcpuDemand is the estimated vCPU usage of the jobs that are not disk-bound. A multithreaded task can use several vCPUs.
	vcpuDemand   float64
	hasUrgentJob bool
}

func (l *hostLoad) addJob(job *model.Job, fraction float64) {
	l.hasUrgentJob = l.hasUrgentJob || job.Urgent
	tasks, isDiskBound := fraction*float64(max(job.RunnableTaskCount, 1)), findBottleneck(job, l.Host) == resourceDisk
	if isDiskBound {
		l.diskTasks += tasks
		if job.StartedAt.IsZero() || l.now.Sub(job.StartedAt).Seconds() < fraction*job.Estimate.DiskBytes/l.DiskBandwidth {
			l.activeDiskTasks += tasks
		}
	} else {
		l.vcpuDemand += tasks * job.Estimate.TaskVCPUs
	}
	// The engine counts a disk-bound uber job as an idle AM, so its vCPU stays available.
	if !isDiskBound || job.MapCount > 1 {
		l.cpuTasks += tasks
	}
}

// computeUtilization returns the utilization of the resource that job needs. At 1 or more the host has no capacity.
func (l *hostLoad) computeUtilization(job *model.Job) float64 {
	coreUtilization := l.cpuTasks / float64(l.VCPUs)
	switch {
	case l.hasUrgentJob:
		return 1 + coreUtilization
	case findBottleneck(job, l.Host) == resourceDisk:
		return max(coreUtilization, max(l.activeDiskTasks, l.diskTasks/maxDiskTasksPerDisk)/float64(l.DiskCount))
	}
	// Include vcpuDemand: instead of competing for CPU here, job can wait for the first host with capacity.
	return max(coreUtilization, l.vcpuDemand/float64(l.VCPUs))
}

type clusterLoad struct {
	hosts  []*hostLoad
	byName map[string]*hostLoad
}

// listPreferredHosts returns job.AllowedHosts or, if that is empty, the hosts that store the job's input. The order is unspecified.
func (c clusterLoad) listPreferredHosts(job *model.Job) []*hostLoad {
	preferred := make([]*hostLoad, 0, max(len(job.AllowedHosts), len(job.InputBytesByHost)))
	for _, name := range job.AllowedHosts {
		if l := c.byName[name]; l != nil {
			preferred = append(preferred, l)
		}
	}
	for name, bytes := range job.InputBytesByHost {
		if l := c.byName[name]; l != nil && bytes > 0 && len(job.AllowedHosts) == 0 {
			preferred = append(preferred, l)
		}
	}
	if len(preferred) == 0 {
		return c.hosts
	}
	return preferred
}

func (c clusterLoad) addJob(job *model.Job) {
	preferred := c.listPreferredHosts(job)
	for _, l := range preferred {
		l.addJob(job, 1/float64(len(preferred)))
	}
}

func selectLeastUtilized(hosts []*hostLoad, job *model.Job) *hostLoad {
	best, minUtilization := hosts[0], hosts[0].computeUtilization(job)
	for _, l := range hosts {
		if utilization := l.computeUtilization(job); utilization < minUtilization || utilization == minUtilization && cmp.Or(cmp.Compare(l.diskTasks, best.diskTasks), l.index-best.index) < 0 {
			best, minUtilization = l, utilization
		}
	}
	return best
}

// ComputeCPUShare implements Policy.
func (Heddle) ComputeCPUShare(job model.Job, h Host) model.CPUShare {
	switch {
	case job.Urgent:
		return model.CPUShare{Rank: model.RankUrgent}
	case findBottleneck(&job, h) == resourceDisk:
		return model.CPUShare{Rank: model.RankDiskBound}
	}
	return model.CPUShare{}
}

// AdmitJobs implements Policy.
func (Heddle) AdmitJobs(now time.Time, hosts []Host, running, candidates []model.Job, admitCount int) (admissions []Admission) {
	if len(candidates) == 0 || admitCount <= 0 {
		return nil
	}
	c := clusterLoad{byName: make(map[string]*hostLoad, len(hosts))}
	for i, h := range hosts {
		c.hosts = append(c.hosts, &hostLoad{Host: h, index: i, now: now})
		c.byName[h.Name] = c.hosts[i]
	}
	for _, job := range running {
		if job.CPUShare.Rank != model.RankBackground {
			c.addJob(&job)
		}
	}
	admitted := map[uint64]bool{}
	for _, diskBoundOnly := range []bool{true, false} {
		for _, job := range candidates {
			// Reserve the last admission for queue order, or disk-bound jobs could starve the head of the queue.
			if remaining := admitCount - len(admissions); remaining <= 0 || diskBoundOnly && remaining == 1 || admitted[job.ID] {
				continue
			}
			if admission, ok := c.admitJob(&job, diskBoundOnly); ok {
				admissions, admitted[job.ID] = append(admissions, admission), true
			}
		}
	}
	return admissions
}

// admitJob admits job if a host has capacity. The diskBoundOnly pass fills up to half of a host's vCPUs with disk-bound jobs first,
// because idle disk time increases the makespan.
func (c clusterLoad) admitJob(job *model.Job, diskBoundOnly bool) (_ Admission, ok bool) {
	preferred := c.listPreferredHosts(job)
	best := selectLeastUtilized(preferred, job)
	bottleneck := findBottleneck(job, best.Host)
	admission := Admission{JobID: job.ID, Reason: fmt.Sprintf("%s has %s to spare", best.Name, cmp.Or(bottleneck, resourceCPU))}
	switch {
	case job.Urgent:
		admission.Reason = "it is urgent"
	case diskBoundOnly && (bottleneck != resourceDisk || best.diskTasks >= float64(best.VCPUs/2)):
		return admission, false
	case best.computeUtilization(job) < 1:
		if other := c.findFasterRemoteHost(best, job); other != nil {
			admission.Reason = fmt.Sprintf("%s is idle, and reading from there costs less than sharing %s", other.Name, best.Name)
			admission.Hosts, job.AllowedHosts = []string{other.Name}, []string{other.Name}
		}
	case bottleneck != resourceDisk && selectLeastUtilized(c.hosts, job).computeUtilization(job) < 1:
		// The locality policy decides whether to wait for a node-local container.
		job.InputBytesByHost, admission.Reason = nil, "the cluster has CPU to spare"
	default:
		return admission, false
	}
	if job.MapCount == 1 && admission.Hosts == nil && len(preferred) > 1 && job.InputBytesByHost[best.Name] >= max(job.InputBytes, 1) {
		admission.Hosts, job.AllowedHosts = []string{best.Name}, []string{best.Name}
	}
	c.addJob(job)
	return admission, true
}

// findFasterRemoteHost returns an idle host for a single-map job that would oversubscribe the CPU of local, if the total delay
// to the jobs on local exceeds the time to read the input remotely. Otherwise it returns nil.
func (c clusterLoad) findFasterRemoteHost(local *hostLoad, job *model.Job) *hostLoad {
	excess := (local.vcpuDemand+job.Estimate.TaskVCPUs)/float64(local.VCPUs) - 1
	if job.MapCount != 1 || local.cpuTasks == 0 || excess <= 0 || findBottleneck(job, local.Host) != resourceCPU {
		return nil
	}
	delaySeconds := excess * job.Estimate.Seconds * (local.cpuTasks + 1)
	for _, l := range c.hosts {
		if l.cpuTasks+l.diskTasks == 0 && l.VCPUs >= local.VCPUs && float64(job.InputBytes) < delaySeconds*min(l.UplinkBandwidth, local.UplinkBandwidth) {
			return l
		}
	}
	return nil
}
