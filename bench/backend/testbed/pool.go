package testbed

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"heddle/bench/experiment"
	"heddle/coordinator/api"
	"heddle/internal/config"
	"heddle/internal/model"
)

//go:embed node.sh
var nodeScript []byte

func (t *Testbed) getExcludeFiles(clusterName string) config.Excludes {
	return config.Excludes{YARN: t.joinPath("pool", clusterName+".yarn-excludes"), HDFS: t.joinPath("pool", clusterName+".hdfs-excludes")}
}

// installPool writes the node command that agents use to start daemons on pool VMs, and each cluster's empty exclude files.
func (t *Testbed) installPool() error {
	err := errors.Join(os.Mkdir(t.joinPath("pool"), 0o755), os.WriteFile(t.joinPath("bin", "node"), nodeScript, 0o755))
	for _, name := range t.Layout.ClusterNames() {
		err = errors.Join(err, os.WriteFile(t.getExcludeFiles(name).YARN, nil, 0o644), os.WriteFile(t.getExcludeFiles(name).HDFS, nil, 0o644))
	}
	return err
}

// writeNodeScripts must run after the class archive is built, because the scripts' JVM options refer to it.
func (t *Testbed) writeNodeScripts() (err error) {
	for _, vm := range t.Layout.ListClusterVMs("") {
		for _, name := range t.Layout.ClusterNames() {
			for _, role := range []string{"nodemanager", "datanode"} {
				s := t.buildCgroupJoinScript(vm.Name, name)
				// A pool VM has a separate data directory for each cluster.
				s.addLine("HADOOP_CONF_DIR=%s exec nsenter --net=/run/netns/%[2]s --uts=/run/utsns/%[2]s %s",
					t.joinPath("conf", name), vm.Name, strings.Join(t.buildJavaCommand(role, vm.Name+"-"+name, name), " "))
				err = errors.Join(err, os.WriteFile(t.joinPath("pool", role+"@"+vm.Name+"@"+name), []byte(s.String()), 0o644))
			}
		}
	}
	return err
}

// buildPoolOverrides sets the HDFS decommission check interval to 1 s. The default, 30 s, suits nodes that take hours to drain.
func (t *Testbed) buildPoolOverrides(clusterName string) (hdfs, yarn properties) {
	if t.Layout.PoolVMsPerHost == 0 || clusterName == config.StorageCluster {
		return nil, nil
	}
	return properties{
			"dfs.hosts.exclude": t.getExcludeFiles(clusterName).HDFS, "dfs.heartbeat.interval": "1",
			"dfs.namenode.decommission.interval": "1", "dfs.namenode.redundancy.interval.seconds": "1",
		},
		properties{"yarn.resourcemanager.nodes.exclude-path": t.getExcludeFiles(clusterName).YARN}
}

// distributePoolNodes assigns pool nodes equally, with setup's growth mode, so that every arm has the same initial state.
func (t *Testbed) distributePoolNodes(ctx context.Context, setup experiment.Setup) error {
	staticPolicy := config.Fairshare{Policy: config.PolicyStatic, Interval: time.Second, Threshold: new(0.0), Grow: setup.Fairshare.Grow, MostStoring: setup.Fairshare.MostStoring}
	file := t.joinPath("pool", "heddle.yaml")
	err := errors.Join(t.writeNodeScripts(), config.WriteYAML(file, t.buildDeployment(experiment.Setup{Sharing: config.Sharing{Fairshare: staticPolicy}})))
	if err == nil {
		err = t.StartCoordinator(ctx, "--config", file)
	}
	var members map[string][]api.VMStatus
	if err == nil {
		members, err = t.waitForBalancedPool(ctx)
	}
	for name, nodes := range members {
		expectedDataNodes := 0
		if staticPolicy.Grow == config.GrowTransientCore {
			expectedDataNodes = slices.Min(slices.DeleteFunc([]int{len(nodes), staticPolicy.MostStoring}, func(n int) bool { return n == 0 }))
		}
		if err == nil && expectedDataNodes != len(slices.DeleteFunc(nodes, func(vm api.VMStatus) bool { return !vm.RunsDataNode })) {
			err = t.reassignPoolNodes(ctx, name)
		}
	}
	return errors.Join(err, t.StopCoordinator(ctx, syscall.SIGTERM), os.RemoveAll(t.CoordinatorDir()))
}

// reassignPoolNodes removes all pool nodes from the named cluster and adds them again.
func (t *Testbed) reassignPoolNodes(ctx context.Context, name string) error {
	err := t.SetPoolQuota(ctx, name, model.PoolQuota{MaxNodes: new(0)})
	if err == nil {
		err = t.waitForStatus(ctx, "decommissioning of the pool nodes of cluster "+name, func(s api.Status) error {
			if slices.ContainsFunc(s.VMs, func(vm api.VMStatus) bool { return vm.InPool && vm.Cluster == name }) {
				return fmt.Errorf("cluster %s still has pool nodes assigned after its quota was set to 0 nodes", name)
			}
			return nil
		})
	}
	if err = errors.Join(err, t.SetPoolQuota(ctx, name, model.PoolQuota{})); err == nil {
		_, err = t.waitForBalancedPool(ctx)
	}
	return err
}

func (t *Testbed) waitForBalancedPool(ctx context.Context) (members map[string][]api.VMStatus, err error) {
	err = t.waitForStatus(ctx, "pool node assignment", func(s api.Status) error {
		members = map[string][]api.VMStatus{}
		for _, vm := range s.VMs {
			if !vm.Up {
				return fmt.Errorf("VM %s is not registered with a cluster: membership error %q", vm.Name, vm.MembershipError)
			}
			if vm.RunsDataNode {
				if nodes, err := t.NewHDFSClient(vm.Cluster).ListDataNodes(ctx); !nodes[vm.Name].InService {
					return errors.Join(fmt.Errorf("the DataNode of %s is not in service", vm.Name), err)
				}
			}
			if vm.InPool {
				members[vm.Cluster] = append(members[vm.Cluster], vm)
			}
		}
		var sizes []int
		for _, clusterStatus := range s.Fairshare.Clusters {
			sizes = append(sizes, clusterStatus.VCPUs)
		}
		if len(sizes) == 0 || len(members) > 0 && slices.Max(sizes)-slices.Min(sizes) > t.Layout.VCPUs {
			return fmt.Errorf("cluster vCPU counts are %v, expected a difference of at most %d", sizes, t.Layout.VCPUs)
		}
		return nil
	})
	return members, err
}
