package mapreduce

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"heddle/internal/model"
)

// Hadoop's defaults for yarn.application.classpath and mapreduce.application.classpath.
const (
	yarnClasspath = "$HADOOP_CONF_DIR,$HADOOP_COMMON_HOME/share/hadoop/common/*,$HADOOP_COMMON_HOME/share/hadoop/common/lib/*," +
		"$HADOOP_HDFS_HOME/share/hadoop/hdfs/*,$HADOOP_HDFS_HOME/share/hadoop/hdfs/lib/*," +
		"$HADOOP_YARN_HOME/share/hadoop/yarn/*,$HADOOP_YARN_HOME/share/hadoop/yarn/lib/*"
	mapReduceClasspath = "$HADOOP_MAPRED_HOME/share/hadoop/mapreduce/*,$HADOOP_MAPRED_HOME/share/hadoop/mapreduce/lib/*"
)

// addOpens makes the NodeManager insert the --add-opens options for its Java version. Before Hadoop 3.4 the placeholder is not expanded, and the shell removes it.
const addOpens = "$(opens='<ADD_OPENS>'; echo ${opens##<*})"

var envAssignmentPattern = regexp.MustCompile(`(?:^|,)\s*([A-Za-z_]\w*)=([^,]*)`)

func getAMSize(conf *intReader) model.Resources {
	const resource = "yarn.app.mapreduce.am.resource."
	return model.Resources{MemoryMB: int(conf.getInt(resource+"mb", 1536)), VCores: int(conf.getInt(resource+"cpu-vcores", 1))}
}

// buildAMCommand returns a shell command line, as Hadoop's client does. It interpolates only JVM options, never a job's name, paths or commands.
func buildAMCommand(conf *intReader) string {
	return strings.Join([]string{
		"$JAVA_HOME/bin/java -Djava.io.tmpdir=$PWD/tmp -Dlog4j.configuration=container-log4j.properties",
		"-Dyarn.app.container.log.dir=<LOG_DIR> -Dhadoop.root.logfile=syslog",
		fmt.Sprintf("-Dyarn.app.container.log.filesize=%d", conf.getInt("yarn.app.mapreduce.am.container.log.limit.kb", 0)<<10),
		"-Dhadoop.root.logger=" + conf.GetString("yarn.app.mapreduce.am.log.level", "INFO") + ",CLA",
		conf.GetString(amRole.adminProperty, ""), conf.GetString(amRole.userProperty, "-Xmx1024m"),
		addOpens, hadoopPackage + "mapreduce.v2.app.MRAppMaster 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr",
	}, " ")
}

func buildAMEnvironment(conf Properties) map[string]string {
	classpath := []string{"$PWD"}
	for entry := range strings.SplitSeq(conf.GetString("yarn.application.classpath", yarnClasspath)+","+conf.GetString("mapreduce.application.classpath", mapReduceClasspath), ",") {
		classpath = append(classpath, strings.TrimSpace(entry))
	}
	env := map[string]string{
		"CLASSPATH": strings.Join(append(classpath, "$PWD/*"), ":"), "SHELL": conf.GetString("mapreduce.admin.user.shell", "/bin/bash"),
		"LD_LIBRARY_PATH": "$PWD:{{HADOOP_COMMON_HOME}}/lib/native",
	}
	appendVariable := func(name, value string) {
		if env[name] != "" {
			value = env[name] + ":" + value
		}
		env[name] = value
	}
	for _, list := range []string{"yarn.app.mapreduce.am.admin.user.env", "yarn.app.mapreduce.am.env"} {
		for _, pair := range envAssignmentPattern.FindAllStringSubmatch(conf.GetString(list, ""), -1) {
			appendVariable(pair[1], pair[2])
		}
		for _, property := range slices.Sorted(maps.Keys(conf)) {
			if name, found := strings.CutPrefix(property, list+"."); found {
				appendVariable(name, conf.GetString(property, ""))
			}
		}
	}
	return env
}
