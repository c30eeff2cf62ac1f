// Package profiler builds job profiles from the agents' CPU samples and Hadoop's counters, and stores them.
package profiler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"heddle/coordinator/policy/profile"
	"heddle/internal/config"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/jsonfile"
	"heddle/internal/model"
	"heddle/internal/wait"
)

// ProfilesFile is the name of the profile file in the coordinator's state directory.
const ProfilesFile = "profiles.json"

const (
	updateInterval = time.Second
	// countersTimeout bounds the wait for a job's counters in the JobHistory server.
	countersTimeout = 2 * time.Minute
	// sampleDelay is the time after a job finishes by which the agents' last CPU samples have been received.
	sampleDelay = 1500 * time.Millisecond
	// sampleRetention is how long an application's CPU samples are retained, to cover multi-step jobs.
	sampleRetention = 6 * time.Hour
)

// Profiler measures the cost of finished jobs. It is safe for concurrent use.
type Profiler struct {
	path string
	// histories is keyed by cluster name. The value is nil if the cluster has no JobHistory server.
	histories map[string]*yarn.HistoryClient
	log       logrus.FieldLogger

	mu           sync.Mutex
	pending      []finishedJob
	samplesByApp map[string]cpuSample
}

type finishedJob struct {
	job            model.Job
	appIDs         []string
	elapsedSeconds float64
	finishTime     time.Time
}

type cpuSample struct {
	secondsByVM map[string]float64
	updateTime  time.Time
}

// ReadProfiles returns the stored profiles, or an empty Store if there are none or no policy needs them.
func ReadProfiles(d *config.Deployment) (*profile.Store, error) {
	profiles := profile.NewStore()
	if !d.NeedsJobProfiles() {
		return profiles, nil
	}
	err := jsonfile.ReadVersionedFile(filepath.Join(d.CoordinatorDir(), ProfilesFile), profile.FormatVersion, profiles)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return profiles, fmt.Errorf("%w: restore the file, or remove it to rebuild all profiles", err)
	}
	if profiles.Programs == nil {
		profiles = profile.NewStore()
	}
	return profiles, nil
}

// New returns a Profiler without opening any connection.
func New(d *config.Deployment, log logrus.FieldLogger) (*Profiler, error) {
	p := &Profiler{path: filepath.Join(d.CoordinatorDir(), ProfilesFile), histories: map[string]*yarn.HistoryClient{}, log: log, samplesByApp: map[string]cpuSample{}}
	for _, c := range d.Clusters {
		if c.Jobs != nil {
			site, err := mapreduce.ReadSite(c.Jobs.HadoopConf)
			if err != nil {
				return nil, fmt.Errorf("cluster %s: %w: correct jobs.hadoop_conf", c.Name, err)
			}
			p.histories[c.Name] = site.NewHistoryClient(c.GetSigner())
		}
	}
	return p, nil
}

// RecordCPUSamples stores secondsByApp, the cumulative CPU seconds of each application on vm.
func (p *Profiler) RecordCPUSamples(vm string, secondsByApp map[string]float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for app, seconds := range secondsByApp {
		cpu := p.samplesByApp[app].secondsByVM
		if cpu == nil {
			cpu = map[string]float64{}
		}
		cpu[vm], p.samplesByApp[app] = max(cpu[vm], seconds), cpuSample{cpu, time.Now()}
	}
}

// EnqueueJob queues a successful job, whose cost Run computes once the samples and counters of appIDs are available.
func (p *Profiler) EnqueueJob(job model.Job, appIDs []string, elapsedSeconds float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending = append(p.pending, finishedJob{job, appIDs, elapsedSeconds, time.Now()})
}

// Run passes the cost of each queued job to recordRun, and then stores the result of cloneProfiles, until ctx is canceled.
func (p *Profiler) Run(ctx context.Context, recordRun func(model.Job, model.Cost), cloneProfiles func() *profile.Store) {
	var retries []finishedJob
	wait.RunPeriodically(ctx, updateInterval, func() {
		p.mu.Lock()
		jobs := slices.Concat(retries, p.pending)
		retries, p.pending = nil, nil
		maps.DeleteFunc(p.samplesByApp, func(_ string, s cpuSample) bool { return time.Since(s.updateTime) > sampleRetention })
		p.mu.Unlock()
		for _, f := range jobs {
			if cost, ok := p.computeCost(ctx, f); ok {
				recordRun(f.job, cost)
			} else {
				retries = append(retries, f)
			}
		}
		if len(retries) == len(jobs) {
			return
		}
		if err := jsonfile.WriteFile(p.path, cloneProfiles()); err != nil {
			p.log.WithError(err).Errorf("failed to write profiles to %s", p.path)
		}
	})
}

// computeCost returns false if the samples or counters of f are not available yet.
func (p *Profiler) computeCost(ctx context.Context, f finishedJob) (model.Cost, bool) {
	cost := model.Cost{Seconds: f.elapsedSeconds}
	if time.Since(f.finishTime) <= sampleDelay {
		return cost, false
	}
	for _, app := range f.appIDs {
		var counters yarn.Counters
		var err error
		if history := p.histories[f.job.Cluster]; history != nil {
			counters, err = history.GetCounters(ctx, app)
		}
		if err != nil && time.Since(f.finishTime) < countersTimeout {
			return cost, false
		} else if err != nil {
			p.log.WithError(err).Warnf("job %d is profiled without the counters of %s: not available within %s", f.job.ID, app, countersTimeout)
		}
		// The counters exclude AMs and part of JVM startup, so CPUTime is used only if no agent sampled the containers.
		cost.CPUSeconds += cmp.Or(p.sumCPUSeconds(app), counters.CPUTime.Seconds())
		cost.DiskBytes += float64(counters.HDFSBytesRead)
	}
	return cost, true
}

func (p *Profiler) sumCPUSeconds(app string) (seconds float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, vmSeconds := range p.samplesByApp[app].secondsByVM {
		seconds += vmSeconds
	}
	return seconds
}
