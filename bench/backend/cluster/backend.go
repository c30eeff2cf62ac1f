// Package cluster runs an experiment's trials on an existing deployment. It starts only a coordinator,
// changes no Hadoop configuration, and removes the files that it created.
package cluster

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"heddle/bench/backend"
	"heddle/bench/experiment"
	"heddle/coordinator/swiftmonitor"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/mirror"
	"heddle/internal/pki"
	"heddle/internal/swift"
)

const cleanupTimeout = 5 * time.Minute

// Backend is a deployment, accessed from the coordinator's host. Its clusters have the aliases a, b and so on, in configuration order.
type Backend struct {
	// Clusters and HistoryClients have only the clusters that the experiment uses.
	backend.Environment
	HadoopVersion string

	tlsConfig *tls.Config
	// tempDir replaces the deployment's state directory.
	tempDir string
	setup   experiment.Setup
	// activeCoordinator is nil if setup has no locality policy.
	activeCoordinator *coordinatorHandle
}

func listClusterAliases(d *config.Deployment) []string {
	return experiment.Layout{ClusterCount: len(d.Clusters)}.ClusterNames()
}

// ListVMs returns the deployment's VMs, ordered by host.
func ListVMs(d *config.Deployment) (vms []experiment.VM) {
	aliasByName := map[string]string{}
	for i, name := range listClusterAliases(d) {
		aliasByName[d.Clusters[i].Name] = name
	}
	for _, host := range d.Hosts {
		for _, vm := range host.VMs {
			vms = append(vms, experiment.VM{Name: vm.Name, Host: host.Name, Cluster: aliasByName[vm.Cluster]})
		}
	}
	return vms
}

// ValidateSetup returns an error, with the fix, if setup s cannot be applied to deployment d as specified.
func ValidateSetup(d *config.Deployment, s experiment.Setup) error {
	switch {
	case len(s.Scheduling.YARN) > 0 || s.Scheduling.HostRacks || s.SpareCores > 0:
		return errors.New("yarn, host_racks and spare_cores would reconfigure the cluster's daemons: remove them")
	case s.NeedsCPULimits() && !d.NeedsCPULimits():
		return errors.New("the agents must enforce CPU shares: set colocate.policy in the deployment file and restart them")
	case s.Offload.Policy == config.PolicyHeddle && (d.Offload == nil || d.Offload.Policy != config.PolicyHeddle):
		return errors.New("offload.policy heddle requires agents on the storage nodes: set the deployment's offload.policy to heddle and start them")
	case s.Fairshare.Policy != "" && slices.ContainsFunc(d.Hosts, config.Host.HasPool):
		return errors.New("fairshare.policy would leave pool nodes in other clusters for the next trial: remove the pool from the deployment")
	}
	return nil
}

// Open checks that clusters and every agent are reachable, and that no coordinator is running.
func Open(ctx context.Context, d *config.Deployment, clusters []string) (b *Backend, err error) {
	b = &Backend{Environment: backend.Environment{
		Deployment: new(*d), Clusters: map[string]config.Cluster{}, HistoryClients: map[string]*yarn.HistoryClient{},
		StatusIdentity: pki.Coordinator, HDFSDir: "/tmp/heddle-bench-" + strings.ToLower(rand.Text()[:8]),
	}}
	b.ConnectSwift, b.JobScheduling = b.connectSwift, &b.setup.Scheduling
	if b.tlsConfig, err = pki.LoadTLSConfig(d.Certificates, pki.Coordinator); err != nil {
		return nil, fmt.Errorf("%w; --engine cluster must run on the coordinator's host, as the coordinator's user", err)
	}
	if err := b.requireNoCoordinator(ctx); err != nil {
		return nil, err
	}
	for _, name := range clusters {
		if err := b.addCluster(ctx, name); err != nil {
			return nil, fmt.Errorf(`cluster %s: %w: run "heddle doctor" for details`, b.Clusters[name].Name, err)
		}
	}
	if _, err := b.fetchAgentReports(ctx); err != nil {
		return nil, err
	}
	b.tempDir, err = os.MkdirTemp("", "heddle-bench-")
	b.Deployment.StateDir, b.CoordinatorLogPath = b.tempDir, filepath.Join(b.tempDir, "coordinator.log")
	return b, err
}

