package pki

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var testAgent = NewAgentIdentity("h1")

func issueTestCertificates(t *testing.T) (dir string) {
	dir = filepath.Join(t.TempDir(), "certificates")
	require.NoError(t, IssueCertificates(dir, []string{"h1"}))
	return dir
}

func loadTestConfig(t *testing.T, dir string, self Identity) *tls.Config {
	tlsConfig, err := LoadTLSConfig(dir, self)
	require.NoError(t, err)
	return tlsConfig
}

func readFiles(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	contents := map[string]string{}
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		contents[entry.Name()] = string(text)
	}
	return contents
}

func newCoordinatorOnlyHandler() http.Handler {
	return RequireIdentity(Coordinator, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
}

// sendRequest starts a loopback server with serverConfig, and returns the status code of one request to it.
func sendRequest(serverConfig, clientConfig *tls.Config) (int, error) {
	server := httptest.NewUnstartedServer(newCoordinatorOnlyHandler())
	server.TLS, server.Config.ErrorLog = serverConfig, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: clientConfig}}).Get(server.URL)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return response.StatusCode, nil
}

func TestIssueCertificatesRestrictsPrivateKeysToOwner(t *testing.T) {
	dir := issueTestCertificates(t)
	for name, expectedMode := range map[string]fs.FileMode{
		".": 0o700, "ca-key.pem": 0o600, "coordinator.pem": 0o600, "operator.pem": 0o600, "submitter.pem": 0o600, "agent-h1.pem": 0o600,
	} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Equal(t, expectedMode, info.Mode().Perm(), name)
	}
	contents := readFiles(t, dir)
	require.Len(t, contents, 6)
	require.NotContains(t, contents[caCertificateFile], "PRIVATE KEY")
}

func TestIssueCertificatesAddsHostWithoutOverwriting(t *testing.T) {
	dir := issueTestCertificates(t)
	before := readFiles(t, dir)
	require.NoError(t, IssueCertificates(dir, []string{"h1", "h2"}))
	after := readFiles(t, dir)
	require.Len(t, after, len(before)+1)
	require.Subset(t, after, before)

	newAgent := NewAgentIdentity("h2")
	_, err := sendRequest(loadTestConfig(t, dir, newAgent), WithServerIdentity(loadTestConfig(t, dir, Coordinator), newAgent))
	require.NoError(t, err)
}

func TestMissingOrInvalidFileIsNamedInError(t *testing.T) {
	dir := issueTestCertificates(t)
	_, err := LoadTLSConfig(dir, NewAgentIdentity("h2"))
	require.ErrorContains(t, err, "certificate of agent-h2")

	require.NoError(t, os.Remove(caIdentity.getFilePath(dir)))
	require.ErrorContains(t, IssueCertificates(dir, []string{"h2"}), "the machine that has ca-key.pem")

	require.NoError(t, os.WriteFile(filepath.Join(dir, caCertificateFile), nil, 0o644))
	_, err = LoadTLSConfig(dir, Operator)
	require.ErrorContains(t, err, "ca.pem contains no PEM certificate")
}

func TestRequireIdentityAuthorizesOnlyThatClient(t *testing.T) {
	dir := issueTestCertificates(t)
	for client, expectedStatus := range map[Identity]int{
		Coordinator: http.StatusOK, Operator: http.StatusForbidden, Submitter: http.StatusForbidden, testAgent: http.StatusForbidden,
	} {
		status, err := sendRequest(loadTestConfig(t, dir, testAgent), WithServerIdentity(loadTestConfig(t, dir, client), testAgent))
		require.NoError(t, err)
		require.Equal(t, expectedStatus, status, client)
	}
	plaintext := httptest.NewRecorder()
	newCoordinatorOnlyHandler().ServeHTTP(plaintext, httptest.NewRequest(http.MethodGet, "/", nil))
	require.Equal(t, http.StatusForbidden, plaintext.Code)
}

func TestHandshakeRejectsInvalidPeer(t *testing.T) {
	dir := issueTestCertificates(t)
	otherDeployment := loadTestConfig(t, issueTestCertificates(t), Coordinator)
	getExpiredTime := func() time.Time { return time.Now().AddDate(validityYears, 0, 1) }
	for name, modifyConfigs := range map[string]func(server, client *tls.Config){
		"wrong server identity":      func(_, client *tls.Config) { client.ServerName = string(NewAgentIdentity("h2")) },
		"server of another CA":       func(_, client *tls.Config) { client.RootCAs = otherDeployment.RootCAs },
		"client of another CA":       func(_, client *tls.Config) { client.Certificates = otherDeployment.Certificates },
		"no client certificate":      func(_, client *tls.Config) { client.Certificates = nil },
		"expired server certificate": func(_, client *tls.Config) { client.Time = getExpiredTime },
		"expired client certificate": func(server, _ *tls.Config) { server.Time = getExpiredTime },
		"TLS 1.2 client":             func(_, client *tls.Config) { client.MinVersion, client.MaxVersion = tls.VersionTLS12, tls.VersionTLS12 },
	} {
		server, client := loadTestConfig(t, dir, testAgent), WithServerIdentity(loadTestConfig(t, dir, Coordinator), testAgent)
		_, err := sendRequest(server, client)
		require.NoError(t, err, name)
		modifyConfigs(server, client)
		_, err = sendRequest(server, client)
		require.Error(t, err, name)
	}
}

func TestCertificateToleratesClockSkewAndLastsTenYears(t *testing.T) {
	tlsConfig := loadTestConfig(t, issueTestCertificates(t), Operator)
	now := time.Now()
	for verifyTime, expectedValid := range map[time.Time]bool{
		now.Add(-2 * time.Hour): false, now.Add(-30 * time.Minute): true, now.AddDate(10, 0, -1): true, now.AddDate(10, 0, 1): false,
	} {
		_, err := tlsConfig.Certificates[0].Leaf.Verify(x509.VerifyOptions{Roots: tlsConfig.RootCAs, CurrentTime: verifyTime})
		require.Equal(t, expectedValid, err == nil, "at %s: %v", verifyTime, err)
	}
}
