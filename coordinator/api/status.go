// Package api defines the wire types of the coordinator's HTTP API, and its client.
package api

import (
	"time"

	"heddle/coordinator/policy/fairshare"
	"heddle/coordinator/policy/offload"
	"heddle/internal/agentapi"
	"heddle/internal/model"
)

// ResizeUnsupportedNotice lists the features that are affected when a cluster does not support node resizing.
const ResizeUnsupportedNotice = "no core moves, and locality and colocate are off; the queue, ordering, offload and a pool's nodes still work"

// Status is the current vCPU allocation and the decisions that produced it.
type Status struct {
	Policy string `json:"policy"`
	// DryRun is true if Decisions were recorded but not applied.
	DryRun bool `json:"dry_run,omitempty"`
	// FallbackReason is the reason why YARN schedules without Heddle. It is empty while the coordinator is active.
	FallbackReason string `json:"aside,omitempty"`
	Error          string `json:"error,omitempty"`
	// DegradedReason is the last observation error. The other hosts are still managed unless FallbackReason is set.
	DegradedReason string            `json:"degraded,omitempty"`
	Hosts          []HostStatus      `json:"hosts"`
	VMs            []VMStatus        `json:"vms"`
	PendingApps    []PendingApp      `json:"waiting"`
	Decisions      []Decision        `json:"decisions"`
	Offload        *OffloadStatus    `json:"offload,omitempty"`
	Fairshare      *fairshare.Status `json:"fairshare,omitempty"`
	// HeldJobCount is the number of queued jobs that a policy has not admitted yet.
	HeldJobCount int `json:"held_jobs"`
}

// DescribeActiveState returns the status text for when FallbackReason is empty.
func (s Status) DescribeActiveState() string {
	if s.DryRun {
		return "would be steering YARN"
	}
	return "steering YARN"
}

// HostStatus is a host's core count and, if known, its CPU and memory utilization as fractions.
type HostStatus struct {
	Name   string           `json:"name"`
	Cores  int              `json:"cores"`
	CPU    *float64         `json:"cpu,omitempty"`
	Memory *float64         `json:"memory,omitempty"`
	Energy *agentapi.Energy `json:"energy,omitempty"`
	// Error is set if the host's agent is unavailable. Its VMs then stay at their base size.
	Error string `json:"error,omitempty"`
}

// VMStatus is a VM and the reason for its last change.
type VMStatus struct {
	model.VM
	ChangeReason string `json:"why,omitempty"`
	// MembershipError is the error from a pool node's last attempt to join or leave a cluster.
	MembershipError string `json:"stuck,omitempty"`
}

// PendingApp is an application with outstanding container requests.
type PendingApp struct {
	App            string         `json:"app"`
	Cluster        string         `json:"cluster"`
	IsAM           bool           `json:"master"`
	ContainerCount int            `json:"count"`
	LocalCountByVM map[string]int `json:"data_on,omitempty"`
	WaitSeconds    float64        `json:"seconds"`
}

// Decision is a recorded coordinator action and its reason.
type Decision struct {
	Time    time.Time `json:"time"`
	Message string    `json:"what"`
	Reason  string    `json:"why"`
}

// OffloadStatus is the last observed offload state.
type OffloadStatus struct {
	Policy string         `json:"policy"`
	Sample offload.Sample `json:"sample"`
	// Error lists the sources that could not be read.
	Error          string `json:"problem,omitempty"`
	WaitingCount   int    `json:"waiting"`
	OffloadedCount int    `json:"on_storage"`
}
