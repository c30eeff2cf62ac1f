package job

// Step is one program that a job runs. Exactly one of Streaming, Example, Jar, Hive and Spark is set.
type Step struct {
	// Inputs and Output apply to Streaming and Example. The other program types set their paths themselves.
	Inputs     []string
	Output     string
	Properties map[string]string
	// MaxCombinedSplitBytes limits the size of a split combined from several. 0 disables combining, for steps
	// whose result depends on split boundaries or the input file name, or whose task cost is unknown.
	MaxCombinedSplitBytes int64

	Streaming *Streaming
	Example   *Example
	Jar       *Jar
	Hive      *Hive
	Spark     *Spark
}

// Streaming is a Hadoop Streaming job over lines of text. Hadoop splits a command at spaces and quotes, with no shell.
type Streaming struct {
	Mapper   string `json:"mapper"`
	Combiner string `json:"combiner,omitempty"`
	// If Reducer is empty, the sorted rows are written unchanged, unless mapreduce.job.reduces is 0.
	Reducer string `json:"reducer,omitempty"`
	// CacheFiles lists HDFS files that are localized into each task's working directory under their base names.
	CacheFiles []string `json:"cache_files,omitempty"`
}

// Example is a program of Hadoop's examples jar. It is called with the step's inputs, its output and then Args.
type Example struct {
	Program string
	Args    []string
}

// Jar is a user's driver, called as "hadoop jar File Args...".
type Jar struct {
	// File is an element of Spec.Files.
	File string   `json:"file"`
	Args []string `json:"args,omitempty"`
}

// Hive is a HiveQL script.
type Hive struct {
	Script    string            `json:"script"`
	Variables map[string]string `json:"variables,omitempty"`
}

// Spark is a PySpark application on YARN. Step.Properties are passed as Spark configuration. The coordinator's queue does not support it.
type Spark struct {
	Script string
	Args   []string
}

// Benchmark names a built-in job.
type Benchmark struct {
	Name string   `json:"name"`
	Args []string `json:"args,omitempty"`
}

// BenchmarkPaths holds the paths that a benchmark's steps use.
type BenchmarkPaths struct {
	// Program is the path by which a task executes the heddle binary.
	Program string
	// Input is an HDFS directory. The last step must create Output. Earlier steps may write under TempDir.
	Input, Output, TempDir string
}

// Catalog returns a built-in benchmark's steps, or an error that lists the valid names.
type Catalog func(Benchmark, BenchmarkPaths) ([]Step, error)
