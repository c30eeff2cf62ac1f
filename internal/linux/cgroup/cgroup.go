// Package cgroup limits and measures the CPU of a control group, and limits its disk reads, under cgroup v1 or v2.
package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Mount is where Linux distributions mount the cgroup hierarchies.
const Mount = "/sys/fs/cgroup"

// periodMicros is half the kernel's default CFS period, to reduce the latency of a throttled daemon.
const periodMicros = 50_000

// Group is one control group.
type Group struct {
	unified bool
	// Under v1, limitDir and usageDir are in separate hierarchies, or are aliases of one.
	limitDir, usageDir string
	// diskDir is empty unless set by WithIOController.
	mount, diskDir string
}

// NewGroup returns the cgroup at path, relative to mount. It does not create it.
func NewGroup(mount, path string) Group {
	if _, err := os.Stat(filepath.Join(mount, "cgroup.controllers")); err == nil {
		return Group{unified: true, mount: mount, limitDir: filepath.Join(mount, path), usageDir: filepath.Join(mount, path)}
	}
	return Group{mount: mount, limitDir: filepath.Join(mount, "cpu", path), usageDir: filepath.Join(mount, "cpuacct", path)}
}

func (g Group) listDirectories() []string {
	return slices.Compact([]string{g.limitDir, g.usageDir, cmp.Or(g.diskDir, g.usageDir)})
}

// CreateDirectories creates the cgroup. Its parent must exist and, under v2, contain no processes unless it is the root.
func (g Group) CreateDirectories() error {
	if g.unified {
		controllers := "+cpu"
		if g.diskDir != "" {
			controllers += " +io"
		}
		if err := writeFile(filepath.Dir(g.limitDir), "cgroup.subtree_control", controllers); err != nil {
			return err
		}
	}
	return g.makeDirectories()
}

func (g Group) makeDirectories() error {
	for _, dir := range g.listDirectories() {
		if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// RemoveDirectories deletes the cgroup and its descendants, which must contain no processes.
func (g Group) RemoveDirectories() error {
	for _, dir := range g.listDirectories() {
		if err := removeTree(dir); err != nil {
			return err
		}
	}
	return nil
}

func removeTree(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeTree(filepath.Join(dir, entry.Name())))
		}
	}
	return errors.Join(err, os.Remove(dir))
}

// ListProcsFiles returns the cgroup.procs files to which a process writes its PID to join g.
func (g Group) ListProcsFiles() (files []string) {
	for _, dir := range g.listDirectories() {
		files = append(files, filepath.Join(dir, "cgroup.procs"))
	}
	return files
}

// SetCPULimit sets the CFS quota of g to the equivalent of cores.
func (g Group) SetCPULimit(cores float64) error {
	// The kernel rejects a quota under 1 ms and a period over 1 s.
	micros := min(max(periodMicros, math.Ceil(1000/cores)), 1e6)
	quota, period := strconv.Itoa(int(max(math.Round(cores*micros), 1000))), strconv.Itoa(int(micros))
	if g.unified {
		return writeFile(g.limitDir, "cpu.max", quota+" "+period)
	}
	if current, err := readFiles(g.limitDir, "cpu.cfs_period_us"); err != nil || current != period {
		// Remove the quota first: with the new period it could exceed the parent's limit, which v1 rejects.
		if err := errors.Join(g.RemoveCPULimit(), writeFile(g.limitDir, "cpu.cfs_period_us", period)); err != nil {
			return err
		}
	}
	if err := writeFile(g.limitDir, "cpu.cfs_quota_us", quota); !errors.Is(err, syscall.EINVAL) {
		return err
	}
	// v1 also rejects a limit below a child's, so remove the children's limits. The agent reapplies them.
	children, childErr := g.ListApplicationGroups()
	for _, app := range children {
		childErr = errors.Join(childErr, app.RemoveCPULimit())
	}
	// childErr matters only if the write fails again: a child may have been removed concurrently.
	if err := writeFile(g.limitDir, "cpu.cfs_quota_us", quota); err != nil {
		return errors.Join(err, childErr)
	}
	return nil
}

// RemoveCPULimit removes the CFS quota of g.
func (g Group) RemoveCPULimit() error {
	if g.unified {
		return writeFile(g.limitDir, "cpu.max", "max")
	}
	return writeFile(g.limitDir, "cpu.cfs_quota_us", "-1")
}

