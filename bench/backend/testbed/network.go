package testbed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/vishvananda/netns"

	"heddle/internal/config"
	"heddle/internal/rest"
)

const (
	// controlNode runs the coordinator and the job clients. It is attached to the core switch, like the master nodes.
	controlNode    = "control"
	controlAddress = "10.77.0.1"
	// proxyNode runs every Swift daemon except the object servers. It and the storage nodes are also attached to the core switch.
	proxyNode = "proxy"
)

func (t *Testbed) listSwiftNodes() []string {
	if t.Layout.StorageNodeCount == 0 {
		return nil
	}
	return append([]string{proxyNode}, t.Layout.StorageNodes()...)
}

func getMasterNode(cluster string) string { return "master-" + cluster }

// ListMasterNodes returns the nodes that run cluster's ResourceManagers.
func (t *Testbed) ListMasterNodes(cluster string) []string {
	if t.Layout.Standbys && cluster != config.StorageCluster {
		return []string{getMasterNode(cluster), "second-" + cluster}
	}
	return []string{getMasterNode(cluster)}
}

// getHDFSCluster returns the name of the cluster whose HDFS cluster uses.
func (t *Testbed) getHDFSCluster(cluster string) string {
	if cluster == config.StorageCluster {
		return t.Layout.ClusterNames()[0]
	}
	return cluster
}

// assignAddresses maps each node name to an IP address on the testbed's private network.
func (t *Testbed) assignAddresses() map[string]string {
	addresses := map[string]string{controlNode: controlAddress}
	for i, cluster := range t.Layout.YARNClusters() {
		for j, master := range t.ListMasterNodes(cluster) {
			addresses[master] = fmt.Sprintf("10.77.0.%d", 10+i+40*j)
		}
	}
	for i, node := range t.listSwiftNodes() {
		addresses[node] = fmt.Sprintf("10.77.0.%d", 100+i)
	}
	for i, host := range t.Layout.HostNames() {
		addresses[host] = fmt.Sprintf("10.77.%d.1", i+1)
	}
	for i, vm := range t.Layout.VMs() {
		addresses[vm.Name] = fmt.Sprintf("10.77.%d.%d", i/t.Layout.VMsPerHost+1, 11+i%t.Layout.VMsPerHost)
	}
	return addresses
}

// getBatchCgroup returns the cgroup of the storage cluster's daemons on node. It is a sibling of Swift's cgroup, because cpu.idle applies only among siblings.
func (t *Testbed) getBatchCgroup(node string) string {
	if node == getMasterNode(config.StorageCluster) {
		node = t.getBatchProxy().node
	}
	return node + "-batch"
}

func (t *Testbed) listBatchCgroups() (groups []string) {
	for _, node := range t.Layout.StorageNodes() {
		if t.Layout.StorageYARN {
			groups = append(groups, t.getBatchCgroup(node))
		}
	}
	return groups
}

func (t *Testbed) listCgroups() []string {
	groups := append(t.listSwiftNodes(), t.listBatchCgroups()...)
	for _, vm := range t.Layout.VMs() {
		groups = append(groups, vm.Name)
	}
	return groups
}

// uplinkBufferBytes is the queue limit of a rate-limited uplink.
const uplinkBufferBytes = 200_000

// shellScript is a list of shell commands. Arguments are not quoted, so they must be values that the testbed generated.
type shellScript struct{ strings.Builder }

func (s *shellScript) addLine(format string, args ...any) { fmt.Fprintf(s, format+"\n", args...) }

func (t *Testbed) runScript(ctx context.Context, s *shellScript, operation string) error {
	return runCommand(t.sandbox.buildCommand(ctx, controlNode, "sh", "-e", "-c", s.String()), operation)
}

