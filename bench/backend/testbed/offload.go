package testbed

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"heddle/bench/backend"
	"heddle/bench/experiment"
	"heddle/coordinator/api"
	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/linux/process"
	"heddle/internal/pki"
	"heddle/internal/swift"
)

// CopiesContainer is the Swift container that holds the input of offloaded jobs.
const CopiesContainer = "heddle-copies"

//go:embed s3a.xml
var s3aPom []byte

// withS3A returns the runtime of the storage cluster's containers, with the S3A jars and a separate class archive.
func (j javaRuntime) withS3A() javaRuntime {
	j.extraJarDir = filepath.Join(filepath.Dir(j.jarDir), "s3a-"+computeDigest(s3aPom))
	j.classArchive = filepath.Join(j.extraJarDir, filepath.Base(j.jarDir)+"-"+filepath.Base(j.classArchive))
	return j
}

func (t *Testbed) getJavaRuntime(cluster string) javaRuntime {
	if cluster == config.StorageCluster {
		return t.java.withS3A()
	}
	return t.java
}

func (t *Testbed) loadAllowedCPUs() (err error) {
	if t.allowedCPUs, err = process.GetAllowedCPUs(); err == nil && len(t.allowedCPUs) <= experiment.StorageCores {
		err = fmt.Errorf("storage_yarn requires at least %d CPUs, available %d: %d is reserved for the Swift nodes", experiment.StorageCores+1, len(t.allowedCPUs), experiment.StorageCores)
	}
	return err
}

// formatCPUList returns node's CPU list for taskset. Swift nodes use affinity, because a CPU quota exhausted by batch work would throttle Swift.
func (t *Testbed) formatCPUList(node string) string {
	split := len(t.allowedCPUs) - experiment.StorageCores
	nodeCPUs := t.allowedCPUs[:split]
	if slices.Contains(t.listSwiftNodes(), node) || node == getMasterNode(config.StorageCluster) {
		nodeCPUs = t.allowedCPUs[split:]
	}
	var numbers []string
	for _, cpu := range nodeCPUs {
		numbers = append(numbers, strconv.Itoa(cpu))
	}
	return strings.Join(numbers, ",")
}

// PinToComputeCPUs sets this process's CPU affinity to that of the control node, until release is called.
func (t *Testbed) PinToComputeCPUs() (release func() error, err error) {
	setAffinity := func(cpus string) error {
		return runCommand(exec.Command("taskset", "--all-tasks", "--cpu-list", "--pid", cpus, strconv.Itoa(os.Getpid())), "pinning to CPUs")
	}
	return func() error { return setAffinity(t.formatCPUList(controlNode) + "," + t.formatCPUList(proxyNode)) }, setAffinity(t.formatCPUList(controlNode))
}

// buildStorageOverrides returns the site properties specific to the storage cluster, or none for any other cluster.
func (t *Testbed) buildStorageOverrides(cluster string) (core, yarn, mapred properties) {
	if cluster != config.StorageCluster {
		return nil, nil, nil
	}
	credentials := t.getSwiftCredentials()
	core = properties{
		"fs.s3a.endpoint": t.getBatchProxy().formatURL(), "fs.s3a.endpoint.region": "us-east-1",
		"fs.s3a.path.style.access": "true", "fs.s3a.connection.ssl.enabled": "false",
		"fs.s3a.access.key": credentials.User, "fs.s3a.secret.key": string(credentials.Key),
		"fs.s3a.buffer.dir": t.joinPath("tmp", "s3a"),
		// The default provider chain would also query the cloud instance metadata service.
		"fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
		// The default stream type uses five times the CPU, and a large heap.
		"fs.s3a.input.stream.type": "classic",
	}
	yarn = properties{"yarn.nodemanager.resource.cpu-vcores": strconv.Itoa(experiment.StorageVCores)}
	// The JobHistory directories are under staging-dir, and must not be shared between clusters.
	return core, yarn, properties{"yarn.app.mapreduce.am.staging-dir": "/tmp/hadoop-yarn/storage"}
}

func (t *Testbed) startStorageYARN(ctx context.Context) error {
	const cluster = config.StorageCluster
	t.log.Info("starting YARN on the storage nodes")
	err := t.startJavaDaemon(ctx, "resourcemanager", getMasterNode(cluster), cluster)
	for _, node := range t.Layout.StorageNodes() {
		err = errors.Join(err, t.startJavaDaemon(ctx, "nodemanager", node, cluster))
	}
	if err = errors.Join(err, t.startHistoryServer(ctx, cluster), t.waitForNodeManagers(ctx, cluster)); err != nil {
		return err
	}
	client, err := t.ConnectSwift(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := client.Do(ctx, swift.Request{Method: http.MethodPut, Container: CopiesContainer}); err != nil {
		return err
	}
	return t.ensureClassArchive(ctx, cluster, "s3a://"+CopiesContainer)
}

func (t *Testbed) buildOffloadConfig(policy config.OffloadPolicy) *config.Offload {
	o := &config.Offload{
		OffloadPolicy: policy, Cluster: t.Layout.ClusterNames()[0], ResourceManager: t.Clusters[config.StorageCluster].ResourceManager, Jobs: *t.Clusters[config.StorageCluster].Jobs,
		Container: CopiesContainer, Statsd: fmt.Sprint(controlNode, ":", statsdPort),
	}
	for _, node := range t.Layout.StorageNodes() {
		o.Nodes = append(o.Nodes, config.StorageNode{Name: node, Recon: newObjectServer(node).formatURL(), Agent: node + ":7471", Cgroup: t.getCgroupPath(t.getBatchCgroup(node))})
	}
	return o
}

// resetStorageNodes kills unfinished applications, resets cpu.idle, and starts the agents if policy is "heddle".
// If policy is empty, the batch cgroups get cpu.idle, so that the YARN daemons do not affect Swift's latency.
func (t *Testbed) resetStorageNodes(ctx context.Context, policy string) error {
	needsAgents := policy == config.PolicyHeddle
	client := t.NewYARNClient(config.StorageCluster)
	unfinished, err := client.ListUnfinishedApps(ctx)
	for _, app := range unfinished {
		err = errors.Join(err, client.KillApp(ctx, app.ID))
	}
	credentials, loadErr := pki.LoadTLSConfig(t.joinPath("certificates"), pki.Coordinator)
	err = errors.Join(err, loadErr)
	nodes := t.buildOffloadConfig(config.OffloadPolicy{}).Nodes
	for _, node := range nodes {
		if err = errors.Join(err, t.GetCgroup(t.getBatchCgroup(node.Name)).SetIdle(policy == "")); err == nil && needsAgents {
			err = t.startHeddleDaemon(ctx, "agent", node.Name)
		}
	}
	for _, node := range nodes {
		if queryAgent := agentapi.NewStorageReportFunc(node, credentials, t.Dial); err == nil && needsAgents {
			err = t.waitUntil(ctx, formatProcessName("agent", node.Name), func(ctx context.Context) error {
				_, err := queryAgent(ctx)
				return err
			})
		}
	}
	return err
}

// WaitForOffloadMonitor blocks until the coordinator's offload monitor has a valid sample.
func (t *Testbed) WaitForOffloadMonitor(ctx context.Context) error {
	return t.waitForStatus(ctx, "the offload monitor", func(s api.Status) error { return backend.CheckReady(experiment.Setup{}, s) })
}
