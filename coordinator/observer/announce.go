package observer

import (
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"heddle/internal/hadoop/yarn"
	"heddle/internal/job"
	"heddle/internal/model"
)

// wakeInterval and wakeBurst limit extra cycles, because each cycle makes the ResourceManager list every application.
// Further announcements wait for the next cycle.
const wakeInterval, wakeBurst = 200 * time.Millisecond, 20

// AnnouncedApps holds the applications that the queue has announced, possibly before YARN lists them.
type AnnouncedApps struct {
	// Wake triggers an immediate cycle.
	Wake        chan struct{}
	wakeLimiter *rate.Limiter

	mu sync.Mutex
	// apps is keyed by cluster name and application ID.
	apps map[[2]string]model.App
	// cordoned is closed when the next cycle to start has cordoned the nodes.
	cordoned chan struct{}
}

func newAnnouncedApps() *AnnouncedApps {
	return &AnnouncedApps{
		Wake: make(chan struct{}, 1), wakeLimiter: rate.NewLimiter(rate.Every(wakeInterval), wakeBurst),
		apps: map[[2]string]model.App{}, cordoned: make(chan struct{}),
	}
}

// AnnounceApp implements runner.Placer.
func (a *AnnouncedApps) AnnounceApp(clusterName, tag string, app job.Application) <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.apps[[2]string{clusterName, app.ID}] = model.App{
		ID: app.ID, Cluster: clusterName, MapReduce: true, SubmittedByQueue: true, Uber: app.Uber, Splits: app.ListSplits(), Tags: []string{tag},
	}
	if len(a.Wake) == 0 && a.wakeLimiter.Allow() {
		a.Wake <- struct{}{}
	}
	return a.cordoned
}

// WithdrawApp implements runner.Placer.
func (a *AnnouncedApps) WithdrawApp(clusterName, appID string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.apps, [2]string{clusterName, appID})
}

// BeginCycle returns the callback that the cycle calls after cordoning the nodes.
func (a *AnnouncedApps) BeginCycle() (signalCordoned func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	cordoned := a.cordoned
	a.cordoned = make(chan struct{})
	return func() { close(cordoned) }
}

// mergeApps copies announced fields into observed, and appends the announced applications of clusterName that YARN does not list yet.
func (a *AnnouncedApps) mergeApps(clusterName string, observed []model.App) []model.App {
	a.mu.Lock()
	defer a.mu.Unlock()
	unlisted := maps.Clone(a.apps)
	for i := range observed {
		app := &observed[i]
		if announced, ok := unlisted[[2]string{clusterName, app.ID}]; ok {
			app.SubmittedByQueue, app.Uber, app.Splits = true, announced.Uber, announced.Splits
			delete(unlisted, [2]string{clusterName, app.ID})
			// Store the AM node, so that the application is not treated as pending once YARN stops listing it.
			announced.AMNode = app.AMNode
			a.apps[[2]string{clusterName, app.ID}] = announced
		}
	}
	maps.DeleteFunc(unlisted, func(_ [2]string, app model.App) bool { return app.Cluster != clusterName || app.AMNode != "" })
	return append(observed, slices.SortedFunc(maps.Values(unlisted), func(a, b model.App) int { return yarn.CompareIDs(a.ID, b.ID) })...)
}
