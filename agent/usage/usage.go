// Package usage samples the resource usage of a host and its VMs.
package usage

import (
	"errors"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/mem"

	"heddle/agent/vcpu"
)

// MaxSampleAge is the age after which a sample is stale.
const MaxSampleAge = 3 * time.Second

// Sample holds the measurements of the last interval. An unknown value is nil or absent, never zero.
type Sample struct {
	HostCPU, HostMemory *float64
	// VMs holds the number of vCPUs in use.
	VMs map[string]*float64
}

// Sampler converts counters to rates. Its zero value is ready to use.
type Sampler struct {
	mu          sync.Mutex
	sampledAt   time.Time
	states      map[string]vcpu.State
	latest      Sample
	usedSeconds map[string]float64
}

// computeBusyVCPUs returns nil if the Busy counter decreased, as after a restart, or increased faster than the vCPU count allows.
func computeBusyVCPUs(before, after vcpu.State) *float64 {
	if before.At.IsZero() || before.Err != nil || after.Err != nil || !after.At.After(before.At) {
		return nil
	}
	busy := (after.Busy - before.Busy).Seconds() / after.At.Sub(before.At).Seconds()
	// The margin of 1 vCPU allows for counter granularity and hypervisor threads.
	if busy < 0 || busy > float64(max(before.Running, after.Running)+1) {
		return nil
	}
	return &busy
}

// RecordSample reads the host's counters, and computes VM usage from states and those of the previous call. An error affects only the host's values.
func (s *Sampler) RecordSample(now time.Time, states map[string]vcpu.State) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	sample := Sample{VMs: make(map[string]*float64, len(states))}
	if s.usedSeconds == nil {
		s.usedSeconds = map[string]float64{}
	}
	for vm, state := range states {
		if sample.VMs[vm] = computeBusyVCPUs(s.states[vm], state); sample.VMs[vm] != nil {
			s.usedSeconds[vm] += (state.Busy - s.states[vm].Busy).Seconds()
		}
	}
	percent, cpuErr := cpu.Percent(0, false)
	if cpuErr == nil && len(percent) == 1 && !s.sampledAt.IsZero() {
		sample.HostCPU = new(percent[0] / 100)
	}
	memory, memoryErr := mem.VirtualMemory()
	if memoryErr == nil {
		sample.HostMemory = new(memory.UsedPercent / 100)
	}
	s.sampledAt, s.states, s.latest = now, states, sample
	return errors.Join(cpuErr, memoryErr)
}

// GetLatestSample returns the last sample, or an empty one if it is older than MaxSampleAge.
func (s *Sampler) GetLatestSample(now time.Time) Sample {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.sampledAt) > MaxSampleAge {
		return Sample{}
	}
	return s.latest
}

// GetUsedSeconds returns the vCPU seconds used by vm, summed over the measured intervals.
func (s *Sampler) GetUsedSeconds(vm string) float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usedSeconds[vm]
}
