// Package colocate selects which jobs share a host. It implements the heddle policy and those in Xiong and Kansal, "Energy Efficient
// Data Intensive Distributed Computing" (e-Dryad). It does no I/O and reads no clock.
package colocate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"heddle/internal/config"
	"heddle/internal/model"
)

// Host sums one cluster's running VMs on a host. Bandwidths are in bytes per second. DiskBandwidth covers all disks, and is 0 if unknown.
type Host struct {
	Name                           string
	VCPUs, DiskCount               int
	DiskBandwidth, UplinkBandwidth float64
}

// ListHosts returns the hosts that have a running VM of clusterName.
func ListHosts(s model.Snapshot, clusterName string) []Host {
	index, hosts := make(map[string]int, len(s.Hosts)), make([]Host, 0, len(s.Hosts))
	for i := range s.VMs {
		vm := &s.VMs[i]
		if vm.Cluster != clusterName || !vm.Up {
			continue
		}
		if _, seen := index[vm.Host]; !seen {
			index[vm.Host], hosts = len(hosts), append(hosts, Host{Name: vm.Host})
		}
		h := &hosts[index[vm.Host]]
		h.VCPUs, h.DiskCount, h.DiskBandwidth = h.VCPUs+vm.VCPUs, h.DiskCount+1, h.DiskBandwidth+vm.DiskBytesPerSecond
	}
	for _, h := range s.Hosts {
		if hostIndex, used := index[h.Name]; used {
			hosts[hostIndex].UplinkBandwidth = h.UplinkBytesPerSecond
		}
	}
	return hosts
}

// FindSlowestDiskHost returns the host with the lowest DiskBandwidth per vCPU. A job that is disk-bound on any host is disk-bound on this one.
func FindSlowestDiskHost(hosts []Host) (slowest Host) {
	for _, h := range hosts {
		if h.DiskBandwidth > 0 && (slowest.DiskBandwidth == 0 || h.DiskBandwidth*float64(slowest.VCPUs) < slowest.DiskBandwidth*float64(h.VCPUs)) {
			slowest = h
		}
	}
	return slowest
}

// Admission starts job JobID on Hosts, or on any host if Hosts is empty.
type Admission struct {
	JobID  uint64
	Hosts  []string
	Reason string
}

// Policy is a co-location policy.
type Policy interface {
	// ComputeCPUShare returns the CPU share of a running job. h is the result of FindSlowestDiskHost for its cluster.
	ComputeCPUShare(job model.Job, h Host) model.CPUShare
	// AdmitJobs selects up to admitCount jobs from candidates to start now. hosts must not be empty.
	AdmitJobs(now time.Time, hosts []Host, running, candidates []model.Job, admitCount int) []Admission
}

type resource string

const resourceUnknown, resourceCPU, resourceDisk resource = "", "CPU", "disk"

// findBottleneck returns the resource that copies of job would saturate first on h.
func findBottleneck(job *model.Job, h Host) resource {
	switch {
	case !job.Estimate.FromProfile:
		return resourceUnknown
	case h.DiskBandwidth > 0 && job.Estimate.DiskBytes/h.DiskBandwidth > job.Estimate.CPUSeconds/float64(h.VCPUs):
		return resourceDisk
	}
	return resourceCPU
}

// paperPolicy assigns whole hosts to each job. Except under exclusive, a host also accepts a second job with a different bottleneck.
type paperPolicy struct{ policy string }

// NewPaper returns the paper's policy exclusive, equal or proportional.
func NewPaper(settings config.Colocate) Policy { return paperPolicy{settings.Policy} }

func (p paperPolicy) AdmitJobs(_ time.Time, hosts []Host, running, candidates []model.Job, admitCount int) (admissions []Admission) {
	jobsByHost := map[string][]model.Job{}
	for _, job := range running {
		for _, host := range job.AllowedHosts {
			jobsByHost[host] = append(jobsByHost[host], job)
		}
	}
	for _, job := range candidates {
		if len(admissions) >= admitCount {
			break
		}
		eligibleHosts := slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool { return !p.canColocate(h, jobsByHost[h.Name], job) })
		slices.SortStableFunc(eligibleHosts, func(a, b Host) int {
			return cmp.Or(cmp.Compare(job.InputBytesByHost[b.Name], job.InputBytesByHost[a.Name]), cmp.Compare(len(jobsByHost[a.Name]), len(jobsByHost[b.Name])))
		})
		hostCount := min(max((job.MapCount-1)/hosts[0].VCPUs+1, 1), len(hosts))
		if len(eligibleHosts) < hostCount {
			// Backfill only past a profiled single-host job, which will get the next vacancy for its own bottleneck.
			if hostCount > 1 || !job.Estimate.FromProfile || p.policy == config.PolicyExclusive {
				break
			}
			continue
		}
		admission := Admission{JobID: job.ID, Reason: "its hosts are free"}
		for _, h := range eligibleHosts[:hostCount] {
			if others := jobsByHost[h.Name]; len(others) > 0 {
				admission.Reason = fmt.Sprintf("its bottleneck is %s, and that of job %d is not", findBottleneck(&job, h), others[0].ID)
			}
			admission.Hosts, jobsByHost[h.Name] = append(admission.Hosts, h.Name), append(jobsByHost[h.Name], job)
		}
		admissions = append(admissions, admission)
	}
	return admissions
}

func (p paperPolicy) canColocate(h Host, hostJobs []model.Job, job model.Job) bool {
	if len(hostJobs) != 1 || p.policy == config.PolicyExclusive {
		return len(hostJobs) == 0
	}
	jobBottleneck, otherBottleneck := findBottleneck(&job, h), findBottleneck(&hostJobs[0], h)
	return jobBottleneck != resourceUnknown && otherBottleneck != resourceUnknown && jobBottleneck != otherBottleneck
}

func (p paperPolicy) ComputeCPUShare(job model.Job, _ Host) model.CPUShare {
	switch {
	case p.policy == config.PolicyEqual:
		return model.CPUShare{Weight: 1}
	case p.policy == config.PolicyProportional && job.Estimate.FromProfile:
		return model.CPUShare{Weight: job.Estimate.TaskVCPUs}
	}
	return model.CPUShare{}
}
