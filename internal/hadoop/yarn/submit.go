package yarn

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"heddle/internal/model"
)

// Submission is a request to start a MapReduce AM.
type Submission struct {
	ID, Name, Queue string
	Tags            []string
	MaxAttempts     int
	Size            model.Resources
	Command         string
	Environment     map[string]string
	// Files is keyed by file name in the container's working directory.
	Files map[string]LocalResource
}

// LocalResource is a file that a NodeManager localizes. Size and Timestamp must match the file system's values.
type LocalResource struct {
	URI        string `json:"resource"`
	Type       string `json:"type"`
	Visibility string `json:"visibility"`
	Size       int64  `json:"size"`
	Timestamp  int64  `json:"timestamp"`
}

// ReserveAppID returns a new application ID from the ResourceManager.
func (c *Client) ReserveAppID(ctx context.Context) (string, error) {
	var reply struct {
		ID string `json:"application-id"`
	}
	err := c.api.Do(ctx, http.MethodPost, "/ws/v1/cluster/apps/new-application", c.buildQuery(), nil, &reply)
	return reply.ID, err
}

// SubmitApp submits an application. It is idempotent for a given s.ID.
func (c *Client) SubmitApp(ctx context.Context, s Submission) error {
	body := map[string]any{
		"application-id": s.ID, "application-name": s.Name, "application-type": "MAPREDUCE", "queue": s.Queue,
		"max-app-attempts": s.MaxAttempts, "resource": resource{s.Size.MemoryMB, s.Size.VCores},
		"application-tags": map[string]any{"tag": s.Tags},
		"am-container-spec": map[string]any{
			"local-resources": encodeEntries(s.Files), "environment": encodeEntries(s.Environment), "commands": map[string]string{"command": s.Command},
		},
	}
	return c.api.Do(ctx, http.MethodPost, "/ws/v1/cluster/apps", c.buildQuery(), body, nil)
}

func encodeEntries[T any](values map[string]T) map[string]any {
	var all []map[string]any
	for _, key := range slices.Sorted(maps.Keys(values)) {
		all = append(all, map[string]any{"key": key, "value": values[key]})
	}
	return map[string]any{"entry": all}
}

// KillApp requests that application id be killed. The kill is asynchronous.
func (c *Client) KillApp(ctx context.Context, id string) error {
	return c.api.Do(ctx, http.MethodPut, "/ws/v1/cluster/apps/"+id+"/state", c.buildQuery(), map[string]string{"state": "KILLED"}, nil)
}
