#!/bin/sh
# Runs Spark's own spark-submit with the settings of the selected cluster.
set -eu
if [ ! -d "$HADOOP_HOME/spark" ]; then
	echo 'this testbed has no Spark: start it with "heddle testbed up --spark"' >&2
	exit 2
fi
SPARK_HOME=$(readlink "$HADOOP_HOME/spark/home")
PYSPARK_PYTHON=$(readlink "$HADOOP_HOME/spark/python")
# Every node can read the Python archives, so "local:" saves uploading them with each application.
PYSPARK_ARCHIVES_PATH=$(printf 'local:%s,' "$SPARK_HOME"/python/lib/*.zip)
export SPARK_HOME PYSPARK_PYTHON PYSPARK_ARCHIVES_PATH="${PYSPARK_ARCHIVES_PATH%,}" SPARK_CONF_DIR="$HADOOP_CONF_DIR"
exec "$SPARK_HOME/bin/spark-submit" "$@"
