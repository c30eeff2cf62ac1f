// Package job defines job specifications and the stored state of submitted jobs.
package job

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"heddle/internal/config"
)

const (
	maxNameBytes = 500
	maxKeyBytes  = 200
)

var (
	// A NodeManager interpolates user names and file names into a shell script.
	safeNamePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._+-]{0,199}$`)
	// A property name is passed as -D name=value, so it must not contain "=".
	propertyNamePattern = regexp.MustCompile(`^[^=\s]+$`)
)

// Spec is a job as it is submitted. Exactly one of Streaming, Benchmark, Jar and Hive is set.
type Spec struct {
	// IdempotencyKey deduplicates submissions: the coordinator returns the existing job with the same key.
	IdempotencyKey string `json:"key,omitempty"`
	Name           string `json:"name,omitempty"`
	Cluster        string `json:"cluster,omitempty"`
	User           string `json:"user"`
	// Application names the profile that the job shares with other jobs. Tenant names the tenant that it is scheduled under.
	Application string `json:"application,omitempty"`
	Tenant      string `json:"tenant,omitempty"`
	Urgent      bool   `json:"urgent,omitempty"`
	// Inputs and Output apply to Streaming and Benchmark. A Jar driver or Hive script sets its paths itself.
	Inputs     []string          `json:"inputs,omitempty"`
	Output     string            `json:"output,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	// Files lists the names of the files uploaded with the job.
	Files []string `json:"files,omitempty"`

	Streaming *Streaming `json:"streaming,omitempty"`
	Benchmark *Benchmark `json:"benchmark,omitempty"`
	Jar       *Jar       `json:"jar,omitempty"`
	Hive      *Hive      `json:"hive,omitempty"`
}

// Kind returns streaming, benchmark, jar or hive. It is empty unless exactly one is set.
func (s Spec) Kind() string {
	set := map[string]bool{"streaming": s.Streaming != nil, "benchmark": s.Benchmark != nil, "jar": s.Jar != nil, "hive": s.Hive != nil}
	maps.DeleteFunc(set, func(_ string, given bool) bool { return !given })
	if len(set) != 1 {
		return ""
	}
	return slices.Collect(maps.Keys(set))[0]
}

// GetDisplayName returns s.Name or, if that is empty, the benchmark name, jar file name or Kind.
func (s Spec) GetDisplayName() string {
	switch {
	case s.Benchmark != nil:
		return cmp.Or(s.Name, s.Benchmark.Name)
	case s.Jar != nil:
		return cmp.Or(s.Name, s.Jar.File)
	default:
		return cmp.Or(s.Name, s.Kind())
	}
}

