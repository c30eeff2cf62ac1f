package workload

import (
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/bench/workload/data"
	"heddle/bench/workload/task"
	"heddle/internal/config"
	"heddle/internal/job"
)

func planSingleJob(kind string, block config.Bytes, maps int, skew float64) Job {
	return Mix{Block: block, Jobs: []Group{{Kind: kind, Count: 1, Maps: maps, Skew: skew}}}.PlanJobs(1, sites)[0]
}

func listStreamingKinds(t testing.TB) []kind {
	return slices.DeleteFunc(listKinds(), func(k kind) bool {
		steps, err := Job{Kind: k.name}.BuildSteps(paths)
		require.NoError(t, err)
		return steps[0].Streaming == nil
	})
}

func TestTaskOutputMatchesAnswerForAnyPartitioning(t *testing.T) {
	for _, k := range listStreamingKinds(t) {
		skews, block := []float64{0, 1.2}, config.Bytes(100<<10)
		if k.traits&unkeyedInput != 0 {
			skews, block = skews[:1], 2<<20
		}
		for _, skew := range skews {
			t.Run(fmt.Sprint(k.name, "/", skew), func(t *testing.T) {
				j := planSingleJob(k.name, block, 3, skew)
				input, answer := generateInput(t, j), j.ComputeAnswer()
				for _, s := range []partitioning{{1, 1, false}, {4, 3, false}, {1, 2, true}} {
					output := input.runBenchmark(t, j.ToBenchmark(), s)
					require.Empty(t, describeMismatch(t, answer, output...), "%+v", s)
					require.Contains(t, describeMismatch(t, answer, slices.Repeat(output, 2)...), "wrong output")
					require.Contains(t, describeMismatch(t, answer, "x"+strings.Join(output, "")), "not the right ones")
				}
			})
		}
	}
}

func TestBenchmarksProduceExpectedRows(t *testing.T) {
	const (
		movies    = "title\n1:1_5,2_1\n2:1_1,2_5,\n3:1_4,2_1,9_1\n4:9_5\n5:1_3,2_3\n"
		centroids = "\uFEFF2 0.0 1 2 1_5,2_1\r\n\r\n7 0.0 2 2 1_1,2_5\r\n"
	)
	formatVisit := func(visitor, url, date, revenue string) string {
		return strings.Join([]string{visitor, url, date, revenue, "agent|c|l|word|1\n"}, "|")
	}
	for _, c := range []struct {
		kind     string
		input    fakeFileSystem
		expected string
	}{
		{"grep", fakeFileSystem{"/in/a": "XYZ|abc\nk|aXYZb\n"}, "k|aXYZb\n"},
		{"select", fakeFileSystem{"/in/a": "10|u1|5\r\n\r\n11|u2|5\r\n"}, "11\tu2\n"},
		{"aggregation", fakeFileSystem{"/in/a": "b|u|d|0.10|x\na|u|d|1.15|x\nb|u|d|0.20|x\n", "/in/b": "a|u|d|2.85|x\n"}, "a\t4.00\nb\t0.30\n"},
		{"join", fakeFileSystem{
			"/in/rankings/a": "1|u|0\n2|twice|0\n5|twice|0\n9|unvisited|0\n",
			"/in/uservisits/a": formatVisit("a", "u", "1999-01-01", "1.00") + formatVisit("a", "twice", "2000-01-01", "2.00") + formatVisit("a", "u", "2000-01-02", "50") +
				formatVisit("b", "u", "1998-12-31", "50") + formatVisit("b", "unranked", "1999-05-05", "50") + formatVisit("c", "u", "1999-05-05", "10.5") + formatVisit("d", "u", "1999-05-05", "-1"),
		}, "c\t1.00\t10.50\na\t2.67\t5.00\nd\t1.00\t-1.00\n"},
		{"invertedindex", fakeFileSystem{"/in/a": "x y\tx\n", "/in/b": " y\u00a0z y\n"}, "x\ta\ny\ta\ny\tb\ny\u00a0z\tb\n"},
		{"termvectorperhost", fakeFileSystem{"/in/a": strings.Repeat("x y z z\n", 9) + "y\n", "/in/b": "x\n"}, "a\tz:18\na\ty:10\n"},
		{"sequencecount", fakeFileSystem{"/in/a": "x y z x y z\nx y\nz\n"}, "x|y|z|a\t2\ny|z|x|a\t1\nz|x|y|a\t1\n"},
		{"rankedinvertedindex", fakeFileSystem{"/in/a": "x|y|z|a\t9\nx|y|z|b\t10\nw|y|z|a\t1\n"}, "w|y|z\t1|a\nx|y|z\t10|b\nx|y|z\t9|a\n"},
		{"selfjoin", fakeFileSystem{"/in/a": "a,b,e\na,b,c\na,x,c\na,b,d\na,b,c\n"}, "a,b\tc,d\na,b\tc,e\na,b\td,e\n"},
		{"adjlist", fakeFileSystem{"/in/a": "1,2\n1,10\n2, 1\n1,2\n"}, "1\tfrom{2}:to{10,2}\n10\tfrom{1}:to{}\n2\tfrom{1}:to{1}\n"},
		{"histogram_movies", fakeFileSystem{"/in/a": movies}, "2.5\t1\n3.5\t3\n5.5\t1\n"},
		{"histogram_ratings", fakeFileSystem{"/in/a": movies}, "1\t4\n3\t2\n4\t1\n5\t3\n"},
		{"classification", fakeFileSystem{"/in/a": movies, "/in/_centroids": centroids}, "2\t1\t\n2\t3\t\n2\t4\t\n2\t5\t\n7\t2\t\n"},
		{"kmeans", fakeFileSystem{"/in/a": movies, "/in/_centroids": centroids},
			"2\t1:1_5,2_1\n2\t3:1_4,2_1,9_1\n2\t4:9_5\n2\t5:1_3,2_3\n2\t0.832050 5 2 1_3,2_3\n7\t2:1_1,2_5,\n7\t1.000000 2 2 1_1,2_5,\n"},
	} {
		t.Run(c.kind, func(t *testing.T) {
			require.Equal(t, c.expected, strings.Join(c.input.runBenchmark(t, job.Benchmark{Name: c.kind}, partitioning{splits: 2, reduces: 1}), ""))
		})
	}
}

