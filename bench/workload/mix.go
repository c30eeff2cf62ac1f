// Package workload generates jobs: their schedule, steps, input and expected output.
package workload

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"heddle/bench/workload/data"
	"heddle/internal/config"
)

const (
	// maxReduces caps the reducer count derived for a trace job that specifies none.
	maxReduces                 = 1000
	minBlockSize, maxBlockSize = 1 << 20, 1 << 30
	maxSimulatedBytes          = 1 << 50
	maxSkew                    = 3
)

// limits bounds one cluster's jobs. maxInMemoryBytes is the maximum input size of an inMemoryAnswer job.
type limits struct {
	maxJobs, maxMapsPerJob                        int
	maxTotalMaps, maxInputBytes, maxInMemoryBytes float64
}

func (m Mix) getLimits() limits {
	if m.Simulated {
		return limits{maxJobs: 100_000, maxMapsPerJob: 100_000, maxTotalMaps: 5e6, maxInputBytes: maxSimulatedBytes, maxInMemoryBytes: maxSimulatedBytes}
	}
	return limits{maxJobs: 1000, maxMapsPerJob: 1000, maxTotalMaps: 1e6, maxInputBytes: tebibyte, maxInMemoryBytes: 512 << 20}
}

// Mix describes the jobs that each cluster runs.
type Mix struct {
	// Block is the size of one map's input.
	Block    config.Bytes `yaml:"block"`
	Replicas int          `yaml:"replicas"`
	// MeanGap is the mean of the exponentially distributed interval between one cluster's submissions.
	MeanGap time.Duration `yaml:"mean_gap"`
	// HotShare is the fraction of a cluster's blocks placed on its hotspot host. The rest are distributed uniformly over all its VMs.
	HotShare float64 `yaml:"hot_share,omitempty"`
	Jobs     []Group `yaml:"jobs,omitempty"`
	// Trace replaces Jobs and MeanGap.
	Trace *Trace `yaml:"trace,omitempty"`
	// Simulated raises the limits, which otherwise assume a single machine.
	Simulated bool `yaml:"-"`
}

// Group describes Count jobs of the same kind and size.
type Group struct {
	Kind  string `yaml:"kind"`
	Count int    `yaml:"count"`
	Maps  int    `yaml:"maps"`
	// Reduces overrides the kind's default of 1 reducer. It requires Mix.Simulated.
	Reduces int `yaml:"reduces,omitempty"`
	// Skew is the exponent of the Zipf distribution of the input keys.
	Skew float64 `yaml:"skew,omitempty"`
	// Block overrides Mix.Block.
	Block config.Bytes `yaml:"block,omitempty"`
	// Cluster restricts the jobs to one cluster. If it is empty, every cluster runs them.
	Cluster string `yaml:"cluster,omitempty"`
	// At schedules the group as a separate burst at this offset, with a mean interval of MeanGap. Groups without At are shuffled together.
	At      *time.Duration `yaml:"at,omitempty"`
	MeanGap time.Duration  `yaml:"mean_gap,omitempty"`
	Tenant  string         `yaml:"tenant,omitempty"`
	Urgent  bool           `yaml:"urgent,omitempty"`
	// Queue is the YARN queue that the jobs are submitted to.
	Queue        string `yaml:"queue,omitempty"`
	SparkOptions `yaml:",inline"`
}

