package swift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	ncw "github.com/ncw/swift/v2"

	"heddle/internal/rest"
)

const (
	// minRenewalInterval is the minimum time between token renewals, regardless of how many requests get 401.
	minRenewalInterval = 2 * time.Second
	// maxAuthFailures limits renewal attempts, so that a changed password does not lock the account.
	maxAuthFailures = 2
)

type authToken struct {
	storageURL   *url.URL
	headerValues []string
	// renewAt is zero if the server reported no expiry time.
	renewAt  time.Time
	rejected atomic.Bool
}

// session shares one authToken among all requests of a Client.
type session struct {
	credentials Credentials
	timeout     time.Duration
	dial        rest.Dial
	current     atomic.Pointer[authToken]

	renewalMutex     sync.Mutex
	lastRenewal      time.Time
	authFailureCount int
}

// getToken returns the current token and renews it if needed. Unless the old token was rejected, only one caller blocks on the renewal.
func (s *session) getToken(ctx context.Context) (*authToken, error) {
	old := s.current.Load()
	if old.rejected.Load() {
		s.renewalMutex.Lock()
	} else if old.renewAt.IsZero() || time.Now().Before(old.renewAt) || !s.renewalMutex.TryLock() {
		return old, nil
	}
	defer s.renewalMutex.Unlock()
	var err error
	if s.current.Load() == old && s.authFailureCount < maxAuthFailures && time.Since(s.lastRenewal) >= minRenewalInterval {
		if err = s.fetchToken(ctx); err == nil {
			s.authFailureCount = 0
		} else if errors.Is(err, InvalidCredentials) {
			s.authFailureCount++
		}
		s.lastRenewal = time.Now()
	}
	current := s.current.Load()
	switch {
	case !current.rejected.Load():
		return current, nil
	case s.authFailureCount >= maxAuthFailures:
		return nil, fmt.Errorf("%w: token expired and re-authentication was rejected %d times", InvalidCredentials, s.authFailureCount)
	case err != nil && !errors.Is(err, InvalidCredentials):
		return nil, err
	}
	return current, nil
}

func (s *session) fetchToken(ctx context.Context) error {
	c := s.credentials
	if c.StorageURL != "" && c.Token != "" {
		return s.storeToken(c.StorageURL, string(c.Token), time.Time{})
	}
	if _, err := c.AuthURL.parseURL(); err != nil {
		return err
	}
	if cmp.Or(c.Key, c.ApplicationSecret, c.Token) == "" {
		return fmt.Errorf("password is not set for %s: set OS_PASSWORD or ST_KEY", c.AuthURL)
	}
	connection := &ncw.Connection{
		UserName: c.User, UserId: c.UserID, ApiKey: string(c.Key), Token: string(c.Token), Domain: c.Domain, DomainId: c.DomainID,
		Tenant: c.Project, TenantId: c.ProjectID, TenantDomain: c.ProjectDomain, TenantDomainId: c.ProjectDomainID,
		ApplicationCredentialName: c.Application, ApplicationCredentialId: c.ApplicationID,
		ApplicationCredentialSecret: string(c.ApplicationSecret), Region: c.Region, EndpointType: ncw.EndpointType(c.Interface),
		Transport: sameOriginTransport{&http.Transport{DialContext: s.dial, TLSClientConfig: c.TLS, DisableKeepAlives: true}}, UserAgent: userAgent,
		// Longer than s.timeout, so that the context deadline expires first.
		ConnectTimeout: 2 * s.timeout,
	}
	if c.Domain == "" && c.UserID == "" {
		connection.DomainId = cmp.Or(c.DomainID, "default")
	}
	connection.AuthUrl, connection.AuthVersion = c.resolveAuthURL()
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if err := connection.Authenticate(ctx); err != nil {
		return fmt.Errorf("authenticating at %s: %w", c.AuthURL, sanitizeAuthError(err))
	}
	return s.storeToken(cmp.Or(c.StorageURL, Address(connection.StorageUrl)), connection.AuthToken, connection.Expires)
}

// sameOriginTransport rejects a redirect to another scheme or host, which would disclose the password.
type sameOriginTransport struct{ http.RoundTripper }

func (s sameOriginTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if from := r.Response; from != nil && (from.Request.URL.Scheme != r.URL.Scheme || from.Request.URL.Host != r.URL.Host) {
		return nil, fmt.Errorf("the authentication request was redirected to %s://%s: if you trust that server, specify it as the auth URL", r.URL.Scheme, r.URL.Host)
	}
	return s.RoundTripper.RoundTrip(r)
}

// sanitizeAuthError removes the response text and the URL from err, because either may contain a secret.
func sanitizeAuthError(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%w: %w", NoConnection, failed.Err)
	}
	reply, ok := errors.AsType[*ncw.Error](err)
	switch {
	case !ok:
		return err
	case reply.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%w: check the user, password, domain and project", InvalidCredentials)
	case reply.StatusCode == 0:
		return errors.New("auth response has no token or no object-store endpoint: check the URL, project, region and interface")
	}
	return fmt.Errorf("%w: check that the auth URL is a TempAuth or Keystone endpoint", classifyStatus(reply.StatusCode))
}

func (s *session) storeToken(storage Address, token string, expires time.Time) error {
	parsed, err := storage.parseURL()
	if err != nil {
		return err
	}
	newToken := &authToken{storageURL: parsed, headerValues: []string{token}}
	if !expires.IsZero() {
		newToken.renewAt = time.Now().Add(time.Until(expires) / 5 * 4)
	}
	s.current.Store(newToken)
	return nil
}

func (a Address) parseURL() (*url.URL, error) {
	if a == "" {
		return nil, errors.New("the Swift endpoint is not set: use --auth-url, --os-cloud, OS_AUTH_URL or ST_AUTH")
	}
	parsed, err := url.Parse(string(a))
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, errors.New("the Swift endpoint must be a URL that starts with http:// or https://")
	}
	return parsed, nil
}
