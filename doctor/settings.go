package doctor

import (
	"errors"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"heddle/internal/config"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/rest"
)

// checkProperty adds a finding if property name differs from value, which is both the required value and Hadoop's default.
func (s *section) checkProperty(p mapreduce.Properties, level Level, name, value, consequence string) {
	if actual := p.GetString(name, value); !strings.EqualFold(actual, value) {
		s.addFinding(level, fmt.Sprintf("set %s to %s", name, value), "%s is %s, so %s", name, actual, consequence)
	}
}

func checkSettings(s *section, c config.Cluster, p mapreduce.Properties) {
	if secure := strings.EqualFold(p.GetString("hadoop.security.authentication", ""), "kerberos"); secure != (c.Kerberos != nil) {
		s.addFinding(Problem, "give the cluster a kerberos section if, and only if, it uses Kerberos", "hadoop.security.authentication is %s, so Heddle cannot log in", p.GetString("hadoop.security.authentication", "simple"))
	}
	s.checkProperty(p, Problem, "yarn.scheduler.include-port-in-node-name", "false", "a request for a host matches no node")
	s.checkProperty(p, Problem, "yarn.apps.cache.enable", "false", "the coordinator sees requests that are out of date")
	if strings.EqualFold(p.GetString("yarn.resourcemanager.ha.enabled", ""), "true") && !rest.HasStandbys(c.ResourceManager) {
		s.addFinding(Warning, "list each one's web address in resource_manager, with commas between", "there are several ResourceManagers, and a failover would hide them from Heddle")
	}
	if c.Jobs != nil {
		s.checkProperty(p, Problem, "yarn.webapp.enable-rest-app-submissions", "true", "the job queue cannot submit")
	}
	const excludePath = "yarn.resourcemanager.nodes.exclude-path"
	if c.Excludes.YARN != "" && p.GetString(excludePath, "") == "" {
		s.addFinding(Problem, fmt.Sprintf("set %s to the file that the coordinator has as %s", excludePath, c.Excludes.YARN), "no node can be decommissioned")
	}
	// Only a Warning: c.User may have access through a group, a queue ACL or as the ResourceManager's user, which no API exposes.
	users, _, _ := strings.Cut(p["yarn.admin.acl"], " ")
	admins := strings.Split(users, ",")
	if strings.EqualFold(p.GetString("yarn.acl.enable", ""), "true") && !slices.Contains(admins, "*") && !slices.Contains(admins, c.User) {
		s.addFinding(Warning, "add the deployment's user to yarn.admin.acl",
			"yarn.admin.acl does not name %s, who must see the requests of every job", c.User)
	}
}

// readJobProperties returns the job submission properties: p, from the ResourceManager, overridden by the queue's site files.
func readJobProperties(c config.Cluster, p mapreduce.Properties) mapreduce.Properties {
	if c.Jobs != nil {
		// checkJobs reports site files that cannot be read.
		if site, err := mapreduce.ReadSite(c.Jobs.HadoopConf); err == nil {
			return p.WithOverrides(site.Properties)
		}
	}
	return p
}

func checkStagingDirectory(s *section, c config.Cluster, p mapreduce.Properties) {
	if dir := p.GetString("yarn.app.mapreduce.am.staging-dir", c.StagingDir); path.Clean(dir) != path.Clean(c.StagingDir) && !strings.Contains(dir, "$") {
		s.addFinding(Warning, "set the cluster's staging_dir to "+dir, "jobs are staged in %s, so their splits are not found in %s", dir, c.StagingDir)
	}
}

// checkGateSettings checks limits and the job submission properties p against the gate's requirements.
func checkGateSettings(s *section, p mapreduce.Properties, limits yarn.SchedulerSettings) {
	s.checkProperty(limits.Properties, Warning, "yarn.resourcemanager.scheduler.monitor.enable", "false", "preemption may kill containers on shut nodes")
	s.checkProperty(p, Problem, "yarn.app.mapreduce.am.preemption.policy", "org.apache.hadoop.mapreduce.v2.app.rm.preemption.NoopAMPreemptionPolicy",
		"an AM kills its tasks on a node that is advertised below its usage")
	getMemoryMB := func(name string, fallback int) int {
		if megabytes, _ := strconv.Atoi(p.GetString(name, "")); megabytes > 0 {
			return megabytes
		}
		return fallback
	}
	minContainerMB := min(getMemoryMB("mapreduce.map.memory.mb", 1024), getMemoryMB("mapreduce.reduce.memory.mb", 1024), getMemoryMB("yarn.app.mapreduce.am.resource.mb", 1536))
	if minAllocationMB := limits.MinAllocation.MemoryMB; minAllocationMB >= minContainerMB {
		s.addFinding(Problem, fmt.Sprintf("set yarn.scheduler.minimum-allocation-mb to %d", minContainerMB/2),
			"a container of %d MB fits in the minimum allocation of %d MB, so an empty node cannot be shut", minContainerMB, minAllocationMB)
	}
}

func checkJobs(s *section, jobs config.Jobs, hasCoordinatorKey bool) {
	if !hasCoordinatorKey {
		s.addFinding(Unchecked, "run this there, as the coordinator's user", "the commands, site files and jars are on the coordinator's machine")
		return
	}
	const fixHadoopHome = "install Hadoop on this machine, or correct jobs.hadoop_home"
	_, err := mapreduce.ReadSite(jobs.HadoopConf)
	s.addErrors(err, "correct jobs.hadoop_conf, or the file that is named")
	_, err = exec.LookPath(filepath.Join(jobs.HadoopHome, "bin", "hadoop"))
	s.addErrors(err, fixHadoopHome)
	for _, pattern := range []string{mapreduce.StreamingJar, mapreduce.ExamplesJar} {
		_, err = mapreduce.FindJar(jobs.HadoopHome, pattern)
		s.addErrors(err, fixHadoopHome)
	}
	if _, err := exec.LookPath(jobs.Hive); err != nil {
		s.addFinding(Warning, "install Hive on this machine, or give its full path as jobs.hive", "Hive jobs cannot run: %s: %v", jobs.Hive, errors.Unwrap(err))
	}
	if len(s.findings) == 0 {
		s.addFinding(OK, "", "the hadoop and hive commands, the site files and both jars are here")
	}
}
