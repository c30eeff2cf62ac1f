package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"heddle/bench/experiment"
	"heddle/internal/config"
	"heddle/internal/wait"
)

// rmStartupDelay delays submissions after a ResourceManager restart: a job submitted immediately has been observed to hang.
const rmStartupDelay = 3 * time.Second

var mainClasses = map[string]string{
	"namenode":        "org.apache.hadoop.hdfs.server.namenode.NameNode",
	"datanode":        "org.apache.hadoop.hdfs.server.datanode.DataNode",
	"resourcemanager": "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager",
	"nodemanager":     "org.apache.hadoop.yarn.server.nodemanager.NodeManager",
	"history":         "org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer",
}

// JavaVersion returns the Java version of the daemons and tasks.
func (t *Testbed) JavaVersion() string { return t.java.version }

func (t *Testbed) getStateStorePath(cluster string) string {
	return t.joinPath("nodes", getMasterNode(cluster), "yarn-state")
}

func (t *Testbed) buildJavaCommand(role, node, cluster string, args ...string) []string {
	argv := append([]string{t.java.getExecutable()}, strings.Fields(t.java.buildStartupOptions()+t.buildJVMOptions(node, cluster, formatProcessName(role, node)))...)
	if HadoopVersion != latestHadoopVersion {
		argv = append(argv, addOpensJavaLangOption)
	}
	argv = append(argv, "-cp", t.java.buildClasspath()+":"+t.joinPath("conf", cluster), mainClasses[role])
	return append(argv, args...)
}

func (t *Testbed) startJavaDaemon(ctx context.Context, role, node, cluster string) error {
	return t.startDaemon(ctx, role, node, cluster, t.buildJavaCommand(role, node, cluster)...)
}

func (t *Testbed) startHadoop(ctx context.Context) error {
	t.log.Infof("starting Hadoop %s", HadoopVersion)
	for _, cluster := range t.Layout.ClusterNames() {
		master := getMasterNode(cluster)
		format := t.buildNodeCommand(ctx, master, cluster, t.buildJavaCommand("namenode", master, cluster, "-format", "-nonInteractive")...)
		if err := runCommand(format, "formatting HDFS"); err != nil {
			return err
		}
		var err error
		for _, node := range t.ListMasterNodes(cluster)[1:] {
			err = os.CopyFS(t.joinPath("nodes", node), os.DirFS(t.joinPath("nodes", master)))
		}
		for _, node := range t.ListMasterNodes(cluster) {
			err = errors.Join(err, t.startJavaDaemon(ctx, "namenode", node, cluster), t.startJavaDaemon(ctx, "resourcemanager", node, cluster))
		}
		for _, vm := range t.Layout.ListClusterVMs(cluster) {
			err = errors.Join(err, t.startJavaDaemon(ctx, "datanode", vm.Name, cluster), t.startJavaDaemon(ctx, "nodemanager", vm.Name, cluster))
		}
		if err != nil {
			return err
		}
	}
	for _, cluster := range t.Layout.ClusterNames() {
		if err := errors.Join(t.TransitionToActive(ctx, "namenode", getMasterNode(cluster), cluster), t.TransitionToActive(ctx, "resourcemanager", getMasterNode(cluster), cluster)); err != nil {
			return err
		}
		hdfsClient := t.NewHDFSClient(cluster)
		err := t.waitUntil(ctx, "the DataNodes", func(ctx context.Context) error {
			live, err := hdfsClient.CountLiveDataNodes(ctx)
			return t.checkWorkerCount(cluster, live, err)
		})
		if err == nil {
			err = t.startHistoryServer(ctx, cluster)
		}
		if err != nil {
			return err
		}
	}
	return t.waitForNodeManagers(ctx, t.Layout.ClusterNames()...)
}

func (t *Testbed) startHistoryServer(ctx context.Context, cluster string) error {
	if err := t.startJavaDaemon(ctx, "history", getMasterNode(cluster), cluster); err != nil {
		return err
	}
	return t.waitUntil(ctx, "the JobHistory server", t.HistoryClients[cluster].Ping)
}

func (t *Testbed) checkWorkerCount(cluster string, registeredCount int, err error) error {
	expected := t.Layout.StorageNodeCount
	if cluster != config.StorageCluster {
		expected = len(t.Layout.ListClusterVMs(cluster))
	}
	if err == nil && registeredCount < expected {
		return fmt.Errorf("cluster %s has %d registered workers, expected %d", cluster, registeredCount, expected)
	}
	return err
}

func (t *Testbed) waitForNodeManagers(ctx context.Context, clusters ...string) error {
	for _, cluster := range clusters {
		client := t.NewYARNClient(cluster)
		err := t.waitUntil(ctx, "the NodeManagers", func(ctx context.Context) error {
			nodes, err := client.ListRunningNodes(ctx)
			return t.checkWorkerCount(cluster, len(nodes), err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// RestartResourceManagers kills and restarts the compute clusters' ResourceManagers, and waits for every NodeManager to register.
// If clearState is set, it deletes their state stores, so no application is recovered.
func (t *Testbed) RestartResourceManagers(ctx context.Context, clearState bool) error {
	for _, cluster := range t.Layout.ClusterNames() {
		var err error
		for _, node := range t.ListMasterNodes(cluster) {
			err = errors.Join(err, t.StopDaemon(ctx, "resourcemanager", node, syscall.SIGKILL))
		}
		if err == nil && clearState {
			err = os.RemoveAll(t.getStateStorePath(cluster))
		}
		for _, node := range t.ListMasterNodes(cluster) {
			if err == nil {
				err = t.startJavaDaemon(ctx, "resourcemanager", node, cluster)
			}
		}
		if err == nil {
			err = t.TransitionToActive(ctx, "resourcemanager", getMasterNode(cluster), cluster)
		}
		if err != nil {
			return err
		}
	}
	if err := t.waitForNodeManagers(ctx, t.Layout.ClusterNames()...); err != nil {
		return err
	}
	return wait.Sleep(ctx, rmStartupDelay)
}

// RestartNodeManagers kills the compute clusters' NodeManagers and starts them with the settings in scheduling.
// It does not wait for them to register: call ApplySetup next, which restarts only the ResourceManagers.
func (t *Testbed) RestartNodeManagers(ctx context.Context, scheduling experiment.Scheduling) error {
	err := t.writeSiteFiles(scheduling)
	for _, cluster := range t.Layout.ClusterNames() {
		for _, vm := range t.Layout.ListClusterVMs(cluster) {
			err = errors.Join(err, t.StopDaemon(ctx, "nodemanager", vm.Name, syscall.SIGKILL), t.startJavaDaemon(ctx, "nodemanager", vm.Name, cluster))
		}
	}
	return err
}

// TransitionToActive activates role (namenode or resourcemanager) on node if Layout.Standbys is set. Its peer must not be active.
func (t *Testbed) TransitionToActive(ctx context.Context, role, node, cluster string) error {
	if !t.Layout.Standbys {
		return nil
	}
	admin := map[string][]string{"namenode": {"hdfs", "haadmin"}, "resourcemanager": {"yarn", "rmadmin"}}[role]
	port := map[string]string{"namenode": ":8020", "resourcemanager": ":8033"}[role]
	return t.waitUntil(ctx, formatProcessName(role, node)+" to become active", func(ctx context.Context) error {
		conn, err := t.Dial(ctx, "tcp", node+port)
		if err != nil {
			return err
		}
		defer conn.Close()
		return runCommand(t.buildNodeCommand(ctx, controlNode, cluster, append(admin, "-transitionToActive", "--forceactive", node)...), "activating "+node)
	})
}
