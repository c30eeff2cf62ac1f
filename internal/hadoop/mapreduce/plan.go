package mapreduce

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"heddle/internal/config"
	"heddle/internal/job"
	"heddle/internal/model"
)

const (
	// CombinedSplitSizeProperty overrides Step.MaxCombinedSplitBytes.
	CombinedSplitSizeProperty = "heddle.pack.bytes"
	uberProperty              = "mapreduce.job.ubertask.enable"
	// shortMapInputBytes is the input size up to which a map task of unknown cost counts as short-lived.
	shortMapInputBytes = 16 << 20
	// shortStreamingInputBytes is the same limit for a JVM that only pipes lines to and from a streaming mapper.
	shortStreamingInputBytes = 256 << 20
	// shortReduceMaxMaps is the maximum number of short-lived map tasks per short-lived reduce task.
	shortReduceMaxMaps = 8
	// smallJobMaxTasks is the task count up to which the AM is lightly loaded.
	smallJobMaxTasks = 200
)

// Plan holds the splits and properties of a job before it is staged.
type Plan struct {
	Maps []job.MapInput
	// Uber is true if the tasks will run inside the AM.
	Uber bool

	properties Properties
	splitClass string
	combined   bool
}

// BuildPlan computes the splits and properties of a step for which SupportsRESTSubmission is true. Site and step properties override the tuned defaults.
func (s Site) BuildPlan(step job.Step, files []File, settings config.Jobs, t Topology) (Plan, error) {
	conf := s.mergeJobProperties(step.Properties)
	limit, err := humanize.ParseBytes(conf.GetString(CombinedSplitSizeProperty, strconv.FormatInt(step.MaxCombinedSplitBytes, 10)))
	if err != nil || limit > math.MaxInt64/4 {
		return Plan{}, PermanentErrorf("%s: %q is not a size: expected a value such as 64MiB", CombinedSplitSizeProperty, conf[CombinedSplitSizeProperty])
	}
	if _, overridden := step.Properties[CombinedSplitSizeProperty]; !overridden && step.MaxCombinedSplitBytes == 0 {
		limit = 0 // Combining may change this step's result, so a site property cannot enable it.
	}
	var total int64
	for _, f := range files {
		total += f.Size
	}
	const splitSize = "mapreduce.input.fileinputformat.split."
	n := intReader{Properties: conf}
	maxSplitSize := n.getInt(splitSize+"maxsize", math.MaxInt64)
	if step.Streaming != nil {
		maxSplitSize = total / max(n.getInt("mapreduce.job.maps", 2), 1)
	}
	var p Plan
	if p.Maps, err = computeSplits(files, n.getInt(splitSize+"minsize", 1), maxSplitSize); err != nil {
		return p, err
	}
	_, hasMaxSize := conf[splitSize+"maxsize"]
	if hasMapCount := n.getInt("mapreduce.job.maps", 1) > 2; limit > 0 && !hasMaxSize && !hasMapCount && !slices.ContainsFunc(files, isCompressed) {
		before := len(p.Maps)
		p.Maps = combineSplits(p.Maps, int64(limit), t)
		p.combined = len(p.Maps) < before
	}
	slices.SortStableFunc(p.Maps, func(a, b job.MapInput) int { return cmp.Compare(b.TotalBytes(), a.TotalBytes()) })

	size := jobSize{mapCount: int64(len(p.Maps)), reduceCount: n.getInt(reduceCountProperty, 1), inputBytes: total, shortMapMaxBytes: max(int64(limit), step.MaxCombinedSplitBytes, shortMapInputBytes)}
	if size.reduceCount < 0 {
		return p, PermanentErrorf("%s is %d, must not be negative", reduceCountProperty, size.reduceCount)
	}
	if step.Streaming != nil && size.reduceCount == 0 {
		size.shortMapMaxBytes = max(size.shortMapMaxBytes, shortStreamingInputBytes)
	}
	if len(p.Maps) > 0 {
		size.largestSplitBytes, size.needsLocality = p.Maps[0].TotalBytes(), t.risksExpensiveRead(p.Maps[0])
	}
	tuned := size.chooseDefaults(&n, step.Properties)
	p.Uber = tuned[uberProperty] == "true"
	var driverProperties Properties
	driverProperties, p.splitClass = buildDriverProperties(step, p.combined)
	p.properties = tuned.WithOverrides(conf, buildJVMOptions(conf, settings, size.findShortLivedJVMs(p.Uber)), driverProperties, Properties{"mapreduce.job.maps": strconv.Itoa(len(p.Maps))})
	return p, n.err
}

// Properties returns the job's configuration.
func (p Plan) Properties() Properties { return p.properties }

// DisableUber returns step with uber mode disabled. allowed is false if the site or the job sets uberProperty explicitly.
func (s Site) DisableUber(step job.Step) (_ job.Step, allowed bool) {
	_, set := s.mergeJobProperties(step.Properties)[uberProperty]
	step.Properties = Properties(step.Properties).WithOverrides(Properties{uberProperty: "false"})
	return step, !set
}

