package observer

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"heddle/coordinator/api"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/model"
)

const (
	// maxSplitReaders limits concurrent split reads per NameNode.
	maxSplitReaders = 4
	// limitsMaxAge is the cache lifetime of the scheduler limits, so that a queue refresh is detected.
	limitsMaxAge = time.Minute
)

// NameNode is the subset of hdfs.Client that the coordinator uses.
type NameNode interface {
	ReadSplits(user, jobID string) ([]model.Split, error)
	GetState(ctx context.Context) (*model.HDFS, error)
	AddBlocksByHost(ctx context.Context, blocksByHost map[string][]hdfs.Block, root string, hosts []string) error
}

// Cluster holds the clients and last observed state of one Hadoop cluster.
type Cluster struct {
	*yarn.Client
	Name             string
	HDFS             NameNode
	announced        *AnnouncedApps
	dryRun           bool
	hasOtherClusters bool
	// gatePolicy is empty unless a policy needs the gate.
	gatePolicy string

	// limits was read at limitsTime from the ResourceManager at activeAddress.
	limitsTime         time.Time
	limits             *yarn.SchedulerSettings
	activeAddress      string
	nodes              map[string]yarn.Node
	apps               []model.App
	splits             map[string]*atomic.Pointer[[]model.Split]
	splitReadSemaphore chan struct{}
	// resizeDisabledReason keeps its value when reading limits fails.
	resizeDisabledReason string
	wasResized           atomic.Bool
	// backoffStart is the time of the last timeout or, for a suspended cluster, the last error.
	backoffStart time.Time
	details      atomic.Pointer[clusterDetails]
}

func newCluster(d *config.Deployment, settings config.Cluster, announced *AnnouncedApps, dryRun bool, log logrus.FieldLogger) *Cluster {
	c := &Cluster{
		Name: settings.Name, Client: yarn.NewClient(settings, nil), HDFS: hdfs.NewClient(settings, nil), announced: announced,
		dryRun: dryRun, hasOtherClusters: len(d.Clusters) > 1, gatePolicy: d.GatePolicy(), splitReadSemaphore: make(chan struct{}, maxSplitReaders),
	}
	c.Log = log
	if c.gatePolicy == "" {
		c.resizeDisabledReason = "the ResourceManager's /conf has not been read"
	}
	return c
}

// GetNodeID returns the ID of the NodeManager of vm in the last snapshot.
func (c *Cluster) GetNodeID(vm string) string { return c.nodes[vm].ID }

// ResizeNode is yarn.Client.ResizeNode, and sets wasResized.
func (c *Cluster) ResizeNode(ctx context.Context, id string, size model.Resources) error {
	c.wasResized.Store(true)
	return c.Client.ResizeNode(ctx, id, size)
}

// BoostPriority raises app to the cluster's maximum priority.
func (c *Cluster) BoostPriority(ctx context.Context, app model.App) error {
	return c.Client.BoostPriority(ctx, app, *c.limits)
}

func (c *Cluster) refreshState(ctx context.Context) (err error) {
	c.apps = nil
	defer func() {
		if err != nil {
			c.limits = nil // The ResourceManager may restart with a different configuration.
		}
	}()
	// Read requests before nodes, so that a container allocated in between appears in both and its node is not shrunk.
	apps, appsErr := c.ListApps(ctx, len(c.nodes))
	// Read nodes before validating limits, so that base sizes can be restored even if the configuration is unsupported.
	if err := cmp.Or(c.readNodes(ctx), appsErr); err != nil {
		return err
	}
	if c.limits == nil || c.activeAddress != c.ActiveAddress() || time.Since(c.limitsTime) > limitsMaxAge {
		if err := c.loadLimits(ctx); err != nil {
			return err
		}
	}
	c.detectIgnoredVCores()
	c.apps = c.announced.mergeApps(c.Name, apps)
	splits := map[string]*atomic.Pointer[[]model.Split]{}
	for i := range c.apps {
		app := &c.apps[i]
		app.Cluster, app.Attempts = c.Name, c.getLatestDetails().attemptsByApp[app.ID]
		if app.SubmittedByQueue {
			continue
		}
		if splits[app.ID] = c.splits[app.ID]; splits[app.ID] == nil {
			splits[app.ID] = c.readSplitsAsync(*app)
		}
		if splitsResult := splits[app.ID]; splitsResult != nil && splitsResult.Load() != nil {
			app.Splits = *splitsResult.Load()
		}
	}
	c.splits = splits
	return nil
}

