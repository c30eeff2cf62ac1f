// Package configs embeds the experiment definitions in the binary.
package configs

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed experiments
var files embed.FS

const dir, extension = "experiments/", ".yaml"

// ListExperiments returns the experiment names that match pattern, such as * or papers/*.
func ListExperiments(pattern string) []string {
	names, _ := fs.Glob(files, dir+pattern+extension) // A malformed pattern returns no names.
	for i, name := range names {
		names[i] = strings.TrimSuffix(strings.TrimPrefix(name, dir), extension)
	}
	return names
}

// ReadExperiment returns the YAML of the experiment called name.
func ReadExperiment(name string) ([]byte, error) { return files.ReadFile(dir + name + extension) }
