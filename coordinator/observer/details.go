package observer

import (
	"context"
	"slices"
	"sync"
	"time"

	"heddle/internal/config"
	"heddle/internal/model"
	"heddle/internal/wait"
)

const (
	detailsPollInterval, detailsTimeout = 2 * time.Second, 10 * time.Second
	// These limit the task attempt queries, which the ResourceManager proxies.
	maxAppsQueried, maxTasksQueried = 10, 20
)

// clusterDetails is cluster state that only some policies need. It is slow to read, so it is polled outside the control loop.
type clusterDetails struct {
	readTime      time.Time
	hdfs          *model.HDFS
	attemptsByApp map[string][]model.Attempt
	errBySource   map[string]error
}

// getLatestDetails returns the zero value if the last result is older than detailsTimeout.
func (c *Cluster) getLatestDetails() clusterDetails {
	if d := c.details.Load(); d != nil && time.Since(d.readTime) < detailsTimeout {
		return *d
	}
	return clusterDetails{}
}

// StartDetailsPolling reads each cluster's details until ctx is canceled.
func (o *Observer) StartDetailsPolling(ctx context.Context, background *sync.WaitGroup, getSnapshot func() model.Snapshot) {
	for _, c := range o.Clusters {
		background.Go(func() {
			wait.RunPeriodically(ctx, detailsPollInterval, func() { c.refreshDetails(ctx, o.deployment, getSnapshot()) })
		})
	}
}

// refreshDetails logs only the first of a source's consecutive errors.
func (c *Cluster) refreshDetails(ctx context.Context, d *config.Deployment, s model.Snapshot) {
	readCtx, cancel := context.WithTimeout(ctx, detailsTimeout)
	defer cancel()
	details := clusterDetails{readTime: time.Now(), attemptsByApp: map[string][]model.Attempt{}, errBySource: map[string]error{}}
	usesDiskSignal := d.Fairshare.Signal == config.SignalDisk || d.Fairshare.Signal == config.SignalBoth
	if usesDiskSignal || slices.ContainsFunc(s.VMs, func(vm model.VM) bool { return vm.RunsDataNode && vm.Cluster == c.Name }) {
		state, err := c.HDFS.GetState(readCtx)
		details.errBySource["the HDFS state"] = err
		if err == nil {
			details.hdfs = state
		}
	}
	for _, app := range s.Apps {
		if d.Ordering.SpareCores != "" && app.Cluster == c.Name && app.MapReduce && app.AMNode != "" && len(details.attemptsByApp) < maxAppsQueried {
			details.attemptsByApp[app.ID], details.errBySource["the task attempts of "+app.ID] = c.ListRunningAttempts(readCtx, app.ID, maxTasksQueried)
		}
	}
	previous := c.details.Swap(&details)
	for source, err := range details.errBySource {
		if err != nil && ctx.Err() == nil && (previous == nil || previous.errBySource[source] == nil) {
			c.Log.WithError(err).Warnf("cluster %s: failed to read %s", c.Name, source)
		}
	}
}