func TestVerifierRejectsMisorderedRows(t *testing.T) {
	for _, kind := range []string{"join", "termvectorperhost", "rankedinvertedindex"} {
		j := planSingleJob(kind, 100<<10, 2, 0)
		rows := slices.Collect(strings.Lines(generateInput(t, j).runBenchmark(t, j.ToBenchmark(), partitioning{splits: 1, reduces: 1})[0]))
		slices.Reverse(rows)
		require.Contains(t, describeMismatch(t, j.ComputeAnswer(), strings.Join(rows, "")), "wrong order", kind)
	}
}

func TestAnswersMatchHadoopExampleOutput(t *testing.T) {
	j := planSingleJob("terasort", 100<<10, 1, 0)
	var records []string
	for record := range slices.Chunk([]byte(generateInput(t, j)["/in/part-00000"]), 100) {
		records = append(records, string(record))
	}
	slices.Sort(records)
	low, high := strings.Join(records[:500], ""), strings.Join(records[500:], "")
	require.Empty(t, describeMismatch(t, j.ComputeAnswer(), low, "", high))
	require.Contains(t, describeMismatch(t, j.ComputeAnswer(), high, low), "wrong order")
	require.Contains(t, describeMismatch(t, j.ComputeAnswer(), low, high[:len(high)-1]), "wrong output")

	steps, err := BuildSteps(job.Benchmark{Name: "puma-grep"}, paths)
	require.NoError(t, err)
	for _, c := range []struct{ kind, pattern, format string }{
		{"wordcount", `\S+`, "%[1]s\t%[2]d\n"}, {"puma-grep", steps[0].Example.Args[0], "%[2]d\t%[1]s\n"},
	} {
		j, counts, output := planSingleJob(c.kind, 100<<10, 1, 0), map[string]int{}, []string{}
		for _, match := range regexp.MustCompile(c.pattern).FindAllString(generateInput(t, j)["/in/part-00000"], -1) {
			counts[match]++
		}
		for _, match := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return counts[b] - counts[a] }) {
			output = append(output, fmt.Sprintf(c.format, match, counts[match]))
		}
		require.Greater(t, len(output), 10)
		require.Empty(t, describeMismatch(t, j.ComputeAnswer(), strings.Join(output, "")), c.kind)
	}
}

