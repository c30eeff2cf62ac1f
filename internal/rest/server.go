package rest

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

const maxRequestBytes = 64 << 10

// RequestError is a client error. Code is the HTTP status of the response.
type RequestError struct {
	Code   int
	Reason string
}

func (r RequestError) Error() string { return r.Reason }

// NewJSONHandler returns a handler that encodes the result of handleRequest as JSON.
func NewJSONHandler(handleRequest func(*http.Request) (any, error)) http.HandlerFunc {
	return NewUploadHandler(maxRequestBytes, requestTimeout, handleRequest)
}

// NewSlowJSONHandler is NewJSONHandler with slowRequestTimeout.
func NewSlowJSONHandler(handleRequest func(*http.Request) (any, error)) http.HandlerFunc {
	return NewUploadHandler(maxRequestBytes, slowRequestTimeout, handleRequest)
}

// NewUploadHandler is NewJSONHandler with a body limit of maxBytes and the given readTimeout.
func NewUploadHandler(maxBytes int64, readTimeout time.Duration, handleRequest func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxBytes)
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout)) // On error, the server's ReadTimeout applies.
		reply, err := handleRequest(r)
		var text []byte
		if err == nil {
			text, err = json.Marshal(reply)
		}
		if err != nil {
			code := http.StatusInternalServerError
			if requestErr, ok := errors.AsType[RequestError](err); ok {
				code = requestErr.Code
			}
			http.Error(w, err.Error(), code)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(append(text, '\n')) // An error means that the client disconnected.
	}
}

// ServeTLS serves handler on listener until ctx is canceled.
func ServeTLS(ctx context.Context, listener net.Listener, tlsConfig *tls.Config, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadTimeout: requestTimeout, IdleTimeout: 6 * requestTimeout}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(tls.NewListener(listener, tlsConfig)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