// ReadCPULimit returns the CPU limit in cores, or zero if there is none.
func (g Group) ReadCPULimit() (float64, error) {
	files := []string{"cpu.cfs_quota_us", "cpu.cfs_period_us"}
	if g.unified {
		files = []string{"cpu.max"}
	}
	text, err := readFiles(g.limitDir, files...)
	if err != nil || strings.HasPrefix(text, "max") || strings.HasPrefix(text, "-1") {
		return 0, err
	}
	var quota, period float64
	if _, err := fmt.Sscan(text, &quota, &period); err != nil {
		return 0, fmt.Errorf("%s: CPU limit %q: %w", g.limitDir, text, err)
	}
	return quota / period, nil
}

// FindGroupByPID returns the cgroup of process pid in the cpu controller's hierarchy.
func FindGroupByPID(mount string, pid int) (Group, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	controller := map[bool]string{true: "", false: "cpu"}[NewGroup(mount, "").unified]
	for line := range strings.Lines(string(text)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), controller) {
			return NewGroup(mount, fields[2]), nil
		}
	}
	return Group{}, errors.Join(fmt.Errorf("no cpu cgroup found for process %d", pid), err)
}

// CheckYieldsTo returns an error unless setting cpu.idle on g would prioritize other. cpu.idle applies only between sibling cgroups.
func (g Group) CheckYieldsTo(other Group) error {
	containsOther := func(dir string) bool { return strings.HasPrefix(other.limitDir+"/", dir+"/") }
	switch {
	case containsOther(g.limitDir):
		return fmt.Errorf("cgroup %s is inside %s", other.limitDir, g.limitDir)
	case !containsOther(filepath.Dir(g.limitDir)):
		return fmt.Errorf("cgroup %s is not a descendant of the parent of %s", other.limitDir, g.limitDir)
	}
	return nil
}

// SetIdle sets cpu.idle. If idle is true, g receives only the CPU time unused by its siblings.
func (g Group) SetIdle(idle bool) error {
	value := map[bool]string{false: "0", true: "1"}[idle]
	// Skip a redundant write, which makes the scheduler recompute the cgroup's weight on every CPU.
	if current, err := readFiles(g.limitDir, "cpu.idle"); err != nil || current == value {
		return err
	}
	return writeFile(g.limitDir, "cpu.idle", value)
}

// ReadCPUUsage returns the cumulative CPU time of g.
func (g Group) ReadCPUUsage() (time.Duration, error) {
	file, format, unit := "cpuacct.usage", "%d", time.Nanosecond
	if g.unified {
		file, format, unit = "cpu.stat", "usage_usec %d", time.Microsecond
	}
	text, err := readFiles(g.usageDir, file)
	if err != nil {
		return 0, err
	}
	var count int64
	if _, err := fmt.Sscanf(text, format, &count); err != nil {
		return 0, fmt.Errorf("%s: %w", filepath.Join(g.usageDir, file), err)
	}
	return time.Duration(count) * unit, nil
}

func readFiles(dir string, files ...string) (string, error) {
	var all []byte
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(dir, file))
		if err != nil {
			return "", err
		}
		all = append(append(all, text...), ' ')
	}
	return strings.TrimSpace(string(all)), nil
}

func writeFile(dir, file, text string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644)
}

// WithIOController returns g with the I/O controller enabled. Under v1, that is the separate blkio hierarchy.
func (g Group) WithIOController() Group {
	g.diskDir = g.limitDir
	if !g.unified {
		g.diskDir = filepath.Join(g.mount, "blkio", strings.TrimPrefix(g.limitDir, filepath.Join(g.mount, "cpu")))
	}
	return g
}

// SetReadLimit limits reads from the block device of file to bytesPerSecond. It requires WithIOController. Page cache hits are not limited.
func (g Group) SetReadLimit(file string, bytesPerSecond int64) error {
	var stat unix.Stat_t
	if err := unix.Stat(file, &stat); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	dir, err := filepath.EvalSymlinks(fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev)))
	if err != nil {
		return fmt.Errorf("cannot limit the read rate of %s: it is not on a block device: %w", file, err)
	}
	if _, err := os.Stat(filepath.Join(dir, "partition")); err == nil {
		dir = filepath.Dir(dir)
	}
	device, err := readFiles(dir, "dev")
	if err != nil {
		return err
	}
	if g.unified {
		return writeFile(g.diskDir, "io.max", fmt.Sprintf("%s rbps=%d", device, bytesPerSecond))
	}
	return writeFile(g.diskDir, "blkio.throttle.read_bps_device", fmt.Sprint(device, " ", bytesPerSecond))
}
