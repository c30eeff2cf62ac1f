package swift

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
)

// Cause is the user-facing category of a request failure.
type Cause string

func (c Cause) Error() string { return string(c) }

// Named causes. Any other HTTP status maps to "status <code>".
const (
	InvalidCredentials Cause = "wrong credentials"
	TokenRejected      Cause = "token refused (401)"
	Forbidden          Cause = "not permitted (403)"
	NotFound           Cause = "not found (404)"
	NotEmpty           Cause = "conflict (409)"
	OverQuota          Cause = "over quota or too large (413)"
	// The Swift proxy also returns 503 when its storage nodes return 507.
	Unavailable    Cause = "storage nodes overloaded, down or full (503)"
	DiskFull       Cause = "storage disk full (507)"
	NoConnection   Cause = "no connection"
	TimedOut       Cause = "timed out"
	ConnectionLost Cause = "connection lost"
)

// ClassifyError maps a request error to a Cause.
func ClassifyError(err error) Cause {
	if cause, ok := errors.AsType[Cause](err); ok {
		return cause
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return TimedOut
	}
	return ConnectionLost
}

var causeByStatus = map[int]Cause{
	http.StatusUnauthorized:          TokenRejected,
	http.StatusForbidden:             Forbidden,
	http.StatusNotFound:              NotFound,
	http.StatusConflict:              NotEmpty,
	http.StatusRequestEntityTooLarge: OverQuota,
	http.StatusServiceUnavailable:    Unavailable,
	http.StatusInsufficientStorage:   DiskFull,
}

func classifyStatus(status int) Cause {
	return cmp.Or(causeByStatus[status], Cause(fmt.Sprintf("status %d", status)))
}
