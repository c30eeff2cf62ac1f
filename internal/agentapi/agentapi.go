// Package agentapi is the protocol between the coordinator and an agent.
package agentapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/model"
	"heddle/internal/pki"
	"heddle/internal/rest"
)

// Report is the state of a host as observed by its agent. An unknown measurement is nil.
type Report struct {
	// Sequence increases with each report, and resets when the agent restarts.
	Sequence uint64 `json:"sequence"`
	// Coordinator is the address in the agent's own deployment file.
	Coordinator string `json:"coordinator"`
	// DryRun is true if the agent only simulates changes to VMs.
	DryRun bool `json:"dry_run,omitempty"`
	// CPU and Memory are the host's utilization, from 0 to 1.
	CPU    *float64 `json:"cpu,omitempty"`
	Memory *float64 `json:"memory,omitempty"`
	// UplinkBytesPerSecond is the maximum of the uplink's send and receive rates.
	UplinkBytesPerSecond *float64            `json:"uplink_bytes_per_second,omitempty"`
	Energy               *Energy             `json:"energy,omitempty"`
	VMs                  map[string]VMReport `json:"vms"`
	// Applications holds vCPU seconds by VM name and application ID, for each VM with SupportsCPULimits.
	Applications map[string]map[string]float64 `json:"applications,omitempty"`
}

// Energy is a host's consumption since its agent started. Seconds counts only the measured intervals.
type Energy struct {
	Joules  float64 `json:"joules"`
	Seconds float64 `json:"seconds"`
	// Source is dcmi, rapl or model.
	Source string `json:"source"`
}

// Node is the cluster membership of a pool VM. Cluster is empty if the VM is unassigned.
type Node struct {
	Cluster string `json:"cluster,omitempty"`
	// RunsDataNode is true if the VM runs a DataNode as well as a NodeManager.
	RunsDataNode    bool `json:"stores,omitempty"`
	Decommissioning bool `json:"leaving,omitempty"`
}

// Lease is the body of a renewal request.
type Lease struct {
	// Shares is keyed by application ID.
	Shares map[string]model.CPUShare `json:"shares,omitempty"`
	// KeepsMemory is true if the coordinator never changes a NodeManager's memory. Otherwise the agent must restore that too.
	KeepsMemory bool `json:"keeps_memory,omitempty"`
}

// VMReport is one VM's vCPU count and usage.
type VMReport struct {
	// VCPUs is the last observed online count. It is zero if the VM is stopped or was never read.
	VCPUs int      `json:"vcpus"`
	CPU   *float64 `json:"cpu,omitempty"`
	// UsedSeconds is the measured usage in vCPU seconds since the agent started.
	UsedSeconds float64 `json:"used_seconds,omitempty"`
	// Target is the vCPU count of a change in progress, or zero.
	Target int `json:"target,omitempty"`
	// Error is the backend's read error, or the error of the last change.
	Error string `json:"error,omitempty"`
	// Node is nil unless the VM is a pool VM.
	Node *Node `json:"node,omitempty"`
	// SupportsCPULimits is true while the agent can set per-application CPU limits on the VM.
	SupportsCPULimits bool `json:"shared,omitempty"`
}

// ErrInProgress means that the agent accepted a target that the guest has not applied yet.
var ErrInProgress = errors.New("vCPU change in progress")

// Target is the desired vCPU count of a VM. Sending it is idempotent.
type Target struct {
	VCPUs  int    `json:"vcpus"`
	Reason string `json:"reason"`
}

// Client calls one agent.
type Client struct{ api *rest.Client }

// NewClient returns a client that accepts only the certificate of host's agent.
func NewClient(host config.Host, tlsConfig *tls.Config, dial rest.Dial) *Client {
	return &Client{rest.NewClient("https://"+host.Agent, dial, pki.WithServerIdentity(tlsConfig, pki.NewAgentIdentity(host.Name)))}
}

// GetReport returns the host's state.
func (c *Client) GetReport(ctx context.Context) (report Report, err error) {
	err = c.api.Get(ctx, "/v1/report", nil, &report)
	return report, err
}

// RenewLease extends the lease that covers all changes to the host's VMs and NodeManagers, and replaces the shares with lease.Shares.
func (c *Client) RenewLease(ctx context.Context, lease Lease) (report Report, err error) {
	err = c.api.Do(ctx, http.MethodPost, "/v1/lease", nil, lease, &report)
	return report, err
}

// NodeCommandTimeout is the timeout for starting or stopping one daemon of a pool node.
const NodeCommandTimeout = 2 * time.Minute

// SetNode blocks until the daemons of vm are started or stopped to match node. The change does not expire with the lease.
func (c *Client) SetNode(ctx context.Context, vm string, node Node) error {
	ctx, cancel := context.WithTimeout(ctx, 3*NodeCommandTimeout)
	defer cancel()
	body, err := json.Marshal(node)
	if err != nil {
		return err
	}
	return rest.StripHTTPStatus(c.api.SendStream(ctx, http.MethodPut, "/v1/vms/"+vm+"/node", nil, "application/json", bytes.NewReader(body), nil))
}

// SetVCPUs returns nil once vm runs target.VCPUs. With ErrInProgress, report is valid and the agent
// keeps retrying. An accepted target also renews the lease.
func (c *Client) SetVCPUs(ctx context.Context, vm string, target Target) (report Report, err error) {
	err = c.api.Do(ctx, http.MethodPut, "/v1/vms/"+vm+"/vcpus", nil, target, &report)
	if vmReport := report.VMs[vm]; err == nil && (vmReport.Target != 0 || vmReport.VCPUs != target.VCPUs) {
		err = fmt.Errorf("VM %s: %d vCPUs online, requested %d: %w", vm, vmReport.VCPUs, target.VCPUs, ErrInProgress)
		if vmReport.Error != "" {
			err = fmt.Errorf("%w: %s", err, vmReport.Error)
		}
	}
	return report, err
}

// GetBlocks returns the HDFS blocks under path that have a replica on this host, keyed by VM name.
func (c *Client) GetBlocks(ctx context.Context, path string) (blocks map[string][]hdfs.Block, err error) {
	err = c.api.GetWithLongTimeout(ctx, "/v1/blocks", url.Values{"path": {path}}, &blocks)
	return blocks, err
}

// StorageReport is the CPU usage over the last second of a storage node whose batch cgroup is isolated.
type StorageReport struct {
	// Idle and Batch are the fractions of the node's CPU time that were idle and used by the batch cgroup.
	Idle  float64 `json:"idle"`
	Batch float64 `json:"batch"`
}

// NewStorageReportFunc returns a function that queries node's agent, and accepts only its certificate.
// The function returns an error unless the batch cgroup is isolated.
func NewStorageReportFunc(node config.StorageNode, tlsConfig *tls.Config, dial rest.Dial) func(context.Context) (StorageReport, error) {
	client := NewClient(config.Host{Name: node.Name, Agent: node.Agent}, tlsConfig, dial)
	return func(ctx context.Context) (report StorageReport, err error) {
		err = client.api.Get(ctx, "/v1/isolation", nil, &report)
		return report, rest.StripHTTPStatus(err)
	}
}
