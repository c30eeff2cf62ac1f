package hdfs

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"heddle/internal/linux/process"
	"heddle/internal/model"
	"heddle/internal/rest"
)

// selectActiveNameNode makes c.web fail over to the active NameNode. Call it before a request that a standby would serve from its own state.
func (c *Client) selectActiveNameNode(ctx context.Context) error {
	if !rest.HasStandbys(c.cluster.WebHDFS) {
		return nil
	}
	return c.getWebHDFS(ctx, "/", "GETFILESTATUS", nil)
}

// ListDataNodes returns the live DataNodes, keyed by host name.
func (c *Client) ListDataNodes(ctx context.Context) (map[string]model.DataNode, error) {
	if err := c.selectActiveNameNode(ctx); err != nil {
		return nil, err
	}
	requestTime := time.Now()
	var reply struct{ Beans []struct{ LiveNodes string } }
	if err := c.web.Get(ctx, "/jmx", url.Values{"get": {"Hadoop:service=NameNode,name=NameNodeInfo::LiveNodes"}}, &reply); err != nil {
		return nil, err
	}
	var live map[string]struct {
		AdminState      string
		Used, Remaining int64
		// LastContact is the time since the last heartbeat, in whole seconds.
		LastContact int64
	}
	if len(reply.Beans) == 0 {
		return nil, errors.New("NameNode JMX response has no LiveNodes attribute")
	}
	if err := json.Unmarshal([]byte(reply.Beans[0].LiveNodes), &live); err != nil {
		return nil, fmt.Errorf("NameNode JMX response has an invalid LiveNodes attribute: %w", err)
	}
	nodes := map[string]model.DataNode{}
	for address, node := range live {
		host, _, _ := net.SplitHostPort(address)
		nodes[host] = model.DataNode{
			UsedBytes: node.Used, RemainingBytes: node.Remaining, InService: node.AdminState == "In Service", Decommissioned: node.AdminState == "Decommissioned",
			LastHeartbeat: requestTime.Add(-time.Duration(node.LastContact+1) * time.Second),
		}
	}
	return nodes, nil
}

// GetState returns the default replication factor and the live DataNodes, which determine whether a DataNode can be decommissioned.
func (c *Client) GetState(ctx context.Context) (*model.HDFS, error) {
	files, err := c.OpenFileSystem()
	if err != nil {
		return nil, err
	}
	defer files.Close()
	defaults, err := files.ServerDefaults()
	nodes, nodesErr := c.ListDataNodes(ctx)
	return &model.HDFS{Replication: defaults.Replication, DataNodes: nodes}, errors.Join(err, nodesErr)
}

// RunFsck runs the equivalent of "hdfs fsck /" on the NameNode, and returns an error unless the status is HEALTHY.
func (c *Client) RunFsck(ctx context.Context) error {
	if err := c.selectActiveNameNode(ctx); err != nil {
		return err
	}
	var report strings.Builder
	err := c.web.SendStream(ctx, http.MethodGet, "/fsck", url.Values{"ugi": {c.cluster.User}, "path": {"/"}}, "", nil, &report)
	if err == nil && !strings.Contains(report.String(), "is HEALTHY") {
		err = fmt.Errorf("fsck status of / is not HEALTHY:\n%s", process.FormatOutputTail([]byte(report.String())))
	}
	return err
}
