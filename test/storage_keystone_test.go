//go:build integration && slow

package test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"
)

func TestKeystone(t *testing.T) {
	const keystone, openRC = "http://proxy:5000", "-u OS_AUTH_URL -u OS_USERNAME -u OS_PASSWORD -u OS_PROJECT_NAME "
	bed := startSwiftTestbed(t, "--keystone")
	requireAuthenticated := func(t *testing.T, environment string, flags ...string) {
		// Unset ST_KEY, so that authentication cannot succeed through TempAuth.
		require.Positive(t, runStorageBench(t, newStorageBenchCommand(t, "-u ST_KEY "+environment, flags...))["read"])
	}

	header := map[string]string{"Content-Type": "application/json"}
	reply, responseHeader := sendHTTPRequest(t, bed, http.MethodPost, keystone+"/v3/auth/tokens", `{"auth": {
		"identity": {"methods": ["password"], "password": {"user": {"name": "tester", "password": "testing", "domain": {"id": "default"}}}},
		"scope": {"project": {"name": "test", "domain": {"id": "default"}}}}}`, header)
	var created struct {
		Token       struct{ User struct{ ID string } }
		Application struct{ ID, Secret string } `json:"application_credential"`
	}
	require.NoError(t, json.Unmarshal([]byte(reply), &created))
	header["X-Auth-Token"] = responseHeader.Get("X-Subject-Token")
	reply, _ = sendHTTPRequest(t, bed, http.MethodPost, keystone+"/v3/users/"+created.Token.User.ID+"/application_credentials", `{"application_credential": {"name": "load"}}`, header)
	require.NoError(t, json.Unmarshal([]byte(reply), &created))

	t.Run("password", func(t *testing.T) { requireAuthenticated(t, "") })
	t.Run("application credential", func(t *testing.T) {
		requireAuthenticated(t, openRC+"OS_APPLICATION_CREDENTIAL_ID="+created.Application.ID+" OS_APPLICATION_CREDENTIAL_SECRET="+created.Application.Secret, "--auth-url", keystone)
	})
	t.Run("clouds.yaml", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "clouds.yaml")
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `clouds:
  person:
    region_name: RegionOne
    auth: {auth_url: "%[1]s", username: tester, password: testing, project_name: test, user_domain_name: Default, project_domain_name: Default}
  program:
    auth_type: v3applicationcredential
    auth: {auth_url: "%[1]s/v3", application_credential_id: "%s", application_credential_secret: "%s"}
`, keystone, created.Application.ID, created.Application.Secret), 0o600))
		requireAuthenticated(t, openRC+"OS_CLIENT_CONFIG_FILE="+path, "--os-cloud", "person")
		requireAuthenticated(t, openRC+"OS_CLOUD=program OS_CLIENT_CONFIG_FILE="+path)
	})
	t.Run("invalid password and region", func(t *testing.T) {
		require.Contains(t, requireFailure(t, newStorageBenchCommand(t, "OS_PASSWORD=wrong")), "wrong credentials")
		require.Contains(t, requireFailure(t, newStorageBenchCommand(t, "OS_REGION_NAME=Elsewhere")), "no object-store endpoint")
	})
}
