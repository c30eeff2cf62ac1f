package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const examplePath = "../../configs/heddle.example.yaml"

var testNames = PolicyNames{
	Locality: []string{PolicyHeddle}, Offload: []string{PolicyHeddle}, Fairshare: []string{PolicyHeddle}, Colocate: []string{PolicyHeddle}, Ordering: []string{PolicyHeddle},
}

func loadEditedExample(t *testing.T, edit func(string) string) (*Deployment, error) {
	text, err := os.ReadFile(examplePath)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "heddle.yaml")
	require.NoError(t, os.WriteFile(path, []byte(edit(string(text))), 0o600))
	return LoadDeployment(path, testNames)
}

func TestLoadDeploymentAppliesDefaults(t *testing.T) {
	d, err := LoadDeployment(examplePath, testNames)
	require.NoError(t, err)
	require.Equal(t, Locality{Policy: PolicyHeddle, MaxWait: 45 * time.Second, MaxOvercommit: 2}, d.Locality)
	require.Equal(t, "../../configs/certificates", d.Certificates)
	require.Equal(t, Rate(1e9), d.Hosts[0].Uplink)
	require.Equal(t, 1, d.Hosts[0].VMs[0].MinVCPUs)
	require.Equal(t, d.Hosts[0].Cores, d.Hosts[0].VMs[0].MaxVCPUs)
	require.Equal(t, BackendCgroup, d.Hosts[0].Backend)
	require.Equal(t, Libvirt{"/run/libvirt/libvirt-sock", "qemu:///system", RoutePlug}, d.Hosts[1].Libvirt)
	require.Equal(t, "vm3", d.Hosts[1].VMs[0].Domain)
}

func TestLoadDeploymentAcceptsBOMAndCRLF(t *testing.T) {
	clean, err := LoadDeployment(examplePath, testNames)
	require.NoError(t, err)
	saved, err := loadEditedExample(t, func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") })
	require.NoError(t, err)
	require.Equal(t, clean.Hosts, saved.Hosts)
}

func TestValidationErrorsIdentifyKeyOrLine(t *testing.T) {
	for _, c := range []struct{ old, replacement, message string }{
		{"cores: 8", "core: 8", `line \d+: unknown key "core"`},
		{"cores: 8", "cores: eight", "line \\d+: expected int, found str `eight`"},
		{"cores: 8", "cores: 8.5", `line \d+: 8.5 is not an integer`},
		{"cores: 8", "cores: 7", `hosts\[0\].cores: 7 is less than the 8 vCPUs`},
		{"uplink: 1Gbit", "uplink: 1GB", `line \d+: "1GB" is not a link rate`},
		{"max_wait: 45s", "max_wait: 45", `line \d+: expected a duration such as 30s`},
		{"policy: heddle", "policy: fast", `locality.policy: "fast" is not one of heddle`},
		{"name: vm2", "name: VM1", `hosts\[0\].vms\[1\]: name "VM1" is used twice`},
		{"cluster: main", "cluster: other", `"other" is not listed under clusters`},
		{"cgroup: machine.slice/vm1", "cgroup: ../etc", `cgroup: "../etc" must be`},
		{"cgroup: machine.slice/vm1", "cgroup: /", `cgroup: "/" must be`},
		{"cores: 8", "cores: 8\n    backend: kvm", `backend: "kvm" is not one of cgroup, sysfs, xl, libvirt`},
		{"cores: 8", "cores: 8\n    backend: xl", `cgroup: is only valid for backend cgroup`},
		{"cores: 8", "cores: 8\n    backend: sysfs", `vms: backend sysfs runs inside a guest`},
		{"cores: 8", "cores: 8\n    libvirt: {route: plug}", `libvirt: is only valid for backend libvirt`},
		{"name: vm2,", "name: vm2, domain: two,", `domain: is only valid for backends xl and libvirt`},
		{"backend: libvirt", "backend: libvirt\n    vcpu_share: 0.5", `vcpu_share: is only valid for backend cgroup`},
		{"socket: /run/libvirt/libvirt-sock", "route: plug", `libvirt.socket: "" must be the absolute path`},
		{"libvirt-sock", "libvirt-sock, route: acpi", `libvirt.route: "acpi" is not one of plug, guest-agent`},
		{"domain: hadoop-4", "domain: vm3", `vms\[1\].domain: "vm3" is used twice`},
		{"http://master:8088", "master:8088", `resource_manager: "master:8088" must be a URL`},
		{"hosts:", "---\nhosts:", `more than one YAML document`},
	} {
		_, err := loadEditedExample(t, func(text string) string { return strings.Replace(text, c.old, c.replacement, 1) })
		require.Error(t, err, c.replacement)
		require.Regexp(t, `heddle.yaml: .*`+c.message, err.Error())
	}
}

func TestLoadDeploymentRejectsEmptyAndOversizedFiles(t *testing.T) {
	_, err := loadEditedExample(t, func(string) string { return "" })
	require.ErrorContains(t, err, "the file is empty")
	_, err = loadEditedExample(t, func(string) string { return strings.Repeat("#", maxFileBytes+1) })
	require.ErrorContains(t, err, "larger than the limit of 8.0 MiB")
}

func TestParseRate(t *testing.T) {
	for text, expected := range map[string]Rate{"8Mbit": 8e6, "2.5 gbit/s": 2.5e9, "500kbit": 5e5, "100Mbps": 1e8} {
		actual, err := ParseRate(text)
		require.NoError(t, err)
		require.Equal(t, expected, actual)
		reparsed, err := ParseRate(actual.String())
		require.NoError(t, err)
		require.Equal(t, expected, reparsed)
	}
	for _, text := range []string{"", "8", "8MB", "8MBps", "8mbps", "1,5Mbit", "-1Mbit", "0Mbit"} {
		_, err := ParseRate(text)
		require.Error(t, err, text)
	}
}
