// Package hdfs reads block locations and DataNode state from the NameNode, and opens clients for file I/O.
package hdfs

import (
	"context"
	"net"
	"net/url"
	"path"
	"slices"
	"sync/atomic"
	"time"

	native "github.com/colinmarc/hdfs/v2"

	"heddle/internal/config"
	"heddle/internal/rest"
)

const ioTimeout = 10 * time.Second

// Client calls one NameNode.
type Client struct {
	cluster config.Cluster
	dial    rest.Dial
	web     *rest.Client
	// preferredNameNode is the index of the NameNode address that a new connection tries first.
	preferredNameNode *atomic.Int64
}

// NewClient returns a client for the cluster's NameNode. It connects only when used.
func NewClient(c config.Cluster, dial rest.Dial) *Client {
	return &Client{c, dial, rest.NewClient(c.WebHDFS, dial, nil).WithSigner(c.GetSigner()), new(atomic.Int64)}
}

// WithUser returns a copy of c that sends requests as user.
func (c *Client) WithUser(user string) *Client {
	other := *c
	other.cluster.User = user
	return &other
}

// OpenFileSystem opens an RPC client for file I/O. The caller must close it.
func (c *Client) OpenFileSystem() (*native.Client, error) {
	dial := c.dial
	if dial == nil {
		// Without a timeout, the kernel retries an unreachable host for two minutes.
		dial = (&net.Dialer{Timeout: ioTimeout}).DialContext
	}
	options := native.ClientOptions{
		Addresses: rest.SplitAddresses(c.cluster.NameNode), User: c.cluster.User, NamenodeDialFunc: dial,
		// The library applies a file's deadline only after the DataNode's first response.
		DatanodeDialFunc: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err == nil {
				err = conn.SetDeadline(time.Now().Add(dataNodeTimeout))
			}
			return conn, err
		},
		NamenodeReadTimeout: ioTimeout, NamenodeWriteTimeout: ioTimeout,
	}
	if k := c.cluster.Kerberos; k != nil {
		login, err := k.GetClient()
		if err != nil {
			return nil, err
		}
		options.KerberosClient, options.KerberosServicePrincipleName, options.DataTransferProtection = login, k.NameNode, k.Protection
	}
	if len(options.Addresses) == 1 {
		return native.NewClient(options)
	}
	return c.openActiveNameNode(options)
}

// openActiveNameNode skips an unresponsive NameNode. The library would otherwise time out on it for every new connection.
func (c *Client) openActiveNameNode(options native.ClientOptions) (files *native.Client, err error) {
	addresses, first := options.Addresses, int(c.preferredNameNode.Load())
	for attempt := range addresses {
		i := (first + attempt) % len(addresses)
		options.Addresses = slices.Concat(addresses[i:], addresses[:i])
		if files, err = native.NewClient(options); err == nil {
			if _, err = files.Stat("/"); err == nil {
				c.preferredNameNode.Store(int64(i))
				return files, nil
			}
			_ = files.Close() // err is the error to report.
		}
	}
	return nil, err
}

func (c *Client) getWebHDFS(ctx context.Context, file, op string, reply any) error {
	return c.web.Get(ctx, "/webhdfs/v1"+path.Join("/", file), url.Values{"op": {op}, "user.name": {c.cluster.User}}, reply)
}

// CountLiveDataNodes returns the number of DataNodes that accept writes, which is 0 while the NameNode is in safe mode.
func (c *Client) CountLiveDataNodes(ctx context.Context) (int, error) {
	var reply struct {
		Beans []struct {
			NumLiveDataNodes int
			FSState          string
		}
	}
	err := c.web.Get(ctx, "/jmx", url.Values{"qry": {"Hadoop:service=NameNode,name=FSNamesystemState"}}, &reply)
	if err != nil || len(reply.Beans) == 0 || reply.Beans[0].FSState != "Operational" {
		return 0, err
	}
	return reply.Beans[0].NumLiveDataNodes, nil
}
