package job

import (
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"heddle/internal/config"
)

// Launchers holds the executables and files needed to run a Step through a JVM client.
type Launchers struct {
	Hadoop string
	// Hive is the Hive executable followed by its leading options.
	Hive []string
	// Jar is the path of the Hadoop streaming jar or examples jar, depending on the Step.
	Jar string
	// Script is the path of the file that contains the Step's Hive or Spark script.
	Script string
	// Files are the URIs of local files that a streaming job's tasks need.
	Files []string
}

// NewLaunchers returns the Launchers for a cluster's job settings.
func NewLaunchers(settings config.Jobs, jar string) Launchers {
	return Launchers{Hadoop: filepath.Join(settings.HadoopHome, "bin", "hadoop"), Hive: append([]string{settings.Hive}, settings.HiveOptions...), Jar: jar}
}

// GetScript returns the content and extension of the Launchers.Script file. Both are empty unless s.Hive or s.Spark is set.
func (s Step) GetScript() (text, extension string) {
	switch {
	case s.Hive != nil:
		return s.Hive.Script, ".hql"
	case s.Spark != nil:
		return s.Spark.Script, ".py"
	}
	return "", ""
}

// BuildCommand returns the argv that runs s through a JVM client. It is not shell-quoted.
// For a Jar step it omits s.Properties, because not every driver parses -D options.
func (s Step) BuildCommand(l Launchers) []string {
	switch {
	case s.Jar != nil:
		return append([]string{l.Hadoop, "jar", s.Jar.File}, s.Jar.Args...)
	case s.Hive != nil:
		return slices.Concat(l.Hive, formatOptions("--hiveconf", s.Properties), formatOptions("--hivevar", s.Hive.Variables), []string{"-f", l.Script})
	case s.Spark != nil:
		return slices.Concat([]string{"spark-submit", "--master", "yarn"}, formatOptions("--conf", s.Properties), []string{l.Script}, s.Spark.Args)
	case s.Example != nil:
		return slices.Concat([]string{l.Hadoop, "jar", l.Jar, s.Example.Program}, formatOptions("-D", s.Properties), s.Inputs, []string{s.Output}, s.Example.Args)
	}
	argv := append([]string{l.Hadoop, "jar", l.Jar}, formatOptions("-D", s.Properties)...)
	files := slices.Clone(l.Files)
	for _, file := range s.Streaming.CacheFiles {
		if !IsURI(file) {
			file = "hdfs://" + EscapePath(file)
		}
		files = append(files, file)
	}
	if len(files) > 0 {
		argv = append(argv, "-files", strings.Join(files, ","))
	}
	for _, input := range s.Inputs {
		argv = append(argv, "-input", input)
	}
	argv = append(argv, "-output", s.Output, "-mapper", s.Streaming.Mapper)
	if s.Streaming.Combiner != "" {
		argv = append(argv, "-combiner", s.Streaming.Combiner)
	}
	if s.Streaming.Reducer != "" {
		argv = append(argv, "-reducer", s.Streaming.Reducer)
	}
	return argv
}

// EscapePath percent-encodes name, including commas, for use in Hadoop's comma-separated URI lists.
func EscapePath(name string) string {
	return strings.ReplaceAll((&url.URL{Path: name}).EscapedPath(), ",", "%2C")
}

func formatOptions(flag string, values map[string]string) (argv []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		argv = append(argv, flag, name+"="+values[name])
	}
	return argv
}
