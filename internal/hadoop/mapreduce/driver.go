package mapreduce

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"heddle/internal/job"
)

const (
	hadoopPackage       = "org.apache.hadoop."
	streamingPackage    = hadoopPackage + "streaming."
	reduceCountProperty = "mapreduce.job.reduces"
)

var (
	// Hadoop Streaming accepts a Java class name instead of a command.
	javaClassPattern = regexp.MustCompile(`^([a-z_][a-z0-9_]*\.)+[A-Z][\w$]*$`)
	// clientPropertyPattern matches the properties that the Java client interprets at submission.
	clientPropertyPattern = regexp.MustCompile(`^(tmp(files|jars|archives)$|stream\.(map|reduce)\.(input|output)$|stream\.io\.|mapred\.(input|cache|create\.symlink|jar$|job\.classpath|(mapper|reducer|combiner|map\.runner)\.class|(output|mapoutput)\.(key|value))` +
		`|mapreduce\.input\.(pathFilter|fileinputformat\.input\.dir)|mapreduce\.application\.framework\.path|yarn\.app\.mapreduce\.am\.(profile|resource\.(memory|vcores|yarn\.io))` +
		`|mapreduce\.job\.(inputformat|(map|combine|reduce)\.class|cache|classpath|classloader|user\.classpath|jar|priority|reservation|sharedcache|acl-|am\.|log4j|encrypted|max\.map|node-label))`)
)

// SupportsRESTSubmission reports whether step can be submitted without running Hadoop's Java client.
func (s Site) SupportsRESTSubmission(step job.Step) bool {
	paths := append([]string{step.Output}, step.Inputs...)
	switch {
	case step.Streaming != nil:
		st := step.Streaming
		if st.Reducer == "aggregate" || slices.ContainsFunc([]string{st.Mapper, st.Combiner, st.Reducer}, javaClassPattern.MatchString) {
			return false
		}
		paths = append(paths, st.CacheFiles...)
	case step.Example == nil || step.Example.Program != "wordcount":
		return false
	}
	for name, value := range s.mergeJobProperties(step.Properties) {
		if clientPropertyPattern.MatchString(name) && !slices.Contains([]string{"", "false"}, strings.TrimSpace(value)) {
			return false
		}
	}
	// With Kerberos, a job needs delegation tokens, which only the Java client obtains.
	return !s.hasIncludes && !strings.EqualFold(s.GetString("hadoop.security.authentication", ""), "kerberos") && !slices.ContainsFunc(paths, RequiresJavaClient)
}

// RequiresJavaClient reports whether only the Java client can resolve path name: a URI, a comma-separated list, or unsupported glob syntax.
func RequiresJavaClient(name string) bool {
	return job.IsURI(name) || strings.ContainsAny(name, `{,\`) || strings.Contains(name, "[!")
}

// buildDriverProperties returns the properties that the driver of step would set, and its InputSplit class.
func buildDriverProperties(step job.Step, combined bool) (p Properties, splitClass string) {
	input, split := "TextInputFormat", "FileSplit"
	if combined {
		input, split = "CombineTextInputFormat", "CombineFileSplit"
	}
	if step.Streaming == nil {
		const wordCount = hadoopPackage + "examples.WordCount$"
		return Properties{
			"mapred.mapper.new-api": "true", "mapred.reducer.new-api": "true",
			"mapreduce.job.inputformat.class":  hadoopPackage + "mapreduce.lib.input." + input,
			"mapreduce.job.map.class":          wordCount + "TokenizerMapper",
			"mapreduce.job.combine.class":      wordCount + "IntSumReducer",
			"mapreduce.job.reduce.class":       wordCount + "IntSumReducer",
			"mapreduce.job.output.key.class":   hadoopPackage + "io.Text",
			"mapreduce.job.output.value.class": hadoopPackage + "io.IntWritable",
		}, hadoopPackage + "mapreduce.lib.input." + split
	}
	api := hadoopPackage + "mapred."
	p = buildStreamingProperties(*step.Streaming)
	if combined {
		// Streaming omits the line offset key by default only for TextInputFormat.
		api, p["stream.map.input.ignoreKey"] = api+"lib.", "true"
	}
	p["mapred.input.format.class"] = api + input
	return p, api + split
}

func buildStreamingProperties(s job.Streaming) Properties {
	p := Properties{"mapred.map.runner.class": streamingPackage + "PipeMapRunner"}
	for _, side := range []string{"map", "reduce"} {
		p["stream."+side+".input.writer.class"] = streamingPackage + "io.TextInputWriter"
		p["stream."+side+".output.reader.class"] = streamingPackage + "io.TextOutputReader"
	}
	for _, output := range []string{"map.output.key", "map.output.value", "job.output.key", "job.output.value"} {
		p["mapreduce."+output+".class"] = hadoopPackage + "io.Text"
	}
	for _, part := range []struct{ command, side, role, class string }{
		{s.Mapper, "map", "mapper", "PipeMapper"}, {s.Combiner, "combine", "combiner", "PipeCombiner"}, {s.Reducer, "reduce", "reducer", "PipeReducer"},
	} {
		if part.command != "" {
			p["mapred."+part.role+".class"], p["stream."+part.side+".streamprocessor"] = streamingPackage+part.class, url.QueryEscape(part.command)
		}
	}
	return p
}

// Glob patterns of jars, relative to the Hadoop installation directory.
const (
	StreamingJar = "share/hadoop/tools/lib/hadoop-streaming-*.jar"
	ExamplesJar  = "share/hadoop/mapreduce/hadoop-mapreduce-examples-*.jar"
)

// FindJar returns the first path under home that matches pattern.
func FindJar(home, pattern string) (string, error) {
	found, err := filepath.Glob(filepath.Join(home, pattern))
	if err != nil {
		return "", PermanentErrorf("searching jobs.hadoop_home %s for %s: %w", home, pattern, err)
	}
	if len(found) > 0 {
		return found[0], nil
	}
	return "", PermanentErrorf("jobs.hadoop_home %s has no file that matches %s", home, pattern)
}
