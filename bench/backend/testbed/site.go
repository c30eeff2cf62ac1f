package testbed

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"heddle/bench/experiment"
	"heddle/internal/config"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/pki"
)

//go:embed hadoop.sh
var hadoopScript []byte

const log4jSettings = `log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{1}: %m%n
log4j.logger.org.apache.hadoop.hdfs.server.namenode.FSNamesystem.audit=WARN
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
log4j.logger.http.requests=WARN
`

type properties = mapreduce.Properties

// installFiles writes the executables, certificates and configuration files of all nodes.
func (t *Testbed) installFiles(binary string) error {
	program, err := os.ReadFile(binary)
	for _, dir := range []string{"bin", "logs", "pids", "tmp"} {
		err = errors.Join(err, os.Mkdir(t.joinPath(dir), 0o755))
	}
	if err != nil {
		return err
	}
	return errors.Join(
		installHadoopCommands(t.dir, t.java.jarDir),
		os.WriteFile(t.joinPath("bin", "hive"), hiveScript, 0o755),
		os.WriteFile(t.joinPath("bin", "spark-submit"), sparkScript, 0o755),
		os.WriteFile(t.ExecutablePath(), program, 0o755),
		t.installPool(),
		config.WriteYAML(t.joinPath(layoutFile), t.Layout),
		pki.IssueCertificates(t.joinPath("certificates"), append(t.Layout.HostNames(), t.Layout.StorageNodes()...)),
		t.writeSiteFiles(experiment.Scheduling{}))
}

// ExecutablePath returns the path of the heddle executable on every node.
func (t *Testbed) ExecutablePath() string { return t.joinPath("bin", "heddle") }

func (t *Testbed) writeSiteFiles(s experiment.Scheduling) error {
	var racks shellScript
	addresses := t.assignAddresses()
	for _, vm := range t.Layout.VMs() {
		if s.HostRacks {
			// Hadoop resolves a host name to its IP address before the rack lookup.
			racks.addLine("%s /%s", addresses[vm.Name], vm.Host)
		}
	}
	var err error
	queues := t.Layout.QueueNames()
	for _, cluster := range t.Layout.YARNClusters() {
		clientOptions, containerOptions := t.buildFastStartOptions(t.getJavaRuntime(cluster))
		if s.StockJVMs {
			clientOptions, containerOptions = "", nil
		}
		storageCore, storageYARN, storageMapred := t.buildStorageOverrides(cluster)
		poolHDFS, poolYARN := t.buildPoolOverrides(cluster)
		standbyCore, standbyHDFS, standbyYARN := t.buildHAOverrides(cluster)
		amShare, armYARN := cmp.Or(s.MaxAMShare, experiment.DefaultMaxAMShare), s.YARN
		if cluster == config.StorageCluster {
			amShare, armYARN = experiment.DefaultMaxAMShare, nil // The storage ResourceManager is not restarted between arms.
		}
		// The HDFS daemons require these directories, which their jars omit.
		for _, app := range []string{"hdfs", "datanode"} {
			err = errors.Join(err, os.MkdirAll(t.joinPath("conf", cluster, "webapps", app), 0o755))
		}
		for name, text := range map[string][]byte{
			"core-site.xml":          t.buildCoreSite(cluster).WithOverrides(storageCore, standbyCore).EncodeXML(),
			"hdfs-site.xml":          t.buildHDFSSite(cluster).WithOverrides(poolHDFS, standbyHDFS).EncodeXML(),
			"yarn-site.xml":          t.buildYARNSite(cluster).WithOverrides(storageYARN, poolYARN, standbyYARN, armYARN).EncodeXML(),
			"mapred-site.xml":        t.buildMapredSite(cluster).WithOverrides(storageMapred, containerOptions, s.MapReduce).EncodeXML(),
			"capacity-scheduler.xml": buildCapacitySite(queues, amShare).WithOverrides(armYARN).EncodeXML(),
			"fair-scheduler.xml":     buildFairAllocations(queues, amShare),
			"racks":                  []byte(racks.String()),
			"log4j.properties":       []byte(log4jSettings),
			"client.options":         []byte(clientOptions),
		} {
			err = errors.Join(err, os.WriteFile(t.joinPath("conf", cluster, name), text, 0o644))
		}
		err = errors.Join(err, t.writeSparkSettings(cluster, s.StockJVMs))
	}
	return err
}

