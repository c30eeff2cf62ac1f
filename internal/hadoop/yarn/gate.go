package yarn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"heddle/internal/rest"
)

const useDefaultPolicy = "use the policy heddle, or give the experiment a cluster of its own"

// CheckGate returns one joined SettingError per setting under which the gate would fail or disrupt applications.
func (l SchedulerSettings) CheckGate(nodes map[string]Node) (err error) {
	addError := func(fix, format string, args ...any) {
		err = errors.Join(err, SettingError{Problem: fmt.Sprintf(format, args...), Fix: fix})
	}
	if l.Scheduler != capacityScheduler {
		addError("unset yarn.resourcemanager.scheduler.class to use the Capacity Scheduler", "YARN runs the %s", l.Scheduler)
		return err
	}
	if l.MaxPriority < 2 {
		addError("set yarn.cluster.max-application-priority at least 2 above every priority that jobs use", "maximum application priority is %d, expected at least 2", l.MaxPriority)
	}
	if len(l.Queues) > 1 {
		addError(useDefaultPolicy, "the scheduler has %d queues, whose limits the gate would exceed", len(l.Queues))
	}
	if l.hasOpportunisticQueue() {
		addError(useDefaultPolicy, "opportunistic containers are enabled, so a cordoned node would launch no container")
	}
	if handler := l.getProperty(placementHandler); handler != "" && !strings.EqualFold(handler, "disabled") {
		addError(useDefaultPolicy, "%s is %s, and the gate never serves a request with a placement constraint", placementHandler, handler)
	}
	hosts := slices.Sorted(maps.Keys(nodes))
	if i := slices.IndexFunc(hosts, func(host string) bool { return nodes[host].OtherResourceType != "" }); i >= 0 {
		addError(useDefaultPolicy, "node %s has the resource type %s, which a resize would set to zero", hosts[i], nodes[hosts[i]].OtherResourceType)
	}
	if i := slices.IndexFunc(hosts, func(host string) bool { return nodes[host].Partition != "" }); i >= 0 {
		addError(useDefaultPolicy, "node %s has the label %s, and the gate would hide a partition's memory", hosts[i], nodes[hosts[i]].Partition)
	}
	switch l.VCoreAccounting {
	case VCoresIgnored:
		addError(UseDominantResourceCalculator, "the scheduler ignores vcores")
	case VCoresUnknown:
		err = errors.Join(err, SettingError{Problem: "no queue's AM resource limit allows two AMs", Transient: true,
			Fix: "start the NodeManagers or raise yarn.scheduler.capacity.maximum-am-resource-percent, and " + UseDominantResourceCalculator})
	}
	return err
}

// SuppressAllocatorWarnings sets the allocator's log level to ERROR until the ResourceManager restarts. Otherwise the scheduler
// logs hundreds of warnings per second that an empty, cordoned node is too small for a request.
func (c *Client) SuppressAllocatorWarnings(ctx context.Context) error {
	return c.requestAllocatorLogLevel(ctx, "level", "ERROR")
}

// RequireAdmin returns a SettingError if c.user lacks permission for SuppressAllocatorWarnings. It is read-only.
func (c *Client) RequireAdmin(ctx context.Context) error { return c.requestAllocatorLogLevel(ctx) }

func (c *Client) requestAllocatorLogLevel(ctx context.Context, change ...string) error {
	const logger = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.allocator.RegularContainerAllocator"
	err := c.api.Get(ctx, "/logLevel", c.buildQuery(append(change, "log", logger)...), nil)
	if status, ok := errors.AsType[*rest.StatusError](err); ok && (status.Code == http.StatusUnauthorized || status.Code == http.StatusForbidden) {
		return SettingError{Problem: "user " + c.user + " is not a YARN administrator",
			Fix: "add the deployment's user to yarn.admin.acl"}
	}
	return err
}
