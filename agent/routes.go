package agent

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"heddle/internal/agentapi"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/monitor"
	"heddle/internal/pki"
	"heddle/internal/rest"
)

// responseTimeout is short enough for an unplug and a plug request to complete within one coordinator cycle.
const responseTimeout = 1500 * time.Millisecond

// maxLeaseBytes fits the shares of 10,000 applications.
const maxLeaseBytes = 1 << 20

// buildHandler runs changes under changeCtx, since they outlive the request that started them.
func (a *Agent) buildHandler(changeCtx context.Context) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /v1/report", rest.NewJSONHandler(func(*http.Request) (any, error) { return a.buildReport(), nil }))
	mux.Handle("POST /v1/lease", rest.NewUploadHandler(maxLeaseBytes, responseTimeout, a.handleRenewLease))
	mux.Handle("PUT /v1/vms/{vm}/node", rest.NewJSONHandler(func(r *http.Request) (any, error) { return a.handleSetNode(changeCtx, r) }))
	mux.Handle("PUT /v1/vms/{vm}/vcpus", rest.NewJSONHandler(func(r *http.Request) (any, error) { return a.handleSetVCPUs(changeCtx, r) }))
	mux.Handle("GET /v1/blocks", rest.NewSlowJSONHandler(a.handleGetBlocks))
	mux.Handle("GET /v1/audit", rest.NewJSONHandler(a.handleGetAudit))
	readOnly := http.NewServeMux()
	readOnly.Handle("GET /v1/report", mux)
	readOnly.Handle("/", pki.RequireIdentity(pki.Coordinator, mux))
	return monitor.NewHandler(readOnly, a.checkHealth, monitor.Gauges(a.collectGauges), a.vcpuManager.audit.changeCounter)
}

func (a *Agent) handleRenewLease(r *http.Request) (any, error) {
	var lease agentapi.Lease
	if err := json.NewDecoder(r.Body).Decode(&lease); err != nil && !errors.Is(err, io.EOF) {
		return nil, rest.RequestError{Code: http.StatusBadRequest, Reason: `expected {"shares": {...}}: ` + err.Error()}
	}
	err := a.renewLeaseIf(func() error {
		a.shares = lease.Shares
		a.restoresMemory.CompareAndSwap(false, !lease.KeepsMemory)
		return nil
	})
	return a.buildReport(), err
}

func (a *Agent) handleSetNode(changeCtx context.Context, r *http.Request) (any, error) {
	var node agentapi.Node
	if err := json.NewDecoder(r.Body).Decode(&node); err != nil {
		return nil, rest.RequestError{Code: http.StatusBadRequest, Reason: `expected {"cluster": NAME}: ` + err.Error()}
	}
	if a.dryRun {
		return nil, rest.RequestError{Code: http.StatusConflict, Reason: "cannot change pool membership: the agent runs with --dry-run"}
	}
	return node, a.pool.setNode(changeCtx, r.PathValue("vm"), node)
}

func (a *Agent) handleSetVCPUs(changeCtx context.Context, r *http.Request) (any, error) {
	var target agentapi.Target
	if err := json.NewDecoder(r.Body).Decode(&target); err != nil {
		return nil, rest.RequestError{Code: http.StatusBadRequest, Reason: `expected {"vcpus": N}: ` + err.Error()}
	}
	vm := r.PathValue("vm")
	if err := a.renewLeaseIf(func() error { return a.vcpuManager.requestTarget(changeCtx, vm, target) }); err != nil {
		return nil, err
	}
	a.vcpuManager.waitForAttempts(responseTimeout, vm)
	return a.buildReport(), nil
}

func (a *Agent) buildReport() agentapi.Report {
	report, sample := a.vcpuManager.buildReport(), a.sampler.GetLatestSample(time.Now())
	report.CPU, report.Memory, report.DryRun = sample.HostCPU, sample.HostMemory, a.dryRun
	report.Coordinator, report.UplinkBytesPerSecond = a.deployment.Coordinator, a.uplink.BytesPerSecond()
	report.Energy, report.Applications = a.meter.Energy(), map[string]map[string]float64{}
	for name, vm := range report.VMs {
		vm.CPU, vm.UsedSeconds, vm.Node = sample.VMs[name], a.sampler.GetUsedSeconds(name), a.pool.getNode(name)
		if limiter := a.cpuLimiters[name]; limiter != nil {
			report.Applications[name], vm.SupportsCPULimits = limiter.GetUsedSeconds()
		}
		report.VMs[name] = vm
	}
	return report
}

func (a *Agent) handleGetAudit(r *http.Request) (any, error) {
	after, err := time.Parse(time.RFC3339Nano, r.URL.Query().Get("after"))
	if err != nil {
		return nil, rest.RequestError{Code: http.StatusBadRequest, Reason: "parameter after: expected an RFC 3339 timestamp such as 2027-01-02T15:04:05Z"}
	}
	return agentapi.ReadAudit(a.deployment.StateDir, a.vcpuManager.host.Name, after)
}

// handleGetBlocks queries every cluster on the host, and skips those in which the path parameter does not exist.
func (a *Agent) handleGetBlocks(r *http.Request) (any, error) {
	blocksByVM := map[string][]hdfs.Block{}
	for _, c := range a.clusters {
		sizes, _ := a.getBaseSizes(c)
		if err := c.hdfs.AddBlocksByHost(r.Context(), blocksByVM, r.URL.Query().Get("path"), slices.Collect(maps.Keys(sizes))); err != nil {
			return nil, err
		}
	}
	return blocksByVM, nil
}
