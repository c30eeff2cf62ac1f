package model

import (
	"slices"
	"time"
)

// Job is the policies' view of a job in the job queue.
type Job struct {
	ID           uint64
	Cluster, Tag string
	// Program identifies jobs that run the same application. Tenant identifies jobs that share a worker quota.
	Program, Tenant string
	Urgent          bool
	// InputBytes is 0 if the job's driver class determines the input paths.
	InputBytes int64
	MapCount   int
	// InputBytesByHost maps a host name to the input bytes stored on that host.
	InputBytesByHost map[string]int64
	// Offloadable is true if the job can run on the storage cluster.
	Offloadable bool
	AcceptedAt  time.Time
	// StartedAt is zero while the job is pending. Offloaded is true while it runs on the storage cluster.
	StartedAt time.Time
	Offloaded bool

	// The engine sets the remaining fields. RunnableTaskCount is the number of cores that the job could use now.
	RunnableTaskCount int
	Estimate          Estimate
	// AllowedHosts restricts container placement. Empty means any host.
	AllowedHosts []string
	CPUShare     CPUShare
}

// AllowsHost reports whether the job's containers may be placed on host.
func (j *Job) AllowsHost(host string) bool {
	return len(j.AllowedHosts) == 0 || slices.Contains(j.AllowedHosts, host)
}

// Cost is a job's run time and resource usage.
type Cost struct {
	Seconds    float64 `json:"seconds"`
	CPUSeconds float64 `json:"cpu_seconds"`
	DiskBytes  float64 `json:"disk_bytes"`
}

// Estimate is a job's predicted Cost. CPUSeconds and DiskBytes are set only if FromProfile is true, which requires earlier runs of the same Program.
type Estimate struct {
	Cost
	FromProfile bool
	// TaskVCPUs is the mean vCPU usage of one task without contention.
	TaskVCPUs float64
	// SecondsBySize is the run time estimated from the input size only.
	SecondsBySize float64
}

// Values of CPUShare.Rank. RankDiskBound is for jobs whose bottleneck is disk I/O.
const (
	RankBackground = -1
	RankDiskBound  = 1
	RankUrgent     = 2
)

// CPUShare is an application's CPU priority and weight on each VM where it runs.
type CPUShare struct {
	// Rank is a strict priority: the application gets only the CPU time that higher ranks do not use.
	Rank int `json:"rank,omitempty"`
	// Weight is relative to the other applications with the same Rank and a nonzero Weight.
	Weight float64 `json:"part,omitempty"`
}
