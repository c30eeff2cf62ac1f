package testbed

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/linux/process"
)

const (
	minJavaVersion   = 17
	downloadTimeout  = 20 * time.Minute
	preferIPv4Option = " -Djava.net.preferIPv4Stack=true"
)

var javaVersionPattern = regexp.MustCompile(`version "((\d+)[^"]*)"`)

// javaRuntime is a Java installation with its cached jars and class archive.
type javaRuntime struct {
	home, version        string
	jarDir, classArchive string
	// extraJarDir is an optional second jar directory.
	extraJarDir string
}

func findJava(ctx context.Context, cache string) (javaRuntime, error) {
	for _, tool := range []string{"java", "ip", "tc", "nsenter", "unshare", "setsid"} {
		if _, err := exec.LookPath(tool); err != nil {
			return javaRuntime{}, fmt.Errorf("%s is not installed: %s", tool, installHint)
		}
	}
	path, _ := exec.LookPath("java")
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return javaRuntime{}, err
	}
	versionOutput, err := exec.CommandContext(ctx, path, "-version").CombinedOutput()
	match := javaVersionPattern.FindStringSubmatch(string(versionOutput))
	if err != nil || match == nil {
		return javaRuntime{}, fmt.Errorf("%s -version failed: reinstall Java %d\n%s", path, minJavaVersion, process.FormatOutputTail(versionOutput))
	}
	if major, _ := strconv.Atoi(match[2]); major < minJavaVersion {
		return javaRuntime{}, fmt.Errorf("%s is Java %s, and Hadoop %s requires Java %d: prepend a newer java to PATH", path, match[1], HadoopVersion, minJavaVersion)
	}
	jars := getHadoopJarDir(cache)
	return javaRuntime{
		home: filepath.Dir(filepath.Dir(path)), version: match[1], jarDir: jars,
		classArchive: filepath.Join(jars, "classes-"+computeDigest(append(versionOutput, path...))+".jsa"),
	}, nil
}

func getHadoopJarDir(cache string) string {
	return filepath.Join(cache, "hadoop-"+HadoopVersion+"-"+computeDigest(renderHadoopPOM()))
}

func computeDigest(text []byte) string { return fmt.Sprintf("%.4x", sha256.Sum256(text)) }

func (j javaRuntime) getExecutable() string { return filepath.Join(j.home, "bin", "java") }

// buildClasspath returns the jar wildcards. They must be the classpath prefix of any JVM that uses classArchive.
func (j javaRuntime) buildClasspath() string {
	if j.extraJarDir != "" {
		return j.jarDir + "/*:" + j.extraJarDir + "/*"
	}
	return j.jarDir + "/*"
}

func (j javaRuntime) hasArchive() bool {
	_, err := os.Stat(j.classArchive)
	return err == nil
}

// buildStartupOptions returns the JVM options that reduce the startup time of a daemon or client.
func (j javaRuntime) buildStartupOptions() string {
	if j.hasArchive() {
		return mapreduce.FastStartupOptions + " -XX:SharedArchiveFile=" + j.classArchive
	}
	return mapreduce.FastStartupOptions
}

func (j javaRuntime) fetchHadoopJars(ctx context.Context, log logrus.FieldLogger) error {
	if _, known := hadoopReleases[HadoopVersion]; !known {
		return fmt.Errorf("HEDDLE_HADOOP is %q, but the supported Hadoop versions are %s", HadoopVersion, strings.Join(slices.Sorted(maps.Keys(hadoopReleases)), ", "))
	}
	return fetchJars(ctx, "Hadoop "+HadoopVersion, renderHadoopPOM(), j.jarDir, log)
}
