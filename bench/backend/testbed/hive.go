package testbed

import (
	"archive/zip"
	"bytes"
	"context"
	_ "embed"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"heddle/internal/hadoop/mapreduce"
)

const (
	// Hive runs on MapReduce by default, and on Tez with hive.execution.engine=tez.
	hiveVersion, tezVersion = "4.0.1", "0.10.4"

	hiveAddOpensOptions = "--add-opens=java.base/java.net=ALL-UNNAMED --add-opens=java.base/java.util=ALL-UNNAMED" +
		" --add-opens=java.base/java.util.concurrent.atomic=ALL-UNNAMED"
	log4j2Settings = `status = error
appender.console.type = Console
appender.console.name = console
appender.console.target = SYSTEM_ERR
rootLogger.level = warn
rootLogger.appenderRef.console.ref = console
`
)

//go:embed hive.sh
var hiveScript []byte

// hiveJars and tezJars are the minimal dependencies for running queries, in addition to Hadoop's jars.
var hiveJars = []string{
	"org.apache.hive:hive-exec:" + hiveVersion, "org.apache.hive:hive-cli:" + hiveVersion,
	"jline:jline:2.14.6", "org.apache.derby:derby:10.14.2.0", "org.datanucleus:datanucleus-api-jdo:5.2.8",
	"org.datanucleus:datanucleus-core:5.2.10", "org.datanucleus:datanucleus-rdbms:5.2.10", "org.datanucleus:javax.jdo:3.2.0-release",
	"org.apache.logging.log4j:log4j-api:2.18.0", "org.apache.logging.log4j:log4j-core:2.18.0",
	"org.codehaus.janino:janino:3.0.11", "org.codehaus.janino:commons-compiler:3.0.11", "commons-collections:commons-collections:3.2.2",
	"org.apache.commons:commons-dbcp2:2.12.0", "org.apache.commons:commons-pool2:2.12.0", "com.jayway.jsonpath:json-path:2.9.0",
	"org.reflections:reflections:0.10.2", "javax.transaction:javax.transaction-api:1.3",
}

// InstallHive configures the hive command, and downloads Hive if it is not cached.
func (t *Testbed) InstallHive(ctx context.Context) error {
	project := buildPOM(slices.Concat(hiveJars, tezJars))
	jars := filepath.Join(t.cacheDir, "hive-"+hiveVersion+"-"+computeDigest(project))
	if err := fetchJars(ctx, "Hive "+hiveVersion, project, jars, t.log); err != nil {
		return err
	}
	driver, err := buildDriverJar(filepath.Join(jars, "hive-exec-"+hiveVersion+".jar"))
	if err = errors.Join(err, os.RemoveAll(t.joinPath("hive")), os.Mkdir(t.joinPath("hive"), 0o755), os.Symlink(jars, t.joinPath("hive", "lib"))); err != nil {
		return err
	}
	for name, text := range map[string][]byte{
		"driver.jar": driver, "hive-site.xml": t.buildHiveSite(jars).EncodeXML(), "hive-log4j2.properties": []byte(log4j2Settings),
		"client.options": []byte(hiveAddOpensOptions + " -Dderby.stream.error.file=/dev/null"),
	} {
		err = errors.Join(err, os.WriteFile(t.joinPath("hive", name), text, 0o644))
	}
	return err
}

// buildDriverJar returns a jar with only ExecDriver.class. Hive uploads that class's jar with every job, and hive-exec is 83 MB.
func buildDriverJar(hiveExec string) ([]byte, error) {
	source, err := zip.OpenReader(hiveExec)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	var jar bytes.Buffer
	writer := zip.NewWriter(&jar)
	for _, file := range source.File {
		if file.Name == "org/apache/hadoop/hive/ql/exec/mr/ExecDriver.class" {
			err = writer.Copy(file)
		}
	}
	err = errors.Join(err, writer.Close())
	return jar.Bytes(), err
}

func (t *Testbed) buildHiveSite(jars string) mapreduce.Properties {
	p := mapreduce.Properties{
		"javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true", "datanucleus.schema.autoCreateAll": "true",
		"hive.execution.engine": "mr", "hive.fetch.task.conversion": "none", "hive.server2.materializedviews.registry.impl": "DUMMY",
		"hive.input.format":               "org.apache.hadoop.hive.ql.io.HiveInputFormat",
		"mapreduce.application.classpath": jars + "/*",
	}
	for _, jvm := range []string{"yarn.app.mapreduce.am.command-opts", "mapreduce.map.java.opts", "mapreduce.reduce.java.opts"} {
		p[jvm] = "-Xmx400m " + hiveAddOpensOptions
	}
	for _, feature := range []string{
		"metastore.schema.verification", "metastore.try.direct.sql", "metastore.client.cache.v2.enabled", "async.log.enabled",
		"auto.convert.join", "exec.mode.local.auto", "merge.mapfiles", "stats.autogather", "stats.column.autogather", "materializedview.rewriting",
	} {
		p["hive."+feature] = "false"
	}
	return p.WithOverrides(t.buildTezSettings(jars))
}

var tezJars = []string{
	"org.apache.tez:tez-api:" + tezVersion, "org.apache.tez:tez-common:" + tezVersion, "org.apache.tez:tez-dag:" + tezVersion,
	"org.apache.tez:tez-mapreduce:" + tezVersion, "org.apache.tez:tez-runtime-internals:" + tezVersion,
	"org.apache.tez:tez-runtime-library:" + tezVersion, "org.apache.tez:hadoop-shim:" + tezVersion, "org.apache.hive:hive-llap-tez:" + hiveVersion,
}

// buildTezSettings adds jarDirectory, which every node can read, to the classpath of Tez containers.
func (t *Testbed) buildTezSettings(jarDirectory string) properties {
	options := t.java.buildStartupOptions() + mapreduce.DelayedJITOption + preferIPv4Option + " " + hiveAddOpensOptions
	return properties{
		"tez.queue.name":                          t.Layout.QueueNames()[0],
		"tez.ignore.lib.uris":                     "true",
		"tez.cluster.additional.classpath.prefix": t.java.buildClasspath() + ":" + jarDirectory + "/*",
		"tez.am.tez-ui.webservice.enable":         "false",
		"tez.am.resource.memory.mb":               "768",
		"tez.am.launch.cmd-opts":                  options,
		"tez.runtime.io.sort.mb":                  "16",
		"hive.tez.container.size":                 "768",
		"hive.tez.java.opts":                      options,
	}
}
