// Package record defines the file format of a run directory.
package record

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/jsonfile"
)

// FormatVersion is the format version of all files in a run directory.
const FormatVersion = 1

// Values of Run.Backend.
const (
	BackendTestbed   = "testbed"
	BackendCluster   = "cluster"
	BackendSimulator = "sim"
)

// File names in a run directory.
const (
	RunFile        = "run.json"
	ExperimentFile = "experiment.yaml"
	SummaryFile    = "summary.json"
	ReportFile     = "report.html"
	ModelFile      = "model.json"
	ProfilesFile   = "profiles.json"
	// SweepFile replaces the files above in a sweep directory, which has one run directory per sweep point.
	SweepFile = "sweep.json"
	trialsDir = "trials"
)

// Run is the metadata of a run: its experiment, backend and software versions.
type Run struct {
	Format      int    `json:"format"`
	Experiment  string `json:"experiment"`
	Description string `json:"description,omitempty"`
	Backend     string `json:"engine"`
	Seed        uint64 `json:"seed"`
	// SeedPerRepeat is false in directories written by older versions, where every repeat used Seed.
	SeedPerRepeat bool `json:"seed_per_repeat,omitempty"`
	// Concurrency is the number of testbeds across which the experiment's rates were divided. If it is below 2, the arms ran sequentially.
	Concurrency int `json:"concurrency,omitempty"`
	// Arms is in the experiment's order. The first arm that has a trial is the baseline.
	Arms     []string          `json:"arms"`
	Versions map[string]string `json:"versions"`
	// Notes is free text that is printed with the results.
	Notes []string `json:"notes,omitempty"`
}

// Sweep lists the points of a sweep. Each point is a subdirectory name.
type Sweep struct {
	Format int      `json:"format"`
	Points []string `json:"points"`
}

// Trial is one run of one arm.
type Trial struct {
	Arm     string    `json:"arm"`
	Repeat  int       `json:"repeat"`
	Started time.Time `json:"started"`
	Seed    uint64    `json:"seed"`
	// Group is nil unless the run's arms were concurrent.
	Group *Group `json:"group,omitempty"`
	// MachineSpeed is the harness's sort benchmark result during the trial, in millions of integers per CPU second.
	MachineSpeed float64 `json:"machine_speed,omitempty"`
	// Elastic is true if the arm's locality policy lends idle vCPUs between clusters.
	Elastic bool  `json:"elastic,omitempty"`
	Jobs    []Job `json:"jobs"`
	VMs     []VM  `json:"vms"`
	// VCPUChanges lists the agents' audit entries during the trial, in time order.
	VCPUChanges []agentapi.AuditEntry `json:"vcpu_changes"`
	// Seconds is the duration over which the VMs' CPU usage was measured.
	Seconds float64 `json:"seconds"`
	// Storage is nil if the trial had no Swift client traffic.
	Storage *Storage `json:"storage,omitempty"`
	// Pool is nil unless a fairshare policy was enabled. Energy is nil unless the hosts had a power curve.
	Pool   *Pool   `json:"pool,omitempty"`
	Energy *Energy `json:"energy,omitempty"`
	// CoreWaitSeconds is the time that each map task spent in a drr-queue allocation queue. Only the simulator records it.
	CoreWaitSeconds []float64 `json:"core_waits,omitempty"`

	// fileName is set by ReadRun.
	fileName string
}

// Pool records the vCPU and node transfers between clusters.
type Pool struct {
	// Discrimination is the variance of the per-cluster discrimination over the whole trial, using the policy's weights, in seconds squared.
	Discrimination float64        `json:"discrimination"`
	Decommissions  []Decommission `json:"departures"`
	// Allocations has one entry per change in any cluster's vCPU count.
	Allocations []VCPUAllocation `json:"shares,omitempty"`
}

// VCPUAllocation is each cluster's vCPU count starting at From, in seconds since the trial started.
type VCPUAllocation struct {
	From  float64        `json:"from"`
	VCPUs map[string]int `json:"vcpus"`
}

