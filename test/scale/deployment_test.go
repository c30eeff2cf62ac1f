//go:build scale

package scale

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/coordinator/api"
	"heddle/internal/config"
	"heddle/internal/linux/cgroup"
	"heddle/internal/pki"
)

const (
	clusterName                     = "main"
	coordinatorPort, firstAgentPort = 7470, 7471
)

// deployment is Heddle's daemons. The VMs are empty cgroups.
type deployment struct {
	directory, program string
	agents             []*daemon
	coordinator        *daemon
	client             *api.Client
}

func buildConfig(t *testing.T, directory, parentCgroup string, nodes []node) *config.Deployment {
	settings := &config.Deployment{
		Certificates: t.TempDir(), StateDir: directory, Coordinator: fmt.Sprintf("127.0.0.1:%d", coordinatorPort),
		// Emulated containers use no CPU, so overcommit would be a false gain that hides Heddle's overhead.
		// This cap lets nodes be resized, and limits that gain to 2.5%.
		Locality: config.Locality{Policy: config.PolicyHeddle, MaxOvercommit: 1.025},
		// No HDFS runs: the emulated applications have no splits to read.
		Clusters: []config.Cluster{{
			Name: clusterName, ResourceManager: "http://" + resourceManagerAddress, WebHDFS: "http://127.0.0.1:9870", NameNode: "127.0.0.1:8020", User: "root",
		}},
	}
	for i := range countHosts(len(nodes)) {
		settings.Hosts = append(settings.Hosts, config.Host{Name: fmt.Sprintf("host%d", i), Agent: fmt.Sprintf("127.0.0.1:%d", firstAgentPort+i), Power: config.PowerNone})
	}
	for _, n := range nodes {
		host := &settings.Hosts[n.hostIndex]
		host.Cores += nodeVCores
		host.VMs = append(host.VMs, config.VM{Name: n.name, Cluster: clusterName, Cgroup: path.Join(parentCgroup, n.name), VCPUs: nodeVCores, MemoryMB: nodeMemoryMB})
	}
	return settings
}

// startAgents creates the VMs' cgroups, the certificates and heddle.yaml, and starts an agent for each host.
func startAgents(t *testing.T, directory string, nodes []node) *deployment {
	parentCgroup := fmt.Sprintf("heddle-scale-%d", len(nodes))
	settings := buildConfig(t, directory, parentCgroup, nodes)
	parent := cgroup.NewGroup(cgroup.Mount, parentCgroup)
	t.Cleanup(func() { require.NoError(t, parent.RemoveDirectories()) })
	require.NoError(t, parent.CreateDirectories())
	var hostNames []string
	for _, host := range settings.Hosts {
		hostNames = append(hostNames, host.Name)
		for _, vm := range host.VMs {
			require.NoError(t, cgroup.NewGroup(cgroup.Mount, vm.Cgroup).CreateDirectories())
		}
	}
	program, err := filepath.Abs("../../bin/heddle")
	require.NoError(t, errors.Join(err, pki.IssueCertificates(settings.Certificates, hostNames), config.WriteYAML(filepath.Join(directory, "heddle.yaml"), settings)))
	client, err := api.NewClient(settings, pki.Operator, nil)
	require.NoError(t, err)
	d := &deployment{directory: directory, program: program, client: client}
	for _, name := range hostNames {
		d.agents = append(d.agents, startDaemon(t, directory, "agent-"+name, program, "agent", "--config", "heddle.yaml", "--host", name))
		// Each agent starts by listing every node, and simultaneous listings would time out on a small machine.
		time.Sleep(time.Duration(len(nodes)) * 300 * time.Microsecond)
	}
	return d
}

// startCoordinator returns once the coordinator is healthy, which needs every agent and the ResourceManager.
func (d *deployment) startCoordinator(ctx context.Context, t *testing.T) {
	d.coordinator = startDaemon(t, d.directory, "coordinator", d.program, "coordinator", "--config", "heddle.yaml")
	d.coordinator.waitUntil(ctx, t, startTimeout, 200*time.Millisecond, d.client.CheckHealth)
}

// coordinatorSample is the coordinator's state at one time.
type coordinatorSample struct {
	time           time.Time
	err            error
	fallbackReason string
	residentBytes  uint64
}

func (d *deployment) sampleCoordinator(ctx context.Context) coordinatorSample {
	status, statusErr := d.client.GetStatus(ctx)
	sample := coordinatorSample{time: time.Now(), fallbackReason: status.FallbackReason}
	if status.Error != "" {
		statusErr = errors.New(status.Error)
	}
	memory, memoryErr := d.coordinator.stats.MemoryInfo()
	if memoryErr == nil {
		sample.residentBytes = memory.RSS
	}
	sample.err = errors.Join(statusErr, memoryErr, d.client.CheckHealth(ctx))
	return sample
}
