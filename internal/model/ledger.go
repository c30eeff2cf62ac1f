package model

import (
	"errors"
	"slices"
	"sync"
)

// Validation errors that Ledger returns.
var (
	ErrNotFound              = errors.New("VM or application not found in the cluster")
	ErrCrossClusterTransfer  = errors.New("vCPU transfer requires two VMs of the same cluster")
	ErrBelowMinVCPUs         = errors.New("vCPU count would be below min_vcpus")
	ErrAboveMaxVCPUs         = errors.New("vCPU count would exceed max_vcpus")
	ErrVCPUInUse             = errors.New("donor VM's vCPU is allocated to a container")
	ErrHostFull              = errors.New("total vCPU count would exceed the host's cores")
	ErrInsufficientResources = errors.New("VM has insufficient vcores or memory for the container")
	ErrNoPendingRequest      = errors.New("application has no pending resource request")
)

// Ledger is a mutable copy of a Snapshot that validates each change. A policy builds its Proposal on
// one Ledger, and the engine replays the Proposal on another.
type Ledger struct {
	VMs  []*VM
	Apps []*App

	snapshot Snapshot
	// allVMs is a copy of Snapshot.VMs, including VMs that are not running.
	allVMs    []VM
	hosts     []hostEntry
	vmsByHost []*VM
	// clusterByVM is the cluster name of each running VM, by VM index. Unlike allVMs, it fits in the CPU cache.
	clusterByVM   []string
	apps          map[string]*App
	localityByApp map[*App]*appLocality
	// countBuffer is the backing array of every appLocality.counts.
	countBuffer []NodeLocalCount

	accepted Proposal
}

type hostEntry struct {
	runningVMs []*VM
	// hasFreeCore is true if unassignedCores > 0 or a running VM has a vCPU that no container uses.
	unassignedCores int
	hasFreeCore     bool
}

// ledgerPool reuses Ledger buffers: a large cluster needs megabytes for each, several times a second.
var ledgerPool = sync.Pool{New: func() any { return new(Ledger) }}

// Release returns l to ledgerPool. l and its VMs must not be used afterwards, but the result of AcceptedChanges remains valid.
func (l *Ledger) Release() { ledgerPool.Put(l) }

// NewLedger copies s.VMs and s.Apps, so that changes do not mutate s.
func NewLedger(s Snapshot, reuseIdleAMCores bool) *Ledger {
	s = s.BuildIndex(s)
	l := ledgerPool.Get().(*Ledger)
	*l = Ledger{
		VMs: l.VMs[:0], snapshot: s, allVMs: append(l.allVMs[:0], s.VMs...), hosts: l.hosts[:0], vmsByHost: slices.Grow(l.vmsByHost[:0], len(s.VMs)),
		apps: make(map[string]*App, len(s.Apps)), localityByApp: map[*App]*appLocality{}, countBuffer: l.countBuffer[:0], clusterByVM: l.clusterByVM[:0], accepted: Proposal{ReusesIdleAMCores: reuseIdleAMCores},
	}
	for i := range l.allVMs {
		vm := &l.allVMs[i]
		vm.Index, l.clusterByVM = i, append(l.clusterByVM, "")
		if vm.Up {
			l.VMs, l.clusterByVM[i] = append(l.VMs, vm), vm.Cluster
		}
	}
	for h, vmIndexes := range s.index.vmIndexesByHost {
		l.hosts = append(l.hosts, hostEntry{})
		host, first := &l.hosts[h], len(l.vmsByHost)
		if h < len(s.Hosts) {
			host.unassignedCores = s.Hosts[h].Cores
		}
		for _, index := range vmIndexes {
			host.unassignedCores -= l.allVMs[index].VCPUs
			if l.allVMs[index].Up {
				l.vmsByHost = append(l.vmsByHost, &l.allVMs[index])
			}
		}
		host.runningVMs = slices.Clip(l.vmsByHost[first:])
		l.updateHasFreeCore(host)
	}
	apps := slices.Clone(s.Apps)
	for i := range apps {
		l.Apps, l.apps[apps[i].ID] = append(l.Apps, &apps[i]), &apps[i]
	}
	return l
}

func (l *Ledger) getHostEntry(vm *VM) *hostEntry {
	return &l.hosts[l.snapshot.index.hostIndexByVM[vm.Index]]
}

func (l *Ledger) updateHasFreeCore(host *hostEntry) {
	host.hasFreeCore = host.unassignedCores > 0
	for _, vm := range host.runningVMs {
		host.hasFreeCore = host.hasFreeCore || l.CountFreeVCPUs(vm) > 0
	}
}

// GetVMByIndex returns the VM at index in Snapshot.VMs, running or not.
func (l *Ledger) GetVMByIndex(index int) *VM { return &l.allVMs[index] }

// VMCount returns the number of VMs in the snapshot, running or not.
func (l *Ledger) VMCount() int { return len(l.allVMs) }

// FindVM returns the running VM with the given name, or nil.
func (l *Ledger) FindVM(name string) *VM {
	if index, found := l.snapshot.FindVMIndex(name); found && l.allVMs[index].Up {
		return &l.allVMs[index]
	}
	return nil
}

// FindApp returns the application with the given id, or nil.
func (l *Ledger) FindApp(id string) *App { return l.apps[id] }

