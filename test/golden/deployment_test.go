package golden_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

const (
	startupTimeout = 30 * time.Second
	pollInterval   = 20 * time.Millisecond
	// daemonHost is not 127.0.0.1, where another test could bind a port between its allocation and the daemon's start.
	daemonHost = "127.0.0.26"
)

// deployment is a temporary directory with a deployment file and its certificates, and the fake servers that the file names.
type deployment struct {
	directory  string
	configPath string
	// addresses has the HOST:PORT of each fake server and daemon, by name.
	addresses map[string]string
	// responses has the response bodies of the fake servers, by server name and URL path.
	responses map[string]map[string]any
}

// newDeployment instantiates testdata/deployments/name. It starts a fake server for each key of servers.yaml, and
// replaces each ${NAME} in heddle.yaml with the address of that server, or else with an unused address for a daemon.
func newDeployment(t *testing.T, name string) *deployment {
	t.Helper()
	d := &deployment{directory: t.TempDir(), addresses: map[string]string{}}
	d.configPath = filepath.Join(d.directory, "heddle.yaml")
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, "testdata/deployments", name, "servers.yaml")), &d.responses))
	servers := map[string]*httptest.Server{}
	for serverName, responses := range d.responses {
		server := httptest.NewUnstartedServer(newFakeHandler(responses))
		t.Cleanup(server.Close)
		servers[serverName], d.addresses[serverName] = server, server.Listener.Addr().String()
	}
	writeFile(t, d.configPath, os.Expand(readFile(t, "testdata/deployments", name, "heddle.yaml"), func(variable string) string {
		if variable == "testdata" {
			return resolveTestdataPath(t, ".")
		}
		if d.addresses[variable] == "" {
			d.addresses[variable] = allocateAddress(t)
		}
		return d.addresses[variable]
	}))
	d.runCommand(t, "certs")
	for serverName, server := range servers {
		if strings.HasPrefix(serverName, "hadoop") {
			server.Start()
		} else {
			server.TLS = d.loadTLSConfig(t, serverName)
			server.StartTLS()
		}
	}
	return d
}

// newFakeHandler responds to any method with the JSON encoding of responses[path], or with status 404.
func newFakeHandler(responses map[string]any) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		response, found := responses[r.URL.Path]
		if !found {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(response); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

func allocateAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", daemonHost+":0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// loadTLSConfig returns a client or server configuration with the certificate of identity.
func (d *deployment) loadTLSConfig(t *testing.T, identity string) *tls.Config {
	t.Helper()
	keyPair := []byte(readFile(t, d.directory, "certificates", identity+".pem"))
	certificate, err := tls.X509KeyPair(keyPair, keyPair)
	require.NoError(t, err)
	authorities := x509.NewCertPool()
	require.True(t, authorities.AppendCertsFromPEM([]byte(readFile(t, d.directory, "certificates", "ca.pem"))))
	return &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: authorities, ClientCAs: authorities, ClientAuth: tls.RequireAndVerifyClientCert}
}

// runCommand is runHeddleWithConfig with d.configPath.
func (d *deployment) runCommand(t *testing.T, args ...string) string {
	t.Helper()
	return runHeddleWithConfig(t, d.configPath, args...)
}

// newClient returns a client that authenticates as identity and accepts only the certificate of serverName.
func (d *deployment) newClient(t *testing.T, identity, serverName string) *http.Client {
	t.Helper()
	config := d.loadTLSConfig(t, identity)
	config.ServerName = serverName
	return &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}, Timeout: startupTimeout}
}

// sendRequest returns the response body of a request to the daemon serverName. The status must be 200.
func (d *deployment) sendRequest(t *testing.T, identity, serverName, method, path, body string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "https://"+d.addresses[serverName]+path, strings.NewReader(body))
	require.NoError(t, err)
	response, err := d.newClient(t, identity, serverName).Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	responseBody, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s %s: %s", method, path, responseBody)
	return string(responseBody)
}

// startDaemon runs heddle with args until the test ends or kill is called. It returns when the daemon serverName responds.
func (d *deployment) startDaemon(t *testing.T, serverName string, args ...string) (kill func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	var stderr bytes.Buffer
	command := newHeddleCommand(ctx, t, d.configPath, args...)
	command.Stderr = &stderr
	require.NoError(t, command.Start())
	kill = sync.OnceFunc(func() {
		cancel()
		exitErr := command.Wait()
		if t.Failed() {
			t.Logf("%s exited (%v) with this log:\n%s", serverName, exitErr, &stderr)
		}
	})
	t.Cleanup(kill)
	client, deadline := d.newClient(t, "operator", serverName), time.Now().Add(startupTimeout)
	for {
		response, err := client.Get("https://" + d.addresses[serverName] + "/healthz")
		if err == nil {
			require.NoError(t, response.Body.Close())
			return kill
		}
		require.True(t, time.Now().Before(deadline), "%s did not respond within %s: %v", serverName, startupTimeout, err)
		time.Sleep(pollInterval)
	}
}
