package yarn

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"heddle/internal/model"
)

const (
	opportunisticQueueLength = "yarn.nodemanager.opportunistic-containers-max-queue-length"
	placementHandler         = "yarn.resourcemanager.placement-constraints.handler"
	// UseDominantResourceCalculator is the fix for a Capacity Scheduler that ignores vcores.
	UseDominantResourceCalculator = "set yarn.scheduler.capacity.resource-calculator to org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
)

// VCoreAccounting indicates whether the scheduler enforces a node's vcore capacity.
type VCoreAccounting int

// VCoresUnknown applies to a Capacity Scheduler whose AM resource limit is below two vcores.
const (
	VCoresUnknown VCoreAccounting = iota
	VCoresCounted
	VCoresIgnored
)

// SchedulerSettings holds the YARN scheduler settings that Heddle depends on.
type SchedulerSettings struct {
	// Scheduler is a name such as "Capacity Scheduler".
	Scheduler       string
	MinAllocation   model.Resources
	MaxPriority     int
	VCoreAccounting VCoreAccounting
	// Queues are the Capacity Scheduler's leaf queues.
	Queues []Queue
	// Properties is empty if the ResourceManager's configuration cannot be read, and PropertiesErr is then the cause.
	Properties    map[string]string
	PropertiesErr error
	// ResizeUnsupportedReason is set if the Hadoop version cannot resize nodes. The other fields are then unset.
	ResizeUnsupportedReason string
}

// IsFair reports whether the cluster uses the Fair Scheduler.
func (l SchedulerSettings) IsFair() bool { return l.Scheduler == fairScheduler }

func (l SchedulerSettings) getProperty(name string) string {
	return strings.TrimSpace(l.Properties[name])
}

// MaxAllocationVCores returns the configured limit on a container's vcores, or zero if it is unknown.
func (l SchedulerSettings) MaxAllocationVCores() int {
	vcores, _ := strconv.Atoi(cmp.Or(l.getProperty("yarn.resource-types.vcores.maximum-allocation"), l.getProperty("yarn.scheduler.maximum-allocation-vcores")))
	return vcores
}

func (l SchedulerSettings) hasOpportunisticQueue() bool {
	length, _ := strconv.Atoi(l.getProperty(opportunisticQueueLength)) // Hadoop's default is 0.
	return length > 0
}

// ResizeDisabledReason returns why advertised vcores must not change on any node of the cluster, or "" if they may change.
func (l SchedulerSettings) ResizeDisabledReason() string {
	switch {
	case l.hasOpportunisticQueue():
		// A NodeManager receives its new size only at its next heartbeat, and would queue a container that arrives earlier.
		return "NodeManagers queue opportunistic containers"
	case l.VCoreAccounting == VCoresIgnored:
		return "the scheduler ignores vcores"
	}
	return ""
}

// SettingError reports a YARN setting that is incompatible with a policy.
type SettingError struct {
	Problem, Fix string
	// Transient is true if the error may clear when more NodeManagers register.
	Transient bool
}

func (e SettingError) Error() string { return e.Problem + ": " + e.Fix }

// GetSchedulerSettings reads the scheduler's settings. nodes must be the running NodeManagers.
func (c *Client) GetSchedulerSettings(ctx context.Context, nodes map[string]Node) (l SchedulerSettings, err error) {
	version, err := c.GetVersion(ctx)
	if err != nil {
		return l, err
	}
	if isVersionBefore(version, 3, 3) {
		return SchedulerSettings{ResizeUnsupportedReason: "Hadoop " + version + " has no call that resizes a node, which came in 3.3"}, nil
	}
	l.Properties, l.PropertiesErr = c.getProperties(ctx)
	var o schedulerOverview
	if !isVersionBefore(version, 3, 4) {
		o, err = c.getSchedulerOverview(ctx)
	} else if err = l.PropertiesErr; err == nil {
		o, err = parseOverview(l.Properties)
	}
	if err != nil {
		return l, err
	}
	l.Scheduler, l.MaxPriority = o.SchedulerType, int(o.ApplicationPriority)
	l.MinAllocation = model.Resources{MemoryMB: int(o.MinimumAllocation.Memory), VCores: int(o.MinimumAllocation.VCores)}
	if l.IsFair() {
		l.VCoreAccounting = VCoresCounted
		return l, nil
	}
	root, err := c.getRootQueue(ctx)
	l.Queues, l.VCoreAccounting = root.listLeafQueues(), root.inferVCoreAccounting(nodes)
	return l, err
}

// Queue is a Capacity Scheduler leaf queue.
type Queue struct {
	Path     string `json:"queuePath"`
	Ordering string `json:"orderingPolicyInfo"`
}

type queueReply struct {
	Queue
	QueueType       string
	AMResourceLimit resource
	Queues          orEmpty[struct{ Queue jsonList[queueReply] }]
}

func (c *Client) getRootQueue(ctx context.Context) (queueReply, error) {
	var reply struct {
		Scheduler struct{ SchedulerInfo queueReply }
	}
	err := c.api.Get(ctx, "/ws/v1/cluster/scheduler", c.buildQuery(), &reply)
	return reply.Scheduler.SchedulerInfo, err
}

func (q queueReply) listLeafQueues() (leaves []Queue) {
	for _, child := range q.Queues.value.Queue {
		leaves = append(leaves, child.listLeafQueues()...)
		if child.QueueType == "leaf" {
			leaves = append(leaves, child.Queue)
		}
	}
	return leaves
}

func (q queueReply) findMaxAMLimit() resource {
	limit := q.AMResourceLimit
	for _, child := range q.Queues.value.Queue {
		childLimit := child.findMaxAMLimit()
		limit = resource{max(limit.Memory, childLimit.Memory), max(limit.VCores, childLimit.VCores)}
	}
	return limit
}

// inferVCoreAccounting must be called on the root queue. No REST endpoint reports the resource calculator, but a
// calculator that ignores vcores always computes an AMResourceLimit of one vcore.
func (q queueReply) inferVCoreAccounting(nodes map[string]Node) VCoreAccounting {
	var total model.Resources
	for _, node := range nodes {
		total = total.AddContainers(node.Size, 1)
	}
	switch limit := q.findMaxAMLimit(); {
	case limit.VCores > 1:
		return VCoresCounted
	case total.MemoryMB > 0 && limit.Memory*total.VCores >= 2*total.MemoryMB:
		return VCoresIgnored
	}
	return VCoresUnknown
}

// getProperties returns the ResourceManager's configuration, which excludes capacity-scheduler.xml.
func (c *Client) getProperties(ctx context.Context) (map[string]string, error) {
	var reply struct{ Properties []struct{ Key, Value string } }
	err := c.api.Get(ctx, "/conf", c.buildQuery(), &reply)
	properties := map[string]string{}
	for _, p := range reply.Properties {
		properties[p.Key] = p.Value
	}
	return properties, err
}