// addCluster adds the cluster with the given alias to the environment, and checks that its ResourceManager and JobHistory server respond.
func (b *Backend) addCluster(ctx context.Context, alias string) error {
	if d := b.Deployment; alias == config.StorageCluster {
		b.Clusters[alias], b.MirrorContainer = d.GetStorageCluster(), d.Offload.Container
	} else {
		b.Clusters[alias] = d.Clusters[slices.Index(listClusterAliases(d), alias)]
	}
	site, err := mapreduce.ReadSite(b.Clusters[alias].Jobs.HadoopConf)
	if err != nil {
		return err
	}
	if b.HistoryClients[alias] = site.NewHistoryClient(b.Clusters[alias].GetSigner()); b.HistoryClients[alias] == nil {
		return errors.New("the Hadoop site files must set mapreduce.jobhistory.webapp.address")
	}
	if b.HadoopVersion, err = b.NewYARNClient(alias).GetVersion(ctx); err != nil {
		return err
	}
	return b.HistoryClients[alias].Ping(ctx)
}

// BuildReportNotes describes how trials on the deployment differ from those on the testbed.
func (b *Backend) BuildReportNotes() []string {
	var names []string
	for i, alias := range listClusterAliases(b.Deployment) {
		names = append(names, alias+" is "+b.Deployment.Clusters[i].Name)
	}
	notes := []string{fmt.Sprintf("The machines (%d hosts, %d VMs) and the settings of Hadoop's daemons were the deployment's, and not the experiment's. Cluster %s.",
		len(b.Deployment.Hosts), len(ListVMs(b.Deployment)), strings.Join(names, ", "))}
	if b.HistoryClients[config.StorageCluster] != nil && b.Deployment.Offload.Policy == config.PolicyHeddle {
		notes = append(notes, "Batch work on the storage nodes was isolated in every arm.")
	}
	return notes
}

// Close stops the coordinator, and removes the run's files from HDFS and Swift. It ignores cancellation of ctx.
func (b *Backend) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	err := errors.Join(b.stopCoordinator(), os.RemoveAll(b.tempDir))
	for name := range b.HistoryClients {
		if removeErr := b.removeRunFiles(ctx, name); removeErr != nil {
			err = errors.Join(err, fmt.Errorf("removing %s from cluster %s: %w", b.HDFSDir, b.Clusters[name].Name, removeErr))
		}
	}
	return err
}

func (b *Backend) removeRunFiles(ctx context.Context, cluster string) error {
	files, err := b.NewHDFSClient(cluster).OpenFileSystem()
	if err != nil {
		return err
	}
	defer files.Close()
	if err := files.RemoveAll(b.HDFSDir); err != nil || cluster != config.StorageCluster {
		return err
	}
	client, err := b.ConnectSwift(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	// Mirroring an empty directory deletes the Swift copies.
	if err = files.MkdirAll(b.HDFSDir, 0o755); err == nil {
		_, err = mirror.Mirror{Swift: client, Container: b.MirrorContainer}.SyncDirectory(ctx, files, b.HDFSDir)
	}
	return errors.Join(err, files.RemoveAll(b.HDFSDir))
}

// connectSwift authenticates with the coordinator's credentials.
func (b *Backend) connectSwift(ctx context.Context) (*swift.Client, error) {
	credentials, err := swiftmonitor.LoadCredentials(b.Deployment.Offload)
	if err != nil {
		return nil, err
	}
	return swift.Connect(ctx, credentials, mirror.Timeout)
}

// NewHDFSWriter returns a writer that stores each file's first replica on vm, unless HDFS considers that DataNode overloaded.
func (b *Backend) NewHDFSWriter(cluster, vm string) hdfs.WriteFunc {
	return b.NewHDFSClient(cluster).NewDataNodeWriter(vm)
}

// NewClientCommand returns an unstarted Hadoop or Hive client command.
func (b *Backend) NewClientCommand(ctx context.Context, cluster string, argv ...string) (*exec.Cmd, error) {
	c := b.Clusters[cluster]
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Dir = b.tempDir
	command.Env = append(os.Environ(), c.BuildEnvironment(c.Jobs.HadoopConf, c.User)...)
	if !b.setup.Scheduling.StockJVMs {
		command.Env = append(command.Env, "HADOOP_CLIENT_OPTS="+mapreduce.FastStartupOptions+" "+os.Getenv("HADOOP_CLIENT_OPTS"))
	}
	return command, nil
}
