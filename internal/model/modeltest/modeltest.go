// Package modeltest builds snapshots for tests.
package modeltest

import (
	"fmt"

	"heddle/internal/model"
)

// ContainerSize is the size of every container that this package creates.
var ContainerSize = model.Resources{MemoryMB: 512, VCores: 1}

// NewSnapshot returns hostCount idle hosts h1, h2, ... with 10 Mbit/s uplinks and no unassigned cores. Each host has one
// 2-vCPU VM per element of clusters: h1v1, h1v2, ...
func NewSnapshot(hostCount int, clusters ...string) model.Snapshot {
	var s model.Snapshot
	base := model.Resources{MemoryMB: 4096, VCores: 2}
	for i, name := range clusters {
		if i == 0 || name != clusters[i-1] {
			s.Clusters = append(s.Clusters, model.Cluster{Name: name, MinAllocation: model.Resources{MemoryMB: 256, VCores: 1}})
		}
	}
	for h := range hostCount {
		host := model.Host{Name: fmt.Sprintf("h%d", h+1), Cores: 2 * len(clusters), UplinkBytesPerSecond: 10e6 / 8}
		s.Hosts = append(s.Hosts, host)
		for v, name := range clusters {
			s.VMs = append(s.VMs, model.VM{
				Name: fmt.Sprintf("%sv%d", host.Name, v+1), Host: host.Name, Cluster: name,
				Base: base, Size: base, MinVCPUs: 1, MaxVCPUs: 8, VCPUs: 2, CPUUsage: new(0.0), Up: true,
			})
		}
	}
	return s
}

// MustFindVM returns a pointer to the named element of s.VMs, and panics if there is none.
func MustFindVM(s model.Snapshot, name string) *model.VM {
	for i := range s.VMs {
		if s.VMs[i].Name == name {
			return &s.VMs[i]
		}
	}
	panic("snapshot has no VM named " + name)
}

// AllocateContainers allocates one container per element of vms on the named VM.
func AllocateContainers(s model.Snapshot, vms ...string) {
	for _, name := range vms {
		vm := MustFindVM(s, name)
		vm.Used = vm.Used.AddContainers(ContainerSize, 1)
	}
}

// NewAppWithPendingMaps returns a started application with one pending map task per element of vms, node-local to that VM.
func NewAppWithPendingMaps(id, clusterName string, vms ...string) model.App {
	app := model.App{
		ID: id, Cluster: clusterName, MapReduce: true, Started: true, ContainerCount: 1,
		Request: model.ResourceRequest{Priority: 20, Size: ContainerSize, Count: len(vms), NodeLocal: map[string]int{}},
	}
	for _, vm := range vms {
		app.Request.NodeLocal[vm]++
		app.Splits = append(app.Splits, model.Split{Bytes: 32 << 20, VMs: []string{vm}})
	}
	return app
}

// NewAppWithPendingAM returns an application whose AM container request is pending.
func NewAppWithPendingAM(id, clusterName string) model.App {
	return model.App{ID: id, Cluster: clusterName, MapReduce: true, Request: model.ResourceRequest{IsAM: true, Size: ContainerSize, Count: 1}}
}
