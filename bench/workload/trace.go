package workload

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"time"

	"heddle/bench/trace"
	"heddle/bench/workload/data"
	"heddle/internal/config"
)

const (
	maxTraceDuration = 7 * 24 * time.Hour
	tebibyte         = 1 << 40
	// blocksPerReduce is the shuffle plus output size per reducer, in blocks, if the trace has no reducer count.
	blocksPerReduce = 8
)

// Trace is a job trace to replay.
type Trace struct {
	File string `yaml:"file"`
	// TimeScale multiplies the trace's times, and SizeScale its bytes and task counts. ResolveTrace defaults both to 1.
	TimeScale *float64 `yaml:"time_scale"`
	SizeScale *float64 `yaml:"size_scale"`
	// Skip and Count select jobs in file order. A Count of 0 selects all remaining jobs.
	Skip  int `yaml:"skip,omitempty"`
	Count int `yaml:"count,omitempty"`
	// Checksum is the hash of the selected jobs. It is saved with a run to prevent resuming with a modified trace.
	Checksum string `yaml:"checksum,omitempty"`

	// jobs is sorted by SubmitTime.
	jobs []trace.Job
}

// ResolveTrace reads m.Trace, if set. It resolves a relative File against dir and makes it absolute, so that a saved
// mix loads from any directory. Call it before Validate.
func (m *Mix) ResolveTrace(dir string) (err error) {
	t := m.Trace
	if t == nil {
		return nil
	}
	maxJobs := m.getLimits().maxJobs
	t.TimeScale, t.SizeScale = cmp.Or(t.TimeScale, new(1.0)), cmp.Or(t.SizeScale, new(1.0))
	switch {
	case t.File == "":
		return errors.New("workload.trace.file: is required")
	case t.Skip < 0:
		return fmt.Errorf("workload.trace.skip: must not be negative, got %d", t.Skip)
	case t.Count < 0 || t.Count > maxJobs:
		return fmt.Errorf("workload.trace.count: must be from 1 to %d, got %d", maxJobs, t.Count)
	case !filepath.IsAbs(t.File):
		if t.File, err = filepath.Abs(filepath.Join(dir, t.File)); err != nil {
			return err
		}
	}
	return t.readJobs(maxJobs)
}

func (t *Trace) readJobs(maxJobs int) error {
	t.jobs = nil
	jobCount, errStop := 0, errors.New("job count reached")
	_, err := trace.Read(t.File, func(job trace.Job) error {
		if jobCount++; jobCount > t.Skip {
			job.Name = ""
			t.jobs = append(t.jobs, job)
		}
		if len(t.jobs) == cmp.Or(t.Count, maxJobs+1) {
			return errStop
		}
		return nil
	})
	switch {
	case err != nil && !errors.Is(err, errStop):
		return fmt.Errorf("workload.trace.file: %w", err)
	case len(t.jobs) > maxJobs:
		return fmt.Errorf("workload.trace.count: %s exceeds the limit of %d jobs: set count to the number to replay", t.File, maxJobs)
	case len(t.jobs) < max(t.Count, 1):
		return fmt.Errorf("workload.trace: %s has only %d jobs: lower skip or count (skip is %d, count is %d)", t.File, jobCount, t.Skip, t.Count)
	}
	slices.SortStableFunc(t.jobs, func(a, b trace.Job) int { return cmp.Compare(a.SubmitTime, b.SubmitTime) })
	checksum := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, t.jobs)))
	if t.Checksum != "" && t.Checksum != checksum {
		return fmt.Errorf("workload.trace.checksum: the jobs selected from %s have changed since this file was saved: restore them, or start a new run with no checksum (computed %s, expected %.80q)", t.File, checksum, t.Checksum)
	}
	t.Checksum = checksum
	return nil
}

// scaledJob is a trace job after scaling. Its fields are float64, so that they cannot overflow before validation.
type scaledJob struct {
	submitOffset, mapTime, reduceTime     float64
	input, shuffle, output, maps, reduces float64
}

