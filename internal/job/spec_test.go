package job

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func newStreamingSpec() Spec {
	return Spec{User: "ada", Inputs: []string{"/in"}, Output: "/out", Streaming: &Streaming{Mapper: "cat"}}
}

func TestValidateAcceptsEachKind(t *testing.T) {
	for kind, spec := range map[string]Spec{
		"streaming": newStreamingSpec(),
		"benchmark": {User: "ada", Inputs: []string{"/in"}, Output: "/out", Benchmark: &Benchmark{Name: "wordcount"}},
		"jar":       {User: "ada", Files: []string{"a.jar"}, Jar: &Jar{File: "a.jar"}},
		"hive":      {User: "ada", Hive: &Hive{Script: "SELECT 1;"}},
	} {
		require.Empty(t, spec.Validate(), kind)
		require.Equal(t, kind, spec.Kind())
	}
}

func TestValidateReportsInvalidField(t *testing.T) {
	replaceProgram := func(program Spec) func(*Spec) {
		return func(s *Spec) {
			*s = program
			s.User = "ada"
		}
	}
	for expected, mutate := range map[string]func(*Spec){
		"give exactly one of":             func(s *Spec) { s.Hive = &Hive{} },
		`user "a b"`:                      func(s *Spec) { s.User = "a b" },
		"the name must be one line":       func(s *Spec) { s.Name = "a\nb" },
		`application "-x"`:                func(s *Spec) { s.Application = "-x" },
		`tenant "a/b"`:                    func(s *Spec) { s.Tenant = "a/b" },
		"key is 201 bytes long":           func(s *Spec) { s.IdempotencyKey = strings.Repeat("k", maxKeyBytes+1) },
		`property "a=b"`:                  func(s *Spec) { s.Properties = map[string]string{"a=b": "c"} },
		"inputs is required":              func(s *Spec) { s.Inputs = []string{""} },
		"output is required":              func(s *Spec) { s.Output = "" },
		"which Hadoop would expand":       func(s *Spec) { s.Output = "/${user.name}" },
		"has a colon":                     func(s *Spec) { s.Inputs = []string{"/a:b"} },
		"streaming.mapper is required":    func(s *Spec) { s.Streaming.Mapper = " " },
		"must each be one line":           func(s *Spec) { s.Streaming.Reducer = "a\nb" },
		`cache file "/lib/job.xml"`:       func(s *Spec) { s.Streaming.CacheFiles = []string{"/lib/job.xml"} },
		"one input directory, got 2":      replaceProgram(Spec{Inputs: []string{"/a", "/b"}, Output: "/out", Benchmark: &Benchmark{}}),
		"not URIs":                        replaceProgram(Spec{Inputs: []string{"s3a://b/k"}, Output: "/out", Benchmark: &Benchmark{}}),
		"is not among the files":          replaceProgram(Spec{Jar: &Jar{File: "a.jar"}}),
		"must not contain a NUL byte":     replaceProgram(Spec{Files: []string{"a.jar"}, Jar: &Jar{File: "a.jar", Args: []string{"\x00"}}}),
		"hive.script is empty":            replaceProgram(Spec{Hive: &Hive{}}),
		"inputs and output must be empty": replaceProgram(Spec{Output: "/out", Hive: &Hive{Script: "SELECT 1;"}}),
	} {
		spec := newStreamingSpec()
		mutate(&spec)
		validationErrors := spec.Validate()
		require.Len(t, validationErrors, 1, expected)
		require.Contains(t, validationErrors[0], expected)
	}
}

func TestResolvePaths(t *testing.T) {
	spec := Spec{
		User: "ada", Inputs: []string{"in/", "hdfs:///a", "hdfs://nn:8020/b", "hdfs://other/c"}, Output: "../out",
		Streaming: &Streaming{Reducer: "NONE", CacheFiles: []string{"words"}},
	}
	spec.ResolvePaths("hdfs://nn:8020")
	require.Equal(t, Spec{
		User: "ada", Inputs: []string{"/user/ada/in", "/a", "/b", "hdfs://other/c"}, Output: "/user/out",
		Streaming: &Streaming{CacheFiles: []string{"/user/ada/words"}}, Properties: map[string]string{"mapreduce.job.reduces": "0"},
	}, spec)
}

func TestProgramIDHashesCommandsAndIgnoresPaths(t *testing.T) {
	spec, other := newStreamingSpec(), newStreamingSpec()
	other.Output = "/other"
	require.Regexp(t, `^streaming-[0-9a-f]{8}$`, spec.GetProgramID())
	require.Equal(t, spec.GetProgramID(), other.GetProgramID())
	other.Streaming.Mapper = "wc"
	require.NotEqual(t, spec.GetProgramID(), other.GetProgramID())
	other.Application = "etl"
	require.Equal(t, "etl", other.GetProgramID())
	require.Equal(t, "a.jar", Spec{Jar: &Jar{File: "a.jar", Args: []string{"/in"}}}.GetProgramID())
	require.Regexp(t, `^a\.jar-[0-9a-f]{8}$`, Spec{Jar: &Jar{File: "a.jar", Args: []string{"sort"}}}.GetProgramID())
}
