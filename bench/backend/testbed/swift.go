package testbed

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"text/template"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"heddle/internal/config"
	"heddle/internal/swift"
)

// SwiftVersion is the release of OpenStack Swift that the testbed runs.
const SwiftVersion = "2.38.3"

// Credentials of the only Swift user. Swift is reachable only on the private network, so swiftKey is not secret.
const (
	swiftAccount = "test"
	swiftUser    = "tester"
	swiftKey     = "testing"
)

const (
	statsdPort = 8125
	deviceName = "disk"
	// hashSettings fixes the hash suffix, which makes object placement deterministic.
	hashSettings = "[swift-hash]\nswift_hash_path_suffix = heddle\n"
)

var (
	//go:embed swift.py
	swiftLauncher []byte
	//go:embed swift.conf.tmpl
	swiftConfigTemplate string
)

type swiftServer struct {
	kind, node string
	port       int
}

var clientProxy = swiftServer{"proxy", proxyNode, 8080}

// listSwiftServers puts the account and container servers on proxyNode, so that all storage nodes are identical.
func (t *Testbed) listSwiftServers() []swiftServer {
	servers := []swiftServer{clientProxy, {"account", proxyNode, 6202}, {"container", proxyNode, 6201}}
	for _, node := range t.Layout.StorageNodes() {
		servers = append(servers, newObjectServer(node))
	}
	if t.Layout.StorageYARN {
		servers = append(servers, t.getBatchProxy())
	}
	return servers
}

func newObjectServer(node string) swiftServer { return swiftServer{"object", node, 6200} }

// getBatchProxy returns the proxy for offloaded jobs. It runs in the batch cgroup, with a separate statsd prefix.
func (t *Testbed) getBatchProxy() swiftServer {
	return swiftServer{"proxy", t.Layout.StorageNodes()[0], 8080}
}

func (s swiftServer) formatURL() string { return fmt.Sprintf("http://%s:%d", s.node, s.port) }

func (t *Testbed) fetchSwift(ctx context.Context) (err error) {
	if _, err := exec.LookPath("memcached"); err != nil {
		return errors.New("memcached is required by Swift and is not on PATH: " + installHint)
	}
	name, requirements := "Swift", []string{"swift==" + SwiftVersion, "eventlet==0.41.4"}
	if t.Layout.Keystone {
		name, requirements = "Keystone", append(requirements, keystoneRequirements...)
	}
	t.python, err = t.fetchPythonPackages(ctx, name, requirements...)
	return err
}

func (t *Testbed) writeSwiftSettings() error {
	settings := template.Must(template.New("").Parse(swiftConfigTemplate))
	rings, addresses := map[string][]map[string]any{}, t.assignAddresses()
	files := map[string][]byte{"launch.py": swiftLauncher, "swift.conf": []byte(hashSettings)}
	err := os.Mkdir(t.joinPath("swift"), 0o755)
	for _, s := range t.listSwiftServers() {
		devices := t.joinPath("nodes", s.node, "devices")
		var text strings.Builder
		err = errors.Join(err, settings.Execute(&text, map[string]any{
			"Kind": s.kind, "Node": s.node, "Port": s.port, "Settings": t.joinPath("swift"), "Devices": devices,
			"Statsd": controlAddress, "StatsdPort": statsdPort, "Account": swiftAccount, "User": swiftUser, "Key": swiftKey,
			"Proxy": proxyNode, "Memcached": addresses[proxyNode], "Keystone": t.Layout.Keystone, "KeystoneURL": keystoneURL,
			"Filters": strings.Fields("catch_errors gatekeeper proxy_logging listing_formats list_endpoints s3api copy bulk slo dlo"),
		}))
		files[formatProcessName(s.kind, s.node)+".conf"] = []byte(text.String())
		if s.kind != "proxy" {
			rings[s.kind] = append(rings[s.kind], map[string]any{"ip": addresses[s.node], "port": s.port, "device": deviceName})
			// With .ismount, Swift treats the directory as a mounted device, and recon reports its size.
			err = errors.Join(err, os.MkdirAll(devices+"/"+deviceName, 0o755), os.WriteFile(devices+"/"+deviceName+"/.ismount", nil, 0o644))
		}
	}
	files["rings.json"], _ = json.Marshal(rings) // Strings and numbers always encode.
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(t.joinPath("swift", name), text, 0o644))
	}
	return err
}

