// Package rest implements JSON over HTTP for Heddle's clients and servers.
package rest

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	json "github.com/go-json-experiment/json/v1"
	"golang.org/x/time/rate"
)

const (
	requestTimeout = 10 * time.Second
	// slowRequestTimeout applies to requests that make one Hadoop call for each of many files.
	slowRequestTimeout = 10 * time.Minute
	// standbyDialTimeout leaves time to fail over when a host is unreachable.
	standbyDialTimeout = 2 * time.Second
	maxReplyBytes      = 100 << 20
	maxErrorBytes      = 1000
	readBufferBytes    = 32 << 10
)

// streamingOptions decodes like json.Unmarshal, in one pass without buffering the body: a large cluster's responses are megabytes.
var streamingOptions = jsonv2.JoinOptions(json.DefaultOptionsV1(), json.ReportErrorsWithLegacySemantics(false))

// Dial opens connections. Nil selects the default dialer.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Client calls one server, or the active one of several.
type Client struct {
	*servers
	http *http.Client
	// limiter is nil if requests are not rate-limited.
	limiter *rate.Limiter
}

// NewClient returns a client that ignores proxy variables, since every server it calls is a cluster member.
// urls is a comma-separated list of an active server and its standbys.
func NewClient(urls string, dial Dial, tlsConfig *tls.Config) *Client {
	transport := &http.Transport{
		DialContext: dial, TLSClientConfig: tlsConfig, MaxIdleConnsPerHost: 16, IdleConnTimeout: 20 * time.Second,
	}
	c := &Client{newServers(urls), &http.Client{Transport: transport}, nil}
	if len(c.urls) > 1 {
		// Do not follow redirects: a redirect identifies a standby server.
		c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		if dial == nil {
			transport.DialContext = (&net.Dialer{Timeout: standbyDialTimeout}).DialContext
		}
	}
	return c
}

// WithRateLimiter returns a copy of c whose requests wait for limiter.
func (c *Client) WithRateLimiter(limiter *rate.Limiter) *Client {
	return &Client{c.servers, c.http, limiter}
}

// StatusError is an HTTP response with a status code of 300 or above.
type StatusError struct {
	Call    string
	Code    int
	Message string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s: %d %s: %s", e.Call, e.Code, http.StatusText(e.Code), e.Message)
}

// StripHTTPStatus reduces a StatusError from a Heddle server to its Message. Other errors are returned unchanged.
func StripHTTPStatus(err error) error {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return errors.New(status.Message)
	}
	return err
}

// IsNotFound reports whether err is a StatusError with code 404.
func IsNotFound(err error) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && status.Code == http.StatusNotFound
}

// Get decodes the JSON resource at path into reply.
func (c *Client) Get(ctx context.Context, path string, query url.Values, reply any) error {
	return c.Do(ctx, http.MethodGet, path, query, nil, reply)
}

// GetWithLongTimeout is Get with slowRequestTimeout, for endpoints that use NewSlowJSONHandler.
func (c *Client) GetWithLongTimeout(ctx context.Context, path string, query url.Values, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, slowRequestTimeout)
	defer cancel()
	return c.SendStream(ctx, http.MethodGet, path, query, "", nil, reply)
}

// Do sends body as JSON and decodes the response into reply. Either may be nil.
func (c *Client) Do(ctx context.Context, method, path string, query url.Values, body, reply any) error {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return c.callWithFailover(len(c.urls), func(base string) error {
		return c.sendRequest(ctx, method, base, path, query, "application/json", bytes.NewReader(payload.Bytes()), reply)
	})
}

// SendStream is Do for a body of any contentType and length, with no timeout except that of ctx. If reply is an
// io.Writer, the response is streamed to it. Only one server is tried, since body cannot be read twice.
func (c *Client) SendStream(ctx context.Context, method, path string, query url.Values, contentType string, body io.Reader, reply any) error {
	return c.callWithFailover(1, func(base string) error {
		return c.sendRequest(ctx, method, base, path, query, contentType, body, reply)
	})
}

func (c *Client) sendRequest(ctx context.Context, method, base, path string, query url.Values, contentType string, body io.Reader, reply any) error {
	if c.limiter != nil {
		if err := c.limiter.Wait(ctx); err != nil {
			return err
		}
	}
	target := url.URL{Path: path, RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, method, base+target.String(), body)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", contentType)
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if writer, isWriter := reply.(io.Writer); isWriter && response.StatusCode == http.StatusOK {
		_, err := io.Copy(writer, response.Body)
		return err
	}
	call := method + " " + request.URL.Host + path
	switch responseBody := http.MaxBytesReader(nil, response.Body, maxReplyBytes); {
	case response.StatusCode >= http.StatusMultipleChoices:
		text, _ := io.ReadAll(io.LimitReader(responseBody, maxErrorBytes)) // On a read error, the status code is sufficient.
		return &StatusError{call, response.StatusCode, strings.TrimSpace(string(text))}
	case reply != nil:
		err = jsonv2.UnmarshalRead(bufio.NewReaderSize(responseBody, readBufferBytes), reply, streamingOptions)
	default:
		_, err = io.Copy(io.Discard, responseBody)
	}
	if err != nil {
		return fmt.Errorf("%s: reading the response body: %w", call, err)
	}
	return nil
}

// Signer adds credentials to a request.
type Signer func(*http.Request) error

// WithSigner makes c respond to SPNEGO challenges with sign, and store the cookie that avoids further challenges. A nil sign is a no-op.
func (c *Client) WithSigner(sign Signer) *Client {
	if sign != nil {
		c.http.Transport = negotiator{c.http.Transport, sign}
		c.http.Jar, _ = cookiejar.New(nil) // cookiejar.New never fails.
	}
	return c
}

type negotiator struct {
	next http.RoundTripper
	sign Signer
}

func (n negotiator) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := n.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusUnauthorized || request.Body != nil && request.GetBody == nil {
		return response, err
	}
	_, _ = io.CopyN(io.Discard, response.Body, readBufferBytes) // Drain the body only to allow connection reuse.
	_ = response.Body.Close()
	signed := request.Clone(request.Context())
	signed.Header.Del("Cookie")
	if request.GetBody != nil {
		signed.Body, _ = request.GetBody() // The body is in memory.
	}
	if err := n.sign(signed); err != nil {
		return nil, err
	}
	return n.next.RoundTrip(signed)
}