// RecordAllocation appends vcpus to p.Allocations if it differs from the last entry.
func (p *Pool) RecordAllocation(now float64, vcpus map[string]int) {
	if len(p.Allocations) == 0 || !maps.Equal(p.Allocations[len(p.Allocations)-1].VCPUs, vcpus) {
		p.Allocations = append(p.Allocations, VCPUAllocation{now, vcpus})
	}
}

// Decommission records the removal of a node from a cluster. Times are in seconds since the trial started.
type Decommission struct {
	VM           string  `json:"vm"`
	Cluster      string  `json:"cluster"`
	RanDataNode  bool    `json:"stored"`
	StartSeconds float64 `json:"began"`
	EndSeconds   float64 `json:"ended"`
	// IntegrityError is empty if fsck reported HDFS healthy afterwards and every input file's checksum matched.
	IntegrityError string `json:"damage,omitempty"`
}

// Energy is the energy consumption of all hosts during Trial.Seconds.
type Energy struct {
	Joules    float64 `json:"joules"`
	Source    string  `json:"source"`
	HostCount int     `json:"hosts"`
	// PowerCurve is one host's power in watts at 10% utilization steps. It is empty for BackendCluster, whose hosts may differ.
	PowerCurve []float64 `json:"curve"`
	// DiskSeconds is the time to read the input at the aggregate throughput of all disks.
	DiskSeconds float64 `json:"disk_seconds"`
}

// ComputeEnergy multiplies each host's mean power by seconds, because agent samples are not aligned with the trial. before and after are keyed by host.
func ComputeEnergy(before, after map[string]agentapi.Energy, seconds float64) (*Energy, error) {
	energy := &Energy{HostCount: len(before)}
	for _, host := range slices.Sorted(maps.Keys(before)) {
		measuredSeconds := after[host].Seconds - before[host].Seconds
		if measuredSeconds < seconds/2 {
			return nil, fmt.Errorf("host %s: power samples cover %.0f s of %.0f s, expected at least half", host, measuredSeconds, seconds)
		}
		energy.Joules += (after[host].Joules - before[host].Joules) / measuredSeconds * seconds
		// If any host's Source is config.PowerModel, so is the total's.
		if energy.Source != config.PowerModel {
			energy.Source = after[host].Source
		}
	}
	return energy, nil
}

// Storage records the Swift client requests and the storage nodes' CPU usage during a trial.
type Storage struct {
	SLAMillis float64 `json:"sla_ms"`
	// PeriodSeconds is the period of the load pattern.
	PeriodSeconds   int             `json:"cycle"`
	Seconds         []StorageSecond `json:"seconds"`
	Cores           float64         `json:"cores"`
	SwiftCPUSeconds float64         `json:"swift_cpu_seconds"`
	BatchCPUSeconds float64         `json:"batch_cpu_seconds"`
}

// StorageSecond records the requests that were scheduled in one second.
type StorageSecond struct {
	Rate     float64 `json:"rate"`
	Requests int64   `json:"requests"`
	Failed   int64   `json:"failed"`
	// GetMillis is the latency of each successful GET, measured from its scheduled time.
	GetMillis []float64 `json:"get_ms"`
}

// VM records a VM's base size and its available and used physical CPU.
type VM struct {
	Name       string  `json:"name"`
	Host       string  `json:"host"`
	Cluster    string  `json:"cluster"`
	VCPUs      int     `json:"vcpus"`
	Cores      float64 `json:"cores"`
	CPUSeconds float64 `json:"cpu_seconds"`
}

