package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	native "github.com/colinmarc/hdfs/v2"

	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/job"
)

const (
	// maxUnsharedChecks is the number of concurrent path checks above which jobs share NameNode requests.
	maxUnsharedChecks = 2
	// maxListedEntries is the largest directory size for which one listing is faster than one stat per name.
	maxListedEntries = 500
)

// CheckPaths returns an error if spec.Output exists or an element of spec.Inputs does not.
func (c *Cluster) CheckPaths(spec job.Spec) error {
	return c.withHDFSClient(spec.User, func(hdfsClient *native.Client) error { return checkPaths(hdfsClient, spec) })
}

// PrecheckPaths returns only permanent errors. If HDFS is unavailable, the job is accepted and its paths are checked when it starts.
func (c *Cluster) PrecheckPaths(spec job.Spec) error {
	if spec.Output == "" {
		return nil
	}
	defer c.activeCheckCount.Add(-1)
	if c.activeCheckCount.Add(1) > maxUnsharedChecks && !job.IsURI(spec.Output) {
		// A shared listing may be stale, so it can only accept a job: a rejection requires a new stat.
		if listing, err := c.getSharedListing(spec); err == nil {
			if listing.listed && !slices.Contains(listing.names, path.Base(spec.Output)) {
				return nil
			}
			spec.Inputs = nil
		}
	}
	err := c.readWithPooledClient(spec.User, func(hdfsClient *native.Client) error { return checkPaths(hdfsClient, spec) })
	if err == nil || IsPermanent(err) {
		return err
	}
	c.log.WithError(err).Warnf("cluster %s: deferring the path check for output %s until the job starts", c.Name, spec.Output)
	return nil
}

type dirListing struct {
	listed bool
	names  []string
}

// getSharedListing checks spec.Inputs and lists the parent of spec.Output. Concurrent identical calls share one result.
func (c *Cluster) getSharedListing(spec job.Spec) (dirListing, error) {
	parent := path.Dir(spec.Output)
	listing, err, _ := c.listingGroup.Do(fmt.Sprintf("%q %q %q", spec.User, parent, spec.Inputs), func() (any, error) {
		var listing dirListing
		err := c.readWithPooledClient(spec.User, func(hdfsClient *native.Client) (err error) {
			if err = mapreduce.CheckInputs(hdfsClient, spec.Inputs); err == nil {
				listing, err = listDirectory(hdfsClient, parent)
			}
			return err
		})
		return listing, err
	})
	return listing.(dirListing), err
}

func listDirectory(hdfsClient *native.Client, parent string) (dirListing, error) {
	dir, err := hdfsClient.Open(parent)
	if errors.Is(err, fs.ErrNotExist) {
		return dirListing{listed: true}, nil
	}
	if err != nil || !dir.Stat().IsDir() || dir.Stat().Sys().(*native.FileStatus).GetChildrenNum() > maxListedEntries {
		return dirListing{}, err
	}
	names, err := dir.Readdirnames(0)
	return dirListing{true, names}, err
}

func checkPaths(hdfsClient *native.Client, spec job.Spec) error {
	if !job.IsURI(spec.Output) {
		if _, err := hdfsClient.Stat(spec.Output); err == nil {
			return mapreduce.PermanentErrorf("output %s already exists: remove it, or specify another directory", spec.Output)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return mapreduce.CheckInputs(hdfsClient, spec.Inputs)
}

// maxIdleConnections is the connection pool size per NameNode.
const maxIdleConnections = 64

type hdfsConnection struct {
	user   string
	client *native.Client
}

// readWithPooledClient calls read with a pooled connection, and retries on a new connection after a transient error.
func (c *Cluster) readWithPooledClient(user string, read func(*native.Client) error) error {
	select {
	case connection := <-c.idleConnections:
		if connection.user != user {
			_ = connection.client.Close() // Read-only, so a Close error loses no data.
		} else if err := c.readAndRelease(connection, read); err == nil || IsPermanent(err) {
			return err
		}
	default:
	}
	hdfsClient, err := c.hdfs.WithUser(user).OpenFileSystem()
	if err != nil {
		return err
	}
	return c.readAndRelease(hdfsConnection{user, hdfsClient}, read)
}

// readAndRelease calls read, then returns connection to the pool. It closes it after a transient error or if the pool is full.
func (c *Cluster) readAndRelease(connection hdfsConnection, read func(*native.Client) error) error {
	err := read(connection.client)
	if err == nil || IsPermanent(err) {
		select {
		case c.idleConnections <- connection:
			return err
		default:
		}
	}
	_ = connection.client.Close() // Read-only, so a Close error loses no data.
	return err
}

// CloseConnections closes the idle HDFS connections.
func (c *Cluster) CloseConnections() {
	for {
		select {
		case connection := <-c.idleConnections:
			_ = connection.client.Close() // Read-only, so a Close error loses no data.
		default:
			return
		}
	}
}