func (c *Cluster) readNodes(ctx context.Context) error {
	nodes, err := c.ListRunningNodes(ctx)
	for name, node := range nodes {
		if previous, known := c.nodes[name]; known && !node.HasUsage() {
			node.Size, node.Used = previous.Size, previous.Used
			nodes[name] = node
		}
	}
	c.nodes = nodes
	return err
}

// detectIgnoredVCores resolves VCoresUnknown, which occurs on small clusters: Used.VCores above Total.VCores means the scheduler ignores vcores.
func (c *Cluster) detectIgnoredVCores() {
	if c.gatePolicy != "" || c.limits.VCoreAccounting != yarn.VCoresUnknown || c.wasResized.Load() {
		return
	}
	for _, node := range c.nodes {
		if node.Used.VCores > node.Total.VCores {
			c.resizeDisabledReason = yarn.SchedulerSettings{VCoreAccounting: yarn.VCoresIgnored}.ResizeDisabledReason()
		}
	}
}

func (c *Cluster) loadLimits(ctx context.Context) error {
	limits, err := c.GetSchedulerSettings(ctx, c.nodes)
	switch {
	case err != nil:
	case limits.ResizeUnsupportedReason != "" && c.limits == nil:
		c.Log.Warnf("cluster %s: %s, so %s", c.Name, limits.ResizeUnsupportedReason, api.ResizeUnsupportedNotice)
	case limits.ResizeUnsupportedReason == "" && c.gatePolicy != "":
		err = c.prepareGate(ctx, limits)
	case limits.PropertiesErr == nil:
		c.resizeDisabledReason = limits.ResizeDisabledReason()
	}
	if err == nil {
		c.limits, c.limitsTime, c.activeAddress = &limits, time.Now(), c.ActiveAddress()
	}
	return err
}

func (c *Cluster) prepareGate(ctx context.Context, limits yarn.SchedulerSettings) error {
	if err := limits.CheckGate(c.nodes); err != nil {
		return fmt.Errorf("policy %s is not supported by the cluster's configuration: %w", c.gatePolicy, err)
	}
	if c.dryRun {
		return c.RequireAdmin(ctx)
	}
	return c.SuppressAllocatorWarnings(ctx)
}

func (c *Cluster) populateNodeFields(vm *model.VM) {
	node, running := c.nodes[vm.Name]
	vm.Up, vm.Size, vm.Used, vm.Partition = running && !vm.Decommissioning, node.Size, node.Used, node.Partition
	if running && c.gatePolicy == "" {
		vm.Size, vm.Base.MemoryMB = node.Total, node.Total.MemoryMB // Only the gate changes memory.
	}
	switch {
	case vm.Excluded:
		vm.ResizeDisabledReason = "it is excluded"
	case node.OtherResourceType != "":
		vm.ResizeDisabledReason = "a resize would set its " + node.OtherResourceType + " to zero"
	default:
		vm.ResizeDisabledReason = c.resizeDisabledReason
	}
}

// observeWithBackoff calls refreshState with a backoff, so that an unresponsive ResourceManager, or the stopped one of a suspended cluster,
// does not delay every cycle for the other clusters.
func (c *Cluster) observeWithBackoff(ctx context.Context, suspended bool) error {
	const suspendedTimeout, backoff = time.Second, 10 * time.Second
	if time.Since(c.backoffStart) < backoff {
		return fmt.Errorf("ResourceManager is unresponsive: retrying after a backoff of %s", backoff)
	}
	if suspended {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, suspendedTimeout)
		defer cancel()
	}
	err := c.refreshState(ctx)
	if err != nil && (suspended || ctx.Err() != nil && c.hasOtherClusters) {
		c.backoffStart = time.Now()
	}
	return err
}

// readSplitsAsync reads the splits of app in a goroutine, because a DataNode may be slow. It returns nil if maxSplitReaders
// reads are in progress, and the next cycle retries.
func (c *Cluster) readSplitsAsync(app model.App) *atomic.Pointer[[]model.Split] {
	if !app.MapReduce {
		return nil
	}
	select {
	case c.splitReadSemaphore <- struct{}{}:
	default:
		return nil
	}
	result := new(atomic.Pointer[[]model.Split])
	go func() {
		defer func() { <-c.splitReadSemaphore }()
		splits, err := c.HDFS.ReadSplits(app.User, yarn.ToJobID(app.ID))
		if err != nil {
			c.Log.WithError(err).Warnf("failed to read splits of %s: placement uses only its resource requests", app.ID)
		}
		result.Store(&splits)
	}()
	return result
}
