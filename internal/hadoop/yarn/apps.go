package yarn

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"heddle/internal/model"
)

type resourceRequest struct {
	Priority      int            `json:"priority"`
	ResourceName  string         `json:"resourceName"`
	NumContainers int            `json:"numContainers"`
	Capability    listedResource `json:"capability"`
	Partition     string         `json:"nodeLabelExpression"`
	Execution     skippedValue   `json:"executionTypeRequest"`
}

type appReply struct {
	ID                string
	User              string
	State             string
	ApplicationType   string
	ApplicationTags   string
	Diagnostics       string
	Priority          int
	AMHostHTTPAddress string
	RunningContainers int
	ResourceRequests  jsonList[resourceRequest]
}

// ListApps returns the unfinished applications, sorted by descending unboosted priority, then by submission order.
// nodeCount is needed to predict delay scheduling.
func (c *Client) ListApps(ctx context.Context, nodeCount int) ([]model.App, error) {
	replies, err := queryApps[appReply](ctx, c, "states", "ACCEPTED,RUNNING", "deSelects", "timeouts,resourceInfo")
	if err != nil {
		return nil, err
	}
	var apps []model.App
	for _, app := range replies {
		apps = append(apps, app.toApp(nodeCount))
	}
	c.unboostFailures.LogFirstError(c.Log, c.restorePriorities(ctx, apps), "cannot restore an application's priority; retrying")
	slices.SortFunc(apps, func(a, b model.App) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), CompareIDs(a.ID, b.ID))
	})
	return apps, nil
}

