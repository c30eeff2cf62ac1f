package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"heddle/bench/record"
	"heddle/internal/agentapi"
)

// queryAgents calls query on all agents concurrently, so that the responses are nearly simultaneous. They are in b.Deployment.Hosts order.
func queryAgents[T any](b *Backend, query func(*agentapi.Client) (T, error)) ([]T, error) {
	responses := make([]T, len(b.Deployment.Hosts))
	var group errgroup.Group
	for i, host := range b.Deployment.Hosts {
		group.Go(func() (err error) {
			if responses[i], err = query(agentapi.NewClient(host, b.tlsConfig, nil)); err != nil {
				return fmt.Errorf(`agent on host %s: %w: run "heddle doctor" for details`, host.Name, err)
			}
			return nil
		})
	}
	return responses, group.Wait()
}

func (b *Backend) fetchAgentReports(ctx context.Context) ([]agentapi.Report, error) {
	return queryAgents(b, func(agent *agentapi.Client) (agentapi.Report, error) { return agent.GetReport(ctx) })
}

// StartMeasurement starts measuring CPU time and energy. The returned function adds them to a trial whose Seconds is set.
func (b *Backend) StartMeasurement(ctx context.Context) (func(*record.Trial) error, error) {
	before, err := b.fetchAgentReports(ctx)
	return func(trial *record.Trial) error {
		after, err := b.fetchAgentReports(ctx)
		if err != nil {
			return err
		}
		vms := ListVMs(b.Deployment)
		for i, host := range b.Deployment.Hosts {
			for _, vm := range host.VMs {
				if after[i].VMs[vm.Name].VCPUs == 0 {
					return fmt.Errorf(`agent on host %s cannot read the vCPU count of VM %s: run "heddle doctor" for details`, host.Name, vm.Name)
				}
				usedSeconds := after[i].VMs[vm.Name].UsedSeconds - before[i].VMs[vm.Name].UsedSeconds
				if usedSeconds < 0 {
					return fmt.Errorf("agent on host %s was restarted during the trial: run the same command again", host.Name)
				}
				trial.VMs = append(trial.VMs, record.VM{
					Name: vm.Name, Host: host.Name, Cluster: vms[len(trial.VMs)].Cluster, VCPUs: vm.VCPUs,
					Cores: float64(vm.VCPUs) * host.VCPUShare, CPUSeconds: usedSeconds * host.VCPUShare,
				})
			}
		}
		// Record energy only if every host reports it: a partial sum would be mistaken for the total.
		if joules := b.indexEnergyByHost(before); len(joules) == len(b.Deployment.Hosts) {
			trial.Energy, err = record.ComputeEnergy(joules, b.indexEnergyByHost(after), trial.Seconds)
		}
		return err
	}, err
}

func (b *Backend) indexEnergyByHost(reports []agentapi.Report) map[string]agentapi.Energy {
	hosts := map[string]agentapi.Energy{}
	for i, report := range reports {
		if report.Energy != nil {
			hosts[b.Deployment.Hosts[i].Name] = *report.Energy
		}
	}
	return hosts
}

// ReadVCPUChanges returns every agent's audit entries later than after, ordered by host.
func (b *Backend) ReadVCPUChanges(ctx context.Context, after time.Time) ([]agentapi.AuditEntry, error) {
	logs, err := queryAgents(b, func(agent *agentapi.Client) ([]agentapi.AuditEntry, error) { return agent.GetAuditEntries(ctx, after) })
	return slices.Concat(logs...), err
}
