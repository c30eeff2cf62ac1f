package workload

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"heddle/bench/workload/data"
	"heddle/internal/job"
)

// Input bytes that a map processes in 1 to 2 seconds if it filters out most rows, parses every byte, or shuffles all rows.
const (
	scanPackBytes    = 128 << 20
	parsePackBytes   = 64 << 20
	shufflePackBytes = 8 << 20
)

// BuildSteps is the job.Catalog function for the benchmarks.
func BuildSteps(b job.Benchmark, p job.BenchmarkPaths) ([]job.Step, error) {
	if b.Name == replayKind {
		return buildReplaySteps(b, p)
	}
	k, known := findKind(b.Name)
	if !known {
		return nil, fmt.Errorf("unknown benchmark %q: choose from %s", b.Name, formatKindNames())
	}
	if k.traits&runsOnSpark != 0 {
		return nil, fmt.Errorf("%s is a Spark application, which Heddle's queue does not run: use it in an experiment with testbed.spark: true", b.Name)
	}
	return k.buildSteps(b, p)
}

// BuildSteps returns the steps that the frameworks' own clients submit for the job.
func (j Job) BuildSteps(p job.BenchmarkPaths) ([]job.Step, error) {
	if !IsSparkKind(j.Kind) {
		return BuildSteps(j.ToBenchmark(), p)
	}
	steps, err := j.resolveKind().buildSteps(j.ToBenchmark(), p)
	for i := range steps {
		j.Spark.applyToStep(&steps[i])
	}
	return steps, err
}

func checkNoArguments(b job.Benchmark) error {
	if len(b.Args) > 0 {
		return fmt.Errorf("%s takes no argument, but was given %q", b.Name, b.Args[0])
	}
	return nil
}

func newStep(reduces int, output string, inputs ...string) job.Step {
	// Without mapreduce.job.maps=1, Hadoop divides a single input file into 2 splits.
	properties := map[string]string{"mapreduce.job.maps": "1", "mapreduce.job.reduces": strconv.Itoa(reduces)}
	return job.Step{Inputs: inputs, Output: output, Properties: properties}
}

// streamingStage configures a Hadoop Streaming step whose tasks are in package task.
type streamingStage struct {
	// keyFieldCount is the number of map output fields in the sort key. The first is the partition key. 0 means a map-only step.
	keyFieldCount int
	// passThrough selects the identity reducer.
	passThrough bool
	packBytes   int64
}

func (s streamingStage) buildStep(p job.BenchmarkPaths, program, output string, inputs ...string) job.Step {
	step, command := newStep(min(s.keyFieldCount, 1), output, inputs...), p.Program+" task "+program
	step.MaxCombinedSplitBytes, step.Streaming = s.packBytes, &job.Streaming{Mapper: command + " map"}
	if s.keyFieldCount > 0 && !s.passThrough {
		step.Streaming.Reducer = command + " reduce"
	}
	if s.keyFieldCount > 1 {
		step.Properties["stream.num.map.output.key.fields"] = strconv.Itoa(s.keyFieldCount)
		step.Properties["mapred.partitioner.class"] = "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"
		step.Properties["mapreduce.partition.keypartitioner.options"] = "-k1,1"
	}
	return step
}

func (s streamingStage) buildSingleStep(b job.Benchmark, p job.BenchmarkPaths) ([]job.Step, error) {
	return []job.Step{s.buildStep(p, b.Name, p.Output, p.Input)}, checkNoArguments(b)
}

func (s streamingStage) buildCentroidSteps(b job.Benchmark, p job.BenchmarkPaths) ([]job.Step, error) {
	file := path.Join(p.Input, data.CentroidsFile)
	if len(b.Args) > 0 {
		// The base name is inserted into the mapper command, so its characters are restricted.
		if file = b.Args[0]; len(b.Args) > 1 || !regexp.MustCompile(`^/(.*/)?\w[\w.-]*$`).MatchString(file) {
			return nil, fmt.Errorf("%s takes one argument, the absolute HDFS path of a centroids file whose name is letters, digits, dots, dashes or underscores, not %q",
				b.Name, strings.Join(b.Args, " "))
		}
	}
	step := s.buildStep(p, b.Name, p.Output, p.Input)
	step.Streaming.Mapper += " " + path.Base(file)
	step.Streaming.CacheFiles = []string{file}
	return []job.Step{step}, nil
}

func buildJoinSteps(b job.Benchmark, p job.BenchmarkPaths) ([]job.Step, error) {
	joined, summed := path.Join(p.TempDir, "joined"), path.Join(p.TempDir, "summed")
	return []job.Step{
		streamingStage{keyFieldCount: 2, packBytes: 4 * shufflePackBytes}.buildStep(p, "join", joined, path.Join(p.Input, "rankings"), path.Join(p.Input, "uservisits")),
		streamingStage{keyFieldCount: 1, packBytes: shufflePackBytes}.buildStep(p, "join-sum", summed, joined),
		streamingStage{keyFieldCount: 3, packBytes: shufflePackBytes}.buildStep(p, "join-sort", p.Output, summed),
	}, checkNoArguments(b)
}

func newExampleSteps(p job.BenchmarkPaths, program string, args ...string) []job.Step {
	step := newStep(1, p.Output, p.Input)
	step.Example = &job.Example{Program: program, Args: args}
	// The other example programs compute their splits in their own drivers.
	if program == "wordcount" {
		step.MaxCombinedSplitBytes = 4 << 20
	}
	return []job.Step{step}
}

func buildExampleSteps(b job.Benchmark, p job.BenchmarkPaths) ([]job.Step, error) {
	return newExampleSteps(p, b.Name), checkNoArguments(b)
}

func buildExampleGrepSteps(b job.Benchmark, p job.BenchmarkPaths) ([]job.Step, error) {
	switch {
	case len(b.Args) == 0:
		return newExampleSteps(p, "grep", "ab[a-z]*"), nil
	case len(b.Args) > 1 || b.Args[0] == "":
		return nil, fmt.Errorf("%s takes one argument, a Java regular expression, got %d: first argument %.80q", b.Name, len(b.Args), b.Args[0])
	}
	return newExampleSteps(p, "grep", b.Args[0]), nil
}
