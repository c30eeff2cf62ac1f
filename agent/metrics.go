package agent

import (
	"errors"
	"fmt"
	"time"

	"heddle/internal/monitor"
)

// checkHealth fails only if every VM reports an error, since a stopped VM is not an agent failure.
func (a *Agent) checkHealth() error {
	var failures error
	report := a.vcpuManager.buildReport()
	for _, name := range a.vcpuManager.vmNames {
		if report.VMs[name].Error == "" {
			return nil
		}
		failures = errors.Join(failures, fmt.Errorf("%s: %s", name, report.VMs[name].Error))
	}
	return failures
}

func (a *Agent) collectGauges(gauge monitor.Gauge) {
	a.mu.Lock()
	lease := max(time.Until(a.leaseExpiry), 0)
	a.mu.Unlock()
	gauge("heddle_agent_lease_seconds", "Time left on the coordinator's lease.", lease.Seconds())
	gauge("heddle_agent_cores", "The most vCPUs that the host's VMs may have together.", float64(a.vcpuManager.host.Cores))
	gauge("heddle_agent_dry_run", "Whether the agent only pretends to change VMs.", monitor.ConvertBool(a.dryRun))
	report := a.buildReport()
	if e := report.Energy; e != nil {
		gauge("heddle_agent_energy_joules", "The host's energy since the agent started.", e.Joules, "source", e.Source)
	}
	for _, settings := range a.vcpuManager.host.VMs {
		vm, label := report.VMs[settings.Name], []string{"vm", settings.Name}
		gauge("heddle_agent_vm_vcpus", "The vCPUs that a VM was last seen to run.", float64(vm.VCPUs), label...)
		gauge("heddle_agent_vm_base_vcpus", "A VM's vCPUs without Heddle.", float64(settings.VCPUs), label...)
		gauge("heddle_agent_vm_changing", "Whether a change is under way.", monitor.ConvertBool(vm.Target != 0), label...)
		gauge("heddle_agent_vm_usable", "Whether the back end can read and change a VM.", monitor.ConvertBool(vm.Error == ""), label...)
		if vm.CPU != nil {
			gauge("heddle_agent_vm_busy_vcpus", "The vCPUs that a VM is using.", *vm.CPU, label...)
		}
	}
}