func (t *Trace) scaleJob(j trace.Job, block config.Bytes) scaledJob {
	size, blockRows := *t.SizeScale, float64(block/data.RecordBytes)
	// The factor prevents a floating-point error from rounding an integer count up to the next integer.
	roundUp := func(count float64) float64 { return math.Ceil(count * (1 - 1e-12)) }
	scaleToRows := func(bytes int64) float64 { return roundUp(float64(bytes) * size / data.RecordBytes) }
	s := scaledJob{
		submitOffset: float64(j.SubmitTime-t.jobs[0].SubmitTime) * *t.TimeScale,
		input:        scaleToRows(j.InputBytes), shuffle: scaleToRows(j.ShuffleBytes), output: scaleToRows(j.OutputBytes),
		reduces: roundUp(float64(j.ReduceCount) * size),
	}
	s.maps = max(1, roundUp(float64(j.MapCount)*size), roundUp(s.input/blockRows))
	// Each file is at least one row shorter than the previous file, which sets a minimum row count.
	s.input = max(s.input, s.maps*(s.maps+1)/2)
	if j.InputBytes == 0 && j.ShuffleBytes == 0 && j.OutputBytes == 0 {
		s.output, s.mapTime, s.reduceTime = s.input, float64(j.MapTime)**t.TimeScale, float64(j.ReduceTime)**t.TimeScale
	}
	if s.reduces == 0 && s.shuffle > 0 {
		s.reduces = min(roundUp((s.shuffle+s.output)/blockRows/blocksPerReduce), maxReduces)
	}
	if s.reduces > 0 {
		s.shuffle = max(s.shuffle, s.reduces)
	}
	return s
}

func (t *Trace) validateScales(p *config.ValidationErrors, block config.Bytes, bounds limits) {
	if len(t.jobs) == 0 {
		p.RequireTrue(false, "workload.trace: not loaded: ResolveTrace must be called before Validate")
		return
	}
	initialErrorCount := len(*p)
	p.RequireTrue(*t.TimeScale >= 0 && *t.TimeScale <= 1e6, "workload.trace.time_scale: must be from 0 to 1000000")
	p.RequireTrue(*t.SizeScale > 0 && *t.SizeScale <= 1e6, "workload.trace.size_scale: must be above 0, and at most 1000000")
	if len(*p) > initialErrorCount || block < minBlockSize {
		return
	}
	var input, written, maps, tasks, lastOffset, taskTime float64
	for _, job := range t.jobs {
		s := t.scaleJob(job, block)
		input, written, maps = input+s.input*data.RecordBytes, written+(s.shuffle+s.output)*data.RecordBytes, maps+s.maps
		tasks, lastOffset, taskTime = max(tasks, s.maps, s.reduces), s.submitOffset, max(taskTime, s.mapTime, s.reduceTime)
	}
	const lowerSize, lowerTime = "workload.trace.size_scale: lower it, since ", "workload.trace.time_scale: lower it, since "
	p.RequireTrue(tasks <= float64(bounds.maxMapsPerJob), lowerSize+"a job would have %.0f maps or reduces, and the limit is %d", tasks, bounds.maxMapsPerJob)
	p.RequireTrue(tasks > float64(bounds.maxMapsPerJob) || maps <= bounds.maxTotalMaps, lowerSize+"the jobs would have %.0f maps, and the limit is %.0f", maps, bounds.maxTotalMaps)
	p.RequireTrue(tasks > float64(bounds.maxMapsPerJob) || input <= bounds.maxInputBytes, lowerSize+"the input would be %.1f TiB, and the limit is %.0f", input/tebibyte, bounds.maxInputBytes/tebibyte)
	p.RequireTrue(written <= bounds.maxInputBytes, lowerSize+"the jobs would shuffle and write %.1f TiB, and the limit is %.0f", written/tebibyte, bounds.maxInputBytes/tebibyte)
	p.RequireTrue(lastOffset <= float64(maxTraceDuration), lowerTime+"the last job would be submitted after %.0f hours, and the limit is %.0f", lastOffset/float64(time.Hour), maxTraceDuration.Hours())
	p.RequireTrue(taskTime <= float64(maxTaskTime), lowerTime+"a task would last %.0f hours, and the limit is %.0f", taskTime/float64(time.Hour), maxTaskTime.Hours())
}

func (t *Trace) planJobs(block config.Bytes) (jobs []Job) {
	for _, traced := range t.jobs {
		s := t.scaleJob(traced, block)
		r := replaySpec{int64(s.input), int64(s.shuffle), int64(s.output), int(s.reduces), time.Duration(s.mapTime), time.Duration(s.reduceTime)}
		job, maps := Job{Kind: replayKind, SubmitOffset: time.Duration(s.submitOffset), replay: r}, int64(s.maps)
		// File sizes decrease, as in buildUnplacedJobs.
		extraRows := r.inputRows - maps*(maps+1)/2
		for remainingMaps := maps; remainingMaps > 0; remainingMaps-- {
			job.Inputs = append(job.Inputs, Input{Bytes: (remainingMaps + (extraRows+remainingMaps-1)/maps) * data.RecordBytes})
		}
		jobs = append(jobs, job)
	}
	return jobs
}