// jobSize holds a job's task counts and input sizes, which are known before it runs.
type jobSize struct {
	mapCount, reduceCount         int64
	inputBytes, largestSplitBytes int64
	// shortMapMaxBytes is the input size up to which a map task's JVM is short-lived.
	shortMapMaxBytes int64
	// needsLocality is true if the map task needs a separate container, because an AM request cannot specify a node.
	needsLocality bool
}

// findShortLivedJVMs reports, per jvmRole, whether the JVM exits before C2 compilation is amortized.
func (s jobSize) findShortLivedJVMs(uber bool) map[jvmRole]bool {
	maps := s.largestSplitBytes <= s.shortMapMaxBytes
	reduces := maps && s.mapCount <= shortReduceMaxMaps*max(s.reduceCount, 1)
	return map[jvmRole]bool{mapRole: maps, reduceRole: reduces, amRole: s.mapCount+s.reduceCount <= smallJobMaxTasks && (!uber || reduces)}
}

// chooseDefaults returns tuned properties for a small job. Site and job properties override them.
func (s jobSize) chooseDefaults(conf *intReader, jobProperties Properties) Properties {
	tuned := Properties{}
	if s.mapCount+s.reduceCount <= smallJobMaxTasks {
		tuned["yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms"] = "250"
	}
	if s.findShortLivedJVMs(false)[reduceRole] {
		// The shuffle is too small to justify allocating a core to a reduce task before all map tasks finish.
		tuned["mapreduce.job.reduce.slowstart.completedmaps"] = "1"
	}
	if s.mapCount <= 1 && s.reduceCount <= 1 && s.inputBytes <= s.shortMapMaxBytes && !s.needsLocality && canRunInAM(conf, jobProperties) {
		tuned[uberProperty], tuned["mapreduce.job.ubertask.maxbytes"] = "true", strconv.FormatInt(s.shortMapMaxBytes, 10)
	}
	return tuned
}

// canRunInAM reports whether the tasks can run in uber mode without losing a task-specific setting.
func canRunInAM(conf *intReader, jobProperties Properties) bool {
	for name, value := range conf.Properties {
		forTasks := slices.ContainsFunc([]string{"mapreduce.map.", "mapreduce.reduce.", "mapred.child."}, func(prefix string) bool {
			_, setByJob := jobProperties[name]
			return strings.HasPrefix(name, prefix+"env") || setByJob && (name == prefix+"java.opts" || name == prefix+"maxattempts")
		})
		// Most sites set the same environment for map tasks, reduce tasks and the AM, which uber mode preserves.
		if forTasks && value != conf.Properties["yarn.app.mapreduce.am.env"] {
			return false
		}
	}
	size := getAMSize(conf)
	for _, task := range []string{"mapreduce.map.", "mapreduce.reduce."} {
		if conf.getInt(task+"memory.mb", 1024) > int64(size.MemoryMB) || conf.getInt(task+"cpu.vcores", 1) > int64(size.VCores) {
			return false
		}
	}
	return strings.EqualFold(conf.GetString(uberProperty, "true"), "true")
}

// Planner holds the configuration with which one cluster plans its jobs.
type Planner struct {
	Site     Site
	Settings config.Jobs
	Topology Topology
}

// OffloadTarget is the storage cluster. LocateCopies maps input files to the copies that it reads.
type OffloadTarget struct {
	Planner
	LocateCopies func([]File) ([]File, error)
}

// DescribeJob returns j with the InputBytes, InputBytesByHost, MapCount and Offloadable of steps, whose input is files.
// storage is nil unless j.Cluster offloads jobs. An error means that the job is not offloadable; the returned job is still valid.
func (p Planner) DescribeJob(j model.Job, steps []job.Step, files []File, storage *OffloadTarget) (model.Job, error) {
	j.InputBytesByHost = map[string]int64{}
	for _, file := range files {
		j.InputBytes, j.MapCount = j.InputBytes+file.Size, j.MapCount+len(file.Blocks)
		for _, block := range file.Blocks {
			hosts := map[string]bool{}
			for _, vm := range block.Hosts {
				hosts[p.Topology.HostByVM[vm]] = true
			}
			for host := range hosts {
				j.InputBytesByHost[host] += block.Length
			}
		}
	}
	step := steps[0]
	if len(steps) > 1 || !p.Site.SupportsRESTSubmission(step) {
		return j, nil
	}
	if err := p.setMapCount(&j, step, files); err != nil || storage == nil || j.Urgent {
		return j, err
	}
	if !storage.Site.SupportsRESTSubmission(step) {
		return j, errors.New("step does not support REST submission on the storage cluster")
	}
	copies, err := storage.LocateCopies(files)
	if err == nil {
		err = storage.setMapCount(&j, step, copies)
	}
	j.Offloadable = err == nil
	return j, err
}

func (p Planner) setMapCount(j *model.Job, step job.Step, files []File) error {
	plan, err := p.Site.BuildPlan(step, files, p.Settings, p.Topology)
	if err == nil {
		j.MapCount = len(plan.Maps)
	}
	return err
}
