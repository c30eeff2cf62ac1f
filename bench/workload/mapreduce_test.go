package workload

import (
	"bytes"
	"hash/crc32"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/bench/workload/answer"
	"heddle/bench/workload/task"
	"heddle/internal/job"
)

var paths = job.BenchmarkPaths{Program: "heddle", Input: "/in", Output: "/out", TempDir: "/scratch"}

// fakeFileSystem maps paths to file contents, and runs streaming steps on them with Hadoop's semantics.
type fakeFileSystem map[string]string

func generateInput(t testing.TB, j Job) fakeFileSystem {
	d := fakeFileSystem{}
	for _, file := range j.GenerateFiles() {
		var text strings.Builder
		require.NoError(t, file.Write(&text))
		d[path.Join(paths.Input, file.Name)] = text.String()
	}
	return d
}

func (d fakeFileSystem) listFiles(dirs ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d)), func(name string) bool {
		return !slices.Contains(dirs, path.Dir(name)) || strings.HasPrefix(path.Base(name), "_")
	})
}

// partitioning sets a step's splits per file and reducer count. If packed is set and the step allows it, all files form one split.
type partitioning struct {
	splits, reduces int
	packed          bool
}

// runBenchmark returns the content of each output file of b.
func (d fakeFileSystem) runBenchmark(t *testing.T, b job.Benchmark, s partitioning) (output []string) {
	steps, err := BuildSteps(b, paths)
	require.NoError(t, err)
	d = maps.Clone(d)
	t.Chdir(t.TempDir())
	for _, step := range steps {
		for _, file := range step.Streaming.CacheFiles {
			require.NoError(t, os.WriteFile(path.Base(file), []byte(d[file]), 0o600))
		}
		output = d.runMapPhase(t, step, s)
		if step.Properties["mapreduce.job.reduces"] != "0" {
			output = runReducePhase(t, step, output, s.reduces)
		}
		for i, text := range output {
			d[path.Join(step.Output, strconv.Itoa(i))] = text
		}
	}
	require.Equal(t, paths.Output, steps[len(steps)-1].Output)
	return output
}

func runTask(t *testing.T, command, input string) string {
	var out bytes.Buffer
	require.NoError(t, task.Run(strings.Fields(command)[2:], strings.NewReader(input), &out), command)
	return out.String()
}

func (d fakeFileSystem) runMapPhase(t *testing.T, step job.Step, s partitioning) (mapped []string) {
	if s.packed && step.MaxCombinedSplitBytes > 0 {
		t.Setenv("mapreduce_map_input_file", "")
		var all strings.Builder
		for _, name := range d.listFiles(step.Inputs...) {
			all.WriteString(d[name])
		}
		return []string{runTask(t, step.Streaming.Mapper, all.String())}
	}
	for _, name := range d.listFiles(step.Inputs...) {
		t.Setenv("mapreduce_map_input_file", "hdfs://master:8020"+name)
		rows := slices.Collect(strings.Lines(d[name]))
		for split := range slices.Chunk(rows, len(rows)/s.splits+1) {
			mapped = append(mapped, runTask(t, step.Streaming.Mapper, strings.Join(split, "")))
		}
	}
	return mapped
}

func runReducePhase(t *testing.T, step job.Step, mapped []string, reduces int) (output []string) {
	type pair struct{ key, value string }
	keyFields, _ := strconv.Atoi(step.Properties["stream.num.map.output.key.fields"])
	partitions := make([][]pair, reduces)
	for row := range strings.Lines(strings.Join(mapped, "")) {
		fields := strings.Split(strings.TrimSuffix(row, "\n"), "\t")
		keyEnd := min(max(keyFields, 1), len(fields))
		p := pair{strings.Join(fields[:keyEnd], "\t"), strings.Join(fields[keyEnd:], "\t")}
		hashed := p.key
		if step.Properties["mapreduce.partition.keypartitioner.options"] == "-k1,1" {
			hashed = fields[0]
		}
		n := int(crc32.ChecksumIEEE([]byte(hashed))) % reduces
		partitions[n] = append(partitions[n], p)
	}
	for _, pairs := range partitions {
		// As in Hadoop, the order of values within a key is unspecified.
		slices.SortFunc(pairs, func(a, b pair) int { return strings.Compare(a.key, b.key) })
		var sorted strings.Builder
		for _, p := range pairs {
			sorted.WriteString(p.key + "\t" + p.value + "\n")
		}
		text := sorted.String()
		if step.Streaming.Reducer != "" {
			text = runTask(t, step.Streaming.Reducer, text)
		}
		output = append(output, text)
	}
	return output
}

// describeMismatch verifies output against a and returns the mismatch, or "".
func describeMismatch(t *testing.T, a answer.Answer, output ...string) string {
	verifier := a.NewVerifier()
	for _, file := range output {
		require.NoError(t, verifier.ReadOutput(strings.NewReader(file)))
	}
	return verifier.DescribeMismatch()
}
