// Package mirror keeps copies of HDFS files in Swift, where jobs on the storage nodes read them.
// An object's name includes the source file's version, so copies are immutable and a modified file has no copy.
package mirror

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"time"

	native "github.com/colinmarc/hdfs/v2"
	"golang.org/x/sync/errgroup"

	"heddle/internal/hadoop/hdfs"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/swift"
)

const (
	// Timeout is the recommended timeout for a Mirror's Swift client.
	Timeout = 30 * time.Second
	// copyContentType marks an object as a copy. No other object is read, replaced or deleted.
	copyContentType = "application/x-heddle-copy"
	// maxObjectBytes is Swift's maximum object size.
	maxObjectBytes      = 5 << 30
	maxConcurrentCopies = 4
	copyTimeout         = time.Hour
)

// Mirror is a Swift container that stores copies of HDFS files.
type Mirror struct {
	Swift     *swift.Client
	Container string
}

// buildObjectName keeps the base name of file last, since jobs derive the compression codec, and some a key, from it.
func buildObjectName(file, version string) string {
	return path.Join(path.Dir(file), version, path.Base(file))[1:]
}

// listObjects maps the name of each object under the prefix dir to whether it has copyContentType.
func (m Mirror) listObjects(ctx context.Context, dir string) (map[string]bool, error) {
	objects := map[string]bool{}
	return objects, retryOnExpiredToken(func() error {
		return m.Swift.ListEntries(ctx, m.Container, strings.TrimLeft(dir+"/", "/"), func(e swift.Entry) error {
			objects[e.Name] = e.ContentType == copyContentType
			return nil
		})
	})
}

// retryOnExpiredToken retries call once after a rejected token, which reauthenticates. TempAuth does not report token expiry.
func retryOnExpiredToken(call func() error) error {
	if err := call(); !errors.Is(err, swift.TokenRejected) {
		return err
	}
	return call()
}

func (m Mirror) sendRequest(ctx context.Context, method, object string) error {
	return retryOnExpiredToken(func() error {
		_, err := m.Swift.Do(ctx, swift.Request{Method: method, Container: m.Container, Object: object})
		return err
	})
}

// LocateCopies returns the s3a paths of the copies of files. BlockSize is preserved, so that split boundaries are identical.
func (m Mirror) LocateCopies(ctx context.Context, files []mapreduce.File) (copies []mapreduce.File, err error) {
	byDir := map[string]map[string]bool{}
	for _, file := range files {
		dir, name := path.Dir(file.Path), buildObjectName(file.Path, file.Version)
		if byDir[dir] == nil {
			if byDir[dir], err = m.listObjects(ctx, dir); err != nil {
				return nil, err
			}
		}
		if !byDir[dir][name] {
			return nil, fmt.Errorf("%s has no copy in Swift", file.Path)
		}
		copies = append(copies, mapreduce.File{Path: "s3a://" + m.Container + "/" + name, Size: file.Size, BlockSize: file.BlockSize})
	}
	return copies, nil
}

// Result holds the counts of one SyncDirectory call.
type Result struct {
	Copied  int   `json:"copied"`
	Bytes   int64 `json:"bytes"`
	Current int   `json:"current"`
	Removed int   `json:"removed"`
}

// SyncDirectory copies the files under dir that have no copy, and then deletes the copies of modified or deleted files.
func (m Mirror) SyncDirectory(ctx context.Context, files *native.Client, dir string) (r Result, err error) {
	if info, err := files.Stat(dir); err != nil || !info.IsDir() {
		return r, errors.Join(fmt.Errorf("%s is not a directory in HDFS", dir), err)
	}
	if err := m.sendRequest(ctx, http.MethodPut, ""); err != nil {
		return r, fmt.Errorf("creating container %s: %w", m.Container, err)
	}
	unmatchedObjects, err := m.listObjects(ctx, dir)
	if err != nil {
		return r, err
	}
	var bytes atomic.Int64
	group, copyCtx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentCopies)
	err = files.Walk(dir, func(file string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		version := hdfs.GetFileVersion(info)
		name := buildObjectName(file, version)
		isCopy, exists := unmatchedObjects[name]
		delete(unmatchedObjects, name)
		switch {
		case isCopy:
			r.Current++
		case exists:
			return fmt.Errorf("object %s/%s was not created by Heddle and was not overwritten: set offload.container to a dedicated container", m.Container, name)
		case info.Size() > maxObjectBytes:
			return fmt.Errorf("%s: size of %d bytes exceeds Swift's 5 GiB limit: split it, or specify directories that exclude it", file, info.Size())
		case info.Sys().(*native.FileStatus).GetEcPolicy() != nil:
			return fmt.Errorf("%s is erasure-coded, which is unsupported: specify directories that exclude it", file)
		default:
			r.Copied++
			group.Go(func() error {
				if err := retryOnExpiredToken(func() error { return m.copyFile(copyCtx, files, file, version) }); err != nil {
					return fmt.Errorf("copying %s: %w", file, err)
				}
				bytes.Add(info.Size())
				return nil
			})
		}
		return copyCtx.Err()
	})
	err = cmp.Or(group.Wait(), err)
	r.Bytes = bytes.Load()
	for name, isCopy := range unmatchedObjects {
		if isCopy && err == nil {
			err = m.deleteObject(ctx, name)
			r.Removed++
		}
	}
	return r, err
}

func (m Mirror) copyFile(ctx context.Context, files *native.Client, file, version string) error {
	source, err := files.Open(file)
	if err != nil {
		return err
	}
	defer source.Close()
	if hdfs.GetFileVersion(source.Stat()) != version {
		return fmt.Errorf("file modified concurrently: version %s, expected %s", hdfs.GetFileVersion(source.Stat()), version)
	}
	if err := source.SetDeadline(time.Now().Add(copyTimeout)); err != nil {
		return err
	}
	name, size, checksum := buildObjectName(file, version), source.Stat().Size(), md5.New()
	reply, err := m.Swift.Do(ctx, swift.Request{
		Method: http.MethodPut, Container: m.Container, Object: name, Header: map[string]string{"Content-Type": copyContentType},
		Body: io.TeeReader(io.LimitReader(source, size), checksum), Size: size,
	})
	if err == nil && strings.Trim(reply.Header.Get("Etag"), `"`) != hex.EncodeToString(checksum.Sum(nil)) {
		return errors.Join(fmt.Errorf("checksum mismatch: ETag %s, expected MD5 %x", reply.Header.Get("Etag"), checksum.Sum(nil)), m.deleteObject(ctx, name))
	}
	return err
}

func (m Mirror) deleteObject(ctx context.Context, name string) error {
	if err := m.sendRequest(ctx, http.MethodDelete, name); err != nil && !errors.Is(err, swift.NotFound) {
		return fmt.Errorf("removing %s/%s: %w", m.Container, name, err)
	}
	return nil
}
