package testbed

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/internal/agentapi"
	"heddle/internal/linux/process"
)

// StartMeasurement reads the initial CPU and energy counters. The returned function stores the deltas in a trial, whose Seconds must be set.
func (t *Testbed) StartMeasurement(ctx context.Context) (func(*record.Trial) error, error) {
	err := t.evictCachedBlocks()
	joulesBefore, energyErr := t.readHostEnergy(ctx)
	before, cpuErr := t.readCPUTimes()
	return func(trial *record.Trial) error {
		after, err := t.readCPUTimes()
		sumCPUSeconds := func(groups ...string) (seconds float64) {
			for _, group := range groups {
				seconds += (after[group] - before[group]).Seconds()
			}
			return seconds
		}
		l := t.Layout
		for _, vm := range l.VMs() {
			trial.VMs = append(trial.VMs, record.VM{
				Name: vm.Name, Host: vm.Host, Cluster: vm.Cluster, VCPUs: l.VCPUs, Cores: float64(l.VCPUs) * l.VCPUShare, CPUSeconds: sumCPUSeconds(vm.Name),
			})
		}
		if s := trial.Storage; s != nil {
			s.Cores, s.SwiftCPUSeconds, s.BatchCPUSeconds = experiment.StorageCores, sumCPUSeconds(t.listSwiftNodes()...), sumCPUSeconds(t.listBatchCgroups()...)
		}
		joules, energyErr := t.readHostEnergy(ctx)
		if err = errors.Join(err, energyErr, t.checkVCores(ctx)); err != nil || len(joulesBefore) == 0 {
			return err
		}
		if trial.Energy, err = record.ComputeEnergy(joulesBefore, joules, trial.Seconds); err == nil {
			trial.Energy.PowerCurve = l.PowerCurve
		}
		return err
	}, errors.Join(err, energyErr, cpuErr)
}

// readCPUTimes returns the cumulative CPU time of each VM and Swift node, by cgroup name.
func (t *Testbed) readCPUTimes() (map[string]time.Duration, error) {
	times := map[string]time.Duration{}
	for _, group := range t.listCgroups() {
		used, err := t.GetCgroup(group).ReadCPUUsage()
		if err != nil {
			return nil, err
		}
		times[group] = used
	}
	return times, nil
}

// readHostEnergy returns each host's cumulative energy, as modelled by its agent. The map is empty if Layout.PowerCurve is nil.
func (t *Testbed) readHostEnergy(ctx context.Context) (map[string]agentapi.Energy, error) {
	hosts := map[string]agentapi.Energy{}
	for _, host := range t.Layout.HostNames() {
		// No agent runs before the first ApplySetup.
		if _, err := process.ReadPID(t.joinPath("pids", formatProcessName("agent", host))); errors.Is(err, fs.ErrNotExist) || t.Layout.PowerCurve == nil {
			break
		} else if err != nil {
			return nil, err
		}
		agent, err := t.NewAgentClient(host)
		if err != nil {
			return nil, err
		}
		report, err := agent.GetReport(ctx)
		if err != nil {
			return nil, err
		}
		hosts[host] = *cmp.Or(report.Energy, new(agentapi.Energy))
	}
	return hosts, nil
}

// ReadVCPUChanges returns every agent's audit entries later than after, ordered by host.
func (t *Testbed) ReadVCPUChanges(_ context.Context, after time.Time) (all []agentapi.AuditEntry, err error) {
	for _, host := range t.Layout.HostNames() {
		entries, readErr := agentapi.ReadAudit(t.joinPath("logs"), host, after)
		all, err = append(all, entries...), errors.Join(err, readErr)
	}
	return all, err
}
