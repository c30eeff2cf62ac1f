package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	native "github.com/colinmarc/hdfs/v2"

	"heddle/internal/rest"
	"heddle/internal/wait"
)

const (
	// dataNodeTimeout is the timeout of one write to the DataNodes.
	dataNodeTimeout = 2 * time.Minute
	// closeRetryInterval is short because the NameNode usually completes a file within 1 ms. The Java client sleeps 400 ms here.
	closeRetryInterval = time.Millisecond
)

type deadlineWriter struct {
	ctx  context.Context
	file *native.FileWriter
}

func (w deadlineWriter) Write(data []byte) (int, error) {
	if err := errors.Join(context.Cause(w.ctx), w.file.SetDeadline(time.Now().Add(dataNodeTimeout))); err != nil {
		return 0, err
	}
	return w.file.Write(data)
}

// WriteFile creates file name, which must not exist, and returns once the NameNode has marked it complete.
func WriteFile(ctx context.Context, files *native.Client, name string, replicas int, blockSize int64, writeContent func(io.Writer) error) error {
	file, err := files.CreateFile(name, replicas, blockSize, 0o644)
	if err != nil {
		return err
	}
	if err := writeContent(deadlineWriter{ctx, file}); err != nil {
		_ = file.Close() // Release the DataNode connections. err is the error to report.
		return err
	}
	return wait.Until(ctx, dataNodeTimeout, closeRetryInterval, func(context.Context) error {
		err := file.Close()
		if err != nil && !errors.Is(err, native.ErrReplicating) {
			return wait.MarkPermanent(err)
		}
		return err
	})
}

// WriteFunc is like WriteFile, but opens its own connection and creates the parent directory.
type WriteFunc func(ctx context.Context, name string, replicas int, blockSize int64, writeContent func(io.Writer) error) error

// CreateFile implements WriteFunc with the RPC client.
func (c *Client) CreateFile(ctx context.Context, name string, replicas int, blockSize int64, writeContent func(io.Writer) error) error {
	files, err := c.OpenFileSystem()
	if err != nil {
		return err
	}
	defer files.Close()
	if err := files.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	return WriteFile(ctx, files, name, replicas, blockSize, writeContent)
}

// NewDataNodeWriter returns a WriteFunc that uploads through the WebHDFS port of dataNode, so that the first replica is stored there.
func (c *Client) NewDataNodeWriter(dataNode string) WriteFunc {
	return func(ctx context.Context, name string, replicas int, blockSize int64, writeContent func(io.Writer) error) error {
		query := url.Values{
			"op": {"CREATE"}, "noredirect": {"true"}, "user.name": {c.cluster.User},
			"replication": {fmt.Sprint(replicas)}, "blocksize": {fmt.Sprint(blockSize)},
		}
		var reply struct{ Location string }
		if err := c.web.Do(ctx, http.MethodPut, "/webhdfs/v1"+name, query, nil, &reply); err != nil {
			return err
		}
		location, err := url.Parse(reply.Location)
		if err != nil {
			return err
		}
		body, pipeWriter := io.Pipe()
		defer body.Close()
		go func() { pipeWriter.CloseWithError(writeContent(pipeWriter)) }()
		node := rest.NewClient(location.Scheme+"://"+net.JoinHostPort(dataNode, location.Port()), c.dial, nil)
		return node.SendStream(ctx, http.MethodPut, location.Path, location.Query(), "application/octet-stream", body, nil)
	}
}

// GetFileVersion returns a string of file ID, modification time and size, which changes when the file is replaced or modified.
func GetFileVersion(info fs.FileInfo) string {
	return fmt.Sprintf("%d-%d-%d", info.Sys().(interface{ GetFileId() uint64 }).GetFileId(), info.ModTime().UnixMilli(), info.Size())
}

// RenameNoReplace renames a file or directory, and returns fs.ErrExist if to exists. The native client's Rename would overwrite it.
func (c *Client) RenameNoReplace(ctx context.Context, from, to string) error {
	query := url.Values{"op": {"RENAME"}, "destination": {to}, "renameoptions": {"NONE"}, "user.name": {c.cluster.User}}
	err := c.web.Do(ctx, http.MethodPut, "/webhdfs/v1"+from, query, nil, nil)
	if status, ok := errors.AsType[*rest.StatusError](err); ok && strings.Contains(status.Message, "FileAlreadyExistsException") {
		return &fs.PathError{Op: "rename to", Path: to, Err: fs.ErrExist}
	}
	return err
}
