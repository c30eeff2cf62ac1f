package workload

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"heddle/bench/workload/answer"
	"heddle/bench/workload/data"
	"heddle/internal/job"
)

// Job is one submission.
type Job struct {
	Name, Cluster, Kind string
	// SubmitOffset is the time from the start of the run to the submission.
	SubmitOffset time.Duration
	Inputs       []Input
	Tenant       string
	Urgent       bool
	// YARNQueue is empty for the cluster's default queue.
	YARNQueue string
	Spark     SparkOptions

	skew        float64
	reduceCount int
	replay      replaySpec
}

// Input is the file that one map reads.
type Input struct {
	// VM stores the first replica.
	VM    string
	Bytes int64
	Seed  uint64
}

// SumInputBytes returns the total size of j.Inputs.
func (j Job) SumInputBytes() (total int64) {
	for _, input := range j.Inputs {
		total += input.Bytes
	}
	return total
}

// FormatRuntimeClass returns a key that is equal for jobs with the same expected runtime.
func (j Job) FormatRuntimeClass() string {
	class := fmt.Sprint(strings.Join(append([]string{j.Kind}, j.ToBenchmark().Args...), " "), " ", j.SumInputBytes())
	if IsSparkKind(j.Kind) {
		class += fmt.Sprintf(" %dx%d %s", j.Spark.ExecutorCount(), j.Spark.coreCount(), j.Spark.Idle)
	}
	return class
}

// ToBenchmark returns the job's benchmark name and arguments.
func (j Job) ToBenchmark() job.Benchmark {
	if j.Kind == replayKind {
		return job.Benchmark{Name: j.Kind, Args: j.replay.formatArgs()}
	}
	return job.Benchmark{Name: j.Kind}
}

func (j Job) resolveKind() kind {
	if j.Kind == replayKind {
		return kind{generateInput: data.GenerateNumbered, query: j.replay.newQuery()}
	}
	k, _ := findKind(j.Kind)
	return k
}

// GenerateFiles returns one file per element of j.Inputs, in order, followed by any side files that the tasks read.
func (j Job) GenerateFiles() []data.File {
	parts := make([]data.Part, len(j.Inputs))
	for i, input := range j.Inputs {
		parts[i] = data.Part{Bytes: input.Bytes, Seed: input.Seed}
	}
	return j.resolveKind().generateInput(parts, j.skew)
}

// ComputeAnswer computes the job's expected output.
func (j Job) ComputeAnswer() answer.Answer {
	return j.resolveKind().query.ComputeAnswer(j.GenerateFiles())
}

// combinerOutputRatio is the assumed ratio to input size of a usesCombiner kind's shuffle, and of any step's output.
const combinerOutputRatio = 0.02

// StepEstimate holds the sizes of a job step for the simulator. MapTime and ReduceTime are minimum task durations.
type StepEstimate struct {
	ShuffleBytes, OutputBytes int64
	ReduceCount               int
	MapTime, ReduceTime       time.Duration
}

// EstimateStep returns the estimate for steps[stepIndex], given its input size in bytes. steps must be the result of j.BuildSteps.
func (j Job) EstimateStep(steps []job.Step, stepIndex int, input int64) StepEstimate {
	if r := j.replay; j.Kind == replayKind {
		return StepEstimate{ShuffleBytes: r.shuffleRows * data.RecordBytes, ReduceCount: r.reduceCount, MapTime: r.mapTime, ReduceTime: r.reduceTime}
	}
	w := StepEstimate{ShuffleBytes: input, OutputBytes: int64(combinerOutputRatio * float64(input))}
	if j.resolveKind().traits&usesCombiner != 0 {
		w.ShuffleBytes = w.OutputBytes
	}
	var err error
	// A Spark step does not have the property.
	switch w.ReduceCount, err = strconv.Atoi(cmp.Or(steps[stepIndex].Properties["mapreduce.job.reduces"], "0")); {
	case err != nil:
		panic("BuildSteps set an invalid mapreduce.job.reduces: " + err.Error())
	case w.ReduceCount == 0:
		w.ShuffleBytes = 0
	case stepIndex == 0:
		w.ReduceCount = max(w.ReduceCount, j.reduceCount)
	}
	return w
}
