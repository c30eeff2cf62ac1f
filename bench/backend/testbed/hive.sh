#!/bin/sh
# Stands in for the hive script. Each run has an empty metastore of its own, in memory.
set -eu
if [ ! -d "$HADOOP_HOME/hive" ]; then
	echo 'this testbed has no Hive: start it with "heddle testbed up --hive"' >&2
	exit 2
fi
set -f
# shellcheck disable=SC2086 # The variable holds several options.
exec "$JAVA_HOME/bin/java" "@$HADOOP_CONF_DIR/client.options" $HEDDLE_JAVA_OPTS -Xmx1g "@$HADOOP_HOME/hive/client.options" \
	-cp "$HEDDLE_JARS/*:$HADOOP_CONF_DIR:$HADOOP_HOME/hive:$HADOOP_HOME/hive/driver.jar:$HADOOP_HOME/hive/lib/*" \
	org.apache.hadoop.hive.cli.CliDriver "$@"
