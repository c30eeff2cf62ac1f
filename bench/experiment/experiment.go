// Package experiment is the model of an experiment file: its parsing, validation and sweeps, and the settings that each backend applies.
package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"heddle/bench/record"
	"heddle/bench/report"
	"heddle/bench/workload"
	"heddle/configs"
	"heddle/internal/config"
)

// MaxRepeats is the largest valid value of Experiment.Repeats.
const MaxRepeats = 100

const fairDelayPrefix = "yarn.scheduler.fair.locality-delay-"

// Experiment is the content of an experiment file.
type Experiment struct {
	Name        string `yaml:"name"`
	Description string `yaml:"description,omitempty"`
	Seed        uint64 `yaml:"seed"`
	Repeats     int    `yaml:"repeats"`
	// StallTimeout is how long a trial may run without progress before it is stopped.
	StallTimeout time.Duration `yaml:"stall_limit"`
	Testbed      Layout        `yaml:"testbed"`
	Workload     workload.Mix  `yaml:"workload"`
	Storage      *StorageLoad  `yaml:"storage,omitempty"`
	// DepartingClusters are suspended after their last job ends, under any fairshare policy except static.
	DepartingClusters []string `yaml:"leavers,omitempty,flow"`
	Arms              []Arm    `yaml:"arms"`
	Sweep             Sweep    `yaml:"sweep,omitempty"`
	// Claims are the published results that this experiment checks.
	Claims []report.Claim `yaml:"claims,omitempty"`

	// Engine is the value of --engine.
	Engine string `yaml:"-"`
	// Concurrency is the number of testbeds that share the machine.
	Concurrency int `yaml:"-"`
	// SharedSeed makes every repeat use Seed, to resume a run directory written by an older version.
	SharedSeed bool `yaml:"-"`
	// DeployedVMs replaces the testbed's VMs under the cluster engine.
	DeployedVMs []VM `yaml:"-"`
	// PoolDataNodes are the pool nodes that also store input.
	PoolDataNodes []VM `yaml:"-"`
	// timeScale is 0 until ScaleToConcurrency has divided the rates.
	timeScale time.Duration
}

// Arm is one configuration under which the workload runs.
type Arm struct {
	Name string `yaml:"name"`
	// MaxRepeats limits the repeats of an arm that no primary metric depends on.
	MaxRepeats int `yaml:"max_repeats,omitempty"`
	// AllLocal replicates every block to every VM of its cluster.
	AllLocal bool `yaml:"all_local,omitempty"`
	// UseQueue submits jobs to the coordinator's queue instead of running "hadoop jar".
	UseQueue bool `yaml:"queue,omitempty"`
	// JobKind, if set, limits the arm to jobs of that kind.
	JobKind string `yaml:"only,omitempty"`
	// ShrinkNodeCount is the number of nodes that the first cluster must release when its jobs start.
	ShrinkNodeCount int `yaml:"shrink,omitempty"`
	Setup           `yaml:",inline"`
}

// Load reads the experiment file at path, or the built-in experiment of that name, and validates it for engine.
// If engine is the simulator, checkSimulated must accept each arm's Scheduling.
func Load(path, engine string, checkSimulated func(Scheduling) error) (Experiment, error) {
	e := Experiment{
		Seed: 1, Repeats: 1, StallTimeout: 5 * time.Minute, Testbed: DefaultLayout(),
		Workload: workload.Mix{Block: 32 << 20, Replicas: 1}, Engine: engine,
	}
	if !slices.Contains([]string{record.BackendTestbed, record.BackendCluster, record.BackendSimulator}, engine) {
		return e, fmt.Errorf("unknown engine %q: use %s, %s or %s", engine, record.BackendTestbed, record.BackendCluster, record.BackendSimulator)
	}
	e.Testbed.Simulated, e.Workload.Simulated = engine == record.BackendSimulator, engine == record.BackendSimulator
	if err := readExperiment(path, &e); err != nil {
		return e, err
	}
	if e.Storage != nil {
		e.Storage.SLA = cmp.Or(e.Storage.SLA, config.DefaultSLA)
	}
	if err := e.Workload.ResolveTrace(filepath.Dir(path)); err != nil {
		return e, fmt.Errorf("%s: %w", path, err)
	}
	return e, e.validateFields(checkSimulated).Err(path)
}

func readExperiment(path string, e *Experiment) error {
	// A run directory often has the same name as its experiment.
	info, err := os.Stat(path)
	if text, builtInErr := configs.ReadExperiment(path); builtInErr == nil && (err != nil || info.IsDir()) {
		return config.DecodeYAML(text, e)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf(`experiment %s is neither a file nor a built-in experiment: see "heddle bench list"`, path)
	}
	return config.ReadYAML(path, e)
}

// ListClusterVMs returns the VMs of cluster, from e.DeployedVMs if that is set.
func (e Experiment) ListClusterVMs(cluster string) []VM {
	if e.DeployedVMs == nil {
		return e.Testbed.ListClusterVMs(cluster)
	}
	return slices.DeleteFunc(slices.Clone(e.DeployedVMs), func(vm VM) bool { return vm.Cluster != cluster })
}

// ListArmNames returns the names of e.Arms.
func (e Experiment) ListArmNames() (names []string) {
	for _, arm := range e.Arms {
		names = append(names, arm.Name)
	}
	return names
}

// NeedsHive reports whether the workload has a Hive job.
func (e Experiment) NeedsHive() bool {
	return slices.ContainsFunc(e.Workload.Jobs, func(g workload.Group) bool { return strings.HasPrefix(g.Kind, "hive-") })
}