func TestFilesMatchRequestedSizesAndAreSortedByName(t *testing.T) {
	for _, k := range listKinds() {
		j := planSingleJob(k.name, 20<<10, 9, 0)
		input, files := generateInput(t, j), j.GenerateFiles()[:9]
		require.True(t, slices.IsSortedFunc(files, func(a, b data.File) int { return strings.Compare(a.Name, b.Name) }))
		for i, file := range files {
			shortfall := j.Inputs[i].Bytes - int64(len(input["/in/"+file.Name]))
			require.True(t, shortfall >= 0 && shortfall < data.MaxShortfallBytes, "%s %s is %d bytes short", k.name, file.Name, shortfall)
		}
	}
}

func TestSkewIncreasesTopKeyFrequency(t *testing.T) {
	previous := 0
	for _, skew := range []float64{0, 0.5, 1, 2} {
		visits := strings.Count(generateInput(t, planSingleJob("aggregation", 1<<20, 1, skew))["/in/part-00000"], "\n198.18.0.1|")
		require.Greater(t, visits, 3*previous, "skew %v", skew)
		previous = visits
	}
}

func TestStepsValidateArgumentsAndPaths(t *testing.T) {
	for _, c := range []struct {
		name    string
		args    []string
		message string
	}{
		{"sort", nil, `unknown benchmark "sort": choose from aggregation,`},
		{"wordcount", []string{"-r", "2"}, `wordcount takes no argument, but was given "-r"`},
		{"kmeans", []string{"/model/two words"}, "the absolute HDFS path of a centroids file"},
		{"kmeans", []string{"centroids"}, "the absolute HDFS path of a centroids file"},
		{"puma-grep", []string{"a", "b"}, "takes one argument"},
		{"spark-join", nil, "spark-join is a Spark application, which Heddle's queue does not run"},
		{"replay", nil, "workload.trace"},
		{"replay", append(replaySpec{inputRows: 1}.formatArgs(), "more"), "workload.trace"},
	} {
		_, err := BuildSteps(job.Benchmark{Name: c.name, Args: c.args}, paths)
		require.ErrorContains(t, err, c.message)
	}
	for _, dir := range []string{"/it's", `/a\`, "/a;b", "/${x}", "/a\nb"} {
		_, err := BuildSteps(job.Benchmark{Name: "hive-join"}, job.BenchmarkPaths{Input: "/in", Output: dir})
		require.ErrorContains(t, err, "is invalid for Hive")
	}
	steps, err := BuildSteps(job.Benchmark{Name: "kmeans", Args: []string{"/my models/first.txt"}}, paths)
	require.NoError(t, err)
	require.Equal(t, &job.Streaming{
		Mapper: "heddle task kmeans map first.txt", Reducer: "heddle task kmeans reduce", CacheFiles: []string{"/my models/first.txt"},
	}, steps[0].Streaming)
}

func BenchmarkMap(b *testing.B) {
	b.Setenv("mapreduce_map_input_file", "file")
	b.Chdir(b.TempDir())
	for _, k := range listStreamingKinds(b) {
		b.Run(k.name, func(b *testing.B) {
			input := generateInput(b, planSingleJob(k.name, 32<<20, k.getMinFileCount(), 0))
			require.NoError(b, os.WriteFile(data.CentroidsFile, []byte(input["/in/"+data.CentroidsFile]), 0o600))
			steps, _ := BuildSteps(job.Benchmark{Name: k.name}, paths)
			file := input[slices.Max(input.listFiles(steps[0].Inputs...))]
			b.SetBytes(int64(len(file)))
			for b.Loop() {
				require.NoError(b, task.Run(strings.Fields(steps[0].Streaming.Mapper)[2:], strings.NewReader(file), io.Discard))
			}
		})
	}
}

func BenchmarkGenerate(b *testing.B) {
	for _, k := range listKinds() {
		b.Run(k.name, func(b *testing.B) {
			file := planSingleJob(k.name, 32<<20, k.getMinFileCount(), 0).GenerateFiles()[0]
			b.SetBytes(file.Bytes)
			for b.Loop() {
				require.NoError(b, file.Write(io.Discard))
			}
		})
	}
}

func BenchmarkAnswer(b *testing.B) {
	for _, k := range listKinds() {
		b.Run(k.name, func(b *testing.B) {
			j := planSingleJob(k.name, 4<<20, 2, 0)
			b.SetBytes(8 << 20)
			for b.Loop() {
				j.ComputeAnswer()
			}
		})
	}
}
