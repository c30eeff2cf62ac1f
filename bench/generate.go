package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"runtime"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"heddle/bench/workload/data"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/wait"
)

// GenerateInput writes input to the new HDFS directory dir, and returns its size. On failure it removes dir.
// If replicas is 0, files use the cluster's default replication.
func GenerateInput(ctx context.Context, cluster *hdfs.Client, dir string, input []data.File, replicas int, log logrus.FieldLogger) (config.Bytes, error) {
	files, err := cluster.OpenFileSystem()
	if err != nil {
		return 0, err
	}
	defer files.Close()
	if replicas == 0 {
		defaults, err := files.ServerDefaults()
		if err != nil {
			return 0, err
		}
		replicas = defaults.Replication
	}
	if err := files.MkdirAll(path.Dir(dir), 0o755); err != nil {
		return 0, err
	}
	if err := files.Mkdir(dir, 0o755); errors.Is(err, fs.ErrExist) {
		return 0, fmt.Errorf("directory %s already exists: specify a new directory", dir)
	} else if err != nil {
		return 0, err
	}

	var totalBytes int64
	for _, file := range input {
		totalBytes += file.Bytes
	}
	var writtenBytes byteCounter
	progressCtx, stop := context.WithCancel(ctx)
	defer stop()
	go wait.RunPeriodically(progressCtx, progressInterval, func() { log.Infof("%s: %s of %s", dir, config.Bytes(writtenBytes.Load()), config.Bytes(totalBytes)) })

	group, writeCtx := errgroup.WithContext(ctx)
	// Writers spend much of their time waiting for DataNodes.
	group.SetLimit(2 * runtime.NumCPU())
	for _, file := range input {
		group.Go(func() error {
			return writeInput(writeCtx, []hdfsDestination{{cluster.CreateFile, dir, replicas}}, file, &writtenBytes)
		})
	}
	if err := group.Wait(); err != nil {
		return 0, errors.Join(err, files.RemoveAll(dir))
	}
	return config.Bytes(writtenBytes.Load()), nil
}

type hdfsDestination struct {
	write    hdfs.WriteFunc
	dir      string
	replicas int
}

// writeInput generates input once, and writes it to output and to each destination. The file is one block, so that one map task reads it.
func writeInput(ctx context.Context, destinations []hdfsDestination, input data.File, output io.Writer) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(destinations) == 0 {
		return input.Write(output)
	}
	const mebibyte = 1 << 20
	first := destinations[0]
	return first.write(ctx, path.Join(first.dir, input.Name), first.replicas, (input.Bytes/mebibyte+1)*mebibyte, func(file io.Writer) error {
		return writeInput(ctx, destinations[1:], input, io.MultiWriter(file, output))
	})
}

// byteCounter counts the bytes written to it. It is safe for concurrent use.
type byteCounter struct{ atomic.Int64 }

func (c *byteCounter) Write(chunk []byte) (int, error) {
	c.Add(int64(len(chunk)))
	return len(chunk), nil
}
