package testbed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sirupsen/logrus"

	"heddle/internal/hadoop/mapreduce"
	"heddle/scripts"
)

const installHint = `run "heddle testbed setup"`

// InstallPackages installs the missing system packages, with sudo if required.
func InstallPackages(ctx context.Context, progress io.Writer) error {
	install := exec.CommandContext(ctx, "sh", "-c", scripts.InstallPackages, "install-packages",
		"java:default-jre-headless", "mvn:maven", "tc:iproute2", "nsenter:util-linux", "taskset:util-linux", "hostname", "memcached", "pip3:python3-pip")
	install.Stdin, install.Stdout, install.Stderr = os.Stdin, progress, progress
	if err := install.Run(); err != nil {
		return fmt.Errorf("installing packages: %w", err)
	}
	return nil
}

// ExportHadoop creates a Hadoop home in dir that requires only Java: commands in bin, jars in lib, and S3A jars in lib-s3a.
func ExportHadoop(ctx context.Context, dir string, log logrus.FieldLogger) error {
	cache, err := getCacheDir()
	if err != nil {
		return err
	}
	j := javaRuntime{jarDir: getHadoopJarDir(cache)}.withS3A()
	if err := errors.Join(j.fetchHadoopJars(ctx, log), fetchJars(ctx, "s3a", s3aPom, j.extraJarDir, log)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	for name, source := range map[string]string{"lib": j.jarDir, "lib-s3a": j.extraJarDir} {
		err = errors.Join(err, copyFiles(filepath.Join(source, "*.jar"), filepath.Join(dir, name)))
	}
	return errors.Join(err, os.Mkdir(filepath.Join(dir, "bin"), 0o755), installHadoopCommands(dir, filepath.Join(dir, "lib")))
}

// installHadoopCommands writes the launcher scripts and tool jars of a Hadoop distribution to home. home/bin must exist.
func installHadoopCommands(home, jars string) (err error) {
	for _, name := range []string{"hadoop", "hdfs", "yarn", "mapred"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(home, "bin", name), hadoopScript, 0o755))
	}
	// The coordinator expects these jars at their paths in a Hadoop distribution.
	for _, pattern := range []string{mapreduce.StreamingJar, mapreduce.ExamplesJar} {
		dir, name := filepath.Split(filepath.Join(home, pattern))
		err = errors.Join(err, copyFiles(filepath.Join(jars, name), dir))
	}
	return err
}

func copyFiles(pattern, dir string) error {
	paths, err := filepath.Glob(pattern)
	for _, path := range paths {
		text, readErr := os.ReadFile(path)
		err = errors.Join(err, readErr, os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, filepath.Base(path)), text, 0o644))
	}
	return err
}

// FetchSLS downloads YARN's Scheduler Load Simulator for HadoopVersion unless it is cached.
// It returns the java command, with the options that Hadoop needs, and the classpath.
func FetchSLS(ctx context.Context, log logrus.FieldLogger) (command []string, classpath string, err error) {
	cache, err := getCacheDir()
	if err != nil {
		return nil, "", err
	}
	j, err := findJava(ctx, cache)
	if err == nil {
		err = j.fetchHadoopJars(ctx, log)
	}
	if err != nil {
		return nil, "", err
	}
	project := buildPOM([]string{"org.apache.hadoop:hadoop-sls:" + HadoopVersion, "org.apache.hadoop:hadoop-rumen:" + HadoopVersion})
	j.extraJarDir = filepath.Join(cache, "sls-"+HadoopVersion+"-"+computeDigest(project))
	return []string{j.getExecutable(), addOpensJavaLangOption}, j.buildClasspath(), fetchJars(ctx, "the Scheduler Load Simulator", project, j.extraJarDir, log)
}
