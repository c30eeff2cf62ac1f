package fairshare

import (
	"cmp"
	"time"

	"heddle/internal/config"
	"heddle/internal/model"
)

// signalCollector accumulates, over one interval, the metric from which paperStrategy computes weights.
type signalCollector struct {
	// integrals is the time integral of the metric, keyed by cluster name.
	integrals map[string]float64
	// completed counts the jobs or tasks that finished in the interval, and remaining the unfinished ones.
	completed, remaining map[string]float64
	hasMissingSample     bool
	firstSeen            map[string]time.Time
	previousWork         map[string]remainingWork
}

type remainingWork struct {
	cluster string
	count   float64
}

func (sc *signalCollector) recordSample(r *stepState) {
	var levels map[string]float64
	switch settings := r.settings; {
	case settings.Policy == config.PolicyDemand:
		levels = measureDemand(r.snapshot, settings.Signal)
	case settings.Policy == config.PolicyUsage:
		levels = sc.measureUsage(r, settings.Signal)
	case settings.Signal == config.SignalSlowdown:
		levels = sc.measureSlowdown(r)
	case settings.Policy == config.PolicyService:
		sc.countProgress(r.snapshot, settings.Signal)
	}
	for name, level := range levels {
		sc.integrals[name] += level * r.elapsedSeconds
	}
}

// flushInterval returns the interval's signal and resets the collector. known is false if a sample was missing.
func (sc *signalCollector) flushInterval(settings config.Fairshare) (signal map[string]float64, known bool) {
	signal, known = sc.integrals, !sc.hasMissingSample
	if settings.Policy == config.PolicyService {
		// The signal is the unfinished fraction of the work, so lower throughput gives a higher weight.
		for name, remaining := range sc.remaining {
			signal[name] = remaining / (remaining + sc.completed[name])
		}
	}
	sc.integrals, sc.completed, sc.hasMissingSample = map[string]float64{}, map[string]float64{}, false
	return signal, known
}

// measureDemand counts the jobs, tasks or bytes, according to unit, that are pending in YARN or in the job queue.
func measureDemand(s model.Snapshot, unit string) map[string]float64 {
	levels := map[string]float64{}
	addDemand := func(name string, tasks int, bytes int64) {
		levels[name] += map[string]float64{config.SignalJobs: 1, config.SignalTasks: float64(tasks), config.SignalBytes: float64(bytes)}[unit]
	}
	for _, job := range s.Jobs {
		if job.StartedAt.IsZero() {
			addDemand(job.Cluster, max(job.MapCount, 1), job.InputBytes)
		}
	}
	for _, app := range s.Apps {
		tasks := app.Request.Count
		if app.AMNode == "" && !app.Started {
			tasks = max(len(app.Splits), 1)
		}
		var bytes int64
		for _, split := range app.Splits[:min(tasks, len(app.Splits))] {
			bytes += split.Bytes
		}
		if tasks > 0 {
			addDemand(app.Cluster, tasks, bytes)
		}
	}
	return levels
}

// measureUsage returns each cluster's CPU utilization, HDFS utilization or their sum, according to signal.
func (sc *signalCollector) measureUsage(r *stepState, signal string) map[string]float64 {
	levels := map[string]float64{}
	for _, vm := range r.VMs {
		if signal == config.SignalDisk || !vm.Up {
			continue
		}
		sc.hasMissingSample = sc.hasMissingSample || vm.CPUUsage == nil
		if vm.CPUUsage != nil {
			levels[vm.Cluster] += *vm.CPUUsage / float64(r.ClusterVCPUs[vm.Cluster])
		}
	}
	for _, c := range r.snapshot.Clusters {
		if signal == config.SignalCPU || c.Suspended {
			continue
		}
		sc.hasMissingSample = sc.hasMissingSample || c.HDFS == nil
		if c.HDFS != nil {
			var used, capacity int64
			for _, node := range c.HDFS.DataNodes {
				if node.InService {
					used, capacity = used+node.UsedBytes, capacity+node.UsedBytes+node.RemainingBytes
				}
			}
			levels[c.Name] += float64(used) / float64(max(capacity, 1))
		}
	}
	return levels
}

// measureSlowdown returns each cluster's mean ratio of elapsed time to estimated duration, over unfinished jobs.
func (sc *signalCollector) measureSlowdown(r *stepState) map[string]float64 {
	// An application submitted directly to YARN has no estimate.
	const defaultDurationSeconds = 60
	levels, counts, firstSeen := map[string]float64{}, map[string]float64{}, map[string]time.Time{}
	addSlowdown := func(name string, since time.Time, expected float64) {
		counts[name]++
		levels[name] += (r.now.Sub(since).Seconds()/expected - levels[name]) / counts[name]
	}
	for _, job := range r.snapshot.Jobs {
		if !job.Offloaded {
			addSlowdown(job.Cluster, job.AcceptedAt, job.Estimate.Seconds)
		}
	}
	for _, app := range r.snapshot.Apps {
		if app.Job.ID == 0 && !app.SubmittedByQueue {
			firstSeen[app.ID] = cmp.Or(sc.firstSeen[app.ID], r.now)
			addSlowdown(app.Cluster, firstSeen[app.ID], defaultDurationSeconds)
		}
	}
	sc.firstSeen = firstSeen
	return levels
}

func (sc *signalCollector) countProgress(s model.Snapshot, unit string) {
	currentWork := map[string]remainingWork{}
	sc.remaining = map[string]float64{}
	for _, app := range s.Apps {
		count := 1.0
		if unit == config.SignalTasks {
			count = float64(app.CountRunnableTasks())
		}
		currentWork[app.ID] = remainingWork{app.Cluster, count}
		sc.remaining[app.Cluster] += count
	}
	for _, job := range s.Jobs {
		if job.StartedAt.IsZero() && unit == config.SignalTasks {
			sc.remaining[job.Cluster] += float64(max(job.MapCount, 1))
		} else if job.StartedAt.IsZero() {
			sc.remaining[job.Cluster]++
		}
	}
	for id, before := range sc.previousWork {
		sc.completed[before.cluster] += max(before.count-currentWork[id].count, 0)
	}
	sc.previousWork = currentWork
}