// FilterJobsForArm removes the job groups that arm does not run, before the remaining jobs are generated.
func (e Experiment) FilterJobsForArm(arm Arm) Experiment {
	e.Workload.Jobs = slices.DeleteFunc(slices.Clone(e.Workload.Jobs), func(g workload.Group) bool { return arm.JobKind != "" && g.Kind != arm.JobKind })
	return e
}

// ListDepartingClusters returns the clusters that are suspended after their last job under arm.
func (e Experiment) ListDepartingClusters(arm Arm) []string {
	if policy := arm.Fairshare.Policy; policy == "" || policy == config.PolicyStatic {
		return nil
	}
	return e.DepartingClusters
}

// PlanJobs generates the workload's jobs from e.Seed. The hot host of the cluster at index i is its host at index i.
func (e Experiment) PlanJobs() []workload.Job {
	var sites []workload.Site
	for i, cluster := range e.Testbed.ClusterNames() {
		site, hosts := workload.Site{Cluster: cluster}, []string(nil)
		for _, vm := range e.ListClusterVMs(cluster) {
			hosts = append(hosts, vm.Host)
		}
		hosts = slices.Compact(hosts)
		for _, vm := range append(e.ListClusterVMs(cluster), e.PoolDataNodes...) {
			if vm.Cluster != cluster {
				continue
			}
			site.VMs = append(site.VMs, vm.Name)
			if vm.Host == hosts[i%len(hosts)] {
				site.HotVMs = append(site.HotVMs, vm.Name)
			}
		}
		sites = append(sites, site)
	}
	jobs := e.Workload.PlanJobs(e.Seed, sites)
	for i := range jobs {
		// Unscaled arrivals would raise the load on a slower testbed.
		jobs[i].SubmitOffset *= max(e.timeScale, 1)
	}
	return jobs
}

// StorageLoad is the request load on Swift while the jobs run. Each list has one entry per second, and repeats cyclically.
type StorageLoad struct {
	// Load is the fraction of Swift's measured capacity, and ReadPercents the percentage of requests that are GETs.
	Load         []float64     `yaml:"load,flow"`
	ReadPercents []int         `yaml:"reads,flow"`
	SLA          time.Duration `yaml:"sla,omitempty"`
}

// ComputePeriod returns the number of seconds after which both lists repeat.
func (s StorageLoad) ComputePeriod() int {
	period := len(s.Load)
	for period%len(s.ReadPercents) != 0 {
		period += len(s.Load)
	}
	return period
}

// CanResume reports whether trials, saved under previous, have the same settings under e. Arms and repeats may be added.
func (e Experiment) CanResume(previous Experiment, trials []record.Trial) bool {
	findNormalizedArm := func(e Experiment, name string) (found Arm) {
		if i := slices.Index(e.ListArmNames(), name); i >= 0 {
			found = e.Arms[i]
		}
		found.MaxRepeats = 0
		if len(found.Scheduling.YARN) == 0 {
			found.Scheduling.YARN = nil
		}
		if len(found.Scheduling.MapReduce) == 0 {
			found.Scheduling.MapReduce = nil
		}
		return found
	}
	return e.Name == previous.Name && e.Seed == previous.Seed && reflect.DeepEqual(e.Testbed, previous.Testbed) && reflect.DeepEqual(e.Workload, previous.Workload) &&
		reflect.DeepEqual(e.Storage, previous.Storage) && slices.Equal(e.DepartingClusters, previous.DepartingClusters) &&
		!slices.ContainsFunc(trials, func(t record.Trial) bool {
			return !reflect.DeepEqual(findNormalizedArm(e, t.Arm), findNormalizedArm(previous, t.Arm))
		})
}

// ScaleToConcurrency returns the experiment as one of its concurrent testbeds runs it: rates are divided, and arrival times, idle times and timeouts multiplied.
func (e Experiment) ScaleToConcurrency() Experiment {
	if e.Concurrency <= 1 {
		return e
	}
	e.timeScale = time.Duration(e.Concurrency)
	e.Testbed, e.StallTimeout, e.Arms = e.Testbed.DivideRates(e.Concurrency), e.StallTimeout*e.timeScale, slices.Clone(e.Arms)
	e.Workload.Jobs = slices.Clone(e.Workload.Jobs)
	for i := range e.Workload.Jobs {
		e.Workload.Jobs[i].Idle *= e.timeScale
	}
	for i := range e.Arms {
		arm := &e.Arms[i]
		defaults := e.Testbed.BuildDeployment(arm.Setup)
		defaults.SetDefaults()
		if arm.Locality.Policy != "" {
			arm.Locality.MaxWait = defaults.Locality.MaxWait * e.timeScale
		}
		arm.Ordering.MaxWait = defaults.Ordering.MaxWait * e.timeScale
		arm.Scheduling.YARN = maps.Clone(arm.Scheduling.YARN)
		for name, value := range arm.Scheduling.YARN {
			// A negative value disables the delay.
			if millis, err := strconv.Atoi(value); err == nil && millis > 0 && strings.HasPrefix(name, fairDelayPrefix) {
				arm.Scheduling.YARN[name] = strconv.Itoa(millis * e.Concurrency)
			}
		}
	}
	return e
}

// ApplyRunSettings returns e with the concurrency and seeding of run, because all trials in a run directory must use the same ones.
func (e Experiment) ApplyRunSettings(run record.Run) Experiment {
	e.Concurrency, e.SharedSeed = cmp.Or(run.Concurrency, 1), !run.SeedPerRepeat
	return e
}