// CompareIDs orders application IDs by submission. Sequence numbers can exceed their zero padding, so a longer ID sorts later.
func CompareIDs(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

func (a appReply) toApp(nodeCount int) model.App {
	app := model.App{
		ID: a.ID, User: a.User, Priority: a.Priority, MapReduce: a.ApplicationType == "MAPREDUCE",
		AMNode: parseHost(a.AMHostHTTPAddress), ContainerCount: max(a.RunningContainers, 0),
	}
	if a.ApplicationTags != "" {
		app.Tags = strings.Split(a.ApplicationTags, ",")
	}
	if a.State == "RUNNING" {
		app.Request = selectNextRequest(a.ResourceRequests, nodeCount)
		app.Started = app.Request.Count > 0 || app.ContainerCount > 1
	} else if next := selectNextRequest(a.ResourceRequests, nodeCount); strings.Contains(a.Diagnostics, "is Activated") || next.Count > 0 && !a.isAMBlocked() {
		app.Request = next
		app.Request.IsAM = true
	}
	return app
}

// isAMBlocked reports whether a queue limit blocks the AM, which only Diagnostics shows. The Fair
// Scheduler also reports "not yet activated" for an AM that fits on no node.
func (a appReply) isAMBlocked() bool {
	return strings.Contains(a.Diagnostics, "not yet activated") && !strings.Contains(a.Diagnostics, "exceeds the available resources of the node")
}

// isAnyNode reports whether r is the ANY request, which has the total for its priority. A request with a placement constraint has an empty ResourceName.
func (r resourceRequest) isAnyNode() bool { return r.ResourceName == "*" || r.ResourceName == "" }

// selectNextRequest returns the request that the scheduler serves first: the lowest Priority with NumContainers > 0.
func selectNextRequest(requests []resourceRequest, nodeCount int) model.ResourceRequest {
	var next model.ResourceRequest
	for _, r := range requests {
		if r.isAnyNode() && r.NumContainers > 0 && (next.Count == 0 || r.Priority < next.Priority) {
			next = model.ResourceRequest{Priority: r.Priority, Size: r.Capability.toResources(), Count: r.NumContainers, Partition: r.Partition}
		}
	}
	locationCount := 0
	for _, r := range requests {
		if next.Count == 0 || r.Priority != next.Priority || r.isAnyNode() {
			continue
		}
		locationCount++
		if r.NumContainers > 0 && !strings.HasPrefix(r.ResourceName, "/") {
			if next.NodeLocal == nil {
				next.NodeLocal = map[string]int{}
			}
			next.NodeLocal[r.ResourceName] = min(r.NumContainers, next.Count)
		}
	}
	// By default, delay scheduling skips Count * locationCount / nodeCount scheduling opportunities before an off-switch allocation.
	next.AcceptsOffSwitch = next.Count*locationCount < nodeCount
	return next
}

// AppStatus is an application's state and progress. Untagged field names are the JSON keys.
type AppStatus struct {
	ID          string
	Name        string
	State       string
	FinalStatus string
	Diagnostics string
	Progress    float64
	Tags        string `json:"applicationTags"`
	// FinishedTimeMillis is a Unix time, or 0 until the application ends.
	FinishedTimeMillis int64 `json:"finishedTime"`
	// A container killed by a resize is counted as preempted.
	TasksPreempted int `json:"numNonAMContainerPreempted"`
	AMsPreempted   int `json:"numAMContainerPreempted"`
}

// IsFinal reports whether State is FINISHED, FAILED or KILLED.
func (o AppStatus) IsFinal() bool {
	return o.State == "FINISHED" || o.State == "FAILED" || o.State == "KILLED"
}

// HasTag reports whether the application was submitted with a tag.
func (o AppStatus) HasTag(tag string) bool { return slices.Contains(strings.Split(o.Tags, ","), tag) }

const deselectedFields = "resourceRequests,timeouts,resourceInfo"

// ListAppStatuses returns every application that the ResourceManager retains.
func (c *Client) ListAppStatuses(ctx context.Context) ([]AppStatus, error) {
	return queryApps[AppStatus](ctx, c, "deSelects", deselectedFields)
}

// ListUnfinishedApps returns the applications that are not in a final state.
func (c *Client) ListUnfinishedApps(ctx context.Context) ([]AppStatus, error) {
	return queryApps[AppStatus](ctx, c, "deSelects", deselectedFields, "states", "NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING")
}

// ListAppsByTag returns the applications that have tag, in submission order.
func (c *Client) ListAppsByTag(ctx context.Context, tag string) ([]AppStatus, error) {
	all, err := queryApps[AppStatus](ctx, c, "deSelects", deselectedFields, "applicationTags", tag)
	slices.SortFunc(all, func(a, b AppStatus) int { return CompareIDs(a.ID, b.ID) })
	return all, err
}

func queryApps[T any](ctx context.Context, c *Client, queryPairs ...string) ([]T, error) {
	var reply struct {
		Apps orEmpty[struct{ App jsonList[T] }]
	}
	err := c.api.Get(ctx, "/ws/v1/cluster/apps", c.buildQuery(queryPairs...), &reply)
	return reply.Apps.value.App, err
}

// GetAppStatus returns the status of application id.
func (c *Client) GetAppStatus(ctx context.Context, id string) (AppStatus, error) {
	var reply struct{ App AppStatus }
	err := c.api.Get(ctx, "/ws/v1/cluster/apps/"+id, c.buildQuery("deSelects", deselectedFields), &reply)
	return reply.App, err
}

// ListRunningAttempts returns the running attempts of up to maxTasks tasks. It queries the MapReduce AM through the ResourceManager's proxy.
func (c *Client) ListRunningAttempts(ctx context.Context, appID string, maxTasks int) (running []model.Attempt, err error) {
	path := "/proxy/" + appID + "/ws/v1/mapreduce/jobs/" + ToJobID(appID) + "/tasks"
	var tasks struct {
		Tasks orEmpty[struct {
			Task jsonList[struct{ ID, State string }]
		}]
	}
	err = c.api.Get(ctx, path, c.buildQuery(), &tasks)
	for _, task := range tasks.Tasks.value.Task {
		if task.State != "RUNNING" || maxTasks == 0 || err != nil {
			continue
		}
		maxTasks--
		var reply attemptsReply
		err = c.api.Get(ctx, path+"/"+task.ID+"/attempts", c.buildQuery(), &reply)
		first := len(running)
		// Attempts are listed in creation order, so each running attempt after the first is speculative.
		for _, a := range reply.TaskAttempts.value.TaskAttempt {
			if a.State == "RUNNING" {
				running = append(running, model.Attempt{
					VM: parseHost(a.NodeHTTPAddress), Started: time.UnixMilli(a.StartTime), Progress: a.Progress / 100, Speculative: len(running) > first,
				})
			}
		}
	}
	return running, err
}
