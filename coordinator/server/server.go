// Package server serves the coordinator's HTTP API and metrics, and records the events that they report.
package server

import (
	"fmt"
	"net/http"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"heddle/coordinator/api"
	"heddle/coordinator/nodepool"
	"heddle/coordinator/observer"
	"heddle/coordinator/policy/fairshare"
	"heddle/coordinator/scheduler"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/model"
	"heddle/internal/monitor"
	"heddle/internal/pki"
	"heddle/internal/rest"
)

// Server holds the components that the handlers read. Every field is required.
type Server struct {
	Deployment *config.Deployment
	DryRun     bool
	Observer   *observer.Observer
	Scheduler  *scheduler.Scheduler
	Pool       *nodepool.Pool
	Recorder   *Recorder
}

func newHTTPError(code int, format string, args ...any) error {
	return rest.RequestError{Code: code, Reason: fmt.Sprintf(format, args...)}
}

func (s *Server) getStatus() api.Status {
	status := s.Recorder.Status()
	scheduling := s.Scheduler.Status()
	status.Offload, status.Fairshare, status.HeldJobCount = scheduling.Offload, scheduling.Fairshare, scheduling.HeldJobCount
	for _, h := range s.Observer.Hosts {
		report, err := h.GetReport()
		host := api.HostStatus{Name: h.Name, Cores: h.Cores, CPU: report.CPU, Memory: report.Memory, Energy: report.Energy}
		if err != nil {
			host.Error = err.Error()
		}
		status.Hosts = append(status.Hosts, host)
	}
	status.VMs = slices.Clone(status.VMs)
	for i, vm := range status.VMs {
		if err := s.Pool.GetLastError(vm.Name); err != nil {
			status.VMs[i].MembershipError = err.Error()
		}
	}
	return status
}

// NewHandler returns the handler of every route. It mounts jobs at /v1/jobs, except in a dry run.
func (s *Server) NewHandler(jobs http.Handler) http.Handler {
	mux := http.NewServeMux()
	if s.DryRun {
		jobs = rest.NewJSONHandler(func(*http.Request) (any, error) {
			return nil, newHTTPError(http.StatusNotImplemented, "job submission is disabled in a dry run: restart the coordinator without --dry-run")
		})
	}
	mux.Handle("/v1/jobs", jobs)
	mux.Handle("/v1/jobs/", jobs)
	mux.Handle("GET /v1/status", rest.NewJSONHandler(func(*http.Request) (any, error) { return s.getStatus(), nil }))
	mux.Handle("GET /v1/profiles", rest.NewJSONHandler(func(*http.Request) (any, error) { return s.Scheduler.CloneProfiles(), nil }))
	mux.Handle("PUT /v1/clusters/{name}", pki.RequireIdentity(pki.Submitter, rest.NewJSONHandler(s.handleSetQuota)))
	mux.Handle("GET /v1/blocks", rest.NewSlowJSONHandler(s.handleListBlocks))
	m := s.Recorder.metrics
	return monitor.NewHandler(mux, s.Recorder.checkHealth, monitor.Gauges(s.collectGauges),
		m.cycleSeconds, m.transferSeconds, m.resizes, m.offers, m.offeredSlots, m.allocatedSlots, m.rejections, m.errors)
}

// handleListBlocks queries each NameNode once. Querying the agents would list the same files once per host.
func (s *Server) handleListBlocks(r *http.Request) (any, error) {
	path, blocksByVM, vms := r.URL.Query().Get("path"), map[string][]hdfs.Block{}, map[string][]string{}
	for _, vm := range s.Recorder.Status().VMs {
		vms[vm.Cluster] = append(vms[vm.Cluster], vm.Name)
	}
	for _, c := range s.Observer.Clusters {
		if err := c.HDFS.AddBlocksByHost(r.Context(), blocksByVM, path, vms[c.Name]); err != nil {
			return nil, err
		}
	}
	if len(blocksByVM) == 0 {
		return nil, newHTTPError(http.StatusNotFound, "path %q not found in any cluster's HDFS", path)
	}
	return blocksByVM, nil
}

// handleSetQuota rejects a quota that requires a scale-down that could never complete.
func (s *Server) handleSetQuota(r *http.Request) (any, error) {
	desired := model.Cluster{Name: r.PathValue("name")}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	_, exists := s.Deployment.FindCluster(desired.Name)
	switch err := decoder.Decode(&desired.PoolQuota); {
	case s.Deployment.Fairshare.Policy == "" || s.DryRun:
		return nil, newHTTPError(http.StatusNotImplemented, "setting a cluster quota requires fairshare.policy and is disabled in a dry run")
	case !exists:
		return nil, newHTTPError(http.StatusNotFound, "the deployment has no cluster %q", desired.Name)
	case err != nil || desired.MaxNodes != nil && *desired.MaxNodes < 0:
		return nil, newHTTPError(http.StatusBadRequest, `expected {"absent": true or false, "max_nodes": 0 or more}`)
	}
	snapshot := s.Scheduler.LastSnapshot()
	snapshot.Clusters = slices.Clone(snapshot.Clusters)
	for i := range snapshot.Clusters {
		if snapshot.Clusters[i].Name == desired.Name {
			snapshot.Clusters[i].PoolQuota = desired.PoolQuota
		}
	}
	if err := fairshare.EnforceQuota(model.NewPool(snapshot), desired); err != nil {
		return nil, newHTTPError(http.StatusConflict, "quota of cluster %s not changed: %v", desired.Name, err)
	}
	return desired.PoolQuota, s.Pool.SetQuota(desired.Name, desired.PoolQuota)
}