// ListColocatedVMs returns the running VMs on the host of vm, including vm.
func (l *Ledger) ListColocatedVMs(vm *VM) []*VM { return l.getHostEntry(vm).runningVMs }

// GetUplinkBandwidth returns the uplink bandwidth of the host of vm, in bytes per second.
func (l *Ledger) GetUplinkBandwidth(vm *VM) float64 {
	if host := l.snapshot.index.hostIndexByVM[vm.Index]; host < len(l.snapshot.Hosts) {
		return l.snapshot.Hosts[host].UplinkBytesPerSecond
	}
	return 0
}

// CountUnassignedCores returns the number of cores on the host of vm that are assigned to no VM.
func (l *Ledger) CountUnassignedCores(vm *VM) int { return l.getHostEntry(vm).unassignedCores }

// ListCandidateVMs returns the running VMs whose host has a free core. Later changes to l never add a host to this set.
func (l *Ledger) ListCandidateVMs() []*VM {
	candidates := make([]*VM, 0, len(l.VMs))
	for _, vm := range l.VMs {
		if l.getHostEntry(vm).hasFreeCore {
			candidates = append(candidates, vm)
		}
	}
	return candidates
}

// AcceptedChanges returns the changes that have passed validation.
func (l *Ledger) AcceptedChanges() Proposal { return l.accepted }

// CountReusableAMCores returns the number of vcores on vm that are allocated to idle AMs and may be overcommitted.
func (l *Ledger) CountReusableAMCores(vm *VM) int {
	if !l.accepted.ReusesIdleAMCores || vm.CPUUsage == nil {
		return 0
	}
	return min(vm.IdleAMCount, vm.Used.VCores)
}

// CountFreeVCPUs returns the number of vCPUs of vm that no container needs. It is negative if vm is overcommitted.
func (l *Ledger) CountFreeVCPUs(vm *VM) int {
	return vm.VCPUs - vm.Used.VCores + l.CountReusableAMCores(vm)
}

// HasMemory reports whether vm.Base has memory for one more container of the given size. Memory is never overcommitted.
func (l *Ledger) HasMemory(vm *VM, size Resources) bool {
	return vm.Used.MemoryMB+size.MemoryMB <= vm.Base.MemoryMB
}

// CanPlaceContainer reports whether the next container of app can start on vm now.
func (l *Ledger) CanPlaceContainer(app *App, vm *VM) bool {
	free := l.CountFreeVCPUs(vm)
	if app.CanOvercommit() && vm.SupportsCPULimits {
		free += vm.VCPUs
	}
	return free >= app.Request.Size.VCores && vm.Cluster == app.Cluster && app.Job.AllowsHost(vm.Host) && l.HasMemory(vm, app.Request.Size)
}

// MoveVCPUs applies transfers atomically: on error, l is unchanged.
func (l *Ledger) MoveVCPUs(reason string, transfers ...VCPUTransfer) error {
	for _, transfer := range transfers {
		from, to := l.FindVM(transfer.From), l.FindVM(transfer.To)
		if from == nil || to == nil {
			return ErrNotFound
		}
		if from.Cluster != to.Cluster {
			return ErrCrossClusterTransfer
		}
	}
	l.applyTransfers(transfers, 1)
	if err := l.checkTransfers(transfers); err != nil {
		l.applyTransfers(transfers, -1)
		return err
	}
	l.accepted.Moves = append(l.accepted.Moves, Move{Transfers: transfers, Reason: reason})
	return nil
}

func (l *Ledger) applyTransfers(transfers []VCPUTransfer, delta int) {
	for _, transfer := range transfers {
		from, to := l.FindVM(transfer.From), l.FindVM(transfer.To)
		from.VCPUs -= delta
		l.getHostEntry(from).unassignedCores += delta
		to.VCPUs += delta
		l.getHostEntry(to).unassignedCores -= delta
		l.updateHasFreeCore(l.getHostEntry(from))
		l.updateHasFreeCore(l.getHostEntry(to))
	}
}

func (l *Ledger) checkTransfers(transfers []VCPUTransfer) error {
	for _, transfer := range transfers {
		from, to := l.FindVM(transfer.From), l.FindVM(transfer.To)
		switch {
		case from.VCPUs < from.MinVCPUs:
			return ErrBelowMinVCPUs
		case l.CountFreeVCPUs(from) < 0:
			return ErrVCPUInUse
		case to.VCPUs > to.MaxVCPUs:
			return ErrAboveMaxVCPUs
		case l.getHostEntry(to).unassignedCores < 0:
			return ErrHostFull
		}
	}
	return nil
}

// PlaceContainer allocates the next container of app on vm.
func (l *Ledger) PlaceContainer(app *App, vm *VM, reason string) error {
	switch {
	case app == nil || vm == nil || app.Cluster != vm.Cluster:
		return ErrNotFound
	case app.Request.Count <= 0:
		return ErrNoPendingRequest
	case !l.CanPlaceContainer(app, vm):
		return ErrInsufficientResources
	}
	vm.Used = vm.Used.AddContainers(app.Request.Size, 1)
	app.ContainerCount++
	app.WaitTime = 0
	l.updateHasFreeCore(l.getHostEntry(vm))
	l.consumeRequest(app, vm)
	l.accepted.Placements = append(l.accepted.Placements, Placement{App: app.ID, VM: vm.Name, Reason: reason})
	return nil
}