func (t *Testbed) startSwift(ctx context.Context) error {
	t.log.Infof("starting Swift %s on %d storage nodes", SwiftVersion, t.Layout.StorageNodeCount)
	buildLaunchArgs := func(args ...string) []string {
		return t.python.buildArgv(t.joinPath("swift", "launch.py"), append([]string{t.joinPath("swift")}, args...)...)
	}
	if err := t.writeSwiftSettings(); err != nil {
		return err
	}
	if err := runCommand(t.buildNodeCommand(ctx, controlNode, "", buildLaunchArgs("rings")...), "building Swift's rings"); err != nil {
		return err
	}
	err := t.startDaemon(ctx, "memcached", proxyNode, "", "memcached", "--user=root", "--listen="+t.assignAddresses()[proxyNode], "--threads=1")
	if t.Layout.Keystone {
		err = errors.Join(err, t.startKeystone(ctx))
	}
	for _, s := range t.listSwiftServers() {
		cluster := ""
		if s == t.getBatchProxy() {
			cluster = config.StorageCluster
		}
		err = errors.Join(err, t.startDaemon(ctx, "swift-"+s.kind, s.node, cluster, buildLaunchArgs(s.kind, s.node)...))
	}
	for _, s := range t.listSwiftServers() {
		if err == nil {
			err = t.waitForURL(ctx, "Swift's "+s.kind+" server", s.formatURL()+"/healthcheck")
		}
	}
	if err == nil && t.Layout.Keystone {
		err = t.waitForURL(ctx, "Keystone", keystoneURL)
	}
	return err
}

func (t *Testbed) waitForURL(ctx context.Context, description, url string) error {
	client := http.Client{Transport: &http.Transport{DialContext: t.Dial, DisableKeepAlives: true}, Timeout: 10 * time.Second}
	return t.waitUntil(ctx, description, func(context.Context) error {
		response, err := client.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s returned HTTP status %s", url, response.Status)
		}
		return nil
	})
}

func (t *Testbed) getSwiftCredentials() swift.Credentials {
	return swift.Credentials{AuthURL: swift.Address(clientProxy.formatURL() + "/auth/v1.0"), User: swiftAccount + ":" + swiftUser, Key: swiftKey}
}

// BuildUserCommand is BuildCommand with the OS_* credentials in the environment if Layout.Keystone is set.
func (t *Testbed) BuildUserCommand(ctx context.Context, node, cluster string, argv ...string) (*exec.Cmd, error) {
	command, err := t.BuildCommand(ctx, node, cluster, argv...)
	if err == nil && t.Layout.Keystone {
		command.Env = append(command.Env, "OS_AUTH_URL="+keystoneURL, "OS_PROJECT_NAME="+swiftAccount, "OS_USERNAME="+swiftUser, "OS_PASSWORD="+swiftKey)
	}
	return command, err
}

const keystoneURL = "http://" + proxyNode + ":5000/v3"

var keystoneRequirements = []string{"keystone==30.0.0", "keystonemiddleware==14.0.0"}

//go:embed keystone.py
var keystoneLauncher []byte

// startKeystone starts Keystone with the TempAuth credentials, and registers the Swift proxy endpoint.
func (t *Testbed) startKeystone(ctx context.Context) error {
	launcher := t.joinPath("swift", "launch-keystone.py")
	if err := os.WriteFile(launcher, keystoneLauncher, 0o644); err != nil {
		return err
	}
	return t.startDaemon(ctx, "keystone", proxyNode, "", t.python.buildArgv(launcher,
		t.joinPath("nodes", proxyNode, "keystone"), keystoneURL, clientProxy.formatURL(), swiftAccount, swiftUser, swiftKey)...)
}
