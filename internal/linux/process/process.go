// Package process tracks processes that outlive their parent.
package process

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrLocked means that another process holds the file lock.
var ErrLocked = errors.New("file lock is held by another process")

// TryLock opens path and acquires an exclusive flock without blocking. A child that inherits the descriptor holds the lock
// until it exits, so its PID is valid while the lock is held.
func TryLock(path string, flags int) (*os.File, error) {
	lock, err := os.OpenFile(path, os.O_RDONLY|flags, 0o600)
	if err != nil {
		return nil, err
	}
	switch err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
	case errors.Is(err, syscall.EWOULDBLOCK):
		return nil, errors.Join(ErrLocked, err, lock.Close())
	case err != nil:
		return nil, errors.Join(fmt.Errorf("flock %s: %w", path, err), lock.Close())
	}
	return lock, nil
}

// HasExited reports whether err, from reading a file in /proc/PID, means that the process no longer exists.
func HasExited(err error) bool {
	return errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ESRCH)
}

// ReadPID reads the PID file at path.
func ReadPID(path string) (int, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || pid <= 1 {
		return 0, fmt.Errorf("%s does not contain a valid PID", path)
	}
	return pid, nil
}

// FormatOutputTail returns the last lines of output, indented. It omits Java stack frames so that exception messages are included.
func FormatOutputTail(output []byte) string {
	const maxLines = 12
	var lines []string
	for line := range strings.Lines(string(output)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "at ") {
			lines = append(lines, "    "+line[:min(len(line), 300)])
		}
	}
	return strings.Join(lines[max(0, len(lines)-maxLines):], "\n")
}

// GetAllowedCPUs returns the CPU IDs in this process's affinity mask.
func GetAllowedCPUs() ([]int, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, err
	}
	var allowed []int
	for cpu := 0; len(allowed) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			allowed = append(allowed, cpu)
		}
	}
	return allowed, nil
}
