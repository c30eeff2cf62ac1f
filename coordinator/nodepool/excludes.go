package nodepool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"heddle/internal/config"
	"heddle/internal/linux/process"
)

const refreshTimeout = 2 * time.Minute

// excludeFile is the exclude list of a ResourceManager or NameNode. Neither has a REST API for it.
type excludeFile struct {
	path    string
	cluster config.Cluster
	// refreshCommand is the Hadoop command that makes the daemon reload the file.
	refreshCommand []string

	mu sync.Mutex
	// refreshed is true once the daemon has loaded the file's current content.
	refreshed bool
}

// setExcluded adds or removes the line for node, preserves all other lines, and runs refreshCommand if needed.
func (e *excludeFile) setExcluded(ctx context.Context, node string, excluded bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	text, err := os.ReadFile(e.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lines := slices.Collect(strings.Lines(string(text)))
	matchesNode := func(line string) bool { return strings.TrimSpace(line) == node }
	if slices.ContainsFunc(lines, matchesNode) != excluded {
		edited := strings.Join(slices.DeleteFunc(lines, matchesNode), "")
		if excluded {
			edited = node + "\n" + edited
		}
		e.refreshed = false
		if err := renameio.WriteFile(e.path, []byte(edited), 0o644); err != nil {
			return fmt.Errorf("%w: the coordinator must be able to write to the directory of the exclude file", err)
		}
	}
	if e.refreshed {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	jobs := e.cluster.Jobs
	command := exec.CommandContext(ctx, filepath.Join(jobs.HadoopHome, "bin", e.refreshCommand[0]), e.refreshCommand[1:]...)
	command.Env = append(os.Environ(), e.cluster.BuildEnvironment(jobs.HadoopConf, e.cluster.User)...)
	command.WaitDelay = time.Second
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(e.refreshCommand, " "), err, process.FormatOutputTail(output))
	}
	e.refreshed = true
	return nil
}
