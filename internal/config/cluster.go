package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"heddle/internal/hadoop/kerberos"
	"heddle/internal/rest"
)

// nodePathPattern matches paths that are safe in a container's command line, which a shell parses.
var nodePathPattern = regexp.MustCompile(`^/[A-Za-z0-9/._+*:-]*$`)

// Cluster holds the addresses and settings of one Hadoop cluster. Each address is a comma-separated list of the active and standby servers.
type Cluster struct {
	Name            string `yaml:"name"`
	ResourceManager string `yaml:"resource_manager"`
	WebHDFS         string `yaml:"webhdfs"`
	NameNode        string `yaml:"namenode"`
	User            string `yaml:"user"`
	StagingDir      string `yaml:"staging_dir,omitempty"`
	// Kerberos is nil under simple authentication.
	Kerberos *Kerberos `yaml:"kerberos,omitempty"`
	// Excludes is required if the deployment has pool VMs.
	Excludes Excludes `yaml:"excludes,omitempty"`
	// Jobs is nil if the job queue does not submit to this cluster.
	Jobs *Jobs `yaml:"jobs,omitempty"`
}

// Kerberos holds the authentication settings for a secure cluster.
type Kerberos struct {
	kerberos.Login `yaml:",inline"`
	// NameNode is the NameNodes' principal, without its realm.
	NameNode string `yaml:"namenode_principal,omitempty"`
	// Protection is dfs.data.transfer.protection.
	Protection string `yaml:"data_protection,omitempty"`
}

// GetSigner returns the SPNEGO request signer, or nil under simple authentication.
func (c Cluster) GetSigner() rest.Signer {
	if c.Kerberos == nil {
		return nil
	}
	return c.Kerberos.SignRequest
}

// BuildEnvironment returns the environment variables for running Hadoop commands as user, with the configuration directory conf.
func (c Cluster) BuildEnvironment(conf, user string) []string {
	variables := []string{"HADOOP_HOME=" + c.Jobs.HadoopHome, "HADOOP_CONF_DIR=" + conf, "HADOOP_USER_NAME=" + user}
	if c.Kerberos != nil {
		variables = append(variables, "KRB5PRINCIPAL="+c.Kerberos.Principal, "KRB5KEYTAB="+c.Kerberos.Keytab)
	}
	return variables
}

// Jobs configures job submission from the coordinator to a cluster.
type Jobs struct {
	// HadoopHome, HadoopConf and Hive are on the coordinator's machine.
	HadoopHome string `yaml:"hadoop_home"`
	HadoopConf string `yaml:"hadoop_conf,omitempty"`
	Hive       string `yaml:"hive,omitempty"`
	// HiveOptions precede the script argument, as Beeline's -u requires.
	HiveOptions []string `yaml:"hive_options,omitempty"`
	// Program and ClassArchive are paths on every node. ClassArchiveJars is the classpath from which ClassArchive was built.
	Program          string `yaml:"program,omitempty"`
	ClassArchive     string `yaml:"class_archive,omitempty"`
	ClassArchiveJars string `yaml:"class_archive_jars,omitempty"`
	MaxRunning       int    `yaml:"max_running,omitempty"`
	MaxDrivers       int    `yaml:"max_drivers,omitempty"`
}

func (c *Cluster) setDefaults() {
	c.StagingDir = cmp.Or(c.StagingDir, "/tmp/hadoop-yarn/staging")
	if c.Kerberos != nil {
		c.Kerberos.NameNode = cmp.Or(c.Kerberos.NameNode, "nn/_HOST")
	}
	if c.Jobs != nil {
		c.Jobs.setDefaults()
	}
}

func (j *Jobs) setDefaults() {
	j.HadoopConf = cmp.Or(j.HadoopConf, filepath.Join(j.HadoopHome, "etc", "hadoop"))
	j.Hive, j.MaxRunning, j.MaxDrivers = cmp.Or(j.Hive, "hive"), cmp.Or(j.MaxRunning, 100), cmp.Or(j.MaxDrivers, 8)
}

func areAllAddressesValid(list string, isValid func(string) bool) bool {
	return !slices.ContainsFunc(rest.SplitAddresses(list), func(address string) bool { return !isValid(address) })
}

