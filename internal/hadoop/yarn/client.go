// Package yarn is a REST client for the ResourceManager and the JobHistory server.
package yarn

import (
	"net"
	"net/url"
	"reflect"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"

	"heddle/internal/config"
	"heddle/internal/model"
	"heddle/internal/rest"
	"heddle/internal/wait"
)

// MaxRequestRate (per second) and RequestBurst limit a process's requests to one ResourceManager. They allow cordoning 1,000 nodes in one cycle.
const (
	MaxRequestRate = 1000
	RequestBurst   = 200
)

// limiters maps a ResourceManager address to its *rate.Limiter.
var limiters sync.Map

// Client calls one ResourceManager.
type Client struct {
	// Log receives the errors that do not fail a call.
	Log  logrus.FieldLogger
	api  *rest.Client
	user string
	// boosts is keyed by application ID. It has no lock, so ListApps, BoostPriority and UnboostPriority must not be called concurrently.
	boosts                            map[string]priorityBoost
	unboostFailures, settingsFailures wait.FailureLogger
}

// NewClient returns a client for the cluster's ResourceManager.
func NewClient(c config.Cluster, dial rest.Dial) *Client {
	limiter, _ := limiters.LoadOrStore(c.ResourceManager, rate.NewLimiter(MaxRequestRate, RequestBurst))
	api := rest.NewClient(c.ResourceManager, dial, nil).WithSigner(c.GetSigner()).WithRateLimiter(limiter.(*rate.Limiter))
	return &Client{Log: logrus.StandardLogger(), api: api, user: c.User, boosts: map[string]priorityBoost{}}
}

// ActiveAddress returns the ResourceManager address that the next request uses.
func (c *Client) ActiveAddress() string { return c.api.ActiveURL() }

// WithUser returns a client that sends requests as user.
func (c *Client) WithUser(user string) *Client {
	return &Client{Log: c.Log, api: c.api, user: user, boosts: map[string]priorityBoost{}}
}

func (c *Client) buildQuery(pairs ...string) url.Values {
	query := url.Values{"user.name": {c.user}}
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	return query
}

// jsonList decodes both of Hadoop's list encodings: a JSON array, or a single element without brackets.
type jsonList[T any] []T

func (l *jsonList[T]) UnmarshalJSONFrom(from *jsontext.Decoder) error {
	if kind := from.PeekKind(); kind == '{' || kind == '"' && reflect.TypeFor[T]().Kind() == reflect.String {
		*l = make([]T, 1)
		return json.UnmarshalDecode(from, &(*l)[0])
	}
	return json.UnmarshalDecode(from, (*[]T)(l))
}

// orEmpty decodes an object that Hadoop encodes as "" when it is empty.
type orEmpty[T any] struct{ value T }

func (o *orEmpty[T]) UnmarshalJSONFrom(from *jsontext.Decoder) error {
	if from.PeekKind() == '"' {
		return from.SkipValue()
	}
	return json.UnmarshalDecode(from, &o.value)
}

// skippedValue discards a JSON value, several times faster than the decoder's handling of unknown fields.
type skippedValue struct{}

func (*skippedValue) UnmarshalJSONFrom(from *jsontext.Decoder) error {
	_, err := from.ReadValue()
	return err
}

type resource struct {
	Memory int `json:"memory"`
	VCores int `json:"vCores"`
}

// listedResource is a resource in node and application lists. It skips resourceInformations, which is most of the response size.
type listedResource struct {
	resource
	Details skippedValue `json:"resourceInformations"`
}

func (r resource) toResources() model.Resources {
	return model.Resources{MemoryMB: r.Memory, VCores: r.VCores}
}

func parseHost(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}
