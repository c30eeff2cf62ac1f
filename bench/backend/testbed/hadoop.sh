#!/bin/sh
# Stands in for the hadoop, hdfs, yarn and mapred scripts, which Maven's jars do not include.
set -eu
case "${0##*/} ${1-}" in
"hadoop jar" | "yarn jar") main=util.RunJar ;;
"hadoop fs" | "hdfs dfs") main=fs.FsShell ;;
"hdfs fsck") main=hdfs.tools.DFSck ;;
"hdfs dfsadmin") main=hdfs.tools.DFSAdmin ;;
"hdfs haadmin") main=hdfs.tools.DFSHAAdmin ;;
"yarn application") main=yarn.client.cli.ApplicationCLI ;;
"yarn node") main=yarn.client.cli.NodeCLI ;;
"yarn rmadmin") main=yarn.client.cli.RMAdminCLI ;;
"mapred job") main=mapred.JobClient ;;
"hdfs namenode") main=hdfs.server.namenode.NameNode ;;
"hdfs datanode") main=hdfs.server.datanode.DataNode ;;
"yarn resourcemanager") main=yarn.server.resourcemanager.ResourceManager ;;
"yarn nodemanager") main=yarn.server.nodemanager.NodeManager ;;
"mapred historyserver") main=mapreduce.v2.hs.JobHistoryServer ;;
*)
	echo "this Hadoop has its daemons, and: hadoop jar|fs, hdfs dfs|fsck|dfsadmin|haadmin, yarn jar|application|node|rmadmin, mapred job" >&2
	exit 2
	;;
esac
[ "$1" = application ] || shift

home=$(dirname "$(dirname "$(readlink -f "$0")")")
: "${HEDDLE_JARS:=$home/lib}" "${HADOOP_CONF_DIR:=$home/etc/hadoop}"
export JAVA_HOME="${JAVA_HOME:-$(dirname "$(dirname "$(readlink -f "$(command -v java)")")")}"

# Hadoop's own jars can be named with no path or version, as in hadoop-streaming.jar.
if [ "$main" = util.RunJar ] && [ $# -gt 0 ] && [ ! -e "$1" ]; then
	for jar in "$HEDDLE_JARS/${1%.jar}"-[0-9]*.jar; do
		if [ -e "$jar" ]; then
			shift
			set -- "$jar" "$@"
		fi
	done
fi

set -f
# shellcheck disable=SC2086 # Each variable holds several options.
exec "$JAVA_HOME/bin/java" "@$HADOOP_CONF_DIR/client.options" ${HEDDLE_JAVA_OPTS-} ${HADOOP_CLIENT_OPTS-} \
	-cp "$HEDDLE_JARS/*:$HADOOP_CONF_DIR${HADOOP_CLASSPATH:+:$HADOOP_CLASSPATH}" "org.apache.hadoop.$main" "$@"
