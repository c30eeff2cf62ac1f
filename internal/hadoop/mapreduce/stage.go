package mapreduce

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	native "github.com/colinmarc/hdfs/v2"
	"golang.org/x/sync/errgroup"

	"heddle/internal/hadoop/hdfs"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/job"
)

// LocalFile is a file on this machine that a job's tasks need.
type LocalFile struct {
	Name, Path string
	// Shared is true for a program that many jobs use. It is staged once, and each NodeManager then caches it.
	Shared bool
}

// Stager writes one user's job files to the HDFS staging directory that the AM reads.
type Stager struct {
	HDFS  *hdfs.Client
	Files *native.Client
	// FileSystem is like hdfs://master:8020, and Root is yarn.app.mapreduce.am.staging-dir.
	FileSystem, Root, User string
}

// GetStagingDir returns the staging directory of appID.
func (s Stager) GetStagingDir(appID string) string { return s.buildUserPath(yarn.ToJobID(appID)) }

func (s Stager) buildUserPath(name string) string { return path.Join(s.Root, s.User, ".staging", name) }

// StageJob writes the job's files to its staging directory and returns the YARN submission request.
func (s Stager) StageJob(ctx context.Context, appID string, step job.Step, plan Plan, local []LocalFile) (yarn.Submission, error) {
	dir := s.GetStagingDir(appID)
	if err := s.Files.MkdirAll(dir, 0o700); err != nil {
		return yarn.Submission{}, err
	}
	cached, err := s.stageCacheFiles(ctx, dir, step, local)
	if err != nil {
		return yarn.Submission{}, err
	}
	conf := &intReader{Properties: plan.properties.WithOverrides(buildCacheProperties(cached), Properties{
		"mapreduce.job.dir": dir, "mapreduce.job.user.name": s.User, "yarn.app.mapreduce.am.staging-dir": s.Root,
		"mapreduce.job.working.dir":                   s.FileSystem + path.Join("/user", s.User),
		"mapreduce.input.fileinputformat.inputdir":    s.FileSystem + strings.Join(step.Inputs, ","+s.FileSystem),
		"mapreduce.output.fileoutputformat.outputdir": s.FileSystem + step.Output,
		"hadoop.http.filter.initializers":             hadoopPackage + "yarn.server.webproxy.amfilter.AmFilterInitializer",
	})}
	submission := yarn.Submission{
		ID: appID, Name: conf.Properties["mapreduce.job.name"], Queue: conf.GetString("mapreduce.job.queuename", "default"),
		Tags: strings.Split(conf.GetString("mapreduce.job.tags", ""), ","), MaxAttempts: int(conf.getInt("mapreduce.am.max-attempts", 2)),
		Size: getAMSize(conf), Command: buildAMCommand(conf), Environment: buildAMEnvironment(conf.Properties), Files: cached,
	}
	if conf.err != nil {
		return submission, conf.err
	}
	// The AM and the tasks read the split files from HDFS, so only job.xml needs to be localized.
	splits, index := plan.encodeSplitFiles(s.FileSystem)
	var group errgroup.Group
	for name, text := range map[string][]byte{"job.xml": conf.EncodeXML(), "job.split": splits, "job.splitmetainfo": index} {
		group.Go(func() error { return s.writeFile(ctx, path.Join(dir, name), bytes.NewReader(text)) })
	}
	if err := group.Wait(); err != nil {
		return submission, err
	}
	submission.Files["job.xml"], err = s.getLocalResource(path.Join(dir, "job.xml"), "APPLICATION")
	return submission, err
}

// stageCacheFiles uploads local and returns all distributed cache files, keyed by their name in the task's working directory.
func (s Stager) stageCacheFiles(ctx context.Context, dir string, step job.Step, local []LocalFile) (cached map[string]yarn.LocalResource, err error) {
	cached = map[string]yarn.LocalResource{}
	for _, file := range local {
		if cached[file.Name], err = s.uploadFile(ctx, dir, file); err != nil {
			return nil, err
		}
	}
	for i := 0; step.Streaming != nil && i < len(step.Streaming.CacheFiles); i++ {
		file := step.Streaming.CacheFiles[i]
		if cached[path.Base(file)], err = s.getLocalResource(file, "PRIVATE"); err != nil {
			return nil, err
		}
	}
	return cached, nil
}

func (s Stager) uploadFile(ctx context.Context, dir string, file LocalFile) (yarn.LocalResource, error) {
	info, err := os.Stat(file.Path)
	if err != nil {
		return yarn.LocalResource{}, err
	}
	name := path.Join(dir, "files", file.Name)
	if file.Shared {
		version := sha256.Sum256(fmt.Append(nil, info.Size(), info.ModTime().UnixNano()))
		name = s.buildUserPath(fmt.Sprintf("heddle/%.8x/%s", version, file.Name))
		if staged, err := s.getLocalResource(name, "PRIVATE"); !errors.Is(err, fs.ErrNotExist) {
			return staged, err
		}
	}
	source, err := os.Open(file.Path)
	if err != nil {
		return yarn.LocalResource{}, err
	}
	defer source.Close()
	// Write to tempPath and rename, because another job may stage the same file concurrently and must not read a partial copy.
	tempPath := path.Join(dir, rand.Text())
	if err := errors.Join(s.writeFile(ctx, tempPath, source), s.Files.MkdirAll(path.Dir(name), 0o700)); err != nil {
		return yarn.LocalResource{}, err
	}
	if err := s.HDFS.RenameNoReplace(ctx, tempPath, name); err != nil && !errors.Is(err, fs.ErrExist) {
		return yarn.LocalResource{}, err
	}
	return s.getLocalResource(name, "PRIVATE")
}

func (s Stager) writeFile(ctx context.Context, name string, from io.Reader) error {
	// An RPC connection serializes its calls, so each concurrent write opens a separate one.
	files, err := s.HDFS.OpenFileSystem()
	if err != nil {
		return err
	}
	defer files.Close()
	defaults, err := files.ServerDefaults()
	if err != nil {
		return err
	}
	return hdfs.WriteFile(ctx, files, name, defaults.Replication, defaults.BlockSize, func(to io.Writer) error {
		_, err := io.Copy(to, from)
		return err
	})
}

func (s Stager) getLocalResource(name, visibility string) (yarn.LocalResource, error) {
	info, err := s.Files.Stat(name)
	if err != nil {
		return yarn.LocalResource{}, err
	}
	return yarn.LocalResource{URI: s.FileSystem + job.EscapePath(name), Type: "FILE", Visibility: visibility, Size: info.Size(), Timestamp: info.ModTime().UnixMilli()}, nil
}

// buildCacheProperties returns the mapreduce.job.cache.files* properties from which the AM localizes cached for its tasks.
func buildCacheProperties(cached map[string]yarn.LocalResource) Properties {
	p := Properties{}
	for _, name := range slices.Sorted(maps.Keys(cached)) {
		file := cached[name]
		for list, value := range map[string]string{
			"": file.URI + "#" + name, ".filesizes": strconv.FormatInt(file.Size, 10), ".timestamps": strconv.FormatInt(file.Timestamp, 10), ".visibilities": "false",
		} {
			key := "mapreduce.job.cache.files" + list
			p[key] = strings.TrimPrefix(p[key]+","+value, ",")
		}
	}
	return p
}
