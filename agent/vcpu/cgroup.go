package vcpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"time"

	"heddle/internal/config"
	"heddle/internal/linux/cgroup"
)

// cgroupBackend implements each vCPU as coresPerVCPU cores of CPU quota on the VM's cgroup.
type cgroupBackend struct {
	coresPerVCPU float64
	groups       map[string]cgroup.Group
}

func newCgroupBackend(mount string, host config.Host) cgroupBackend {
	groups := map[string]cgroup.Group{}
	for _, vm := range host.VMs {
		groups[vm.Name] = cgroup.NewGroup(mount, vm.Cgroup)
	}
	return cgroupBackend{host.VCPUShare, groups}
}

func (c cgroupBackend) ReadStates(_ context.Context, vms ...string) map[string]State {
	return collectStates(vms, func(vm string) State {
		cores, limitErr := c.groups[vm].ReadCPULimit()
		used, usageErr := c.groups[vm].ReadCPUUsage()
		if errors.Is(usageErr, fs.ErrNotExist) {
			return State{Err: fmt.Errorf("%w, or its cgroup path is incorrect: %w", ErrStopped, usageErr)}
		}
		return State{
			Running: int(math.Round(cores / c.coresPerVCPU)), Busy: time.Duration(float64(used) / c.coresPerVCPU), At: time.Now(),
			Err: cmp.Or(limitErr, usageErr),
		}
	})
}

func (c cgroupBackend) SetVCPUs(_ context.Context, vm string, count int) error {
	return c.groups[vm].SetCPULimit(float64(count) * c.coresPerVCPU)
}
