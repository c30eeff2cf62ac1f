package model

import "slices"

// nameIndex maps VM and host names to snapshot indexes. Snapshots with the same VMs and hosts share one instance.
type nameIndex struct {
	vmNames, hostNames []string
	// observedHostCount is len(Snapshot.Hosts). Later entries of hostNames appear only in VM.Host.
	observedHostCount      int
	vmIndexes, hostIndexes map[string]int
	hostIndexByVM          []int
	vmIndexesByHost        [][]int
}

// BuildIndex returns s with the index that FindVMIndex and ListHostVMIndexes require. It reuses the index of previous if the VMs and hosts match.
func (s Snapshot) BuildIndex(previous Snapshot) Snapshot {
	if s.index = previous.index; !s.index.matchesSnapshot(s) {
		s.index = newNameIndex(s)
	}
	return s
}

// FindVMIndex returns the index of vm in s.VMs. It requires BuildIndex.
func (s *Snapshot) FindVMIndex(vm string) (index int, found bool) {
	index, found = s.index.vmIndexes[vm]
	return index, found
}

// ListHostVMIndexes returns the indexes in s.VMs of the VMs on host. It requires BuildIndex.
func (s *Snapshot) ListHostVMIndexes(host string) []int {
	if index, found := s.index.hostIndexes[host]; found {
		return s.index.vmIndexesByHost[index]
	}
	return nil
}

// FindRunningVM returns the named VM if it is Up in clusterName, or nil. It requires BuildIndex.
func (s *Snapshot) FindRunningVM(vm, clusterName string) *VM {
	if index, found := s.FindVMIndex(vm); found && s.VMs[index].Up && s.VMs[index].Cluster == clusterName {
		return &s.VMs[index]
	}
	return nil
}

func (x *nameIndex) matchesSnapshot(s Snapshot) bool {
	if x == nil || len(x.vmNames) != len(s.VMs) {
		return false
	}
	for i := range s.VMs {
		if vm := &s.VMs[i]; vm.Name != x.vmNames[i] || vm.Host != x.hostNames[x.hostIndexByVM[i]] {
			return false
		}
	}
	return slices.EqualFunc(s.Hosts, x.hostNames[:x.observedHostCount], func(h Host, name string) bool { return h.Name == name })
}

func newNameIndex(s Snapshot) *nameIndex {
	x := &nameIndex{observedHostCount: len(s.Hosts), vmIndexes: map[string]int{}, hostIndexes: map[string]int{}}
	addHost := func(name string) {
		x.hostIndexes[name], x.hostNames, x.vmIndexesByHost = len(x.hostNames), append(x.hostNames, name), append(x.vmIndexesByHost, nil)
	}
	for _, host := range s.Hosts {
		addHost(host.Name)
	}
	for i, vm := range s.VMs {
		if _, found := x.hostIndexes[vm.Host]; !found {
			addHost(vm.Host)
		}
		host := x.hostIndexes[vm.Host]
		x.vmIndexes[vm.Name], x.vmNames, x.hostIndexByVM, x.vmIndexesByHost[host] = i, append(x.vmNames, vm.Name), append(x.hostIndexByVM, host), append(x.vmIndexesByHost[host], i)
	}
	return x
}
