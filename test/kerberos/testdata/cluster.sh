#!/bin/sh
# Starts a KDC and a secure Hadoop of two nodes, named localhost and second, with their files in the working directory.
# Run it in new PID, mount, network and UTS namespaces, with Hadoop exported to ./hadoop.
set -eu
hostname localhost
ip link set lo up
printf '127.0.0.1 localhost\n127.0.0.2 second\n' >hosts
mount --bind hosts /etc/hosts
PATH=$PWD/hadoop/bin:$PATH:/usr/sbin
export KRB5_KDC_PROFILE="$KRB5_CONFIG"

cat >"$KRB5_CONFIG" <<END
[libdefaults]
default_realm = HEDDLE.TEST
udp_preference_limit = 1
dns_lookup_kdc = false
[realms]
HEDDLE.TEST = {
kdc = 127.0.0.1:88
database_name = $PWD/principals
key_stash_file = $PWD/stash
}
END
kdb5_util create -s -P "$(od -An -N16 -tx /dev/urandom)"
for principal in nn/localhost HTTP/localhost heddle stranger; do
	kadmin.local add_principal -randkey +requires_preauth "$principal"
done
kadmin.local ktadd -k daemons.keytab nn/localhost HTTP/localhost
kadmin.local ktadd -k heddle.keytab heddle
kadmin.local ktadd -k stranger.keytab stranger
krb5kdc

conf=hadoop/etc/hadoop
mkdir -p $conf/webapps/hdfs $conf/webapps/datanode
printf '%s\n' -Djava.net.preferIPv4Stack=true -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dnode=localhost "-Djava.io.tmpdir=$PWD" "-Djava.security.krb5.conf=$KRB5_CONFIG" \
	"-Dlog4j.configuration=file:$PWD/$conf/log4j.properties" >$conf/client.options
printf 'log4j.%s\n' rootLogger=INFO,e appender.e=org.apache.log4j.ConsoleAppender appender.e.target=System.err \
	appender.e.layout=org.apache.log4j.SimpleLayout >$conf/log4j.properties
java="-XX:TieredStopAtLevel=1 -Djava.security.krb5.conf=$KRB5_CONFIG"
daemon=nn/localhost@HEDDLE.TEST web=HTTP/localhost@HEDDLE.TEST keys=$PWD/daemons.keytab
{
	echo '<configuration>'
	sed -E 's|([^ ]*) (.*)|<property><name>\1</name><value>\2</value></property>|' <<END
fs.defaultFS hdfs://localhost:8020
hadoop.tmp.dir $PWD/data/\${node}
hadoop.security.authentication kerberos
hadoop.security.authorization true
hadoop.http.filter.initializers org.apache.hadoop.security.AuthenticationFilterInitializer
hadoop.http.authentication.type kerberos
hadoop.http.authentication.token.validity 5
hadoop.http.authentication.kerberos.principal $web
hadoop.http.authentication.kerberos.keytab $keys
dfs.web.authentication.kerberos.principal $web
dfs.namenode.kerberos.principal $daemon
dfs.namenode.keytab.file $keys
dfs.datanode.kerberos.principal $daemon
dfs.datanode.keytab.file $keys
dfs.datanode.hostname \${node}
dfs.datanode.address 127.0.0.1:0
dfs.datanode.http.address 127.0.0.1:0
dfs.datanode.ipc.address 127.0.0.1:0
mapreduce.shuffle.port 0
dfs.block.access.token.enable true
dfs.data.transfer.protection integrity
ignore.secure.ports.for.testing true
dfs.replication 1
dfs.permissions.superusergroup admins
hadoop.user.group.static.mapping.overrides heddle=admins;nn=admins;stranger=
yarn.node-attribute.fs-store.root-dir file://$PWD/attributes
yarn.resourcemanager.hostname localhost
yarn.resourcemanager.principal $daemon
yarn.resourcemanager.keytab $keys
yarn.acl.enable true
yarn.admin.acl nn,heddle
yarn.cluster.max-application-priority 10
yarn.scheduler.minimum-allocation-mb 256
yarn.scheduler.capacity.root.queues default
yarn.scheduler.capacity.root.default.capacity 100
yarn.scheduler.capacity.maximum-am-resource-percent 1
yarn.scheduler.capacity.resource-calculator org.apache.hadoop.yarn.util.resource.DominantResourceCalculator
yarn.application.classpath $PWD/$conf,$PWD/hadoop/lib/*
yarn.nodemanager.principal $daemon
yarn.nodemanager.keytab $keys
yarn.nodemanager.hostname \${node}
yarn.nodemanager.aux-services mapreduce_shuffle
yarn.nodemanager.log-dirs $PWD/containers/\${node}
yarn.nodemanager.resource.cpu-vcores 4
yarn.nodemanager.resource.memory-mb 8192
yarn.nodemanager.vmem-check-enabled false
yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage 100
yarn.app.mapreduce.am.admin-command-opts $java
mapreduce.admin.map.child.java.opts $java
mapreduce.framework.name yarn
mapreduce.application.classpath $PWD/$conf
mapreduce.jobhistory.address localhost:10020
mapreduce.jobhistory.webapp.address localhost:19888
mapreduce.jobhistory.principal $daemon
mapreduce.jobhistory.keytab $keys
END
	echo '</configuration>'
} | (cd $conf && tee core-site.xml hdfs-site.xml yarn-site.xml mapred-site.xml >capacity-scheduler.xml)

hdfs namenode -format -nonInteractive >format.log 2>&1
for role in "hdfs namenode" "hdfs datanode" "yarn resourcemanager" "yarn nodemanager" "mapred historyserver"; do
	$role >"${role#* }.log" 2>&1 &
done
for role in "hdfs datanode" "yarn nodemanager"; do
	HADOOP_CLIENT_OPTS=-Dnode=second $role >"second-${role#* }.log" 2>&1 &
done
