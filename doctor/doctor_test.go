package doctor

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/coordinator/api"
	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/model"
	"heddle/internal/pki"
	"heddle/internal/rest"
)

func formatFindings(t *testing.T, findings []Finding) string {
	var all strings.Builder
	for _, f := range findings {
		require.Equal(t, f.Level == OK, f.Fix == "", f)
		fmt.Fprintf(&all, "%s: %s; %s\n", f.Level, f.What, f.Fix)
	}
	return all.String()
}

func issueCertificates(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, pki.IssueCertificates(dir, []string{"host"}))
	return dir
}

// setCertificateExpiry re-signs operator.pem in dir so that it expires after remaining.
func setCertificateExpiry(t *testing.T, dir string, remaining time.Duration) error {
	signer, err := tls.LoadX509KeyPair(filepath.Join(dir, caKeyFile), filepath.Join(dir, caKeyFile))
	require.NoError(t, err)
	path := filepath.Join(dir, "operator.pem")
	old, err := os.ReadFile(path)
	require.NoError(t, err)
	tlsConfig, err := tls.X509KeyPair(old, old)
	require.NoError(t, err)
	tlsConfig.Leaf.NotAfter = time.Now().Add(remaining)
	signed, err := x509.CreateCertificate(rand.Reader, tlsConfig.Leaf, signer.Leaf, tlsConfig.Leaf.PublicKey.(ed25519.PublicKey), signer.PrivateKey)
	require.NoError(t, err)
	key, _ := pem.Decode(old)
	return os.WriteFile(path, append(pem.EncodeToMemory(key), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})...), 0o600)
}

func TestCheckCertificatesReportsEachFault(t *testing.T) {
	for expected, injectFault := range map[string]func(dir, file string) error{
		`^ok: valid: operator.pem, submitter.pem, coordinator.pem, agent-host.pem; \n$`: func(_, _ string) error { return nil },

		`problem: .*operator.pem is missing`:     func(_, file string) error { return os.Remove(file) },
		`problem: .* has no certificate`:         func(dir, _ string) error { return os.RemoveAll(dir) },
		`problem: .*; chmod o-rw .*operator.pem`: func(_, file string) error { return os.Chmod(file, 0o644) },
		`problem: certificate of operator`:       func(_, file string) error { return os.Truncate(file, 100) },
		`problem: .*operator.pem expired on`:     func(dir, _ string) error { return setCertificateExpiry(t, dir, -time.Minute) },
		`warning: .*operator.pem expires on`:     func(dir, _ string) error { return setCertificateExpiry(t, dir, time.Hour) },
		`problem: .*unknown authority`: func(_, file string) error {
			return os.Rename(filepath.Join(issueCertificates(t), "operator.pem"), file)
		},
		`problem: .*for submitter, not operator;`: func(dir, file string) error { return os.Rename(filepath.Join(dir, "submitter.pem"), file) },
	} {
		dir, s := issueCertificates(t), new(section)
		require.NoError(t, injectFault(dir, filepath.Join(dir, "operator.pem")))
		checkCertificates(s, &config.Deployment{Certificates: dir, Hosts: []config.Host{{Name: "host"}}})
		require.Regexp(t, expected, formatFindings(t, s.findings))
	}
}

