// Package profile estimates job costs from previous runs of the same program. It does no I/O and reads no clock.
package profile

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"heddle/internal/model"
)

// FormatVersion is the version of a serialized Store.
const FormatVersion = 1

const (
	maxPrograms = 10_000
	// decayFactor multiplies the weight of earlier runs each time a run is recorded.
	decayFactor = 0.9
	// peakDecayFactor is the decay factor of Profile.TaskVCPUs.
	peakDecayFactor = 0.99
	// With no recorded runs, the estimated duration is priorSeconds + inputBytes/priorBytesPerSecond.
	priorSeconds, priorBytesPerSecond = 10, 16 << 20
)

// Store holds the profiles, keyed by program.
type Store struct {
	Format   int                `json:"format"`
	Programs map[string]Profile `json:"programs"`
	// Seconds is fitted to the runs of all programs.
	Seconds LinearFit `json:"seconds"`
}

// Profile models each cost of one program's jobs as a linear function of input size.
type Profile struct {
	RunCount   int       `json:"runs"`
	LastRunAt  time.Time `json:"last"`
	Seconds    LinearFit `json:"seconds"`
	CPUSeconds LinearFit `json:"cpu_seconds"`
	DiskBytes  LinearFit `json:"disk_bytes"`
	// TaskVCPUs is a decaying maximum over the runs, since CPU contention lowers the measured usage.
	TaskVCPUs float64 `json:"task_vcpus"`
}

// NewStore returns an empty Store.
func NewStore() *Store { return &Store{Format: FormatVersion, Programs: map[string]Profile{}} }

// Clone returns a deep copy of the store.
func (s *Store) Clone() *Store { return &Store{s.Format, maps.Clone(s.Programs), s.Seconds} }

// RecordRun adds a successful job to its program's profile. It ignores an offloaded job, which ran on other hardware.
// If cost.CPUSeconds is 0, only cost.Seconds is recorded. cost.DiskBytes defaults to job.InputBytes.
func (s *Store) RecordRun(now time.Time, job model.Job, cost model.Cost) {
	if job.Offloaded {
		return
	}
	p, known := s.Programs[job.Program]
	if !known && len(s.Programs) >= maxPrograms {
		delete(s.Programs, slices.MinFunc(slices.Collect(maps.Keys(s.Programs)), func(x, y string) int {
			return cmp.Or(s.Programs[x].LastRunAt.Compare(s.Programs[y].LastRunAt), cmp.Compare(x, y))
		}))
	}
	inputBytes := float64(job.InputBytes)
	p.RunCount, p.LastRunAt = p.RunCount+1, now
	p.Seconds.addSample(inputBytes, cost.Seconds)
	if cost.CPUSeconds > 0 {
		p.CPUSeconds.addSample(inputBytes, cost.CPUSeconds)
		p.DiskBytes.addSample(inputBytes, cmp.Or(cost.DiskBytes, inputBytes))
		p.TaskVCPUs = max(peakDecayFactor*p.TaskVCPUs, cost.CPUSeconds/max(cost.Seconds, 1)/float64(max(job.MapCount, 1)))
	}
	s.Programs[job.Program] = p
	if inputBytes > 0 {
		s.Seconds.addSample(inputBytes, cost.Seconds)
	}
}

// EstimateCost predicts the cost of job. For a program with no recorded run, it predicts only the duration, from job.InputBytes.
func (s *Store) EstimateCost(job model.Job) model.Estimate {
	p, inputBytes := s.Programs[job.Program], float64(job.InputBytes)
	secondsBySize := cmp.Or(s.Seconds.predictCost(inputBytes), priorSeconds+inputBytes/priorBytesPerSecond)
	if inputBytes == 0 {
		// job.InputBytes is 0 for a driver job, whose input size is unknown.
		secondsBySize = cmp.Or(s.Seconds.Mean(), secondsBySize)
	}
	return model.Estimate{
		Cost:        model.Cost{Seconds: cmp.Or(p.Seconds.predictCost(inputBytes), secondsBySize), CPUSeconds: p.CPUSeconds.predictCost(inputBytes), DiskBytes: p.DiskBytes.predictCost(inputBytes)},
		FromProfile: p.CPUSeconds.N > 0, TaskVCPUs: p.TaskVCPUs, SecondsBySize: secondsBySize,
	}
}

// LinearFit holds the exponentially weighted sums of an incremental least-squares regression.
type LinearFit struct {
	N  float64 `json:"n"`
	X  float64 `json:"x"`
	Y  float64 `json:"y"`
	XX float64 `json:"xx"`
	XY float64 `json:"xy"`
}

func (f *LinearFit) addSample(x, y float64) {
	*f = LinearFit{decayFactor*f.N + 1, decayFactor*f.X + x, decayFactor*f.Y + y, decayFactor*f.XX + x*x, decayFactor*f.XY + x*y}
}

// Mean returns the weighted mean of the recorded costs, or 0 if there are none.
func (f LinearFit) Mean() float64 { return f.Y / max(f.N, 1) }

func (f LinearFit) predictCost(x float64) float64 {
	if f.X <= 0 {
		return f.Mean()
	}
	meanX, meanY := f.X/f.N, f.Mean()
	// If the variance of x is too low to fit a slope, assume that the intercept is half of meanY.
	slope := meanY / meanX / 2
	if variance := f.XX/f.N - meanX*meanX; variance > meanX*meanX/25 {
		// Clamp slope so that both it and the intercept are positive.
		slope = min(max((f.XY/f.N-meanX*meanY)/variance, slope/50), 1.98*slope)
	}
	return meanY + slope*(x-meanX)
}