// Job records the result of one job. Times are in seconds since the trial started.
type Job struct {
	Name        string `json:"name"`
	Cluster     string `json:"cluster"`
	Application string `json:"application,omitempty"`
	// Queue is the YARN queue that the job specified, if any.
	Queue          string  `json:"queue,omitempty"`
	ArrivalSeconds float64 `json:"due"`
	// Started is when the job queue admitted the job. It is nil if the job bypassed the queue.
	Started  *float64 `json:"started,omitempty"`
	Finished float64  `json:"finished"`
	// Class groups jobs with the same expected run time.
	Class  string `json:"class,omitempty"`
	Urgent bool   `json:"urgent,omitempty"`
	// Error is empty if the job succeeded and its output passed verification.
	Error string `json:"error,omitempty"`
	// Offloaded is true if the job finished on the storage cluster. Evicted is true if it started there but did not finish there.
	Offloaded bool `json:"offloaded,omitempty"`
	Evicted   bool `json:"recalled,omitempty"`
	// Maps has one entry per block, even if one task read several blocks.
	Maps []MapTask `json:"maps"`
	// ContainerCount is the number of JVMs that YARN started for the job, excluding failed and killed attempts.
	ContainerCount int `json:"containers,omitempty"`
	// ContainersPreempted includes those killed by a resize. AttemptsLost counts failed and killed attempts of any cause.
	ContainersPreempted int `json:"containers_preempted"`
	AttemptsLost        int `json:"attempts_lost"`
}

// MapTask records the VM on which a map task ran and the VMs that stored its input.
type MapTask struct {
	VM           string   `json:"vm"`
	ReplicaNodes []string `json:"data_on"`
}

// BuildTrialPath returns the path of the trial file with the given extension in run directory dir.
func BuildTrialPath(dir, arm string, repeat int, extension string) string {
	return filepath.Join(dir, trialsDir, fmt.Sprintf("%s.%d.%s", arm, repeat, extension))
}

// ReadRun returns the metadata and the completed trials of run directory dir.
func ReadRun(dir string) (run Run, trials []Trial, err error) {
	if err := jsonfile.ReadFile(filepath.Join(dir, RunFile), &run); err != nil {
		return run, nil, fmt.Errorf("%s is not a run directory: %w", dir, err)
	}
	if run.Format != FormatVersion {
		return run, nil, fmt.Errorf("run directory %s has unsupported format version %d, expected %d", dir, run.Format, FormatVersion)
	}
	names, err := fs.Glob(os.DirFS(dir), trialsDir+"/*.json")
	trials = make([]Trial, len(names))
	for i, name := range names {
		err = errors.Join(err, jsonfile.ReadFile(filepath.Join(dir, name), &trials[i]))
		trials[i].fileName = filepath.Base(name)
		if !run.SeedPerRepeat {
			trials[i].Seed = run.Seed
		}
	}
	return run, trials, err
}

// Group identifies trials that ran concurrently on separate testbeds.
type Group struct {
	ID   string   `json:"id"`
	Arms []string `json:"arms"`
	// Testbed is the 1-based index of the testbed that ran this trial.
	Testbed int `json:"testbed"`
}

// IsInSameGroup reports whether t and other have the same Group.ID.
func (t Trial) IsInSameGroup(other Trial) bool {
	return t.Group != nil && other.Group != nil && t.Group.ID == other.Group.ID
}

// HasCompleteGroup reports whether saved contains a trial for every arm in t.Group.
func (t Trial) HasCompleteGroup(saved []Trial) bool {
	return t.Group == nil || !slices.ContainsFunc(t.Group.Arms, func(arm string) bool {
		return !slices.ContainsFunc(saved, func(other Trial) bool { return other.Arm == arm && t.IsInSameGroup(other) })
	})
}

// ChoosePath returns the file path for t in run directory dir, given the trials that ReadRun returned as saved. It reuses the path of a trial
// with the same Arm and Repeat whose group is incomplete. Otherwise, additional trials of one Arm and Repeat are ARM.N+2.json, ARM.N+3.json, ...
func (t Trial) ChoosePath(dir string, saved []Trial) string {
	for _, other := range saved {
		if other.Arm == t.Arm && other.Repeat == t.Repeat && !other.HasCompleteGroup(saved) {
			return filepath.Join(dir, trialsDir, other.fileName)
		}
	}
	path := BuildTrialPath(dir, t.Arm, t.Repeat, "json")
	for number := 2; slices.ContainsFunc(saved, func(other Trial) bool { return other.fileName == filepath.Base(path) }); number++ {
		path = filepath.Join(dir, trialsDir, fmt.Sprintf("%s.%d+%d.json", t.Arm, t.Repeat, number))
	}
	return path
}
