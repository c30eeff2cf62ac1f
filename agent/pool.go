package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/jsonfile"
	"heddle/internal/linux/process"
	"heddle/internal/rest"
)

const nodesFormat = 1

// poolController starts and stops the daemons of the host's pool VMs. Membership has no lease, since a node may store the only
// replica of a block. It is persisted before the daemons start, and cleared after they stop.
type poolController struct {
	deployment *config.Deployment
	command    []string
	path       string
	log        logrus.FieldLogger
	// vmLocks has one mutex per pool VM, keyed by name.
	vmLocks map[string]*sync.Mutex

	mu    sync.Mutex
	saved savedNodes
}

type savedNodes struct {
	Format int                      `json:"format"`
	Nodes  map[string]agentapi.Node `json:"nodes"`
}

func newPoolController(d *config.Deployment, host config.Host, log logrus.FieldLogger) *poolController {
	n := &poolController{deployment: d, command: host.NodeCommand, path: filepath.Join(d.StateDir, "nodes-"+host.Name+".json"), log: log, vmLocks: map[string]*sync.Mutex{}}
	for _, vm := range host.VMs {
		if vm.Pool {
			n.vmLocks[vm.Name] = new(sync.Mutex)
		}
	}
	return n
}

func (n *poolController) loadState() error {
	if err := jsonfile.ReadVersionedFile(n.path, nodesFormat, &n.saved); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for vm, node := range n.saved.Nodes {
		if _, listed := n.deployment.FindCluster(node.Cluster); !listed && node.Cluster != "" && n.vmLocks[vm] != nil {
			return fmt.Errorf("%s: VM %s belongs to unknown cluster %s: keep that cluster under clusters until the VM is decommissioned", n.path, vm, node.Cluster)
		}
	}
	return nil
}

// getNode returns the membership of vm, or nil if vm is not a pool VM.
func (n *poolController) getNode(vm string) *agentapi.Node {
	if n.vmLocks[vm] == nil {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return new(n.saved.Nodes[vm])
}

func (n *poolController) saveNode(vm string, node agentapi.Node) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	next := savedNodes{nodesFormat, map[string]agentapi.Node{}}
	maps.Copy(next.Nodes, n.saved.Nodes)
	next.Nodes[vm] = node
	err := jsonfile.WriteFile(n.path, next)
	if err == nil {
		n.saved = next
	}
	return err
}

func (n *poolController) setNode(ctx context.Context, vm string, desired agentapi.Node) error {
	if n.vmLocks[vm] == nil {
		return rest.RequestError{Code: http.StatusNotFound, Reason: fmt.Sprintf("VM %q is not a pool VM of this host", vm)}
	}
	n.vmLocks[vm].Lock()
	defer n.vmLocks[vm].Unlock()
	current := *n.getNode(vm)
	_, listed := n.deployment.FindCluster(desired.Cluster)
	switch {
	case desired == agentapi.Node{} && (current.Decommissioning || current == desired):
		if err := n.controlDaemons(ctx, "stop", vm, current.Cluster, current.Decommissioning, current.RunsDataNode); err != nil {
			return err
		}
		return n.saveNode(vm, desired)
	case current.Cluster != "" && (current.Cluster != desired.Cluster || current.RunsDataNode != desired.RunsDataNode):
		return rest.RequestError{Code: http.StatusConflict, Reason: fmt.Sprintf("VM %s must first be decommissioned from cluster %s", vm, current.Cluster)}
	case !listed:
		return rest.RequestError{Code: http.StatusUnprocessableEntity, Reason: fmt.Sprintf("cluster %q not found in the deployment", desired.Cluster)}
	}
	if err := n.saveNode(vm, desired); err != nil {
		return err
	}
	// A decommissioning DataNode must keep running so that HDFS can replicate its blocks.
	return n.controlDaemons(ctx, "start", vm, desired.Cluster, !desired.Decommissioning, desired.RunsDataNode)
}

func (n *poolController) controlDaemons(ctx context.Context, verb, vm, clusterName string, nodeManager, dataNode bool) (err error) {
	if dataNode {
		err = n.runNodeCommand(ctx, verb, "datanode", vm, clusterName)
	}
	if nodeManager && err == nil {
		err = n.runNodeCommand(ctx, verb, "nodemanager", vm, clusterName)
	}
	return err
}

func (n *poolController) runNodeCommand(ctx context.Context, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, agentapi.NodeCommandTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, n.command[0], slices.Concat(n.command[1:], args)...)
	// A daemon started by the command may inherit its output pipe and keep it open.
	command.WaitDelay = time.Second
	if output, err := command.CombinedOutput(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("node_command %s: %w\n%s", strings.Join(args, " "), err, process.FormatOutputTail(output))
	}
	n.log.Info("ran node_command " + strings.Join(args, " "))
	return nil
}
