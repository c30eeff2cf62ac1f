package swift

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"heddle/internal/rest"
)

const (
	// idleTimeout is below the keep-alive timeout of common servers, so that no request uses a connection that the server is closing.
	idleTimeout = 4 * time.Second
	bufferBytes = 16 << 10
)

// connectionPool holds connections that the calling goroutine reads and writes directly. It replaces http.Transport, which
// retries a GET after a connection error and spends much CPU time passing each request between goroutines.
type connectionPool struct {
	dial    rest.Dial
	tls     *tls.Config
	timeout time.Duration

	mutex sync.Mutex
	// idle is ordered from least to most recently used.
	idle []*connection
}

// connection applies timeout to each Read and Write, not to the whole request, so that large transfers do not time out.
type connection struct {
	net.Conn
	host     string
	timeout  time.Duration
	reader   *bufio.Reader
	writer   *bufio.Writer
	lastUsed time.Time
	writeErr error
}

func (c *connection) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.timeout)) // On a closed connection, Read returns the error.
	return c.Conn.Read(p)
}

func (c *connection) Write(p []byte) (n int, err error) {
	_ = c.SetWriteDeadline(time.Now().Add(c.timeout))
	n, c.writeErr = c.Conn.Write(p)
	return n, c.writeErr
}

func (p *connectionPool) acquireConnection(ctx context.Context, address *url.URL) (*connection, error) {
	for c := p.popIdleConnection(); c != nil; c = p.popIdleConnection() {
		if c.host == address.Host && time.Since(c.lastUsed) < idleTimeout {
			return c, nil
		}
		c.Close()
	}
	conn, err := p.dialConnection(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", NoConnection, err)
	}
	c := &connection{Conn: conn, host: address.Host, timeout: p.timeout}
	c.reader, c.writer = bufio.NewReaderSize(c, bufferBytes), bufio.NewWriterSize(c, bufferBytes)
	return c, nil
}

func (p *connectionPool) dialConnection(ctx context.Context, address *url.URL) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	conn, err := p.dial(ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), address.Scheme)))
	if err != nil || address.Scheme != "https" {
		return conn, err
	}
	settings := cmp.Or(p.tls, new(tls.Config)).Clone()
	settings.ServerName = cmp.Or(settings.ServerName, address.Hostname())
	tlsConn := tls.Client(conn, settings)
	if err := tlsConn.HandshakeContext(ctx); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return tlsConn, nil
}

func (p *connectionPool) popIdleConnection() (c *connection) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle = p.idle[last], p.idle[:last]
	}
	return c
}

func (p *connectionPool) closeIdleConnections() {
	for c := p.popIdleConnection(); c != nil; c = p.popIdleConnection() {
		c.Close()
	}
}

func (p *connectionPool) roundTrip(ctx context.Context, request *http.Request, readResponse func(*http.Response) error) error {
	c, err := p.acquireConnection(ctx, request.URL)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { c.Close() })
	response, err := c.sendRequest(request) //nolint:bodyclose // Body.Close would read the remaining body. The connection is closed instead.
	if err == nil {
		err = readResponse(response)
	}
	if stop() && err == nil && c.writeErr == nil && !response.Close && isDrained(response.Body) {
		c.lastUsed = time.Now()
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.idle = append(p.idle, c)
		return nil
	}
	c.Close()
	if err != nil {
		return fmt.Errorf("%w: %w", ClassifyError(err), err)
	}
	return nil
}

func isDrained(body io.Reader) bool {
	_, err := body.Read(make([]byte, 1))
	return err == io.EOF
}

func (c *connection) sendRequest(request *http.Request) (*http.Response, error) {
	err := request.Write(c.writer)
	if err == nil {
		err = c.writer.Flush()
	}
	// A server that rejects an upload may send its response and close the connection, so read the response even after a write error.
	if err != nil && (c.writeErr == nil || errors.Is(c.writeErr, os.ErrDeadlineExceeded)) {
		return nil, cmp.Or(c.writeErr, err)
	}
	for {
		response, err := http.ReadResponse(c.reader, request)
		if err != nil || response.StatusCode >= http.StatusOK {
			return response, err
		}
	}
}
