package nodepool

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/wait"
)

const (
	pollInterval = 250 * time.Millisecond
	startTimeout = 5 * time.Minute
	// excludeTimeout is how long the ResourceManager or NameNode may take to apply its exclude file.
	excludeTimeout = 30 * time.Second
	// gracePeriodSeconds is YARN's default graceful decommission timeout.
	gracePeriodSeconds = "3600"
	// drainTimeout bounds one attempt. The node continues to drain, and the caller retries.
	drainTimeout = 2 * time.Hour
)

// cluster manages node membership in one ResourceManager and NameNode. Every step is idempotent, so an interrupted operation can be retried.
type cluster struct {
	name                       string
	yarn                       *yarn.Client
	hdfs                       *hdfs.Client
	yarnExcludes, hdfsExcludes *excludeFile
}

func newCluster(c config.Cluster, shrinkMode string) *cluster {
	gracePeriod := gracePeriodSeconds
	if shrinkMode == config.ShrinkPreemptive {
		gracePeriod = "0"
	}
	return &cluster{
		name: c.Name, yarn: yarn.NewClient(c, nil), hdfs: hdfs.NewClient(c, nil),
		yarnExcludes: &excludeFile{path: c.Excludes.YARN, cluster: c, refreshCommand: []string{"yarn", "rmadmin", "-refreshNodes", "-g", gracePeriod, "-server"}},
		hdfsExcludes: &excludeFile{path: c.Excludes.HDFS, cluster: c, refreshCommand: []string{"hdfs", "dfsadmin", "-refreshNodes"}},
	}
}

// addNode starts the daemons of vm and blocks until they are in service.
func (c *cluster) addNode(ctx context.Context, agent *agentapi.Client, vm string, runsDataNode bool) error {
	// Remove the exclusion first: the ResourceManager shuts down an excluded NodeManager.
	if err := c.yarnExcludes.setExcluded(ctx, vm, false); err != nil {
		return err
	}
	if err := agent.SetNode(ctx, vm, agentapi.Node{Cluster: c.name, RunsDataNode: runsDataNode}); err != nil {
		return err
	}
	if runsDataNode {
		startTime := time.Now()
		// Wait for a new heartbeat: a stopped DataNode is reported live for 10 minutes, and recommissioning it then would count its stale replicas and delete valid ones.
		err := wait.Until(ctx, startTimeout, pollInterval, func(ctx context.Context) error {
			nodes, err := c.hdfs.ListDataNodes(ctx)
			if node, live := nodes[vm]; err == nil && (!live || !node.LastHeartbeat.After(startTime)) {
				return fmt.Errorf("NameNode has received no heartbeat from DataNode %s since it was started", vm)
			}
			return err
		})
		if err == nil {
			err = c.hdfsExcludes.setExcluded(ctx, vm, false)
		}
		if err != nil {
			return err
		}
	}
	return c.waitForYARNState(ctx, startTimeout, vm, "RUNNING", true)
}

// removeNode decommissions vm from YARN and HDFS, then stops its daemons. Its DataNode stays in the exclude file.
func (c *cluster) removeNode(ctx context.Context, agent *agentapi.Client, vm string, runsDataNode bool) error {
	if err := agent.SetNode(ctx, vm, agentapi.Node{Cluster: c.name, RunsDataNode: runsDataNode, Decommissioning: true}); err != nil {
		return err
	}
	group, drainCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.decommissionNodeManager(drainCtx, vm) })
	if runsDataNode {
		group.Go(func() error { return c.decommissionDataNode(drainCtx, vm) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return agent.SetNode(ctx, vm, agentapi.Node{})
}

func (c *cluster) waitForYARNState(ctx context.Context, timeout time.Duration, vm, states string, expected bool) error {
	return wait.Until(ctx, timeout, pollInterval, func(ctx context.Context) error {
		nodes, err := c.yarn.ListNodesInStates(ctx, states)
		if _, actual := nodes[vm]; err == nil && actual != expected {
			return fmt.Errorf("node %s: presence in the ResourceManager's node list for states %s is %t, expected %t", vm, states, actual, expected)
		}
		return err
	})
}

func (c *cluster) decommissionNodeManager(ctx context.Context, vm string) error {
	if err := c.yarnExcludes.setExcluded(ctx, vm, true); err != nil {
		return err
	}
	if err := c.waitForYARNState(ctx, excludeTimeout, vm, "RUNNING", false); err != nil {
		return fmt.Errorf("%w: set yarn.resourcemanager.nodes.exclude-path to %s", err, c.yarnExcludes.path)
	}
	return c.waitForYARNState(ctx, drainTimeout, vm, "RUNNING,DECOMMISSIONING", false)
}

func (c *cluster) decommissionDataNode(ctx context.Context, vm string) error {
	if err := c.hdfsExcludes.setExcluded(ctx, vm, true); err != nil {
		return err
	}
	refreshTime := time.Now()
	return wait.Until(ctx, drainTimeout, pollInterval, func(ctx context.Context) error {
		nodes, err := c.hdfs.ListDataNodes(ctx)
		switch node := nodes[vm]; {
		case err != nil || node.Decommissioned:
			return err
		case time.Since(node.LastHeartbeat) > excludeTimeout && time.Since(refreshTime) > excludeTimeout:
			// The next attempt restarts the DataNode.
			return wait.MarkPermanent(fmt.Errorf("DataNode %s sent no heartbeat within %s", vm, excludeTimeout))
		case node.InService && time.Since(refreshTime) > excludeTimeout:
			return wait.MarkPermanent(fmt.Errorf("DataNode %s is still in service after -refreshNodes: set dfs.hosts.exclude to %s", vm, c.hdfsExcludes.path))
		}
		return fmt.Errorf("DataNode %s is still replicating its blocks", vm)
	})
}
