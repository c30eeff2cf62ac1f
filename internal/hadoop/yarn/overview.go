package yarn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const capacityScheduler, fairScheduler = "Capacity Scheduler", "Fair Scheduler"

// schedulerOverview is the scheduler-overview response. Hadoop 3.4 omits its root object and quotes its numbers.
type schedulerOverview struct {
	SchedulerType       string
	MinimumAllocation   struct{ Memory, VCores quotableInt }
	ApplicationPriority quotableInt
}

type quotableInt int

func (q *quotableInt) UnmarshalJSON(text []byte) error {
	number, err := strconv.Atoi(strings.Trim(string(text), `"`))
	*q = quotableInt(number)
	return err
}

// isVersionBefore reports whether version is older than major.minor. It returns false if version cannot be parsed.
func isVersionBefore(version string, major, minor int) bool {
	var parsed [2]int
	_, err := fmt.Sscanf(version, "%d.%d", &parsed[0], &parsed[1])
	return err == nil && cmp.Or(parsed[0]-major, parsed[1]-minor) < 0
}

func (c *Client) getSchedulerOverview(ctx context.Context) (schedulerOverview, error) {
	var reply struct {
		schedulerOverview
		Scheduler schedulerOverview
	}
	err := c.api.Get(ctx, "/ws/v1/cluster/scheduler-overview", c.buildQuery(), &reply)
	return cmp.Or(reply.Scheduler, reply.schedulerOverview), err
}

// parseOverview derives the overview from properties p for Hadoop 3.3, which has no scheduler-overview endpoint.
func parseOverview(p map[string]string) (o schedulerOverview, err error) {
	class := strings.TrimSpace(p["yarn.resourcemanager.scheduler.class"])
	switch {
	case strings.HasSuffix(class, "CapacityScheduler"):
		o.SchedulerType = capacityScheduler
	case strings.HasSuffix(class, "FairScheduler"):
		o.SchedulerType = fairScheduler
	default:
		o.SchedulerType = class[strings.LastIndex(class, ".")+1:]
	}
	// getInt parses the first of names that is set in p.
	getInt := func(names ...string) quotableInt {
		for _, name := range names {
			if text, set := p[name]; set {
				value, parseErr := strconv.Atoi(strings.TrimSpace(text))
				if parseErr != nil {
					err = errors.Join(err, SettingError{Problem: fmt.Sprintf("%s is %q", name, text), Fix: "set it to an integer literal"})
				}
				return quotableInt(value)
			}
		}
		return 0
	}
	o.MinimumAllocation.Memory = getInt("yarn.resource-types.memory-mb.minimum-allocation", "yarn.scheduler.minimum-allocation-mb")
	o.MinimumAllocation.VCores = getInt("yarn.resource-types.vcores.minimum-allocation", "yarn.scheduler.minimum-allocation-vcores")
	o.ApplicationPriority = getInt("yarn.cluster.max-application-priority")
	return o, err
}

// ClusterMetrics holds a cluster's application, container and node counts. The field names are the JSON keys.
type ClusterMetrics struct {
	AppsRunning, AppsPending               int
	ContainersAllocated, ContainersPending int
	ActiveNodes                            int
}

// GetClusterMetrics reads /ws/v1/cluster/metrics.
func (c *Client) GetClusterMetrics(ctx context.Context) (ClusterMetrics, error) {
	var reply struct{ ClusterMetrics ClusterMetrics }
	err := c.api.Get(ctx, "/ws/v1/cluster/metrics", c.buildQuery(), &reply)
	return reply.ClusterMetrics, err
}

// GetVersion returns the ResourceManager's Hadoop version.
func (c *Client) GetVersion(ctx context.Context) (string, error) {
	var reply struct {
		ClusterInfo struct{ HadoopVersion string }
	}
	err := c.api.Get(ctx, "/ws/v1/cluster/info", c.buildQuery(), &reply)
	return reply.ClusterInfo.HadoopVersion, err
}
