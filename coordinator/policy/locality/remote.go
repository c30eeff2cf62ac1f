package locality

import (
	"math"
	"slices"
	"time"

	"heddle/internal/model"
)

const (
	// defaultSplitBytes is HDFS's default block size, for jobs whose splits could not be read.
	defaultSplitBytes = 128 << 20
	// remoteReadPenalty multiplies the estimated time of a remote read, since it also delays other traffic on both uplinks.
	remoteReadPenalty = 2
	// durationDecayTime is the time constant of the exponential decay in the container duration estimate.
	durationDecayTime = 5 * time.Minute
)

// remoteReadScheduler places a map on a non-local node if the remote read is faster than the queue at the replica node,
// or if a vCPU has been idle for maxWait.
type remoteReadScheduler struct {
	lastStep time.Time
	// By Little's law, busySeconds / startedCounts is a cluster's mean container duration.
	busySeconds, startedCounts map[string]float64
	linkFreeAt                 map[string]time.Time
	idleSince                  map[string]time.Time
}

func (rr *remoteReadScheduler) recordUsage(now time.Time, r *stepState, clusters []model.Cluster) {
	// A longer interval means that the engine was in fallback, so it is capped.
	elapsed := min(now.Sub(rr.lastStep), time.Second).Seconds()
	rr.lastStep = now
	decayFactor := math.Exp(-elapsed / durationDecayTime.Seconds())
	for name := range rr.startedCounts {
		rr.busySeconds[name] *= decayFactor
		rr.startedCounts[name] *= decayFactor
	}
	for _, c := range clusters {
		busy := 0.0
		for _, vm := range r.VMs {
			if vm.Cluster == c.Name {
				busy += r.countBusyVCPUs(vm)
			}
		}
		rr.busySeconds[c.Name] += elapsed * busy
	}
}

// estimateContainerSeconds returns the mean container duration in cluster name. The prior is 1 s.
func (rr *remoteReadScheduler) estimateContainerSeconds(name string) float64 {
	return (rr.busySeconds[name] + 1) / (rr.startedCounts[name] + 1)
}

// pendingApp is an application with pending maps. replicaNode caches the result of findMinBacklogReplica, and is nil until computed.
type pendingApp struct {
	*model.App
	replicaNode *model.VM
}

func (rr *remoteReadScheduler) placeRemoteMaps(now time.Time, r *stepState, maxWait time.Duration) {
	var pendingApps []pendingApp
	vms := slices.DeleteFunc(slices.Clone(r.availableVMs), func(vm *model.VM) bool { return r.CountFreeVCPUs(vm) <= 0 })
	for _, app := range r.Apps {
		if len(r.ListNodeLocalCounts(app)) > 0 {
			pendingApps = append(pendingApps, pendingApp{App: app})
			if app.CanStartOnFullHost() {
				vms = r.VMs
			}
		}
	}
	idleSince := map[string]time.Time{}
	for _, vm := range vms {
		since, wasIdle := rr.idleSince[vm.Name]
		if !wasIdle {
			since = now
		}
		for i := range pendingApps {
			for app := &pendingApps[i]; r.CanPlaceContainer(app.App, vm) && len(r.ListNodeLocalCounts(app.App)) > 0; since = now {
				if !rr.tryPlaceRemoteMap(now, r, app, vm, now.Sub(since) >= maxWait) {
					idleSince[vm.Name] = since
					break
				}
			}
		}
	}
	rr.idleSince = idleSince
	for _, p := range r.AcceptedChanges().Placements {
		rr.startedCounts[r.FindVM(p.VM).Cluster]++
	}
}

// findMinBacklogReplica returns the replica node of app with the smallest backlog. The AM selects the map, so this is the conservative estimate.
func (r *stepState) findMinBacklogReplica(app *model.App) (best *model.VM) {
	minBacklog := math.Inf(1)
	for _, localCount := range r.ListNodeLocalCounts(app) {
		vm := r.GetVMByIndex(int(localCount.VMIndex))
		if backlog := r.computeBacklogPerVCPU(vm); backlog < minBacklog {
			best, minBacklog = vm, backlog
		}
	}
	return best
}

// tryPlaceRemoteMap places one map of job on the VM to, if the remote read is faster than waiting or overdue is true.
func (rr *remoteReadScheduler) tryPlaceRemoteMap(now time.Time, r *stepState, job *pendingApp, to *model.VM, overdue bool) bool {
	estimateQueueSeconds := func(vm *model.VM) float64 {
		return r.computeBacklogPerVCPU(vm) * rr.estimateContainerSeconds(vm.Cluster)
	}
	if job.replicaNode == nil {
		job.replicaNode = r.findMinBacklogReplica(job.App)
	}
	app, from := job.App, job.replicaNode
	transferStart := now
	for _, host := range []string{from.Host, to.Host} {
		if rr.linkFreeAt[host].After(transferStart) {
			transferStart = rr.linkFreeAt[host]
		}
	}
	transferEnd := transferStart.Add(time.Duration(getMaxSplitBytes(app) / min(r.GetUplinkBandwidth(from), r.GetUplinkBandwidth(to)) * float64(time.Second)))
	reason := "map away from its data: quicker than waiting"
	if estimateQueueSeconds(from)-estimateQueueSeconds(to) < remoteReadPenalty*transferEnd.Sub(now).Seconds() {
		if !overdue {
			return false
		}
		reason = "map away from its data: the core was idle for too long"
	}
	rr.linkFreeAt[from.Host], rr.linkFreeAt[to.Host] = transferEnd, transferEnd
	r.backlog[from.Index]--
	job.replicaNode = nil
	return tryPlaceContainer(r.Ledger, app, to, reason)
}

// getMaxSplitBytes returns the size of the largest split of app, which the client lists first.
func getMaxSplitBytes(app *model.App) float64 {
	if len(app.Splits) == 0 {
		return defaultSplitBytes
	}
	return float64(app.Splits[0].Bytes)
}
