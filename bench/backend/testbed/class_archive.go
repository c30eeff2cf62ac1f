package testbed

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"heddle/bench/experiment"
)

const (
	classListSuffix = ".classes"
	archiveTimeout  = 10 * time.Minute
)

// Newer JVMs append an ID to each class list entry, and IDs from different processes conflict.
var classIDPattern = regexp.MustCompile(` id: \d+$`)

// buildClassListOption returns the JVM option that logs loaded classes to file, or "" if the class archive exists.
func (j javaRuntime) buildClassListOption(file string) string {
	if j.hasArchive() {
		return ""
	}
	return " -XX:DumpLoadedClassList=" + file + classListSuffix
}

// needsArchive is false before Hadoop 3.4, where Java 17 crashes in YARN's daemons with an archive.
func (j javaRuntime) needsArchive() bool { return !j.hasArchive() && HadoopVersion >= "3.4" }

// ensureClassArchive builds the class data sharing archive for Hadoop if it is missing. It reduces a small task's CPU time by a third.
// The sample job that produces the class lists reads from the file system at inputURI, or from HDFS if that is empty.
func (t *Testbed) ensureClassArchive(ctx context.Context, cluster, inputURI string) error {
	java := t.getJavaRuntime(cluster)
	if !java.needsArchive() {
		return nil
	}
	t.log.Info("running one job to build the JVM class archive (once)")
	ctx, cancel := context.WithTimeout(ctx, archiveTimeout)
	defer cancel()
	const dir = "/tmp/heddle-classes"
	for _, args := range [][]string{
		{"fs", "-mkdir", "-p", inputURI + dir},
		{"fs", "-put", t.joinPath("hosts"), inputURI + dir + "/in"},
		{"jar", "hadoop-streaming.jar", "-D", "mapreduce.job.maps=1", "-input", inputURI + dir + "/in", "-output", dir + "/out", "-mapper", "cat", "-reducer", "cat"},
		// Even with -f, Hadoop fails on a path that is given twice.
		append([]string{"fs", "-rm", "-r"}, slices.Compact([]string{dir, inputURI + dir})...),
	} {
		if err := runCommand(t.buildNodeCommand(ctx, controlNode, cluster, append([]string{"hadoop"}, args...)...), "hadoop "+args[0]); err != nil {
			return err
		}
	}
	return t.dumpClassArchive(ctx, java, t.dir)
}

// dumpClassArchive builds java.classArchive from the class lists under listDirectory, and rewrites the site files to use it.
func (t *Testbed) dumpClassArchive(ctx context.Context, java javaRuntime, listDirectory string) error {
	if err := mergeClassLists(listDirectory, t.joinPath("tmp", "merged")); err != nil {
		return err
	}
	tempArchive := t.joinPath("tmp", "archive")
	dump := t.sandbox.buildCommand(ctx, controlNode, t.java.getExecutable(), "-Xshare:dump", "-XX:+UseSerialGC",
		"-XX:SharedClassListFile="+t.joinPath("tmp", "merged"), "-XX:SharedArchiveFile="+tempArchive, "-cp", java.buildClasspath())
	if err := runCommand(dump, "building the class archive"); err != nil {
		return err
	}
	if err := os.Rename(tempArchive, java.classArchive); err != nil {
		return err
	}
	return t.writeSiteFiles(experiment.Scheduling{})
}

func mergeClassLists(listDirectory, outputPath string) error {
	var merged strings.Builder
	seen := map[string]bool{}
	err := filepath.WalkDir(listDirectory, func(path string, _ fs.DirEntry, err error) error {
		var text []byte
		if err == nil && strings.HasSuffix(path, classListSuffix) {
			text, err = os.ReadFile(path)
		}
		for line := range strings.Lines(string(text)) {
			// A running daemon's last line may be incomplete.
			line, complete := strings.CutSuffix(line, "\n")
			line = classIDPattern.ReplaceAllString(line, "")
			if complete && !seen[line] && !strings.Contains(line, " source: ") {
				seen[line] = true
				merged.WriteString(line + "\n")
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // A NodeManager deleted the job's files concurrently.
		}
		return err
	})
	if err != nil {
		return err
	}
	return os.WriteFile(outputPath, []byte(merged.String()), 0o644)
}
