package model

import (
	"errors"
	"fmt"
)

// Validation errors that CheckCapacity returns in addition to those of Ledger.
var (
	ErrResizeDisabled     = errors.New("resizing is disabled for the node")
	ErrBelowMinAllocation = errors.New("node vcores would be below the scheduler's minimum allocation")
)

// Capacity is the target for one VM: its vCPU count and the vcores that its NodeManager advertises.
// A reason is empty if that value is unchanged.
type Capacity struct {
	VCPUs, VCores           int
	VCPUReason, VCoreReason string
}

// CheckCapacity validates the targets of the VMs on host. targets is indexed like s.VMs. It requires BuildIndex.
func (s *Snapshot) CheckCapacity(host Host, targets []Capacity) error {
	vcpuCount, grows := 0, false
	for _, index := range s.ListHostVMIndexes(host.Name) {
		vm, target := &s.VMs[index], targets[index]
		if err := s.checkTarget(vm, target); err != nil {
			return fmt.Errorf("%s at %d vCPUs and %d vcores: %w", vm.Name, target.VCPUs, target.VCores, err)
		}
		vcpuCount, grows = vcpuCount+target.VCPUs, grows || target.VCPUs > vm.VCPUs
	}
	if grows && vcpuCount > host.Cores {
		return fmt.Errorf("%s with %d vCPUs on %d cores: %w", host.Name, vcpuCount, host.Cores, ErrHostFull)
	}
	return nil
}

func (s *Snapshot) checkTarget(vm *VM, target Capacity) error {
	switch {
	case target.VCPUs < min(vm.VCPUs, vm.MinVCPUs):
		return ErrBelowMinVCPUs
	case target.VCPUs > max(vm.VCPUs, vm.MaxVCPUs):
		return ErrAboveMaxVCPUs
	case target.VCores == vm.Size.VCores:
		return nil
	case !vm.IsResizable():
		return ErrResizeDisabled
	case target.VCores < min(s.FindCluster(vm.Cluster).MinNodeVCores(), vm.Base.VCores):
		return ErrBelowMinAllocation
	}
	return nil
}

// FindCluster returns the named cluster, or the zero value if it was not observed.
func (s *Snapshot) FindCluster(name string) Cluster {
	for _, c := range s.Clusters {
		if c.Name == name {
			return c
		}
	}
	return Cluster{}
}

// MinNodeVCores returns the minimum vcores with which a NodeManager can register after a ResourceManager restart.
func (c Cluster) MinNodeVCores() int { return max(c.MinAllocation.VCores, 1) }

// IsResizable reports whether Heddle may change the size of the VM's NodeManager.
func (vm *VM) IsResizable() bool { return vm.Up && vm.ResizeDisabledReason == "" }