// Validate adds the mix's validation errors to p.
func (m Mix) Validate(p *config.ValidationErrors) {
	bounds := m.getLimits()
	checkBlockSize(p, "workload.block", m.Block)
	p.RequireTrue(m.MeanGap >= 0 && m.MeanGap <= time.Hour, "workload.mean_gap: must be from 0s to 1h")
	p.RequireTrue(m.HotShare >= 0 && m.HotShare <= 1, "workload.hot_share: must be from 0 to 1")
	if m.Trace != nil {
		p.RequireTrue(len(m.Jobs) == 0 && m.MeanGap == 0, "workload.trace: mutually exclusive with jobs and mean_gap: remove them")
		m.Trace.validateScales(p, m.Block, bounds)
		return
	}
	jobs, maps, bytes := 0.0, 0.0, 0.0
	for i, group := range m.Jobs {
		keyPath := fmt.Sprintf("workload.jobs[%d]", i)
		k, known := findKind(group.Kind)
		size := float64(group.Maps) * float64(cmp.Or(group.Block, m.Block))
		if group.Block != 0 {
			checkBlockSize(p, keyPath+".block", group.Block)
		}
		p.RequireTrue(group.At == nil || *group.At >= 0 && *group.At <= 24*time.Hour, "%s.at: must be from 0s to 24h", keyPath)
		p.RequireTrue(group.MeanGap == 0 || group.At != nil && group.MeanGap > 0 && group.MeanGap <= time.Hour, "%s.mean_gap: requires at, and must be from 0s to 1h", keyPath)
		if group.Tenant != "" {
			p.RequireName(keyPath+".tenant", group.Tenant, map[string]bool{})
		}
		p.RequireTrue(known, "%s.kind: %q is not one of %s", keyPath, group.Kind, formatKindNames())
		p.RequireTrue(group.Count >= 1, "%s.count: must be at least 1", keyPath)
		p.RequireTrue(group.Maps >= k.getMinFileCount() && group.Maps <= bounds.maxMapsPerJob, "%s.maps: must be from %d to %d", keyPath, k.getMinFileCount(), bounds.maxMapsPerJob)
		p.RequireTrue(k.traits&inMemoryAnswer == 0 || size <= bounds.maxInMemoryBytes, "%s.maps: the expected output of %s is computed in memory, so maps x block must be at most %s",
			keyPath, k.name, config.Bytes(bounds.maxInMemoryBytes))
		group.validateKeys(p, keyPath, group.Kind)
		k.checkSkew(p, keyPath+".skew", group.Skew)
		p.RequireTrue(group.Reduces == 0 || m.Simulated && group.Reduces > 0 && group.Reduces <= bounds.maxMapsPerJob, "%s.reduces: requires --engine sim, and must be from 1 to %d", keyPath, bounds.maxMapsPerJob)
		p.RequireTrue(group.Maps > bounds.maxMapsPerJob || int64(group.Maps)*4*data.MaxShortfallBytes <= int64(cmp.Or(group.Block, m.Block)), "%s.maps: too many maps for the block size: increase block", keyPath)
		jobs, maps = jobs+float64(group.Count), maps+float64(group.Count)*float64(group.Maps)
		bytes += float64(group.Count) * size
	}
	p.RequireTrue(jobs >= 1 && jobs <= float64(bounds.maxJobs), "workload.jobs: must list from 1 to %d jobs", bounds.maxJobs)
	p.RequireTrue(bytes <= bounds.maxInputBytes, "workload.jobs: total input size exceeds the limit of %s", config.Bytes(bounds.maxInputBytes))
	p.RequireTrue(bytes > bounds.maxInputBytes || maps <= bounds.maxTotalMaps, "workload.jobs: total map count exceeds the limit of %.0f maps", bounds.maxTotalMaps)
}

func checkBlockSize(p *config.ValidationErrors, keyPath string, block config.Bytes) {
	p.RequireTrue(block >= minBlockSize && block <= maxBlockSize, "%s: must be from 1MiB to 1GiB", keyPath)
}

// Site lists the VMs that can store a cluster's blocks.
type Site struct {
	Cluster string
	VMs     []string
	// HotVMs is the subset of VMs on the cluster's hotspot host.
	HotVMs []string
}

// PlanJobs samples the order, submission times and block placement of each site's jobs from seed. The result is sorted by SubmitOffset.
func (m Mix) PlanJobs(seed uint64, sites []Site) []Job {
	var all []Job
	for n, site := range sites {
		random := rand.New(rand.NewPCG(seed, uint64(n)))
		var delay time.Duration
		shuffled, bursts := m.buildUnplacedJobs(random, site.Cluster)
		for i, job := range slices.Concat(shuffled, bursts) {
			job.Name, job.Cluster = fmt.Sprintf("%s%03d-%s", site.Cluster, i+1, job.Kind), site.Cluster
			if i < len(shuffled) {
				job.SubmitOffset += delay
			}
			for part := range job.Inputs {
				vms := site.VMs
				if random.Float64() < m.HotShare {
					vms = site.HotVMs
				}
				job.Inputs[part].VM, job.Inputs[part].Seed = vms[random.IntN(len(vms))], random.Uint64()
			}
			all = append(all, job)
			delay += time.Duration(random.ExpFloat64() * float64(m.MeanGap))
		}
	}
	slices.SortStableFunc(all, func(a, b Job) int { return int(a.SubmitOffset - b.SubmitOffset) })
	return all
}

// buildUnplacedJobs returns one cluster's jobs in order, with input sizes but no block placement.
func (m Mix) buildUnplacedJobs(random *rand.Rand, cluster string) (jobs, bursts []Job) {
	if m.Trace != nil {
		return m.Trace.planJobs(m.Block), nil
	}
	for _, group := range m.Jobs {
		var delay time.Duration
		for i := 0; i < group.Count && cmp.Or(group.Cluster, cluster) == cluster; i++ {
			job := Job{Kind: group.Kind, Tenant: group.Tenant, Urgent: group.Urgent, YARNQueue: group.Queue, Spark: group.SparkOptions, skew: group.Skew, reduceCount: group.Reduces}
			for part := range group.Maps {
				// Hadoop numbers maps by descending file size, so decreasing sizes make map n read file n.
				job.Inputs = append(job.Inputs, Input{Bytes: int64(cmp.Or(group.Block, m.Block)) - int64(part)*2*data.MaxShortfallBytes})
			}
			if group.At == nil {
				jobs = append(jobs, job)
				continue
			}
			job.SubmitOffset = *group.At + delay
			bursts, delay = append(bursts, job), delay+time.Duration(random.ExpFloat64()*float64(group.MeanGap))
		}
	}
	random.Shuffle(len(jobs), func(i, j int) { jobs[i], jobs[j] = jobs[j], jobs[i] })
	return jobs, bursts
}