// GetProgramID returns s.Application or, if that is empty, an ID derived from the program. Commands are hashed because they may contain secrets.
func (s Spec) GetProgramID() string {
	hashStrings := func(parts ...string) string {
		return fmt.Sprintf("%.4x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
	}
	switch {
	case s.Application != "":
		return s.Application
	case s.Benchmark != nil:
		return s.Benchmark.Name
	case s.Jar != nil:
		// In a multi-program jar, Args[0] selects the program, unless it is a path.
		if len(s.Jar.Args) > 0 && safeNamePattern.MatchString(s.Jar.Args[0]) {
			return s.Jar.File + "-" + hashStrings(s.Jar.Args[0])
		}
		return s.Jar.File
	case s.Hive != nil:
		return "hive-" + hashStrings(s.Hive.Script)
	}
	return "streaming-" + hashStrings(s.Streaming.Mapper, s.Streaming.Combiner, s.Streaming.Reducer)
}

// IsValidFileName reports whether name matches safeNamePattern and is not reserved by Hadoop.
func IsValidFileName(name string) bool {
	reserved := []string{"job.xml", "job.jar", "jobSubmitDir", "tmp", "container_tokens", "launch_container.sh"}
	return safeNamePattern.MatchString(name) && !slices.Contains(reserved, name)
}

// IsURI reports whether name has a URI scheme, as in s3a://bucket/key.
func IsURI(name string) bool {
	scheme, _, found := strings.Cut(name, ":/")
	return found && !strings.Contains(scheme, "/")
}

// ResolvePaths resolves relative paths against /user/<s.User>, as Hadoop does, and strips the fileSystem prefix.
// It also replaces Reducer "NONE" with mapreduce.job.reduces=0.
func (s *Spec) ResolvePaths(fileSystem string) {
	resolvePath := func(name *string) {
		for _, prefix := range []string{fileSystem + "/", "hdfs:///"} {
			if relativePath, found := strings.CutPrefix(*name, prefix); found {
				*name = "/" + relativePath
			}
		}
		if *name != "" && !IsURI(*name) {
			if !path.IsAbs(*name) {
				*name = path.Join("/user", s.User, *name)
			}
			*name = path.Clean(*name)
		}
	}
	if s.Streaming != nil && s.Streaming.Reducer == "NONE" {
		properties := map[string]string{}
		maps.Copy(properties, s.Properties)
		s.Streaming.Reducer, s.Properties, properties["mapreduce.job.reduces"] = "", properties, "0"
	}
	resolvePath(&s.Output)
	for i := range s.Inputs {
		resolvePath(&s.Inputs[i])
	}
	for i := 0; s.Streaming != nil && i < len(s.Streaming.CacheFiles); i++ {
		resolvePath(&s.Streaming.CacheFiles[i])
	}
}

// Validate returns all validation errors in s.
func (s Spec) Validate() config.ValidationErrors {
	var p config.ValidationErrors
	p.RequireTrue(s.Kind() != "", "give exactly one of streaming, benchmark, jar and hive")
	p.RequireTrue(safeNamePattern.MatchString(s.User), "user %q must be letters, digits, dots, dashes or underscores", s.User)
	p.RequireTrue(isSingleLine(s.Name) && len(s.Name) <= maxNameBytes, "the name must be one line of up to %d bytes", maxNameBytes)
	for _, name := range [][2]string{{"application", s.Application}, {"tenant", s.Tenant}} {
		p.RequireTrue(name[1] == "" || safeNamePattern.MatchString(name[1]), "%s %q must be letters, digits, dots, dashes or underscores", name[0], name[1])
	}
	p.RequireTrue(len(s.IdempotencyKey) <= maxKeyBytes, "key is %d bytes long, maximum %d", len(s.IdempotencyKey), maxKeyBytes)
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		p.RequireTrue(propertyNamePattern.MatchString(name) && isSingleLine(name+s.Properties[name]), "property %q must be NAME=VALUE on one line", name)
	}
	s.validatePaths(&p)
	switch {
	case s.Streaming != nil:
		p.RequireTrue(strings.TrimSpace(s.Streaming.Mapper) != "", "streaming.mapper is required")
		p.RequireTrue(isSingleLine(s.Streaming.Mapper+s.Streaming.Combiner+s.Streaming.Reducer), "streaming.mapper, combiner and reducer must each be one line")
		for _, file := range s.Streaming.CacheFiles {
			p.RequireTrue(IsValidFileName(path.Base(file)), "cache file %q: base name must be letters, digits, dots, dashes or underscores", file)
		}
	case s.Benchmark != nil:
		p.RequireTrue(len(s.Inputs) <= 1, "benchmark accepts one input directory, got %d", len(s.Inputs))
		p.RequireTrue(!IsURI(s.Output) && !slices.ContainsFunc(s.Inputs, IsURI), "benchmark inputs and output must be paths in the cluster's HDFS, not URIs")
	case s.Jar != nil:
		p.RequireTrue(slices.Contains(s.Files, s.Jar.File), "the jar %q is not among the files sent with the job", s.Jar.File)
		p.RequireTrue(!strings.Contains(strings.Join(s.Jar.Args, ""), "\x00"), "jar.args must not contain a NUL byte")
	case s.Hive != nil:
		p.RequireTrue(strings.TrimSpace(s.Hive.Script) != "", "hive.script is empty")
	}
	return p
}

func (s Spec) validatePaths(p *config.ValidationErrors) {
	if s.Streaming == nil && s.Benchmark == nil {
		p.RequireTrue(len(s.Inputs) == 0 && s.Output == "", "inputs and output must be empty for a jar or hive job, which sets its paths itself")
		return
	}
	p.RequireTrue(len(s.Inputs) > 0 && !slices.Contains(s.Inputs, ""), "inputs is required and must not contain an empty path")
	p.RequireTrue(s.Output != "", "output is required: name the output directory")
	for _, name := range append([]string{s.Output}, s.Inputs...) {
		p.RequireTrue(isSingleLine(name) && !strings.Contains(name, "${"), `path %q must be one line with no "${", which Hadoop would expand`, name)
		p.RequireTrue(IsURI(name) || !strings.Contains(name, ":"), "path %q has a colon, which HDFS does not allow", name)
	}
}

func isSingleLine(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && unicode.IsControl(r) })
}
