package testbed

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"heddle/bench/backend"
	"heddle/bench/experiment"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/pki"
	"heddle/internal/swift"
)

// initEnvironment requires t.Layout and t.java.
func (t *Testbed) initEnvironment() {
	t.Environment = backend.Environment{
		Clusters: map[string]config.Cluster{}, HistoryClients: map[string]*yarn.HistoryClient{}, Dial: t.NewNodeDialer(controlNode), StatusIdentity: pki.Operator,
		HDFSDir: "/heddle", MirrorContainer: CopiesContainer, CoordinatorLogPath: t.joinPath("logs", formatProcessName("coordinator", controlNode)+".log"),
	}
	t.ConnectSwift = func(ctx context.Context) (*swift.Client, error) {
		return swift.ConnectWithDialer(ctx, t.Dial, t.getSwiftCredentials(), 30*time.Second)
	}
	for _, name := range t.Layout.YARNClusters() {
		t.Clusters[name] = t.buildClusterConfig(name)
		t.HistoryClients[name] = yarn.NewHistoryClient("http://"+getMasterNode(name)+":19888", t.Dial, nil)
	}
	t.Deployment = new(t.buildDeployment(experiment.Setup{}))
}

func (t *Testbed) buildClusterConfig(name string) config.Cluster {
	formatAddresses := func(cluster, format string) string {
		var endpoints []string
		for _, master := range t.ListMasterNodes(cluster) {
			endpoints = append(endpoints, fmt.Sprintf(format, master))
		}
		return strings.Join(endpoints, ",")
	}
	hdfsCluster, java := t.getHDFSCluster(name), t.getJavaRuntime(name)
	return config.Cluster{
		Name: name, User: "root", NameNode: formatAddresses(hdfsCluster, "%s:8020"),
		ResourceManager: formatAddresses(name, "http://%s:8088"), WebHDFS: formatAddresses(hdfsCluster, "http://%s:9870"),
		Jobs: &config.Jobs{
			HadoopHome: t.dir, HadoopConf: t.joinPath("conf", name), Hive: t.joinPath("bin", "hive"), Program: t.ExecutablePath(),
			ClassArchive: java.classArchive, ClassArchiveJars: java.buildClasspath(),
		},
	}
}

// NewClientCommand returns a Hadoop or Hive command that runs on the control node.
func (t *Testbed) NewClientCommand(ctx context.Context, cluster string, argv ...string) (*exec.Cmd, error) {
	return t.BuildCommand(ctx, controlNode, cluster, argv...)
}

// NewHDFSWriter returns a writer that connects from vm, because HDFS places the first replica on the client's node.
func (t *Testbed) NewHDFSWriter(cluster, vm string) hdfs.WriteFunc {
	return hdfs.NewClient(t.Clusters[cluster], t.NewNodeDialer(vm)).CreateFile
}
