package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"heddle/internal/linux/process"
)

const applicationPrefix = "heddle-"

func (g Group) getApplicationGroup(id string) Group {
	return Group{unified: g.unified, mount: g.mount, limitDir: filepath.Join(g.limitDir, applicationPrefix+id), usageDir: filepath.Join(g.usageDir, applicationPrefix+id)}
}

// ListApplicationGroups returns the child cgroups created by MoveToApplication, keyed by application ID.
func (g Group) ListApplicationGroups() (map[string]Group, error) {
	entries, err := os.ReadDir(g.limitDir)
	groups := map[string]Group{}
	for _, entry := range entries {
		if id, hasPrefix := strings.CutPrefix(entry.Name(), applicationPrefix+"application_"); hasPrefix && entry.IsDir() {
			groups["application_"+id] = g.getApplicationGroup("application_" + id)
		}
	}
	return groups, err
}

// ListPIDs returns the processes in g, excluding those in child cgroups.
func (g Group) ListPIDs() (pids []int, err error) {
	text, err := readFiles(g.limitDir, "cgroup.procs")
	for field := range strings.FieldsSeq(text) {
		pid, pidErr := strconv.Atoi(field)
		processGroup := g
		// Under v2, cgroup.procs includes the processes of threaded child cgroups.
		if pidErr == nil && g.unified {
			processGroup, pidErr = FindGroupByPID(g.mount, pid)
		}
		if pidErr == nil && processGroup.limitDir == g.limitDir {
			pids = append(pids, pid)
		} else if !process.HasExited(pidErr) {
			err = errors.Join(err, pidErr)
		}
	}
	return pids, err
}

// MoveToApplication moves process pid from g to the child cgroup of application id.
func (g Group) MoveToApplication(pid int, id string) error {
	child := g.getApplicationGroup(id)
	if err := child.makeDirectories(); err != nil {
		return err
	}
	if g.unified {
		// Only a threaded cgroup can have a CPU limit while its parent contains processes.
		if err := errors.Join(writeFile(child.limitDir, "cgroup.type", "threaded"), writeFile(g.limitDir, "cgroup.subtree_control", "+cpu")); err != nil {
			return err
		}
	}
	for _, dir := range child.listDirectories() {
		if err := writeFile(dir, "cgroup.procs", strconv.Itoa(pid)); err != nil && !errors.Is(err, syscall.ESRCH) {
			return err
		}
	}
	return nil
}
