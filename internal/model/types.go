// Package model defines the data types that policies and the engine operate on, and the Ledger that validates vCPU changes.
package model

import "time"

// SaturationThreshold is the CPU utilization (CPUUsage / VCPUs) at which a VM counts as saturated.
const SaturationThreshold = 0.85

// Resources is an amount of YARN capacity. One vcore corresponds to one vCPU.
type Resources struct {
	MemoryMB int `json:"memory_mb"`
	VCores   int `json:"vcores"`
}

// AddContainers returns r plus count containers of the given size.
func (r Resources) AddContainers(size Resources, count int) Resources {
	return Resources{r.MemoryMB + count*size.MemoryMB, r.VCores + count*size.VCores}
}

// CanFit reports whether size is at most r in both MemoryMB and VCores.
func (r Resources) CanFit(size Resources) bool {
	return size.MemoryMB <= r.MemoryMB && size.VCores <= r.VCores
}

// Snapshot is the observed state of all hosts, clusters, VMs and applications at one time.
type Snapshot struct {
	Hosts    []Host
	Clusters []Cluster
	VMs      []VM
	// Apps is sorted by descending priority, then by submission time.
	Apps []App
	// Jobs lists the job queue's unfinished jobs in order of acceptance. The engine sets it.
	Jobs []Job
	// ObservationError describes a failed agent or ResourceManager read. While it is set, the gate and fair shares are suspended.
	ObservationError string
	// ResizeUnsupportedReason is set if a cluster does not support node resizing. Only policies that move jobs or whole nodes then run.
	ResizeUnsupportedReason string

	index *nameIndex
}

// Host is a physical machine.
type Host struct {
	Name                 string
	Cores                int
	UplinkBytesPerSecond float64
	// UplinkUtilization is the used fraction of the uplink bandwidth (the higher of transmit and receive), or 0 if it is not measured.
	UplinkUtilization float64
	// UnavailableReason is set if the host's agent, or the ResourceManager of one of its VMs, is unreachable. Its VMs then return to their Base size.
	UnavailableReason string
}

// Cluster is one YARN cluster.
type Cluster struct {
	Name string
	// MinAllocation is the smallest size at which a NodeManager may register.
	MinAllocation Resources
	// MaxAllocationVCores is the configured limit on a container's vcores, or zero if it is unknown.
	MaxAllocationVCores int
	// FairScheduler is true for the Fair Scheduler, which never kills a container for exceeding a node's vcores.
	FairScheduler bool
	PoolQuota
	// HDFS is nil unless fair shares are enabled and the NameNode responded recently.
	HDFS *HDFS
}

// PoolQuota is the operator's limit on a cluster's pool nodes.
type PoolQuota struct {
	// Suspended is true after `heddle cluster leave`. The cluster then keeps only its core nodes.
	Suspended bool `json:"absent,omitempty"`
	// MaxNodes is nil for no limit.
	MaxNodes *int `json:"max_nodes,omitempty"`
}

// AllowsNodeCount reports whether the quota permits the given number of pool nodes.
func (c PoolQuota) AllowsNodeCount(nodes int) bool {
	return nodes == 0 || !c.Suspended && (c.MaxNodes == nil || nodes <= *c.MaxNodes)
}

// HDFS is the NameNode state that determines whether a DataNode can be decommissioned.
type HDFS struct {
	Replication int
	// DataNodes maps the host name of each live DataNode to its state.
	DataNodes map[string]DataNode
}

// DataNode is the disk usage and admin state of one DataNode.
type DataNode struct {
	UsedBytes, RemainingBytes int64
	InService, Decommissioned bool
	// LastHeartbeat is a lower bound on the time of the DataNode's last heartbeat.
	LastHeartbeat time.Time
}

