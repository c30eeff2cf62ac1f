package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"heddle/internal/config"
	"heddle/internal/jsonfile"
	"heddle/internal/linux/cgroup"
)

const unlimitedCgroupsFormat = 1

// unlimitedCgroups lists the VM cgroups that had no CPU quota before an agent set one. It is persisted
// so that an agent restarted after a crash can distinguish its own quota from one set by the operator.
type unlimitedCgroups struct {
	Format  int      `json:"format"`
	Cgroups []string `json:"cgroups"`

	path, mount string
}

// recordUnlimitedCgroups must run before the first change to a VM of host.
func recordUnlimitedCgroups(stateDirectory, mount string, host config.Host) (*unlimitedCgroups, error) {
	u := &unlimitedCgroups{Format: unlimitedCgroupsFormat, path: filepath.Join(stateDirectory, "unlimited-"+host.Name+".json"), mount: mount}
	if err := jsonfile.ReadVersionedFile(u.path, unlimitedCgroupsFormat, u); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	savedCount := len(u.Cgroups)
	for _, vm := range host.VMs {
		if host.Backend != config.BackendCgroup || vm.Exclude || slices.Contains(u.Cgroups, vm.Cgroup) {
			continue
		}
		// The backend reports read errors, so they are ignored here.
		if cores, err := cgroup.NewGroup(mount, vm.Cgroup).ReadCPULimit(); err == nil && cores == 0 {
			u.Cgroups = append(u.Cgroups, vm.Cgroup)
		}
	}
	if len(u.Cgroups) == savedCount {
		return u, nil
	}
	return u, jsonfile.WriteFile(u.path, u)
}

func (u *unlimitedCgroups) removeQuotas() (err error) {
	for _, name := range u.Cgroups {
		if failure := cgroup.NewGroup(u.mount, name).RemoveCPULimit(); failure != nil && !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, fmt.Errorf("removing the CPU quota of cgroup %s: %w", name, failure))
		}
	}
	if err != nil || len(u.Cgroups) == 0 {
		return err
	}
	return os.Remove(u.path)
}