func startTLSServer(t *testing.T, dir string, identity pki.Identity, reply any) string {
	tlsConfig, err := pki.LoadTLSConfig(dir, identity)
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(rest.NewJSONHandler(func(*http.Request) (any, error) { return reply, nil }))
	server.TLS = tlsConfig
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestSizeMismatchIsProblemOnlyWhenCoordinatorIsNotResizing(t *testing.T) {
	dir := issueCertificates(t)
	report := agentapi.Report{VMs: map[string]agentapi.VMReport{"lent": {VCPUs: 3}, "off": {Error: "the VM is not running"}}}
	host := config.Host{Name: "host", Agent: startTLSServer(t, dir, pki.NewAgentIdentity("host"), report), VMs: []config.VM{{Name: "lent", VCPUs: 2}, {Name: "off", VCPUs: 2}}}
	checkWithStatus := func(status api.Status) string {
		d := &config.Deployment{Certificates: dir, Coordinator: startTLSServer(t, dir, pki.Coordinator, status), Hosts: []config.Host{host}}
		return formatFindings(t, CheckDeployment(t.Context(), d))
	}
	const offBase = "problem: lent runs 3 vCPUs, and its base is 2"
	require.Contains(t, checkWithStatus(api.Status{FallbackReason: "no job is running"}), offBase)
	require.Contains(t, checkWithStatus(api.Status{DryRun: true}), offBase)
	resizingOutput := checkWithStatus(api.Status{})
	require.NotContains(t, resizingOutput, offBase)
	require.Contains(t, resizingOutput, "unchecked: some differ")
	require.Contains(t, resizingOutput, "cannot use off: the VM is not running")
}

func TestCheckYARNReportsAllInvalidSettings(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.URL.Query().Has("level") {
			t.Errorf("unexpected mutating request to %s", r.URL)
		}
		if r.URL.Path == "/logLevel" {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, `{"scheduler":{"schedulerType":"Capacity Scheduler","applicationPriority":0,"minimumAllocation":{"memory":1024,"vCores":1},
			"schedulerInfo":{"queues":{"queue":[
				{"queuePath":"root.a","queueType":"leaf","orderingPolicyInfo":"fifo","numApplications":1},
				{"queuePath":"root.b","queueType":"parent","orderingPolicyInfo":"utilization","queues":{"queue":[
					{"queuePath":"root.b.busy","queueType":"leaf","orderingPolicyInfo":"fair","numApplications":1},
					{"queuePath":"root.b.idle","queueType":"leaf","orderingPolicyInfo":"fair"}]}}]}}},
			"properties":[{"key":"yarn.acl.enable","value":"TRUE"},{"key":"yarn.admin.acl","value":"yarn heddle"}]}`)
	}))
	defer server.Close()
	s := new(section)
	checkYARN(t.Context(), s, config.Cluster{ResourceManager: server.URL, User: "heddle"}, true, nil)
	found := formatFindings(t, s.findings)
	for _, expected := range []string{
		"problem: .*max-application-priority", "problem: .*maximum-am-resource-percent", "problem: .*user heddle is not a YARN administrator",
		"problem: queue root.b.busy", "problem: queue root.b.idle", "problem: the scheduler has 3 queues",
		"warning: yarn.admin.acl does not name heddle", "problem: .*minimum-allocation-mb to 512",
	} {
		require.Regexp(t, expected, found)
	}
	require.NotContains(t, found, "queue root.b has")

	s = new(section)
	checkYARN(t.Context(), s, config.Cluster{ResourceManager: server.URL, User: "heddle"}, false, nil)
	found = formatFindings(t, s.findings)
	require.NotContains(t, found, "problem:", "expected no problems when usesGate is false")
	require.Regexp(t, "advice: the scheduler does not wait .*locality-delay-rack-ms", found)
}

func TestQueueSiteFilesOverrideResourceManagerProperties(t *testing.T) {
	dir, s := t.TempDir(), new(section)
	site := mapreduce.Properties{"mapreduce.map.memory.mb": "2048", "mapreduce.reduce.memory.mb": "2048"}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "mapred-site.xml"), site.EncodeXML(), 0o600))
	limits := yarn.SchedulerSettings{MinAllocation: model.Resources{MemoryMB: 1024}}
	checkGateSettings(s, readJobProperties(config.Cluster{Jobs: &config.Jobs{HadoopConf: dir}}, mapreduce.Properties{"mapreduce.map.memory.mb": "-1"}), limits)
	require.Empty(t, s.findings)
}