// buildNetwork connects each host's bridge to a core switch. The sandbox has no external route.
func (t *Testbed) buildNetwork(ctx context.Context) error {
	addresses := t.assignAddresses()
	var s, hosts shellScript
	s.addLine("mount -t proc proc /proc; mount -t tmpfs tmpfs /run; mkdir /run/utsns")
	s.addLine("mount --bind %s /etc/hosts", t.joinPath("hosts"))
	s.addLine("hostname %s; ip link set lo up", controlNode)
	s.addLine("ip link add core up type bridge; ip address add %s/16 dev core", controlAddress)
	hosts.addLine("127.0.0.1 localhost")
	for _, node := range slices.Sorted(maps.Keys(addresses)) {
		hosts.addLine("%s %s", addresses[node], node)
		if node != controlNode {
			s.addLine("ip netns add %[1]s; ip -n %[1]s link set lo up", node)
			s.addLine("touch /run/utsns/%[1]s; unshare --uts=/run/utsns/%[1]s hostname %[1]s", node)
		}
	}
	attachVeth := func(node, ip, bridge string) {
		s.addLine("%[2]s link add %[1]s up master %[3]s type veth peer name eth0 netns %[1]s; ip -n %[1]s link set eth0 up", node, ip, bridge)
	}
	coreSwitchNodes := t.listSwiftNodes()
	for _, cluster := range t.Layout.YARNClusters() {
		coreSwitchNodes = append(coreSwitchNodes, t.ListMasterNodes(cluster)...)
	}
	for _, node := range coreSwitchNodes {
		attachVeth(node, "ip", "core")
		s.addLine("ip -n %s address add %s/16 dev eth0", node, addresses[node])
	}
	for _, host := range t.Layout.HostNames() {
		attachVeth(host, "ip", "core")
		s.addLine("ip -n %[1]s link add guests up type bridge; ip -n %[1]s link set eth0 master guests", host)
		s.addLine("ip -n %s address add %s/16 dev guests", host, addresses[host])
	}
	for _, vm := range t.Layout.VMs() {
		attachVeth(vm.Name, "ip -n "+vm.Host, "guests")
		s.addLine("ip -n %s address add %s/16 dev eth0", vm.Name, addresses[vm.Name])
	}
	if err := os.WriteFile(t.joinPath("hosts"), []byte(hosts.String()), 0o644); err != nil {
		return err
	}
	return t.runScript(ctx, &s, "building the network (requires iproute2, util-linux, and a kernel with veth and bridges)")
}

// shapeLinks limits each host's uplink to Layout.LinkRate in both directions.
func (t *Testbed) shapeLinks(ctx context.Context) error {
	if t.Layout.LinkRate == 0 {
		return nil
	}
	// A token bucket of 10 ms keeps the rate accurate without a high-resolution timer.
	qdisc := fmt.Sprintf("root tbf rate %dbit burst %d limit %d", t.Layout.LinkRate, max(t.Layout.LinkRate/800, 16_000), uplinkBufferBytes)
	var s shellScript
	for _, host := range t.Layout.HostNames() {
		s.addLine("tc qdisc replace dev %[1]s %[2]s; tc -n %[1]s qdisc replace dev eth0 %[2]s", host, qdisc)
	}
	return t.runScript(ctx, &s, "shaping the uplinks (requires the sch_tbf kernel module)")
}

func (t *Testbed) unshapeLinks(ctx context.Context) error {
	if t.Layout.LinkRate == 0 {
		return nil
	}
	var s shellScript
	for _, host := range t.Layout.HostNames() {
		// "tc qdisc delete" fails on a link that has no tbf qdisc.
		s.addLine("if tc qdisc show dev %[1]s | grep -q tbf; then tc qdisc delete dev %[1]s root; tc -n %[1]s qdisc delete dev eth0 root; fi", host)
	}
	return t.runScript(ctx, &s, "removing the uplinks' rate limits")
}

// NewNodeDialer returns a dialer that connects from node's network namespace, and can reach only testbed addresses.
func (t *Testbed) NewNodeDialer(node string) rest.Dial {
	addresses := t.assignAddresses()
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		if ip, ok := addresses[host]; ok {
			host = ip
		} else if net.ParseIP(host) == nil {
			return nil, fmt.Errorf("%q is not a node of the testbed", host)
		}
		var conn net.Conn
		done := make(chan struct{})
		go func() {
			defer close(done)
			conn, err = dialInNamespace(ctx, t.sandbox.getNamespacePath("net", node), network, net.JoinHostPort(host, port))
		}()
		<-done
		return conn, err
	}
}

// dialInNamespace must run in a dedicated goroutine: if restoring the namespace fails, the locked thread exits with that goroutine.
func dialInNamespace(ctx context.Context, namespace, network, address string) (net.Conn, error) {
	runtime.LockOSThread()
	original, err := netns.Get()
	if err != nil {
		return nil, err
	}
	defer original.Close()
	target, err := netns.GetFromPath(namespace)
	if err != nil {
		return nil, errors.Join(errNotRunning, err)
	}
	defer target.Close()
	if err := netns.Set(target); err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if netns.Set(original) == nil {
		runtime.UnlockOSThread()
	}
	return conn, err
}
