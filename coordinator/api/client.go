package api

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/url"

	"heddle/coordinator/policy/profile"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/model"
	"heddle/internal/pki"
	"heddle/internal/rest"
)

// Client calls a coordinator. SetPoolQuota and every job method except ListJobs require the pki.Submitter certificate.
type Client struct{ api *rest.Client }

// NewClient returns a client that authenticates with the certificate of identity.
func NewClient(d *config.Deployment, identity pki.Identity, dial rest.Dial) (*Client, error) {
	tlsConfig, err := pki.LoadTLSConfig(d.Certificates, identity)
	if err != nil {
		return nil, err
	}
	return NewClientWithTLS(d, tlsConfig, dial), nil
}

// NewClientWithTLS returns a client that authenticates with tlsConfig, which may hold any of the deployment's certificates.
func NewClientWithTLS(d *config.Deployment, tlsConfig *tls.Config, dial rest.Dial) *Client {
	return &Client{rest.NewClient("https://"+d.Coordinator, dial, pki.WithServerIdentity(tlsConfig, pki.Coordinator))}
}

// CheckHealth returns the error that /healthz reports, or nil.
func (c *Client) CheckHealth(ctx context.Context) error {
	return rest.StripHTTPStatus(c.api.Get(ctx, "/healthz", nil, nil))
}

// GetStatus returns the coordinator's current Status.
func (c *Client) GetStatus(ctx context.Context) (status Status, err error) {
	err = c.api.Get(ctx, "/v1/status", nil, &status)
	return status, err
}

// GetProfiles returns the resource profile of each program.
func (c *Client) GetProfiles(ctx context.Context) (profiles profile.Store, err error) {
	err = c.api.Get(ctx, "/v1/profiles", nil, &profiles)
	return profiles, err
}

// SetPoolQuota suspends or resumes cluster name, or limits its node count.
func (c *Client) SetPoolQuota(ctx context.Context, name string, quota model.PoolQuota) error {
	return rest.StripHTTPStatus(c.api.Do(ctx, http.MethodPut, "/v1/clusters/"+name, nil, quota, nil))
}

// ListBlocks returns the HDFS blocks under path, keyed by VM name.
func (c *Client) ListBlocks(ctx context.Context, path string) (blocks map[string][]hdfs.Block, err error) {
	err = c.api.GetWithLongTimeout(ctx, "/v1/blocks", url.Values{"path": {path}}, &blocks)
	return blocks, err
}
