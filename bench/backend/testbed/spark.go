package testbed

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"heddle/bench/experiment"
	"heddle/bench/workload"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/job"
)

const sparkVersion = "4.0.1"

const sparkLogSettings = log4j2Settings + "logger.native.name = org.apache.hadoop.util.NativeCodeLoader\nlogger.native.level = error\n"

//go:embed spark.sh
var sparkScript []byte

// fetchSpark downloads the pyspark package, which contains Spark's jars and scripts, unless it is cached.
func (t *Testbed) fetchSpark(ctx context.Context) (sparkHome, pythonProgram string, err error) {
	pyspark, err := t.fetchPythonPackages(ctx, "Spark", "pyspark=="+sparkVersion)
	return filepath.Join(pyspark.packageDir, "pyspark"), pyspark.executable, err
}

func (t *Testbed) installSpark(ctx context.Context) error {
	home, python, err := t.fetchSpark(ctx)
	if err != nil {
		return err
	}
	err = errors.Join(os.Mkdir(t.joinPath("spark"), 0o755), os.Symlink(home, t.joinPath("spark", "home")), os.Symlink(python, t.joinPath("spark", "python")))
	if err = errors.Join(err, t.writeSiteFiles(experiment.Scheduling{})); err != nil {
		return err
	}
	if runtime := t.getSparkRuntime(home); !runtime.hasArchive() {
		return t.buildSparkArchive(ctx, runtime)
	}
	return nil
}

// getSparkRuntime returns the testbed's JVM with Spark's jars and class archive.
func (t *Testbed) getSparkRuntime(sparkHome string) javaRuntime {
	runtime := t.java
	runtime.jarDir, runtime.classArchive = filepath.Join(sparkHome, "jars"), filepath.Join(sparkHome, filepath.Base(t.java.classArchive))
	return runtime
}

// buildSparkArchive runs one small application, and archives the classes that its driver, AM and executor loaded.
func (t *Testbed) buildSparkArchive(ctx context.Context, runtime javaRuntime) error {
	t.log.Info("running one Spark application to build its JVM class archive (once)")
	ctx, cancel := context.WithTimeout(ctx, 2*archiveTimeout) // Spark loads about twice as many classes as Hadoop.
	defer cancel()
	const directory = "/tmp/heddle-spark-classes"
	cluster := t.Layout.ClusterNames()[0]
	files, err := t.NewHDFSClient(cluster).OpenFileSystem()
	if err != nil {
		return err
	}
	defer files.Close()
	steps, err := workload.Job{Kind: "spark-aggregation"}.BuildSteps(job.BenchmarkPaths{Input: directory + "/in", Output: directory + "/out"})
	if err != nil {
		return err
	}
	script, input := t.joinPath("tmp", "driver.py"), t.joinPath("tmp", "visits")
	err = errors.Join(os.WriteFile(script, []byte(steps[0].Spark.Script), 0o644), os.WriteFile(input, []byte("a|b|c|1.00|d|e|f|g|1\n"), 0o644), files.MkdirAll(directory, 0o755))
	for _, argv := range [][]string{{"hadoop", "fs", "-put", input, directory + "/in"}, steps[0].BuildCommand(job.Launchers{Script: script})} {
		if err == nil {
			err = runCommand(t.buildNodeCommand(ctx, controlNode, cluster, argv...), argv[0])
		}
	}
	if err = errors.Join(err, files.RemoveAll(directory)); err != nil {
		return err
	}
	return t.dumpClassArchive(ctx, runtime, t.joinPath("spark"))
}

// writeSparkSettings writes a cluster's spark-defaults.conf, unless Spark is not installed.
func (t *Testbed) writeSparkSettings(cluster string, stockJVMs bool) error {
	home, err := os.Readlink(t.joinPath("spark", "home"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	settings := t.buildSparkSettings(t.getSparkRuntime(home), stockJVMs)
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		text = fmt.Appendf(text, "%s %s\n", name, settings[name])
	}
	return errors.Join(err,
		os.WriteFile(t.joinPath("conf", cluster, "spark-defaults.conf"), text, 0o644),
		os.WriteFile(t.joinPath("conf", cluster, "log4j2.properties"), []byte(sparkLogSettings), 0o644))
}

func (t *Testbed) buildSparkSettings(runtime javaRuntime, stockJVMs bool) properties {
	options := preferIPv4Option
	if !stockJVMs {
		options = runtime.buildStartupOptions() + mapreduce.DelayedJITOption + preferIPv4Option + runtime.buildClassListOption(t.joinPath("spark", "jvm-%p"))
	}
	return properties{
		"spark.master":                       "yarn",
		"spark.yarn.queue":                   t.Layout.QueueNames()[0],
		"spark.yarn.jars":                    "local:" + runtime.buildClasspath(),
		"spark.yarn.populateHadoopClasspath": "false",
		"spark.local.dir":                    t.joinPath("tmp"),
		"spark.sql.warehouse.dir":            "/user/spark/warehouse",
		"spark.ui.enabled":                   "false",
		// The class archive is valid only if these jars are the classpath prefix. The AM uses the driver's setting.
		"spark.driver.extraClassPath":     runtime.buildClasspath(),
		"spark.executor.extraClassPath":   runtime.buildClasspath(),
		"spark.driver.extraJavaOptions":   options + " -Djava.io.tmpdir=" + t.joinPath("tmp"),
		"spark.executor.extraJavaOptions": options,
		"spark.yarn.am.extraJavaOptions":  options,
		// Spark rejects a driver or executor heap below 450 MB.
		"spark.driver.memory":           "512m",
		"spark.executor.memory":         "512m",
		"spark.executor.memoryOverhead": "256m",
		"spark.yarn.am.memory":          "256m",
		"spark.yarn.am.memoryOverhead":  "256m",
		// Long timeouts: a VM may have a small fraction of a core, and executor allocation may be slow.
		"spark.network.timeout":            "600s",
		"spark.executor.heartbeatInterval": "60s",
		"spark.yarn.am.waitTime":           "600s",
		"spark.sql.broadcastTimeout":       "3600",
	}
}
