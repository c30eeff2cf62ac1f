package rest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestClientFailsOverToActiveServer(t *testing.T) {
	for name, test := range map[string]struct {
		first http.HandlerFunc
		// failures is the expected number of failed calls before the first success.
		failures int
	}{
		"connection refused":        {},
		"a standby ResourceManager": {first: func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusTemporaryRedirect) }},
		"a standby NameNode": {first: func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"RemoteException":{"exception":"StandbyException"}}`, http.StatusForbidden)
		}},
		"a NameNode in startup mode": {first: func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "Namenode is in startup mode", http.StatusForbidden)
		}},
		"connection aborted after the request was sent": {first: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, failures: 1},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int64
			first := httptest.NewServer(test.first)
			defer first.Close()
			second := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				calls.Add(1)
				_, _ = io.Copy(w, r.Body)
			}))
			defer second.Close()
			if test.first == nil {
				first.Close()
			}
			c := NewClient(fmt.Sprintf("%s, %s/", first.URL, second.URL), nil, nil)
			var echo string
			for range test.failures {
				require.Error(t, c.Do(t.Context(), http.MethodPost, "/", nil, "sent", &echo))
			}
			require.NoError(t, c.Do(t.Context(), http.MethodPost, "/", nil, "sent", &echo))
			require.Equal(t, []any{"sent", int64(1), second.URL}, []any{echo, calls.Load(), c.ActiveURL()})
		})
	}
}

func TestClientDoesNotFailOverOnNotFound(t *testing.T) {
	first := httptest.NewServer(http.NotFoundHandler())
	defer first.Close()
	c := NewClient(first.URL+","+first.URL+"/other", nil, nil)
	require.True(t, IsNotFound(c.Get(t.Context(), "/", nil, nil)))
	require.Equal(t, first.URL, c.ActiveURL())
}
