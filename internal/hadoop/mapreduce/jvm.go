package mapreduce

import (
	"strings"

	"heddle/internal/config"
)

const (
	// FastStartupOptions is for JVMs that run for seconds: no C2 compiler, no GC threads, and a small initial heap.
	FastStartupOptions = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms32m -XX:NewSize=12m -XX:-UsePerfData" +
		" -XX:+UnlockDiagnosticVMOptions -XX:ArchiveRelocationMode=0"
	// DelayedJITOption raises the JIT thresholds for containers and clients, whose code mostly runs too rarely to amortize compilation.
	DelayedJITOption = " -XX:CompileThresholdScaling=10"
	// Setting jvmTuningProperty to false disables all changes to JVM options.
	jvmTuningProperty = "heddle.jvm.options"
	// defaultTaskOptions is Hadoop's default for mapreduce.admin.{map,reduce}.child.java.opts.
	defaultTaskOptions = "-Djava.net.preferIPv4Stack=true -Dhadoop.metrics.log.level=WARN"
	// ignoreUnknownOptions keeps an older JVM from failing on an option that it does not support.
	ignoreUnknownOptions = " -XX:+IgnoreUnrecognizedVMOptions"
)

// jvmRole names the JVM option properties of one container type. userProperty follows adminProperty on the command line, so it takes precedence.
type jvmRole struct{ adminProperty, userProperty, defaultOptions string }

var (
	amRole     = jvmRole{"yarn.app.mapreduce.am.admin-command-opts", "yarn.app.mapreduce.am.command-opts", ""}
	mapRole    = jvmRole{"mapreduce.admin.map.child.java.opts", "mapreduce.map.java.opts", defaultTaskOptions}
	reduceRole = jvmRole{"mapreduce.admin.reduce.child.java.opts", "mapreduce.reduce.java.opts", defaultTaskOptions}
	jvmRoles   = []jvmRole{amRole, mapRole, reduceRole}
)

// isTunable reports whether Heddle may add JVM options for r: conf sets no -XX: option for it, and jvmTuningProperty is not false.
func (r jvmRole) isTunable(conf Properties) bool {
	options := conf.GetString(r.adminProperty, "") + conf.GetString(r.userProperty, "") + conf.GetString("mapred.child.java.opts", "")
	return !strings.Contains(options, "-XX:") && !strings.EqualFold(conf.GetString(jvmTuningProperty, ""), "false")
}

// BuildClassSharingOptions returns the JVM options that enable class data sharing from archive. It sets -cp because
// jars must be first on the classpath, and YARN puts the container's directory there.
func BuildClassSharingOptions(archive, jars string) string {
	return " -XX:SharedArchiveFile=" + archive + " -cp " + jars + ":$CLASSPATH"
}

func buildJVMOptions(conf Properties, settings config.Jobs, shortLived map[jvmRole]bool) Properties {
	tuned := Properties{}
	for _, r := range jvmRoles {
		added := ""
		if shortLived[r] {
			added = " " + FastStartupOptions + DelayedJITOption
		}
		if settings.ClassArchive != "" {
			added += BuildClassSharingOptions(settings.ClassArchive, settings.ClassArchiveJars)
		}
		if added != "" && r.isTunable(conf) {
			tuned[r.adminProperty] = ignoreUnknownOptions + added + " " + conf.GetString(r.adminProperty, r.defaultOptions)
		}
	}
	return tuned
}

// BuildDriverOverrides returns jobProperties plus the JVM options for a job that a driver submits. Its task sizes are unknown, so tasks
// keep the C2 compiler. No garbage collector is selected, because the driver may select a conflicting one.
func (s Site) BuildDriverOverrides(jobProperties map[string]string, settings config.Jobs) Properties {
	const userFirst, sharing = "mapreduce.job.user.classpath.first", "heddle.class.sharing."
	conf, tuned := s.mergeJobProperties(jobProperties), Properties{}
	for _, r := range jvmRoles {
		if s.hasIncludes || !r.isTunable(conf) {
			continue
		}
		added := ""
		if r == amRole {
			added = " -XX:TieredStopAtLevel=1" + DelayedJITOption
		}
		if settings.ClassArchive != "" {
			// Hadoop's variable expansion selects one of these by the value that the driver sets for userFirst.
			tuned[sharing+"false"], tuned[sharing+"true"] = BuildClassSharingOptions(settings.ClassArchive, settings.ClassArchiveJars), ignoreUnknownOptions
			tuned[userFirst] = conf.GetString(userFirst, "false")
			added += " ${" + sharing + "${" + userFirst + "}}"
		}
		tuned[r.adminProperty] = ignoreUnknownOptions + added + " " + conf.GetString(r.adminProperty, r.defaultOptions)
	}
	return Properties(jobProperties).WithOverrides(tuned)
}

// GetAdminJVMOptions returns the admin JVM options of the AM and of map tasks.
func (p Properties) GetAdminJVMOptions() (amOptions, mapOptions string) {
	return p.GetString(amRole.adminProperty, ""), p.GetString(mapRole.adminProperty, "")
}
