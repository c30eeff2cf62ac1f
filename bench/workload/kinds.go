package workload

import (
	"math/rand/v2"
	"slices"
	"strings"

	"heddle/bench/workload/answer"
	"heddle/bench/workload/data"
	"heddle/internal/config"
	"heddle/internal/job"
)

type kind struct {
	name          string
	generateInput data.Generator
	buildSteps    func(job.Benchmark, job.BenchmarkPaths) ([]job.Step, error)
	query         answer.Query
	traits
}

type traits uint8

const (
	// unkeyedInput has no keys, so skew does not apply.
	unkeyedInput traits = 1 << iota
	// twoTableInput requires at least one file per table.
	twoTableInput
	// inMemoryAnswer means that ComputeAnswer uses memory proportional to the input size.
	inMemoryAnswer
	// usesCombiner means that the map output is a small fraction of the input.
	usesCombiner
	// runsOnSpark kinds are submitted only with spark-submit.
	runsOnSpark
)

func listKinds() []kind {
	return []kind{
		{"aggregation", data.GenerateVisits, streamingStage{keyFieldCount: 1, packBytes: scanPackBytes}.buildSingleStep, answer.AggregationQuery, usesCombiner},
		{"grep", data.GenerateGrepTable, streamingStage{packBytes: scanPackBytes}.buildSingleStep, answer.GrepQuery, unkeyedInput},
		{"select", data.GenerateRankings, streamingStage{packBytes: scanPackBytes}.buildSingleStep, answer.SelectQuery, unkeyedInput},
		{"join", data.GenerateRankingsAndVisits, buildJoinSteps, answer.JoinQuery, twoTableInput | inMemoryAnswer},

		{"hive-aggregation", data.GenerateVisits, hiveAggregation.buildSteps, answer.AggregationQuery, usesCombiner},
		{"hive-grep", data.GenerateGrepTable, hiveGrep.buildSteps, answer.GrepQuery, unkeyedInput},
		{"hive-select", data.GenerateRankings, hiveSelect.buildSteps, answer.SelectQuery, unkeyedInput},
		{"hive-join", data.GenerateRankingsAndVisits, hiveJoin.buildSteps, answer.JoinQuery, twoTableInput | inMemoryAnswer},

		{"spark-aggregation", data.GenerateVisits, hiveAggregation.buildSparkSteps, answer.AggregationQuery, usesCombiner | runsOnSpark},
		{"spark-join", data.GenerateRankingsAndVisits, hiveJoin.buildSparkSteps, answer.JoinQuery, twoTableInput | inMemoryAnswer | runsOnSpark},

		{"adjlist", data.GenerateEdges, streamingStage{keyFieldCount: 3, packBytes: shufflePackBytes / 2}.buildSingleStep, answer.AdjacencyListQuery, inMemoryAnswer},
		{"classification", data.GenerateRatings, streamingStage{keyFieldCount: 2, passThrough: true, packBytes: parsePackBytes}.buildCentroidSteps, answer.ClassificationQuery, 0},
		{"histogram_movies", data.GenerateRatings, streamingStage{keyFieldCount: 1, packBytes: parsePackBytes}.buildSingleStep, answer.MovieHistogramQuery, usesCombiner},
		{"histogram_ratings", data.GenerateRatings, streamingStage{keyFieldCount: 1, packBytes: parsePackBytes}.buildSingleStep, answer.RatingHistogramQuery, usesCombiner},
		{"invertedindex", data.GenerateText, streamingStage{keyFieldCount: 2}.buildSingleStep, answer.InvertedIndexQuery, 0},
		{"kmeans", data.GenerateRatings, streamingStage{keyFieldCount: 2, packBytes: parsePackBytes / 2}.buildCentroidSteps, answer.KMeansQuery, inMemoryAnswer},
		{"puma-grep", data.GenerateText, buildExampleGrepSteps, answer.MatchCountQuery, usesCombiner},
		{"rankedinvertedindex", data.GenerateSequenceCounts, streamingStage{keyFieldCount: 3, packBytes: shufflePackBytes}.buildSingleStep, answer.RankedIndexQuery, 0},
		{"selfjoin", data.GenerateCandidates, streamingStage{keyFieldCount: 2, packBytes: shufflePackBytes}.buildSingleStep, answer.SelfJoinQuery, inMemoryAnswer},
		{"sequencecount", data.GenerateText, streamingStage{keyFieldCount: 1}.buildSingleStep, answer.SequenceCountQuery, inMemoryAnswer},
		{"terasort", data.GenerateRecords, buildExampleSteps, answer.SortQuery, 0},
		{"termvectorperhost", data.GenerateText, streamingStage{keyFieldCount: 2}.buildSingleStep, answer.TermVectorQuery, usesCombiner},
		{"wordcount", data.GenerateText, buildExampleSteps, answer.WordCountQuery, usesCombiner},
	}
}

func findKind(name string) (kind, bool) {
	all := listKinds()
	if i := slices.IndexFunc(all, func(k kind) bool { return k.name == name }); i >= 0 {
		return all[i], true
	}
	return kind{}, false
}

// ListKindNames returns the benchmark names: the four queries, their Hive and Spark variants, and the PUMA benchmarks.
func ListKindNames() (names []string) {
	for _, k := range listKinds() {
		names = append(names, k.name)
	}
	return names
}

func formatKindNames() string { return strings.Join(ListKindNames(), ", ") }

func (k kind) getMinFileCount() int {
	if k.traits&twoTableInput != 0 {
		return 2
	}
	return 1
}

func (k kind) checkSkew(p *config.ValidationErrors, keyPath string, skew float64) {
	p.RequireTrue(skew >= 0 && skew <= maxSkew, "%s: must be from 0 to %d", keyPath, maxSkew)
	p.RequireTrue(skew == 0 || k.traits&unkeyedInput == 0, "%s: the input of %s has no keys to skew", keyPath, k.name)
}

const (
	minInputSpecBytes = 1 << 10
	maxInputSpecFiles = 100_000
)

// InputSpec specifies benchmark input to generate outside an experiment.
type InputSpec struct {
	Kind string
	// Size is split into equal files of at most Block bytes.
	Size, Block config.Bytes
	Skew        float64
	Seed        uint64
}

// GenerateFiles validates the spec and returns its input files.
func (o InputSpec) GenerateFiles() ([]data.File, error) {
	var p config.ValidationErrors
	k, known := findKind(o.Kind)
	p.RequireTrue(known, "%q is not one of %s", o.Kind, formatKindNames())
	checkBlockSize(&p, "--block", o.Block)
	k.checkSkew(&p, "--skew", o.Skew)
	count := max(config.Bytes(k.getMinFileCount()), (o.Size-1)/max(o.Block, minBlockSize)+1)
	p.RequireTrue(o.Size >= minInputSpecBytes, "--size: must be at least %s, with a unit as in 1GiB", config.Bytes(minInputSpecBytes))
	p.RequireTrue(count <= maxInputSpecFiles, "--size: requires %d files, limit is %d: lower --size or raise --block", count, maxInputSpecFiles)
	if err := p.Err("options"); err != nil {
		return nil, err
	}
	random, parts := rand.New(rand.NewPCG(o.Seed, 0)), make([]data.Part, count)
	for i := range parts {
		parts[i] = data.Part{Bytes: int64(o.Size / count), Seed: random.Uint64()}
	}
	return k.generateInput(parts, o.Skew), nil
}