func (c Cluster) validateSettings(p *ValidationErrors, keyPath string) {
	p.RequireTrue(areAllAddressesValid(c.ResourceManager, isURL), "%s.resource_manager: %q must be a URL such as http://master:8088", keyPath, c.ResourceManager)
	p.RequireTrue(areAllAddressesValid(c.WebHDFS, isURL), "%s.webhdfs: %q must be a URL such as http://master:9870", keyPath, c.WebHDFS)
	p.RequireTrue(areAllAddressesValid(c.NameNode, isAddress), "%s.namenode: %q must be HOST:PORT, such as master:8020", keyPath, c.NameNode)
	p.RequireTrue(c.User != "", "%s.user: is required: specify a Hadoop administrator", keyPath)
	if k := c.Kerberos; k != nil {
		p.RequireTrue(strings.Contains(strings.Trim(k.Principal, "@"), "@"), "%s.kerberos.principal: %q must include the realm, as in heddle@EXAMPLE.COM", keyPath, k.Principal)
		p.RequireTrue(filepath.IsAbs(k.Keytab), "%s.kerberos.keytab: %q must be an absolute path", keyPath, k.Keytab)
		p.RequireTrue(!strings.Contains(k.NameNode, "@"), "%s.kerberos.namenode_principal: %q must not include the realm", keyPath, k.NameNode)
		p.RequireChoice(keyPath+".kerberos.data_protection", k.Protection, "authentication", "integrity", "privacy")
	}
	if c.Jobs != nil {
		c.Jobs.validateSettings(p, keyPath+".jobs")
	}
}

func (j Jobs) validateSettings(p *ValidationErrors, keyPath string) {
	p.RequireTrue(filepath.IsAbs(j.HadoopHome), "%s.hadoop_home: %q must be the absolute path of the directory that contains bin/hadoop", keyPath, j.HadoopHome)
	p.RequireTrue(filepath.IsAbs(j.HadoopConf) || !filepath.IsAbs(j.HadoopHome), "%s.hadoop_conf: %q must be an absolute path", keyPath, j.HadoopConf)
	p.RequireTrue(filepath.IsAbs(j.Hive) || filepath.Base(j.Hive) == j.Hive, "%s.hive: %q must be an absolute path or a command on PATH", keyPath, j.Hive)
	for _, key := range [][2]string{{"program", j.Program}, {"class_archive", j.ClassArchive}, {"class_archive_jars", j.ClassArchiveJars}} {
		p.RequireTrue(key[1] == "" || nodePathPattern.MatchString(key[1]), "%s.%s: %q must be an absolute path with no spaces or quotes", keyPath, key[0], key[1])
	}
	p.RequireTrue((j.ClassArchive == "") == (j.ClassArchiveJars == ""), "%s: class_archive and class_archive_jars must be set together", keyPath)
	p.RequireTrue(j.MaxRunning > 0 && j.MaxDrivers > 0, "%s: max_running and max_drivers must be at least 1, got %d and %d", keyPath, j.MaxRunning, j.MaxDrivers)
}

// Excludes holds the paths of the ResourceManager's and NameNode's exclude files. The coordinator edits them to decommission nodes.
type Excludes struct {
	YARN string `yaml:"yarn,omitempty"`
	HDFS string `yaml:"hdfs,omitempty"`
}

// HasPool reports whether any of the host's VMs is a pool VM.
func (h Host) HasPool() bool { return slices.ContainsFunc(h.VMs, func(vm VM) bool { return vm.Pool }) }

func (d *Deployment) validatePool(p *ValidationErrors) {
	for i, host := range d.Hosts {
		p.RequireTrue(!host.HasPool() || len(host.NodeCommand) > 0 && filepath.IsAbs(host.NodeCommand[0]),
			"hosts[%d].node_command: must begin with the absolute path of the program that starts and stops a pool VM's daemons", i)
	}
	if !slices.ContainsFunc(d.Hosts, Host.HasPool) {
		return
	}
	usedPaths := map[string]bool{}
	for i, c := range d.Clusters {
		keyPath := fmt.Sprintf("clusters[%d]", i)
		p.RequireTrue(c.Jobs != nil, "%s.jobs: hadoop_home is required to decommission pool nodes", keyPath)
		for _, file := range [][2]string{{"yarn", c.Excludes.YARN}, {"hdfs", c.Excludes.HDFS}} {
			isPlainText := !slices.Contains([]string{".xml", ".json"}, strings.ToLower(filepath.Ext(file[1])))
			p.RequireTrue(filepath.IsAbs(file[1]) && isPlainText, "%s.excludes.%s: %q must be the absolute path of a plain-text exclude file, not XML or JSON", keyPath, file[0], file[1])
			// The files must differ: a node is recommissioned in YARN before its DataNode runs, while HDFS must still exclude it.
			p.RequireTrue(file[1] == "" || !usedPaths[filepath.Clean(file[1])], "%s.excludes.%s: %s is used twice: each ResourceManager and NameNode requires a separate file", keyPath, file[0], file[1])
			usedPaths[filepath.Clean(file[1])] = true
		}
	}
}
