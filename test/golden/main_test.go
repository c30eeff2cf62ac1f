// Package golden_test compares the output and the stored formats of the heddle binary with golden files. It imports no
// heddle package, so renaming or moving code must not require a change here. See README.md.
package golden_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	moduleRoot     = "../.."
	commandTimeout = time.Minute
)

var (
	update     = flag.Bool("update", false, "rewrite the files in testdata/expected")
	binaryPath = flag.String("binary", "", "absolute `path` of the heddle binary to test (default: build cmd/heddle)")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := buildAndRunTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// buildAndRunTests builds cmd/heddle unless -binary is set, and then runs the tests.
// When TestMain returns, the process exits with the result of m.Run.
func buildAndRunTests(m *testing.M) error {
	if *binaryPath == "" {
		buildDirectory, err := os.MkdirTemp("", "heddle-golden-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(buildDirectory)
		*binaryPath = filepath.Join(buildDirectory, "heddle")
		// The linker is faster without a symbol table.
		build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", *binaryPath, "./cmd/heddle")
		build.Dir, build.Env = moduleRoot, append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("go build ./cmd/heddle: %w\n%s", err, output)
		}
	}
	m.Run()
	return nil
}

// registerSourceDependencies lists every source directory, so that a source change invalidates the cached test result.
// "go test" tracks only imported packages and the files that are opened during m.Run.
var registerSourceDependencies = sync.OnceValue(func() error {
	return fs.WalkDir(os.DirFS(moduleRoot), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && (strings.HasPrefix(path, ".") || slices.Contains([]string{"ansible", "bin", "dist", "runs"}, path)) {
			return fs.SkipDir
		}
		return err
	})
})

// newHeddleCommand returns a command that inherits no environment variable. Its PATH has only the fakes in testdata/bin.
// configPath is the deployment file, or empty if the command needs none.
func newHeddleCommand(ctx context.Context, t *testing.T, configPath string, args ...string) *exec.Cmd {
	t.Helper()
	require.NoError(t, registerSourceDependencies())
	command := exec.CommandContext(ctx, *binaryPath, args...)
	command.Env = []string{"TZ=UTC", "PATH=" + resolveTestdataPath(t, "bin")}
	if configPath != "" {
		command.Env = append(command.Env, "HEDDLE_CONFIG="+configPath)
	}
	return command
}

// runHeddle is runHeddleWithConfig for a command that needs no deployment file.
func runHeddle(t *testing.T, args ...string) string {
	t.Helper()
	return runHeddleWithConfig(t, "", args...)
}

// runHeddleWithConfig returns the standard output of a command that must succeed.
func runHeddleWithConfig(t *testing.T, configPath string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), commandTimeout)
	defer cancel()
	var stderr bytes.Buffer
	command := newHeddleCommand(ctx, t, configPath, args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	require.NoError(t, err, "heddle %s\n%s", strings.Join(args, " "), &stderr)
	return string(stdout)
}

// assertGolden compares actual with testdata/expected/name, or rewrites that file if -update is set.
func assertGolden(t *testing.T, name, actual string) {
	t.Helper()
	path := filepath.Join("testdata", "expected", name)
	if *update {
		writeFile(t, path, actual)
		return
	}
	expectedLines, actualLines := strings.SplitAfter(readFile(t, path), "\n"), strings.SplitAfter(actual, "\n")
	if slices.Equal(expectedLines, actualLines) {
		return
	}
	index := 0
	for index < min(len(expectedLines), len(actualLines))-1 && expectedLines[index] == actualLines[index] {
		index++
	}
	t.Errorf("output differs from %s, first at line %d:\nexpected: %q\nactual:   %q\nrun with -update and use git diff to see all differences",
		path, index+1, expectedLines[index], actualLines[index])
}

func skipUnlessAMD64(t *testing.T) {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skipf("the expected floating-point values are for amd64; fused multiply-add changes them on %s", runtime.GOARCH)
	}
}

func resolveTestdataPath(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	require.NoError(t, err)
	return path
}

func readFile(t *testing.T, pathElements ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(pathElements...))
	require.NoError(t, err)
	return string(content)
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

func decodeJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func encodeJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}
