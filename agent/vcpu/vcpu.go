// Package vcpu reads and sets the vCPU counts of VMs.
package vcpu

import (
	"context"
	"errors"
	"sync"
	"time"

	"heddle/internal/config"
	"heddle/internal/linux/cgroup"
)

// ErrStopped means that a VM uses no cores. After any other error, its previous vCPUs may still be allocated.
var ErrStopped = errors.New("the VM is not running")

var errPaused = errors.New("the VM is paused")

// State is one sample of a VM's vCPU counts and CPU time.
type State struct {
	// Running is the number of online vCPUs, or zero if that is unknown or unlimited.
	Running int
	// Plugged is the number of attached vCPUs, or zero if the backend cannot distinguish it from Running.
	Plugged int
	// Busy is the cumulative CPU time of all vCPUs at time At.
	Busy time.Duration
	At   time.Time
	// Err is non-nil if the VM currently cannot be read or resized.
	Err error
}

// Backend reads and sets vCPU counts. It accepts only the VMs of the host passed to New.
type Backend interface {
	// ReadStates returns a State for each of vms. An error for one VM does not affect the others.
	ReadStates(ctx context.Context, vms ...string) map[string]State
	// SetVCPUs requests count vCPUs; the caller confirms with ReadStates. Even a failed request may be applied later.
	SetVCPUs(ctx context.Context, vm string, count int) error
}

// New returns the backend selected by host.Backend. It opens no connections.
func New(host config.Host) Backend {
	switch host.Backend {
	case config.BackendSysfs:
		return sysfs{root: "/"}
	case config.BackendXL:
		return newXL(host, runXL)
	case config.BackendLibvirt:
		return newLibvirt(host)
	default:
		return newCgroupBackend(cgroup.Mount, host)
	}
}

func collectStates(vms []string, readState func(vm string) State) map[string]State {
	states := make(map[string]State, len(vms))
	for _, vm := range vms {
		states[vm] = readState(vm)
	}
	return states
}

// NewDryRun returns a Backend that reads from backend and simulates vCPU changes in memory.
func NewDryRun(backend Backend) Backend {
	return &dryRun{backend: backend, vms: map[string]simulatedCount{}}
}

type dryRun struct {
	backend Backend
	mu      sync.Mutex
	vms     map[string]simulatedCount
}

// simulatedCount applies until the actual count changes, so that drift is still detected.
type simulatedCount struct{ actual, simulated int }

func (d *dryRun) ReadStates(ctx context.Context, vms ...string) map[string]State {
	states := d.backend.ReadStates(ctx, vms...)
	d.mu.Lock()
	defer d.mu.Unlock()
	for vm, state := range states {
		if p := d.vms[vm]; p.simulated > 0 && (state.Err != nil || state.Running == p.actual) {
			state.Running, state.Plugged = p.simulated, 0
			states[vm] = state
		} else {
			d.vms[vm] = simulatedCount{actual: state.Running}
		}
	}
	return states
}

func (d *dryRun) SetVCPUs(_ context.Context, vm string, count int) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.vms[vm] = simulatedCount{d.vms[vm].actual, count}
	return nil
}
