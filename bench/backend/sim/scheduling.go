package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"heddle/bench/experiment"
	"heddle/internal/hadoop/mapreduce"
)

// The Hadoop property keys that the simulator models.
const (
	schedulerClassKey       = "yarn.resourcemanager.scheduler.class"
	continuousSchedulingKey = "yarn.scheduler.fair.continuous-scheduling-enabled"
	nodeDelayKey            = "yarn.scheduler.fair.locality-delay-node-ms"
	rackDelayKey            = "yarn.scheduler.fair.locality-delay-rack-ms"
	minVCoresKey            = "yarn.scheduler.minimum-allocation-vcores"
	maxVCoresKey            = "yarn.scheduler.maximum-allocation-vcores"
	amVCoresKey             = "yarn.app.mapreduce.am.resource.cpu-vcores"
	amHeartbeatKey          = "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms"
	slowStartKey            = "mapreduce.job.reduce.slowstart.completedmaps"
	uberEnableKey           = "mapreduce.job.ubertask.enable"
	uberMaxBytesKey         = "mapreduce.job.ubertask.maxbytes"
	heddleKeyPrefix         = "heddle."
)

const defaultMaxAllocationVCores = 4

// schedulerConfig is a ResourceManager's scheduler configuration.
type schedulerConfig struct {
	fair, hostRacks bool
	// nodeDelay and rackDelay are the Fair Scheduler's locality delays, in seconds.
	nodeDelay, rackDelay float64
	amShare              float64
	amVCores             int
	maxAllocationVCores  int
}

// ValidateScheduling returns an error if the Hadoop properties in s cannot be simulated.
func ValidateScheduling(s experiment.Scheduling) error {
	_, err := parseSchedulerConfig(s)
	return err
}

// parseSchedulerConfig rejects properties that the model would ignore, because the results would then be those of a different configuration.
func parseSchedulerConfig(s experiment.Scheduling) (_ schedulerConfig, err error) {
	properties := mapreduce.Properties(s.YARN).WithOverrides(s.MapReduce)
	numericKeys := []string{nodeDelayKey, rackDelayKey, minVCoresKey, maxVCoresKey, amVCoresKey, amHeartbeatKey, slowStartKey, uberMaxBytesKey}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		switch value, parseErr := strconv.ParseFloat(properties.GetString(name, ""), 64); {
		case slices.Contains(numericKeys, name) && (parseErr != nil || !(value >= 0)):
			err = errors.Join(err, fmt.Errorf("%s: %q is not a non-negative number", name, properties[name]))
		case !slices.Contains(append(numericKeys, schedulerClassKey, continuousSchedulingKey, uberEnableKey), name) && !strings.HasPrefix(name, heddleKeyPrefix):
			err = errors.Join(err, fmt.Errorf("the simulator does not model %s", name))
		}
	}
	parsed := schedulerConfig{
		fair: strings.HasSuffix(properties.GetString(schedulerClassKey, ""), "FairScheduler"), hostRacks: s.HostRacks, amShare: cmp.Or(s.MaxAMShare, experiment.DefaultMaxAMShare),
		amVCores: int(max(getFloatProperty(properties, amVCoresKey, 1), getFloatProperty(properties, minVCoresKey, 1))), maxAllocationVCores: int(getFloatProperty(properties, maxVCoresKey, defaultMaxAllocationVCores)),
	}
	if isPropertyTrue(properties, continuousSchedulingKey) {
		parsed.nodeDelay, parsed.rackDelay = getFloatProperty(properties, nodeDelayKey, 0)/1000, getFloatProperty(properties, rackDelayKey, 0)/1000
	}
	return parsed, err
}

func getFloatProperty(p mapreduce.Properties, name string, fallback float64) float64 {
	if value, err := strconv.ParseFloat(p.GetString(name, ""), 64); err == nil {
		return value
	}
	return fallback
}

func isPropertyTrue(p mapreduce.Properties, name string) bool {
	return strings.EqualFold(p.GetString(name, ""), "true")
}
