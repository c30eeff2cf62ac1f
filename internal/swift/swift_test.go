package swift

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// fakeServer accepts only the most recently issued token.
type fakeServer struct {
	*httptest.Server
	logins, drops, token atomic.Int64
	locked               atomic.Bool
}

func newFakeServer(t *testing.T) *fakeServer {
	s := &fakeServer{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/auth":
			if s.logins.Add(1); s.locked.Load() {
				http.Error(w, "not "+r.Header.Get("X-Auth-Key"), http.StatusUnauthorized)
				return
			}
			w.Header().Set("X-Storage-Url", s.URL+"/v1/a")
			w.Header().Set("X-Auth-Token", fmt.Sprint(s.token.Add(1)))
		case r.Header.Get("X-Auth-Token") != fmt.Sprint(s.token.Load()):
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/v1/a/drop":
			s.drops.Add(1)
			panic(http.ErrAbortHandler)
		case r.URL.Path == "/v1/a/full":
			w.WriteHeader(http.StatusInsufficientStorage)
		case r.URL.Path == "/v1/a/short":
			w.Header().Set("Content-Length", "9")
		case r.URL.Path == "/v1/a/hang":
			<-r.Context().Done()
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *fakeServer) connectClient(t *testing.T, timeout time.Duration) (*Client, error) {
	return Connect(t.Context(), Credentials{AuthURL: Address(s.URL + "/auth"), User: "u", Key: "hunter2"}, timeout)
}

func getContainer(t *testing.T, c *Client, container string) error {
	_, err := c.Do(t.Context(), Request{Method: http.MethodGet, Container: container})
	return err
}

func TestConnectRejectsCrossOriginAuthRedirect(t *testing.T) {
	other := newFakeServer(t)
	first := httptest.NewServer(http.RedirectHandler(other.URL+"/auth", http.StatusFound))
	defer first.Close()
	_, err := Connect(t.Context(), Credentials{AuthURL: Address(first.URL + "/auth"), User: "u", Key: "hunter2"}, time.Minute)
	require.ErrorContains(t, err, "the authentication request was redirected to "+other.URL)
	require.Zero(t, other.logins.Load())
}

func TestClassifyErrorDistinguishesCauses(t *testing.T) {
	s := newFakeServer(t)
	c, err := s.connectClient(t, 2*time.Second)
	require.NoError(t, err)
	require.Equal(t, ConnectionLost, ClassifyError(getContainer(t, c, "drop")))
	require.EqualValues(t, 1, s.drops.Load(), "a request on a reused connection must not be retried")
	require.Equal(t, TimedOut, ClassifyError(getContainer(t, c, "hang")))
	require.Equal(t, ConnectionLost, ClassifyError(getContainer(t, c, "short")))
	_, err = c.Do(t.Context(), Request{Method: http.MethodPut, Container: "full", Body: rand.NewChaCha8([32]byte{}), Size: 1 << 30})
	require.Equal(t, DiskFull, ClassifyError(err), "expected status 507 although the server aborted the upload")

	s.locked.Store(true)
	_, err = s.connectClient(t, time.Minute)
	require.ErrorIs(t, err, InvalidCredentials)
	require.NotContains(t, err.Error(), "hunter2")

	s.Close()
	_, err = s.connectClient(t, time.Minute)
	require.ErrorIs(t, err, NoConnection)
}

func TestTokenRenewalCountIsBounded(t *testing.T) {
	s := newFakeServer(t)
	c, err := s.connectClient(t, time.Minute)
	require.NoError(t, err)
	s.token.Add(1)
	require.ErrorIs(t, getContainer(t, c, ""), TokenRejected)
	var callers sync.WaitGroup
	errs := make([]error, 20)
	for i := range errs {
		callers.Go(func() { errs[i] = getContainer(t, c, "") })
	}
	callers.Wait()
	require.Equal(t, make([]error, 20), errs)
	require.EqualValues(t, 2, s.logins.Load())

	s.token.Add(1)
	s.locked.Store(true)
	for range 20 {
		c.session.lastRenewal = time.Time{}
		err = getContainer(t, c, "")
	}
	require.ErrorIs(t, err, InvalidCredentials)
	// The library sends the auth request twice after a 401.
	require.EqualValues(t, 2+2*maxAuthFailures, s.logins.Load())
}

func TestTokenIsRenewedBeforeExpiry(t *testing.T) {
	s := newFakeServer(t)
	c, err := s.connectClient(t, time.Minute)
	require.NoError(t, err)
	require.NoError(t, c.session.storeToken(Address(s.URL+"/v1/a"), "old", time.Now()))
	require.NoError(t, getContainer(t, c, ""))
}

func TestCredentialSourcesFollowPrecedence(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OS_") || strings.HasPrefix(name, "ST_") {
			t.Setenv(name, "")
		}
	}
	file := Credentials{AuthURL: "http://file/auth", Version: TempAuth, User: "file", Key: "file", StorageURL: "http://file/v1"}
	resolveCredentials := func(cloud, authURL string) string {
		user, err := LoadCredentials(cloud, authURL)
		require.NoError(t, err)
		c := file.ApplyOverride(user)
		address, version := c.resolveAuthURL()
		return fmt.Sprint(address, " ", version, " ", c.User, " ", string(c.Key), " ", string(c.StorageURL))
	}
	require.Equal(t, "http://flag/auth 1 file file ", resolveCredentials("", "http://flag/auth"))
	t.Setenv("OS_USERNAME", "env")
	t.Setenv("OS_PASSWORD", "env")
	require.Equal(t, "http://file/auth 1 file file http://file/v1", resolveCredentials("", ""), "OS_PASSWORD must not be sent to the workload file's AuthURL")
	require.Equal(t, "http://flag/v3 3 env env ", resolveCredentials("", "http://flag/"))
	t.Setenv("OS_AUTH_URL", "http://env/v2.0/")
	require.Equal(t, "http://env/v2.0 2 env env ", resolveCredentials("", ""))
	require.Empty(t, file.ApplyOverride(Credentials{AuthURL: "http://env", User: "env"}).Key, "the workload file's Key must not be used for another User")

	path := filepath.Join(t.TempDir(), "clouds.yaml")
	require.NoError(t, os.WriteFile(path, []byte("clouds: {lab: {auth: {auth_url: 'http://cloud/v3', username: cloud}}}"), 0o600))
	t.Setenv("OS_CLIENT_CONFIG_FILE", path)
	require.Equal(t, "http://cloud/v3 3 cloud  ", resolveCredentials("lab", ""), "OS_PASSWORD must be ignored if OS_AUTH_URL names another cloud")
	t.Setenv("OS_AUTH_URL", "")
	require.Equal(t, "http://cloud/v3 3 cloud env ", resolveCredentials("lab", ""))
	require.Equal(t, "http://host/auth", Address("http://me:secret@host/auth?key=secret").String())
}

func TestClientVerifiesTLSAndReusesConnections(t *testing.T) {
	var callers sync.Map
	s := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		callers.Store(r.RemoteAddr, true)
		if r.URL.Path == "/missing" {
			http.NotFound(w, r)
		}
	}))
	defer s.Close()
	credentials := Credentials{StorageURL: Address(s.URL), Token: "t"}
	_, err := Connect(t.Context(), credentials, time.Minute)
	require.ErrorContains(t, err, "certificate")
	credentials.TLS = s.Client().Transport.(*http.Transport).TLSClientConfig
	c, err := Connect(t.Context(), credentials, time.Minute)
	require.NoError(t, err)
	defer c.Close()
	require.ErrorIs(t, getContainer(t, c, "missing"), NotFound)
	require.NoError(t, getContainer(t, c, "there"))
	connections := 0
	for range callers.Range {
		connections++
	}
	require.Equal(t, 1, connections)
}
