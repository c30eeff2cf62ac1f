package runner

import (
	"cmp"
	"fmt"
	"strings"
	"sync/atomic"

	native "github.com/colinmarc/hdfs/v2"
	"github.com/sirupsen/logrus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/job"
	"heddle/internal/rest"
)

// Placer controls the placement of the applications that the queue submits.
type Placer interface {
	// AnnounceApp registers app before its submission. The channel is closed once the nodes are cordoned,
	// or once placement has been left to YARN.
	AnnounceApp(cluster, tag string, app job.Application) <-chan struct{}
	// WithdrawApp unregisters application appID.
	WithdrawApp(cluster, appID string)
}

// Cluster holds the clients and concurrency limits that the jobs of one cluster share.
type Cluster struct {
	config.Cluster
	// FileSystem is the URI of the cluster's HDFS.
	FileSystem string

	planner mapreduce.Planner
	yarn    *yarn.Client
	hdfs    *hdfs.Client
	// history is nil if the site configuration has no JobHistory server.
	history                           *yarn.HistoryClient
	watcher                           appWatcher
	idleConnections                   chan hdfsConnection
	placer                            Placer
	driverSemaphore, listingSemaphore *semaphore.Weighted
	stagingPermits                    stagingSemaphore
	log                               logrus.FieldLogger
	// activeCheckCount is the number of path checks in progress.
	activeCheckCount atomic.Int64
	listingGroup     singleflight.Group
}

// NewCluster reads the site files of settings, and opens no connection. If placer is nil, YARN alone places applications.
func NewCluster(d *config.Deployment, settings config.Cluster, placer Placer, log logrus.FieldLogger) (*Cluster, error) {
	site, err := mapreduce.ReadSite(settings.Jobs.HadoopConf)
	if err != nil {
		return nil, fmt.Errorf("%w: correct jobs.hadoop_conf", err)
	}
	c := &Cluster{
		Cluster: settings, FileSystem: "hdfs://" + settings.NameNode, placer: cmp.Or[Placer](placer, noopPlacer{}), log: log,
		planner: mapreduce.Planner{Site: site, Settings: *settings.Jobs, Topology: mapreduce.NewTopology(d)},
		yarn:    yarn.NewClient(settings, nil), history: site.NewHistoryClient(settings.GetSigner()),
		hdfs: hdfs.NewClient(settings, nil), idleConnections: make(chan hdfsConnection, maxIdleConnections),
		driverSemaphore: semaphore.NewWeighted(int64(settings.Jobs.MaxDrivers)), listingSemaphore: semaphore.NewWeighted(maxConcurrentListings),
		stagingPermits: make(stagingSemaphore, maxConcurrentStaging),
	}
	// Prefer fs.defaultFS: Hadoop treats two different URIs for one NameNode as different file systems.
	if defaultFS := strings.TrimRight(site.GetString("fs.defaultFS", ""), "/"); strings.HasPrefix(defaultFS, "hdfs://") {
		c.FileSystem = defaultFS
	} else if rest.HasStandbys(c.NameNode) {
		return nil, fmt.Errorf("%s: fs.defaultFS must be the HDFS nameservice URI when there are multiple NameNodes, got %.80q", c.Jobs.HadoopConf, defaultFS)
	}
	c.StagingDir = site.GetString("yarn.app.mapreduce.am.staging-dir", c.StagingDir)
	return c, nil
}

func (c *Cluster) withHDFSClient(user string, fn func(*native.Client) error) error {
	hdfsClient, err := c.hdfs.WithUser(user).OpenFileSystem()
	if err != nil {
		return err
	}
	defer hdfsClient.Close()
	return fn(hdfsClient)
}

type noopPlacer struct{}

func (noopPlacer) AnnounceApp(string, string, job.Application) <-chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}

func (noopPlacer) WithdrawApp(string, string) {}
