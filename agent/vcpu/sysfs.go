package vcpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v3/common"
	"github.com/shirou/gopsutil/v3/cpu"
	"k8s.io/utils/cpuset"
)

// sysfs sets CPUs online and offline from inside the guest. root is the parent directory of sys and proc.
type sysfs struct{ root string }

func (s sysfs) getCPUPath(name string) string {
	return filepath.Join(s.root, "sys/devices/system/cpu", name)
}

func (s sysfs) readCPUSet(name string) (cpuset.CPUSet, error) {
	text, err := os.ReadFile(s.getCPUPath(name))
	if err != nil {
		return cpuset.New(), err
	}
	cpus, err := cpuset.Parse(strings.TrimSpace(string(text)))
	if err != nil {
		return cpus, fmt.Errorf("%s: %w", s.getCPUPath(name), err)
	}
	return cpus, nil
}

func (s sysfs) ReadStates(ctx context.Context, vms ...string) map[string]State {
	proc := filepath.Join(s.root, "proc")
	return collectStates(vms, func(string) State {
		online, listErr := s.readCPUSet("online")
		times, err := cpu.TimesWithContext(context.WithValue(ctx, common.EnvKey, common.EnvMap{common.HostProcEnvKey: proc}), false)
		if len(times) == 0 {
			return State{Err: cmp.Or(err, fmt.Errorf("%s/stat has no CPU times", proc))}
		}
		// Idle time is excluded: its counter is discontinuous across CPU hotplug.
		busy := times[0].User + times[0].Nice + times[0].System + times[0].Irq + times[0].Softirq
		return State{Running: online.Size(), Busy: time.Duration(busy * float64(time.Second)), At: time.Now(), Err: listErr}
	})
}

// SetVCPUs enables the lowest-numbered CPUs or disables the highest-numbered. It changes nothing if too few are hotpluggable to reach count.
func (s sysfs) SetVCPUs(_ context.Context, _ string, count int) error {
	online, onlineErr := s.readCPUSet("online")
	present, presentErr := s.readCPUSet("present")
	if err := cmp.Or(onlineErr, presentErr); err != nil {
		return err
	}
	candidates, needed, value := present.Difference(online).List(), count-online.Size(), "1"
	if needed < 0 {
		candidates, needed, value = online.List(), -needed, "0"
		slices.Reverse(candidates)
	}
	var onlineFiles []string
	for _, id := range candidates {
		// A CPU that is not hotpluggable, usually cpu0, has no online file.
		file := s.getCPUPath(fmt.Sprintf("cpu%d/online", id))
		if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
			onlineFiles = append(onlineFiles, file)
		}
	}
	if len(onlineFiles) < needed {
		return fmt.Errorf("cannot set CPU count to %d: %d online, %d hotpluggable", count, online.Size(), len(onlineFiles))
	}
	for _, file := range onlineFiles[:needed] {
		if err := os.WriteFile(file, []byte(value), 0o644); err != nil {
			return err
		}
	}
	return nil
}