func (t *Testbed) buildCoreSite(cluster string) properties {
	return properties{
		"fs.defaultFS":                          "hdfs://" + t.Clusters[cluster].NameNode,
		"hadoop.tmp.dir":                        t.joinPath("nodes", "${node}"),
		"net.topology.node.switch.mapping.impl": "org.apache.hadoop.net.TableMapping",
		"net.topology.table.file.name":          t.joinPath("conf", cluster, "racks"),
		"ipc.client.connect.retry.interval":     "300",
	}
}

func (t *Testbed) buildHDFSSite(cluster string) properties {
	return properties{
		"dfs.replication":           "1",
		"dfs.namenode.http-address": getMasterNode(t.getHDFSCluster(cluster)) + ":9870",
		// The first replica must be placed on the writer's VM even if its DataNode is under load.
		"dfs.namenode.redundancy.considerLoad": "false",
	}
}

func (t *Testbed) buildYARNSite(cluster string) properties {
	site := properties{
		"yarn.resourcemanager.hostname":                      getMasterNode(cluster),
		"yarn.resourcemanager.recovery.enabled":              "true",
		"yarn.resourcemanager.store.class":                   "org.apache.hadoop.yarn.server.resourcemanager.recovery.LeveldbRMStateStore",
		"yarn.resourcemanager.leveldb-state-store.path":      t.getStateStorePath(cluster),
		"yarn.resourcemanager.connect.retry-interval.ms":     "500",
		"yarn.cluster.max-application-priority":              "10",
		"yarn.scheduler.minimum-allocation-mb":               strconv.Itoa(experiment.MinAllocationMB),
		"yarn.resource-types.memory-mb.increment-allocation": strconv.Itoa(experiment.MinAllocationMB),
		"yarn.scheduler.fair.user-as-default-queue":          "false",
		"yarn.application.classpath":                         t.joinPath("conf", cluster) + "," + t.getJavaRuntime(cluster).buildClasspath(),
		"yarn.nodemanager.address":                           "0.0.0.0:8041",
		"yarn.nodemanager.aux-services":                      "mapreduce_shuffle",
		"yarn.nodemanager.log-dirs":                          "${hadoop.tmp.dir}/containers",
		"yarn.nodemanager.resource.memory-mb":                strconv.Itoa(experiment.NodeMemoryMB),
		"yarn.nodemanager.resource.cpu-vcores":               strconv.Itoa(t.Layout.VCPUs),
		// These default to the shared /tmp, where two ResourceManagers would conflict.
		"yarn.node-attribute.fs-store.root-dir": "file://${hadoop.tmp.dir}/attributes",
		"yarn.node-labels.fs-store.root-dir":    "file://${hadoop.tmp.dir}/labels",
		// The container monitor would scan the processes of every VM, because they share one /proc.
		"yarn.nodemanager.container-monitor.enabled": "false",

		"yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "100",
		// A ResourceManager loses an AM container that is allocated during the call that requests it, and retries only at this expiry.
		"yarn.resourcemanager.rm.container-allocation.expiry-interval-ms": "90000",
	}
	if HadoopVersion < "3.4" {
		site["yarn.nodemanager.admin-env.JDK_JAVA_OPTIONS"] = addOpensJavaLangOption
	}
	return site
}

