package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"heddle/bench/storage/cosbench"
	"heddle/internal/swift"
)

// Failure causes detected by the client.
const (
	WrongChecksum  swift.Cause = "wrong checksum"
	NotSent        swift.Cause = "not sent: too many requests waiting"
	FileUnreadable swift.Cause = "local file not readable"
)

type operation struct {
	cosbench.Operation
	client *swift.Client
	meter  *meter
	block  []byte
	// files holds the sorted source file names of a filewrite.
	files                                     []string
	sampleContainer, sampleObject, sampleSize cosbench.Sampler
}

type requestTarget struct {
	container, object string
	size              int64
}

type requestResult struct {
	bytes    int64
	transfer time.Duration
	// unchecked marks a hash check of an object that has no checksum.
	unchecked bool
	err       error
}

func newOperation(op cosbench.Operation, client *swift.Client, workers int, random *rand.Rand) (*operation, error) {
	o := &operation{
		Operation: op, client: client, block: generateLetterBlock(random),
		sampleContainer: op.Containers.NewSampler(workers), sampleObject: op.Objects.NewSampler(workers), sampleSize: op.Sizes.NewSampler(workers),
	}
	if op.Zeros {
		clear(o.block)
	}
	if op.Type != cosbench.FileWrite {
		return o, nil
	}
	entries, err := os.ReadDir(op.Files)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			o.files = append(o.files, entry.Name())
		}
	}
	if len(o.files) == 0 {
		return nil, fmt.Errorf("filewrite directory %s contains no regular files", op.Files)
	}
	o.sampleObject = cosbench.Selector{Kind: op.FileSelection, Spans: []cosbench.Span{{High: int64(len(o.files) - 1), Weight: 1}}}.NewSampler(workers)
	return o, nil
}

func (o *operation) sampleTarget(worker int, random *rand.Rand) requestTarget {
	t := requestTarget{container: o.Containers.FormatName(o.sampleContainer(worker, random)), size: o.sampleSize(worker, random) * o.Sizes.Unit}
	number := o.sampleObject(worker, random)
	if o.files != nil {
		t.object = o.files[number]
	} else {
		t.object = o.Objects.FormatName(number)
	}
	return t
}

func (o *operation) sendRequest(ctx context.Context, t requestTarget) requestResult {
	switch {
	case o.Type == cosbench.Read:
		return o.readObject(ctx, t)
	case o.Type == cosbench.Write || o.IsBulkWrite():
		if o.HashCheck && t.size > int64(trailerBytes) {
			return o.writeObject(ctx, t, appendTrailer(io.LimitReader(&repeatingReader{block: o.block}, t.size-int64(trailerBytes))))
		}
		return o.writeObject(ctx, t, io.LimitReader(&repeatingReader{block: o.block}, t.size))
	case o.Type == cosbench.FileWrite:
		return o.uploadFile(ctx, t)
	case o.Type == cosbench.List && t.object != "":
		return o.callSwift(ctx, t, swift.Request{Method: http.MethodHead})
	case o.Type == cosbench.List:
		return o.callSwift(ctx, t, swift.Request{Method: http.MethodGet})
	}
	return o.deleteTarget(ctx, t)
}

func (o *operation) callSwift(ctx context.Context, t requestTarget, request swift.Request) requestResult {
	request.Container, request.Object = t.container, t.object
	reply, err := o.client.Do(ctx, request)
	return requestResult{bytes: reply.Bytes, transfer: reply.TransferTime, err: err}
}

func (o *operation) readObject(ctx context.Context, t requestTarget) requestResult {
	if !o.HashCheck {
		return o.callSwift(ctx, t, swift.Request{Method: http.MethodGet})
	}
	v := newChecksumVerifier()
	result := o.callSwift(ctx, t, swift.Request{Method: http.MethodGet, ResponseWriter: v})
	result.unchecked = !v.hasTrailer()
	if result.err == nil && v.hasTrailer() && !v.isChecksumValid() {
		result.err = fmt.Errorf("%w in %s/%s", WrongChecksum, t.container, t.object)
	}
	return result
}

func (o *operation) writeObject(ctx context.Context, t requestTarget, body io.Reader) requestResult {
	result := o.callSwift(ctx, t, swift.Request{
		Method: http.MethodPut, Header: map[string]string{"Content-Type": markerContentType}, Body: body, Size: t.size, Chunked: o.Chunked,
	})
	result.bytes = t.size
	return result
}

func (o *operation) uploadFile(ctx context.Context, t requestTarget) requestResult {
	file, err := os.Open(filepath.Join(o.Files, t.object))
	var info os.FileInfo
	if err == nil {
		defer file.Close()
		info, err = file.Stat()
	}
	if err != nil {
		return requestResult{err: fmt.Errorf("%w: %w", FileUnreadable, err)}
	}
	t.size = info.Size()
	body := io.LimitReader(file, t.size)
	if o.HashCheck {
		body, t.size = appendTrailer(body), t.size+int64(trailerBytes)
	}
	return o.writeObject(ctx, t, body)
}

// deleteTarget deletes an object or container. swift.NotFound counts as success.
func (o *operation) deleteTarget(ctx context.Context, t requestTarget) requestResult {
	if result := o.callSwift(ctx, t, swift.Request{Method: http.MethodDelete}); !errors.Is(result.err, swift.NotFound) {
		return requestResult{err: result.err}
	}
	return requestResult{}
}