// VM is a guest that runs one DataNode and one NodeManager.
type VM struct {
	Name    string `json:"name"`
	Host    string `json:"host"`
	Cluster string `json:"cluster"`
	// Base is the VM's configured size, before any resize by Heddle.
	Base     Resources `json:"base"`
	MinVCPUs int       `json:"min_vcpus"`
	MaxVCPUs int       `json:"max_vcpus"`
	VCPUs    int       `json:"vcpus"`
	// CPUUsage is the number of vCPUs in use, or nil if it was not measured.
	CPUUsage *float64 `json:"cpu,omitempty"`
	// Up is true while the ResourceManager lists the NodeManager as running.
	Up   bool      `json:"up"`
	Size Resources `json:"yarn_size"`
	Used Resources `json:"yarn_used"`
	// Partition is the YARN node label, or empty for the default partition.
	Partition string `json:"partition,omitempty"`
	// Excluded is true if the deployment file excludes the VM from all changes.
	Excluded bool `json:"excluded,omitempty"`
	// ResizeDisabledReason is set if its NodeManager's size must be left unchanged.
	ResizeDisabledReason string `json:"resize_disabled,omitempty"`
	// IdleAMCount is the number of AMs that are allocated a vcore but use almost no CPU. The engine sets it.
	IdleAMCount int `json:"idle_masters"`
	// DiskBytesPerSecond is the disk read throughput, or 0 if it is unknown.
	DiskBytesPerSecond float64 `json:"disk,omitempty"`
	// SupportsCPULimits is true if the agent enforces per-application CPU limits on this VM.
	SupportsCPULimits bool `json:"shared,omitempty"`
	// InPool is true if the VM can be reassigned between clusters. Cluster is empty while it is unassigned, and Up is false while Decommissioning.
	InPool          bool `json:"pool,omitempty"`
	RunsDataNode    bool `json:"stores,omitempty"`
	Decommissioning bool `json:"leaving,omitempty"`
	// Index is the VM's index in Snapshot.VMs. NewLedger and Pool.Reset set it.
	Index int `json:"-"`
}

// App is a YARN application that has not finished.
type App struct {
	ID        string
	Cluster   string
	User      string
	Priority  int
	MapReduce bool
	// SubmittedByQueue is true if the job queue submits the application. It is then in the snapshot before YARN lists it.
	SubmittedByQueue bool
	// Uber is true if the AM runs the job's single map task itself, so the AM should be node-local to the input.
	Uber bool
	// AMNode is the name of the VM that runs the ApplicationMaster (AM), or empty before the AM is allocated.
	AMNode string
	// Started is true once the AM has requested a task container.
	Started        bool
	ContainerCount int
	// Request is the pending request that the scheduler would serve next.
	Request ResourceRequest
	// Splits lists the job's input splits. It is empty if they could not be read.
	Splits []Split
	// WaitTime is how long Request has been pending since the last container allocation. The engine sets it.
	WaitTime time.Duration
	Tags     []string
	// Job is the zero value for an application that was not submitted through the job queue. The engine sets it.
	Job Job
	// Attempts lists the running task attempts. It is populated only if a policy needs it.
	Attempts []Attempt
}

// CanOvercommit reports whether the application may start without a free vCPU on a VM whose agent throttles the other containers.
func (a *App) CanOvercommit() bool {
	return a.Job.CPUShare.Rank == RankUrgent || a.Job.CPUShare.Rank == RankDiskBound && a.Uber
}

// CanStartOnFullHost reports whether the next container can start on a host with no free core.
func (a *App) CanStartOnFullHost() bool { return a.CanOvercommit() || a.Request.Size.VCores == 0 }

// CountRunnableTasks returns the number of tasks that could run in parallel now or, if Started is false, once the AM has started.
func (a *App) CountRunnableTasks() int {
	if !a.Started {
		return max(len(a.Splits), 1)
	}
	return max(a.ContainerCount-1+a.Request.Count, 1)
}

// Attempt is a running task attempt.
type Attempt struct {
	VM      string
	Started time.Time
	// Progress is from 0 to 1.
	Progress    float64
	Speculative bool
}

// VCPUTransfer removes one vCPU from VM From and adds one to VM To.
type VCPUTransfer struct{ From, To string }

// Move is a set of transfers that is applied atomically.
type Move struct {
	Transfers []VCPUTransfer
	Reason    string
}

// Placement allocates the next container of App on VM.
type Placement struct {
	App    string
	VM     string
	Reason string
}

// Proposal is the set of changes that a policy requests.
type Proposal struct {
	Moves      []Move
	Placements []Placement
	// ReusesIdleAMCores is true if Placements count the cores of idle AMs as free.
	ReusesIdleAMCores bool
}

// Traffic aggregates the object request metrics from the Swift proxies. Counts are scaled by the statsd sample rate.
type Traffic struct {
	GetCount float64 `json:"gets"`
	PutCount float64 `json:"puts"`
	// SlowGetCount counts GETs above the latency limit. ErrorCount counts failed requests of any method.
	SlowGetCount float64 `json:"slow"`
	ErrorCount   float64 `json:"errors"`
	Bytes        float64 `json:"bytes"`
	// P95Millis is the 95th percentile of GET latency.
	P95Millis float64 `json:"p95_ms"`
}