// buildFastStartOptions returns the JVM options that reduce the startup time of clients and containers.
func (t *Testbed) buildFastStartOptions(j javaRuntime) (client string, containers properties) {
	options := mapreduce.FastStartupOptions + mapreduce.DelayedJITOption + preferIPv4Option + j.buildClassListOption("<LOG_DIR>/jvm")
	if j.hasArchive() {
		options += mapreduce.BuildClassSharingOptions(j.classArchive, j.buildClasspath())
	}
	return t.java.buildStartupOptions() + mapreduce.DelayedJITOption, experiment.BuildContainerJVMProperties(options)
}

func (t *Testbed) buildMapredSite(cluster string) properties {
	return experiment.BuildContainerProperties().WithOverrides(properties{
		"mapreduce.framework.name":            "yarn",
		"mapreduce.job.queuename":             t.Layout.QueueNames()[0],
		"mapreduce.application.classpath":     t.joinPath("conf", cluster),
		"mapreduce.jobhistory.address":        getMasterNode(cluster) + ":10020",
		"mapreduce.jobhistory.webapp.address": getMasterNode(cluster) + ":19888",
	})
}

// buildCapacitySite guarantees each queue an equal capacity, and lets one user of any queue use all of an idle cluster.
func buildCapacitySite(queues []string, amShare float64) properties {
	const prefix = "yarn.scheduler.capacity."
	site := properties{
		prefix + "root.queues":                 strings.Join(queues, ","),
		prefix + "resource-calculator":         "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
		prefix + "maximum-am-resource-percent": fmt.Sprint(amShare),
	}
	for _, name := range queues {
		queuePrefix := prefix + "root." + name + "."
		site[queuePrefix+"capacity"] = fmt.Sprintf("%.7g", 100/float64(len(queues)))
		if len(queues) > 1 {
			site[queuePrefix+"maximum-capacity"] = "100"
			// user-limit-factor multiplies a capacity that YARN rounds down, so len(queues) could be too small.
			site[queuePrefix+"user-limit-factor"] = strconv.Itoa(2 * len(queues))
		}
	}
	return site
}

// buildFairAllocations returns fair-scheduler.xml. Its queues have equal weights and no maximum by default.
func buildFairAllocations(queues []string, amShare float64) []byte {
	text := fmt.Appendf(nil, "<allocations><queueMaxAMShareDefault>%g</queueMaxAMShareDefault><defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>", amShare)
	for _, name := range queues {
		text = fmt.Appendf(text, `<queue name="%s"/>`, name)
	}
	return append(text, "</allocations>\n"...)
}

// buildHAOverrides returns the high-availability properties. A shared edits directory replaces JournalNodes, and TransitionToActive replaces ZooKeeper.
func (t *Testbed) buildHAOverrides(cluster string) (core, hdfs, yarn properties) {
	if !t.Layout.Standbys {
		return nil, nil, nil
	}
	service := t.getHDFSCluster(cluster)
	hdfs = properties{
		"dfs.replication": "3", "dfs.nameservices": service, "dfs.ha.namenodes." + service: strings.Join(t.ListMasterNodes(service), ","),
		"dfs.namenode.shared.edits.dir":                 "file://" + t.joinPath("nodes", "edits-"+service),
		"dfs.client.failover.proxy.provider." + service: "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
	}
	for _, node := range t.ListMasterNodes(service) {
		hdfs["dfs.namenode.rpc-address."+service+"."+node], hdfs["dfs.namenode.http-address."+service+"."+node] = node+":8020", node+":9870"
	}
	if masters := t.ListMasterNodes(cluster); len(masters) > 1 {
		yarn = properties{
			"yarn.resourcemanager.ha.enabled": "true", "yarn.resourcemanager.ha.automatic-failover.enabled": "false",
			"yarn.resourcemanager.cluster-id": cluster, "yarn.resourcemanager.ha.rm-ids": strings.Join(masters, ","),
		}
		for _, node := range masters {
			yarn["yarn.resourcemanager.hostname."+node], yarn["yarn.resourcemanager.webapp.address."+node] = node, node+":8088"
		}
	}
	return properties{"fs.defaultFS": "hdfs://" + service}, hdfs, yarn
}
