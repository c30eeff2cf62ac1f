package yarn

import (
	"context"
	"errors"
	"net/http"

	"heddle/internal/model"
)

type priorityBoost struct {
	originalPriority int
	atMaxPriority    bool
}

// BoostPriority sets the priority of app to limits.MaxPriority, so that its queue schedules it first.
func (c *Client) BoostPriority(ctx context.Context, app model.App, limits SchedulerSettings) error {
	c.boosts[app.ID] = priorityBoost{originalPriority: app.Priority, atMaxPriority: true}
	return c.setPriority(ctx, app.ID, limits.MaxPriority)
}

// UnboostPriority sets the priority to app.Priority+1. It cannot restore app.Priority: the Capacity
// Scheduler reports success for a change back to the submission priority, but ignores it.
func (c *Client) UnboostPriority(ctx context.Context, app model.App) error {
	err := c.setPriority(ctx, app.ID, app.Priority+1)
	c.boosts[app.ID] = priorityBoost{originalPriority: app.Priority, atMaxPriority: err != nil}
	return err
}

func (c *Client) setPriority(ctx context.Context, id string, priority int) error {
	body := map[string]int{"priority": priority}
	return c.api.Do(ctx, http.MethodPut, "/ws/v1/cluster/apps/"+id+"/priority", c.buildQuery(), body, nil)
}

// restorePriorities replaces the originalPriority+1 set by UnboostPriority with originalPriority in apps, unless the priority
// was changed externally. It also retries a failed UnboostPriority.
func (c *Client) restorePriorities(ctx context.Context, apps []model.App) (err error) {
	previous := c.boosts
	c.boosts = map[string]priorityBoost{}
	for i, app := range apps {
		if b, boosted := previous[app.ID]; boosted && (b.atMaxPriority || app.Priority == b.originalPriority+1) {
			apps[i].Priority, c.boosts[app.ID] = b.originalPriority, b
			if b.atMaxPriority {
				err = errors.Join(err, c.UnboostPriority(ctx, apps[i])) // On failure atMaxPriority stays true, so the next call retries.
			}
		}
	}
	return err
}
