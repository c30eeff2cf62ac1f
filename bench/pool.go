package bench

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/coordinator/api"
	"heddle/internal/model"
	"heddle/internal/wait"
)

// PoolPlan lists the changes to pool quotas during a trial.
type PoolPlan struct {
	// DepartingClusters are each suspended after their last job ends.
	DepartingClusters []string
	// ShrinkNodeCount is the number of nodes that the first cluster must release at the start.
	ShrinkNodeCount int
}

// reloadOnDataNodes regenerates the arm's input on the core nodes and on the pool nodes that now run a DataNode.
func (d *Dataset) reloadOnDataNodes(ctx context.Context, e experiment.Experiment, arm experiment.Arm) (*Dataset, error) {
	client, err := d.env.NewCoordinatorClient()
	if err != nil {
		return nil, err
	}
	status, err := client.GetStatus(ctx)
	if err != nil {
		return nil, err
	}
	for _, vm := range status.VMs {
		if vm.RunsDataNode {
			e.PoolDataNodes = append(e.PoolDataNodes, experiment.VM{Name: vm.Name, Host: vm.Host, Cluster: vm.Cluster})
		}
	}
	e.Name += "-" + arm.Name
	return LoadDataset(ctx, d.backend, e.FilterJobsForArm(arm), false, d.log)
}

// poolMonitor records each node that is decommissioned, and checks HDFS integrity afterwards.
type poolMonitor struct {
	*trial
	client *api.Client
	// checksums is keyed by cluster and file path, and is read before the trial starts.
	checksums       map[string]map[string]string
	decommissioning map[string]record.Decommission
	suspended       map[string]bool
	result          record.Pool
}

func (t *trial) newPoolMonitor(ctx context.Context) (m *poolMonitor, err error) {
	m = &poolMonitor{trial: t, checksums: map[string]map[string]string{}, decommissioning: map[string]record.Decommission{}, suspended: map[string]bool{}}
	m.client, err = t.env.NewCoordinatorClient()
	for _, name := range t.layout.ClusterNames() {
		if err == nil && t.layout.PoolVMsPerHost > 0 {
			m.checksums[name], err = t.readChecksums(name)
		}
	}
	if err != nil || t.PoolPlan.ShrinkNodeCount == 0 {
		return m, err
	}
	layout := t.layout
	quota := model.PoolQuota{MaxNodes: new(layout.PoolVMsPerHost*layout.HostCount/layout.ClusterCount - t.PoolPlan.ShrinkNodeCount)}
	// The coordinator rejects the quota until it has read the HDFS state.
	return m, wait.Until(ctx, time.Minute, 200*time.Millisecond, func(ctx context.Context) error { return t.env.SetPoolQuota(ctx, layout.ClusterNames()[0], quota) })
}

// readChecksums returns the DataNodes' checksum of each input file in the cluster, keyed by path.
func (d *Dataset) readChecksums(clusterName string) (map[string]string, error) {
	files, err := d.env.NewHDFSClient(clusterName).OpenFileSystem()
	if err != nil {
		return nil, err
	}
	defer files.Close()
	sums := map[string]string{}
	for _, job := range d.jobs {
		for i := 0; i < len(job.inputPaths) && job.Cluster == clusterName; i++ {
			file, err := files.Open(job.inputPaths[i])
			if err != nil {
				return nil, err
			}
			sum, err := file.Checksum()
			if err = errors.Join(err, file.Close()); err != nil {
				return nil, fmt.Errorf("%s: %w", job.inputPaths[i], err)
			}
			sums[job.inputPaths[i]] = string(sum)
		}
	}
	return sums, nil
}

// pollStatus is called every pollInterval. shrinkPending is true until ShrinkNodeCount nodes have been decommissioned.
func (m *poolMonitor) pollStatus(ctx context.Context) (shrinkPending bool, err error) {
	status, err := m.client.GetStatus(ctx)
	if err != nil {
		return false, err
	}
	m.result.Discrimination = status.Fairshare.Discrimination
	now := time.Since(m.startedAt).Seconds()
	m.result.RecordAllocation(now, status.Fairshare.CountVCPUsByCluster())
	for _, vm := range status.VMs {
		switch decommission, tracked := m.decommissioning[vm.Name]; {
		case vm.Decommissioning && !tracked:
			m.decommissioning[vm.Name] = record.Decommission{VM: vm.Name, Cluster: vm.Cluster, RanDataNode: vm.RunsDataNode, StartSeconds: now}
		case tracked && !vm.Decommissioning:
			decommission.EndSeconds, decommission.IntegrityError = now, m.checkHDFSIntegrity(ctx, decommission.Cluster)
			m.result.Decommissions = append(m.result.Decommissions, decommission)
			delete(m.decommissioning, vm.Name)
		}
	}
	for _, name := range m.PoolPlan.DepartingClusters {
		if !m.suspended[name] && m.haveAllJobsEnded(name) {
			m.suspended[name], err = true, errors.Join(err, m.env.SetPoolQuota(ctx, name, model.PoolQuota{Suspended: true}))
		}
	}
	return len(m.result.Decommissions) < m.PoolPlan.ShrinkNodeCount, err
}

func (m *poolMonitor) checkHDFSIntegrity(ctx context.Context, clusterName string) string {
	sums, err := m.readChecksums(clusterName)
	if err == nil && !maps.Equal(sums, m.checksums[clusterName]) {
		err = fmt.Errorf("cluster %s: an HDFS input file's checksum has changed", clusterName)
	}
	if err = errors.Join(err, m.env.NewHDFSClient(clusterName).RunFsck(ctx)); err != nil {
		return err.Error()
	}
	return ""
}

func (t *trial) haveAllJobsEnded(clusterName string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !slices.ContainsFunc(t.jobs, func(j *loadedJob) bool { return j.Cluster == clusterName && !t.jobStates[j.Name].hasEnded() })
}
