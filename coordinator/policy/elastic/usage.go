package elastic

import (
	"math"
	"time"

	"heddle/internal/model"
)

const (
	// loadDecay is the time constant of the load's exponential decay, so that the interval between two tasks does not count as idle.
	loadDecay = time.Second
	// launchDecay is the time constant of a new container's assumed CPU use. It covers the AM's heartbeat, the launch and the first sample.
	launchDecay = 3 * time.Second
	// minLaunchingVCPUs is the threshold below which launchingVCPUs is reset to 0.
	minLaunchingVCPUs = 0.05
	// congestedUtilization is the uplink utilization at which a host's containers are network-bound.
	congestedUtilization = 0.8
	// congestionDelay is the minimum duration of congestedUtilization, so that a single remote read is ignored.
	congestionDelay = 30 * time.Second
	// congestionHoldTime is how long a host stays marked as congested, to cover the interval between two transfers.
	congestionHoldTime = 20 * time.Second
	// maxStepInterval is above the coordinator's longest cycle.
	maxStepInterval = 30 * time.Second
)

// usage holds a VM's CPU usage history across snapshots. Amounts are in vCPUs.
type usage struct {
	// measured is false if the VM has no current sample.
	measured bool
	// load follows a rising sample at once, and a falling one over loadDecay.
	load float64
	// launchingVCPUs is the CPU that recently allocated containers are assumed to need.
	launchingVCPUs float64
	usedVCores     int
	// lastSaturated and lastUnsaturated are when the VM last used all of its vCPUs, and when it last did not.
	lastSaturated, lastUnsaturated time.Time
	// lastEnlarged is when its node last grew for a pending request.
	lastEnlarged time.Time
	// lastUncongested is when uplink utilization was last below congestedUtilization, and lastCongested when it had last exceeded it for congestionDelay.
	lastUncongested, lastCongested time.Time
}

func (u *usage) updateLoad(now time.Time, elapsed time.Duration, vm *model.VM) {
	computeDecay := func(constant time.Duration) float64 { return math.Exp(-elapsed.Seconds() / constant.Seconds()) }
	u.launchingVCPUs = u.launchingVCPUs*computeDecay(launchDecay) + float64(vm.Used.VCores-u.usedVCores)
	if u.launchingVCPUs < minLaunchingVCPUs {
		u.launchingVCPUs = 0
	}
	if elapsed > maxStepInterval {
		u.lastUncongested = now
	}
	u.usedVCores, u.measured = vm.Used.VCores, vm.CPUUsage != nil
	if !u.measured {
		u.load, u.lastUnsaturated = float64(vm.VCPUs), now
		return
	}
	u.load = max(*vm.CPUUsage, *vm.CPUUsage+(u.load-*vm.CPUUsage)*computeDecay(loadDecay))
	if *vm.CPUUsage >= model.SaturationThreshold*float64(vm.VCPUs) {
		u.lastSaturated = now
	}
	// A longer gap is an interval in which the controller did not run.
	if u.load < model.SaturationThreshold*float64(vm.VCPUs) || elapsed > maxStepInterval {
		u.lastUnsaturated = now
	}
}

func (u *usage) updateCongestion(now time.Time, utilization float64) {
	if utilization < congestedUtilization {
		u.lastUncongested = now
	} else if now.Sub(u.lastUncongested) >= congestionDelay {
		u.lastCongested = now
	}
}

// isCongested reports whether the host is network-bound. More containers would then add network delay, despite idle CPU.
func (u *usage) isCongested(now time.Time) bool { return now.Sub(u.lastCongested) < congestionHoldTime }

// estimateLoad returns the vCPUs that the VM will use once its new containers have started.
func (u *usage) estimateLoad() float64 { return u.load + u.launchingVCPUs }
