// Package swift is an OpenStack Swift client. It never retries a request, so that callers observe every failure.
package swift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"heddle/internal/rest"
)

const (
	userAgent     = "heddle"
	maxErrorBytes = 64 << 10
)

// Client calls one account. It is safe for concurrent use.
type Client struct {
	session session
	pool    connectionPool
}

// Connect authenticates and returns a Client. A request fails if one read or write on its connection exceeds timeout.
func Connect(ctx context.Context, credentials Credentials, timeout time.Duration) (*Client, error) {
	return ConnectWithDialer(ctx, new(net.Dialer).DialContext, credentials, timeout)
}

// ConnectWithDialer is like Connect, but opens connections with dial.
func ConnectWithDialer(ctx context.Context, dial rest.Dial, credentials Credentials, timeout time.Duration) (*Client, error) {
	c := &Client{session{credentials: credentials, timeout: timeout, dial: dial}, connectionPool{tls: credentials.TLS, timeout: timeout, dial: dial}}
	if err := c.session.fetchToken(ctx); err != nil {
		return nil, err
	}
	// Successful authentication does not prove that the storage URL is reachable or accepts the token.
	_, err := c.Do(ctx, Request{Method: http.MethodHead})
	if errors.Is(err, TokenRejected) {
		err = fmt.Errorf("%w: %w", InvalidCredentials, err)
	}
	// A user with only container ACLs gets 403 for the account.
	if err != nil && !errors.Is(err, Forbidden) {
		c.Close()
		return nil, fmt.Errorf("calling %s: %w", Address(c.session.current.Load().storageURL.String()), err)
	}
	return c, nil
}

// Close closes the client's idle connections.
func (c *Client) Close() { c.pool.closeIdleConnections() }

// Request is a call on the account, a container or an object.
type Request struct {
	Method, Container, Object string
	Query                     url.Values
	Header                    map[string]string
	// Size is the length of Body in bytes. If Chunked is true, no Content-Length is sent.
	Body    io.Reader
	Size    int64
	Chunked bool
	// ResponseWriter receives the response body. If it is nil, the body is discarded.
	ResponseWriter io.Writer
}

// Reply holds the headers, body size and timing of a response.
type Reply struct {
	Header http.Header
	Bytes  int64
	// TransferTime is the time spent sending the request body and receiving the response body.
	TransferTime time.Duration
}

type timedBody struct {
	io.Reader
	firstRead, lastRead time.Time
}

func (b *timedBody) Read(p []byte) (int, error) {
	b.lastRead = time.Now()
	b.firstRead = cmp.Or(b.firstRead, b.lastRead)
	return b.Reader.Read(p)
}

// Do sends r and reads the entire response. Use ClassifyError to categorize the returned error.
func (c *Client) Do(ctx context.Context, r Request) (reply Reply, err error) {
	token, err := c.session.getToken(ctx)
	if err != nil {
		return reply, err
	}
	sent, status := &timedBody{Reader: r.Body}, 0
	err = c.pool.roundTrip(ctx, r.buildHTTPRequest(token, sent), func(response *http.Response) (err error) {
		if status = response.StatusCode; status/100 != 2 {
			// Drain the body so that the connection can be reused.
			_, err = io.Copy(io.Discard, io.LimitReader(response.Body, maxErrorBytes))
			return err
		}
		headersReceived := time.Now()
		reply.Bytes, err = io.Copy(cmp.Or(r.ResponseWriter, io.Discard), response.Body)
		reply.Header, reply.TransferTime = response.Header, sent.lastRead.Sub(sent.firstRead)+time.Since(headersReceived)
		return err
	})
	if status == http.StatusUnauthorized {
		token.rejected.Store(true)
	}
	if status >= http.StatusMultipleChoices {
		return reply, classifyStatus(status)
	}
	return reply, err
}

func (r Request) buildHTTPRequest(t *authToken, body io.Reader) *http.Request {
	address := *t.storageURL
	address.Path, address.RawPath, address.RawQuery = strings.TrimRight(address.Path, "/"), "", r.Query.Encode()
	for _, name := range []string{r.Container, r.Object} {
		if name != "" {
			address.Path += "/" + name
		}
	}
	request := http.Request{Method: r.Method, URL: &address, Header: http.Header{"X-Auth-Token": t.headerValues, "User-Agent": {userAgent}}}
	for name, value := range r.Header {
		request.Header.Set(name, value)
	}
	switch {
	case r.Chunked:
		request.Body, request.ContentLength = io.NopCloser(body), -1
	case r.Size > 0:
		request.Body, request.ContentLength = io.NopCloser(body), r.Size
	}
	return &request
}

// GetLoadAverage returns the 1-minute load average of the host of objectServer, from /recon/load.
func GetLoadAverage(ctx context.Context, objectServer *rest.Client) (float64, error) {
	var reply struct {
		Minute float64 `json:"1m"`
	}
	err := objectServer.Get(ctx, "/recon/load", nil, &reply)
	return reply.Minute, err
}

const maxPageBytes = 64 << 20

// Entry is one object or container in a listing.
type Entry struct {
	Name        string `json:"name"`
	ContentType string `json:"content_type"`
}

// ListEntries calls visit for each object in container or, if container is empty, each container in the account. It buffers one page at a time.
func (c *Client) ListEntries(ctx context.Context, container, prefix string, visit func(Entry) error) error {
	query := url.Values{"format": {"json"}, "prefix": {prefix}}
	for {
		var text pageBuffer
		_, err := c.Do(ctx, Request{Method: http.MethodGet, Container: container, Query: query, ResponseWriter: &text})
		var entries []Entry
		if err == nil && len(text) > 0 {
			err = json.Unmarshal(text, &entries)
		}
		if errors.Is(err, NotFound) || (err == nil && len(entries) == 0) {
			return nil
		}
		if err == nil && entries[len(entries)-1].Name == query.Get("marker") {
			err = fmt.Errorf("pagination did not advance past marker %q", query.Get("marker"))
		}
		if err != nil {
			return fmt.Errorf("listing /%s: %w", container, err)
		}
		for _, entry := range entries {
			if err := visit(entry); err != nil {
				return err
			}
		}
		query.Set("marker", entries[len(entries)-1].Name)
	}
}

type pageBuffer []byte

func (p *pageBuffer) Write(text []byte) (int, error) {
	if *p = append(*p, text...); len(*p) > maxPageBytes {
		return 0, errors.New("listing page exceeds the limit of 64 MiB")
	}
	return len(text), nil
}
