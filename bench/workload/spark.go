package workload

import (
	"cmp"
	_ "embed"
	"fmt"
	"path"
	"strconv"
	"time"

	"heddle/internal/config"
	"heddle/internal/job"
)

const (
	maxExecutors = 1000
	maxIdle      = 24 * time.Hour
)

//go:embed spark.py
var sparkDriver string

// SparkOptions are the keys of a Group that apply only to Spark kinds. Executors and ExecutorCores default to 1.
type SparkOptions struct {
	Executors     int `yaml:"executors,omitempty"`
	ExecutorCores int `yaml:"executor_cores,omitempty"`
	// Idle, if positive, runs the query twice and holds the executors for this duration in between.
	Idle time.Duration `yaml:"idle,omitempty"`
}

// IsSparkKind reports whether jobs of the named kind are Spark applications.
func IsSparkKind(name string) bool {
	k, _ := findKind(name)
	return k.traits&runsOnSpark != 0
}

// ExecutorCount returns the number of executors that the application requests.
func (o SparkOptions) ExecutorCount() int { return cmp.Or(o.Executors, 1) }

func (o SparkOptions) coreCount() int { return cmp.Or(o.ExecutorCores, 1) }

func (o SparkOptions) validateKeys(p *config.ValidationErrors, keyPath, kindName string) {
	p.RequireTrue(o == SparkOptions{} || IsSparkKind(kindName), "%s: executors, executor_cores and idle apply only to Spark kinds, not to %q", keyPath, kindName)
	p.RequireTrue(o.Executors >= 0 && o.Executors <= maxExecutors, "%s.executors: must be from 1 to %d", keyPath, maxExecutors)
	p.RequireTrue(o.ExecutorCores >= 0, "%s.executor_cores: must be at least 1", keyPath)
	p.RequireTrue(o.Idle >= 0 && o.Idle <= maxIdle, "%s.idle: must be from 0s to 24h", keyPath)
}

func (o SparkOptions) applyToStep(step *job.Step) {
	step.Properties["spark.executor.instances"] = strconv.Itoa(o.ExecutorCount())
	step.Properties["spark.executor.cores"] = strconv.Itoa(o.coreCount())
	step.Spark.Args = append(step.Spark.Args, "--idle-seconds", fmt.Sprint(o.Idle.Seconds()))
}

// buildSparkSteps runs the query on Spark SQL. Paths are arguments of the driver, and never part of the SQL.
func (q hiveQuery) buildSparkSteps(b job.Benchmark, p job.BenchmarkPaths) ([]job.Step, error) {
	args := []string{"--query", q.text, "--output", p.Output}
	for _, table := range q.tables {
		args = append(args, "--table", table.name, table.columns, path.Join(p.Input, table.dir))
	}
	maxBlockBytes := strconv.Itoa(maxBlockSize)
	return []job.Step{{Spark: &job.Spark{Script: sparkDriver, Args: args}, Properties: map[string]string{
		"spark.sql.shuffle.partitions": strconv.Itoa(q.reduceCount),
		// With both at the maximum block size, each input file is exactly one task.
		"spark.sql.files.maxPartitionBytes": maxBlockBytes,
		"spark.sql.files.openCostInBytes":   maxBlockBytes,
		// With one shuffle partition, adaptive execution cannot coalesce anything and only adds CPU time.
		"spark.sql.adaptive.enabled": "false",
	}}}, checkNoArguments(b)
}
