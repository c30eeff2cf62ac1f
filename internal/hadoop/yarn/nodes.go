package yarn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"heddle/internal/model"
	"heddle/internal/wait"
)

// maxOvercommitTimeoutMillis is the overCommitTimeout of every resize. The documented value -1 does not clear an
// earlier deadline, so containers on a node resized below its usage would be killed.
// The maximum timeout replaces that deadline with one 24 days ahead.
const maxOvercommitTimeoutMillis = math.MaxInt32

const (
	resizeTimeout = 2 * time.Second
	// Up to maxIndividualNodeReads nodes, one request per node is faster than listing a large cluster.
	maxIndividualNodeReads = 20
)

// Node is the scheduler's view of a NodeManager.
type Node struct {
	ID   string
	Host string
	Size model.Resources
	Used model.Resources
	// Total is the ResourceManager's totalResource. It is updated before Size, and atomically.
	Total model.Resources
	// Partition is the node label, or empty for the default partition.
	Partition string
	// OtherResourceType names a nonzero resource type other than memory and vcores. ResizeNode would set all such types to zero.
	OtherResourceType string
}

type nodeReply struct {
	ID                string
	NodeHostName      string
	LastHealthUpdate  int64
	UsedResource      listedResource
	AvailableResource listedResource
	TotalResource     struct {
		resource
		Details orEmpty[struct {
			Types jsonList[struct {
				Name  string
				Value quotableInt
			}] `json:"resourceInformation"`
		}] `json:"resourceInformations"`
	}
	State      string
	NodeLabels jsonList[string]
}

// toNode computes Size as used plus available, because TotalResource is updated before the scheduler applies a resize.
func (n nodeReply) toNode() Node {
	used := n.UsedResource.toResources()
	node := Node{ID: n.ID, Host: n.NodeHostName, Used: used, Size: used.AddContainers(n.AvailableResource.toResources(), 1), Total: n.TotalResource.toResources(), Partition: cmp.Or(n.NodeLabels...)}
	if n.State == "UNHEALTHY" {
		node.Size = node.Total // The scheduler does not track unhealthy nodes.
	}
	for _, other := range n.TotalResource.Details.value.Types {
		if other.Value > 0 && other.Name != "memory-mb" && other.Name != "vcores" {
			node.OtherResourceType = other.Name
		}
	}
	return node
}

// HasUsage is false for a node that was listed during a resize, when the scheduler briefly does not track it.
func (n Node) HasUsage() bool { return n.Size != model.Resources{} }

// ListRunningNodes returns the running NodeManagers, keyed by host name.
func (c *Client) ListRunningNodes(ctx context.Context) (map[string]Node, error) {
	return c.ListNodesInStates(ctx, "RUNNING")
}

// ListNodesInStates returns the NodeManagers whose state is in the comma-separated list states, keyed by host name.
func (c *Client) ListNodesInStates(ctx context.Context, states string) (map[string]Node, error) {
	var reply struct {
		Nodes orEmpty[struct{ Node jsonList[nodeReply] }]
	}
	if err := c.api.Get(ctx, "/ws/v1/cluster/nodes", c.buildQuery("states", states), &reply); err != nil {
		return nil, err
	}
	// A NodeManager that restarts on another port is listed twice for ten minutes.
	slices.SortFunc(reply.Nodes.value.Node, func(a, b nodeReply) int { return cmp.Compare(a.LastHealthUpdate, b.LastHealthUpdate) })
	nodes := map[string]Node{}
	for _, node := range reply.Nodes.value.Node {
		nodes[node.NodeHostName] = node.toNode()
	}
	return nodes, nil
}

// GetNode returns the NodeManager with the given node id.
func (c *Client) GetNode(ctx context.Context, id string) (Node, error) {
	var reply struct{ Node nodeReply }
	err := c.api.Get(ctx, "/ws/v1/cluster/nodes/"+id, c.buildQuery(), &reply)
	return reply.Node.toNode(), err
}

// ResizeNode requests a new size for node id without killing containers. The scheduler applies requests asynchronously, in order.
func (c *Client) ResizeNode(ctx context.Context, id string, size model.Resources) error {
	body := map[string]any{"resource": resource{size.MemoryMB, size.VCores}, "overCommitTimeout": maxOvercommitTimeoutMillis}
	return c.api.Do(ctx, http.MethodPost, "/ws/v1/cluster/nodes/"+id+"/resource", c.buildQuery(), body, nil)
}

// waitForNodeSize polls node id until the scheduler reports size, for at most resizeTimeout.
func (c *Client) waitForNodeSize(ctx context.Context, id string, size model.Resources) error {
	return wait.Until(ctx, resizeTimeout, 5*time.Millisecond, func(ctx context.Context) error {
		node, err := c.GetNode(ctx, id)
		if err != nil {
			return wait.MarkPermanent(err)
		}
		if node.Size != size {
			return fmt.Errorf("node %s has size %v, expected %v", id, node.Size, size)
		}
		return nil
	})
}

// WaitForNodeSizes is waitForNodeSize for sizes keyed by node ID. Above maxIndividualNodeReads nodes, it polls the node list.
func (c *Client) WaitForNodeSizes(ctx context.Context, sizes map[string]model.Resources) error {
	if len(sizes) <= maxIndividualNodeReads {
		for id, size := range sizes {
			if err := c.waitForNodeSize(ctx, id, size); err != nil {
				return err
			}
		}
		return nil
	}
	return wait.Until(ctx, resizeTimeout, 50*time.Millisecond, func(ctx context.Context) error {
		nodes, err := c.ListRunningNodes(ctx)
		if err != nil {
			return wait.MarkPermanent(err)
		}
		for _, node := range nodes {
			if size, awaited := sizes[node.ID]; awaited && node.Size != size {
				return fmt.Errorf("node %s has size %v, expected %v", node.ID, node.Size, size)
			}
		}
		return nil
	})
}

// RestoreNodeSizes resizes NodeManagers to sizes, keyed by host name. If MemoryMB is 0 it sets only vcores, and only if resizing is enabled. It skips
// nodes with an OtherResourceType. An unlisted host is an error unless it is in transient, because it may re-register with its previous size.
func (c *Client) RestoreNodeSizes(ctx context.Context, sizes map[string]model.Resources, transient ...string) error {
	nodes, err := c.ListNodesInStates(ctx, "RUNNING,UNHEALTHY")
	if err != nil {
		return err
	}
	getSettings := sync.OnceValues(func() (SchedulerSettings, error) { return c.GetSchedulerSettings(ctx, nodes) })
	for host, size := range sizes {
		node, listed := nodes[host]
		if !listed && !slices.Contains(transient, host) {
			err = errors.Join(err, fmt.Errorf("the ResourceManager lists no running NodeManager on %s", host))
		}
		vcoresOnly := size.MemoryMB == 0
		size.MemoryMB = cmp.Or(size.MemoryMB, node.Total.MemoryMB)
		if !listed || node.Total == size || node.OtherResourceType != "" {
			continue
		}
		if vcoresOnly {
			settings, settingsErr := getSettings()
			c.settingsFailures.LogFirstError(c.Log, settingsErr, "cannot read the scheduler settings; assuming that resizing is enabled")
			if settingsErr == nil && settings.ResizeDisabledReason() != "" {
				continue
			}
		}
		resizeErr := c.ResizeNode(ctx, node.ID, size)
		if resizeErr == nil {
			resizeErr = c.waitForNodeSize(ctx, node.ID, size)
		}
		err = errors.Join(err, resizeErr)
	}
	return err
}
