// Package isolation is the agent of a storage node. It keeps the batch cgroup in the scheduler's idle class, and
// reports its CPU usage. It has no lease: jobs that outlive the coordinator must stay isolated.
package isolation

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	psnet "github.com/shirou/gopsutil/v3/net"
	"github.com/sirupsen/logrus"

	"heddle/agent/usage"
	"heddle/internal/agentapi"
	"heddle/internal/linux/cgroup"
	"heddle/internal/linux/process"
	"heddle/internal/monitor"
	"heddle/internal/rest"
	"heddle/internal/wait"
)

// Agent serves one storage node.
type Agent struct {
	Group cgroup.Group
	// Recon is the address of the node's object server.
	Recon  string
	DryRun bool
	Log    logrus.FieldLogger

	// hierarchyChecked is true once checkCgroupHierarchy has succeeded.
	hierarchyChecked bool

	mu            sync.Mutex
	before, after cpuCounters
	err           error
}

// cpuCounters covers only the CPUs in the agent's affinity mask, so that a node can be a subset of a machine.
type cpuCounters struct {
	sampledAt           time.Time
	cpuCount            int
	idleTime, batchTime time.Duration
}

// Run serves on listener until ctx is canceled. a.Group stays in the idle class afterwards.
func (a *Agent) Run(ctx context.Context, listener net.Listener, tlsConfig *tls.Config) error {
	var samplerGroup sync.WaitGroup
	defer samplerGroup.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	samplerGroup.Go(func() { wait.RunPeriodically(ctx, time.Second, a.updateCounters) })
	mux := http.NewServeMux()
	mux.Handle("GET /v1/isolation", rest.NewJSONHandler(func(*http.Request) (any, error) { return a.buildReport() }))
	checkHealth := func() error {
		_, err := a.buildReport()
		return err
	}
	a.Log.WithField("address", listener.Addr()).Info("agent serving")
	return rest.ServeTLS(ctx, listener, tlsConfig, monitor.NewHandler(mux, checkHealth, monitor.Gauges(func(gauge monitor.Gauge) {
		report, err := a.buildReport()
		gauge("heddle_agent_batch_isolated", "Whether batch work is in the idle class.", monitor.ConvertBool(err == nil))
		if err == nil {
			gauge("heddle_agent_batch_cpu_ratio", "The part of the node's CPU that batch work uses.", report.Batch)
		}
	})))
}

func (a *Agent) updateCounters() {
	current, err := a.isolateAndReadCounters()
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil && a.err == nil {
		a.Log.WithError(err).Warn("cannot isolate the batch cgroup")
	}
	a.before, a.after, a.err = a.after, current, err
}

func (a *Agent) isolateAndReadCounters() (cpuCounters, error) {
	batch, err := a.Group.ReadCPUUsage()
	switch {
	case err != nil:
		return cpuCounters{}, fmt.Errorf("reading CPU usage: %w: correct the node's cgroup", err)
	case batch == 0:
		return cpuCounters{}, errors.New("the node's cgroup has a CPU usage of 0: start the NodeManager in that cgroup")
	case !a.hierarchyChecked:
		if err := a.checkCgroupHierarchy(); err != nil {
			return cpuCounters{}, err
		}
		a.hierarchyChecked = true
	}
	if a.DryRun {
		return cpuCounters{}, errors.New("dry run: skipped setting cpu.idle to 1 on the node's cgroup")
	}
	if err := a.Group.SetIdle(true); err != nil {
		return cpuCounters{}, fmt.Errorf("%w: setting cpu.idle requires root, Linux 5.15, and the cpu controller in the node's cgroup", err)
	}
	allowed, err := process.GetAllowedCPUs()
	times, timesErr := cpu.Times(true)
	if err = errors.Join(err, timesErr); err != nil {
		return cpuCounters{}, err
	}
	current := cpuCounters{sampledAt: time.Now(), cpuCount: len(allowed), batchTime: batch}
	for _, t := range times {
		if slices.ContainsFunc(allowed, func(number int) bool { return t.CPU == fmt.Sprint("cpu", number) }) {
			current.idleTime += time.Duration((t.Idle + t.Iowait) * float64(time.Second))
		}
	}
	return current, nil
}

func (a *Agent) checkCgroupHierarchy() error {
	address, err := url.Parse(a.Recon)
	sockets, socketsErr := psnet.Connections("tcp")
	if err = errors.Join(err, socketsErr); err != nil {
		return err
	}
	i := slices.IndexFunc(sockets, func(s psnet.ConnectionStat) bool {
		return s.Status == "LISTEN" && s.Pid != 0 && fmt.Sprint(s.Laddr.Port) == address.Port()
	})
	if i < 0 {
		return fmt.Errorf("no local process listens on the port of recon URL %s: start the object server, or correct the node's recon", a.Recon)
	}
	swift, err := cgroup.FindGroupByPID(cgroup.Mount, int(sockets[i].Pid))
	if err != nil {
		return err
	}
	if err := a.Group.CheckYieldsTo(swift); err != nil {
		return fmt.Errorf("cpu.idle on the node's cgroup would not prioritize the object server: %w: run the NodeManager in a dedicated top-level cgroup", err)
	}
	return nil
}

func (a *Agent) buildReport() (agentapi.StorageReport, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	err, before, after := a.err, a.before, a.after
	if err == nil && (time.Since(before.sampledAt) > usage.MaxSampleAge || before.cpuCount != after.cpuCount || after.batchTime < before.batchTime) {
		err = errors.New("CPU usage is unavailable: two recent consecutive samples are required")
	}
	if err != nil {
		return agentapi.StorageReport{}, rest.RequestError{Code: http.StatusServiceUnavailable, Reason: err.Error()}
	}
	totalCPUSeconds := after.sampledAt.Sub(before.sampledAt).Seconds() * float64(after.cpuCount)
	return agentapi.StorageReport{Idle: max(after.idleTime-before.idleTime, 0).Seconds() / totalCPUSeconds, Batch: (after.batchTime - before.batchTime).Seconds() / totalCPUSeconds}, nil
}
