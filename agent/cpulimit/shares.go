// Package cpulimit measures and limits a VM's CPU usage per YARN application. It moves each application's processes
// to a dedicated child of the VM's cgroup.
package cpulimit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"heddle/internal/linux/cgroup"
	"heddle/internal/linux/process"
	"heddle/internal/model"
	"heddle/internal/wait"
)

// Interval is the expected period between calls to ApplyShares.
const Interval = 200 * time.Millisecond

// retentionPeriod is how long an application is still reported after its cgroup is removed.
const retentionPeriod = time.Minute

// A container ID contains the application ID, preceded by an epoch if the ResourceManager has restarted.
var containerIDPattern = regexp.MustCompile(`(?:^|\x00)CONTAINER_ID=container_(?:e\d+_)?(\d{1,19}_\d{1,10})_`)

// VM tracks and limits the CPU usage of the applications on one VM.
type VM struct {
	group cgroup.Group
	// coresPerVCPU is the fraction of a physical core that one vCPU represents.
	coresPerVCPU                       float64
	log                                logrus.FieldLogger
	applyFailures, environmentFailures wait.FailureLogger

	mu            sync.Mutex
	lastAppliedAt time.Time
	healthy       bool
	apps          map[string]*application
}

type application struct {
	demand
	// currentUsage is the CPU time of the application's current cgroup, and previousUsage that of its removed cgroups.
	currentUsage, previousUsage time.Duration
	usageReadAt, lastSeenAt     time.Time
}

// New returns a VM whose containers start in group.
func New(group cgroup.Group, coresPerVCPU float64, log logrus.FieldLogger) *VM {
	return &VM{group: group, coresPerVCPU: coresPerVCPU, log: log, apps: map[string]*application{}}
}

// ApplyShares moves new containers to their application's cgroup, and sets its CPU limit from shares. Empty shares removes all limits.
func (v *VM) ApplyShares(now time.Time, vcpus int, shares map[string]model.CPUShare) {
	v.mu.Lock()
	defer v.mu.Unlock()
	cores := float64(max(vcpus, 1)) * v.coresPerVCPU
	moveErr := v.moveContainerProcesses()
	groups, err := v.group.ListApplicationGroups()
	demands := map[string]demand{}
	for id, group := range groups {
		used, usageErr := group.ReadCPUUsage()
		err = errors.Join(err, usageErr)
		app := v.apps[id]
		if app == nil || !app.lastSeenAt.Equal(v.lastAppliedAt) {
			// The application is new, or its cgroup was removed and recreated.
			app = &application{demand: newDemand(vcpus), previousUsage: cmp.Or(app, new(application)).getTotalUsage()}
			v.apps[id] = app
		} else if usageErr == nil {
			app.addSample(min((used-app.currentUsage).Seconds()/now.Sub(app.usageReadAt).Seconds()/cores, 1))
		}
		mayBeEmpty := usageErr != nil || used == app.currentUsage
		if usageErr == nil {
			app.currentUsage, app.usageReadAt = used, now
		}
		app.lastSeenAt = now
		// RemoveDirectories succeeds only if the cgroup has no processes.
		if mayBeEmpty && group.RemoveDirectories() == nil {
			app.lastSeenAt = now.Add(-time.Nanosecond)
			continue
		}
		demands[id] = app.demand
	}
	fractions := computeLimits(demands, shares)
	for id := range demands {
		err = errors.Join(err, applyLimit(groups[id], fractions[id], cores))
	}
	maps.DeleteFunc(v.apps, func(_ string, app *application) bool { return now.Sub(app.lastSeenAt) > retentionPeriod })
	err = errors.Join(moveErr, err)
	v.applyFailures.LogFirstError(v.log, err, "cannot apply per-application CPU limits")
	v.lastAppliedAt, v.healthy = now, err == nil
}

func (a *application) getTotalUsage() time.Duration { return a.previousUsage + a.currentUsage }

// applyLimit skips changes within 10% of the desired limit, since each write refills the cgroup's quota.
func applyLimit(group cgroup.Group, fraction, cores float64) error {
	current, err := group.ReadCPULimit()
	switch desired := fraction * cores; {
	case err != nil:
		return err
	case fraction == 0 || fraction > 0.95:
		if current == 0 {
			return nil
		}
		return group.RemoveCPULimit()
	case math.Abs(current-desired) > desired/10:
		return group.SetCPULimit(desired)
	}
	return nil
}

func (v *VM) moveContainerProcesses() error {
	pids, err := v.group.ListPIDs()
	var environmentErr error
	for _, pid := range pids {
		environment, readErr := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		if !process.HasExited(readErr) {
			environmentErr = errors.Join(environmentErr, readErr)
		}
		if !bytes.Contains(environment, []byte("CONTAINER_ID=")) {
			continue
		}
		if match := containerIDPattern.FindSubmatch(environment); match != nil {
			err = errors.Join(err, v.group.MoveToApplication(pid, "application_"+string(match[1])))
		}
	}
	v.environmentFailures.LogFirstError(v.log, environmentErr, "cannot identify the application of a process, so it has no CPU limit")
	return err
}

// GetUsedSeconds returns vCPU seconds by application ID. healthy is true if the last ApplyShares succeeded.
func (v *VM) GetUsedSeconds() (seconds map[string]float64, healthy bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	seconds = map[string]float64{}
	for id, app := range v.apps {
		seconds[id] = app.getTotalUsage().Seconds() / v.coresPerVCPU
	}
	return seconds, v.healthy
}
