package storage

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"heddle/internal/swift"
)

// runBulkOperation processes each container and object of an init, prepare, cleanup or dispose operation once.
func (w *work) runBulkOperation(ctx context.Context) {
	op := w.operations[0]
	getContainerName := func(i int64) string { return op.Containers.FormatName(op.Containers.Spans[0].Low + i) }
	containerCount := op.Containers.Len()
	if op.WithContainers && op.IsBulkWrite() {
		w.runParallel(ctx, containerCount, func(i int64) { w.createContainer(ctx, op, getContainerName(i)) })
	}
	w.runParallel(ctx, containerCount*op.Objects.Len(), func(i int64) {
		// Seed by object index, not by worker, so that sizes do not depend on worker scheduling.
		size := op.sampleSize(0, rand.New(rand.NewPCG(w.seed, uint64(i)))) * op.Sizes.Unit
		t := requestTarget{getContainerName(i % containerCount), op.Objects.FormatName(op.Objects.Spans[0].Low + i/containerCount), size}
		scheduledAt := time.Now()
		w.recordResult(ctx, op.meter, scheduledAt, op.sendRequest(ctx, t))
	})
	if op.WithContainers && !op.IsBulkWrite() {
		w.runParallel(ctx, containerCount, func(i int64) { w.deleteContainer(ctx, op, getContainerName(i)) })
	}
}

func (w *work) runParallel(ctx context.Context, count int64, callback func(int64)) {
	var nextIndex atomic.Int64
	w.runWorkers(func(int) {
		for i := nextIndex.Add(1) - 1; i < count && ctx.Err() == nil; i = nextIndex.Add(1) - 1 {
			callback(i)
		}
	})
}

// createContainer creates container if it is missing. An existing one is not modified, since markerHeader would make it deletable.
func (w *work) createContainer(ctx context.Context, op *operation, container string) {
	scheduledAt, t := time.Now(), requestTarget{container: container}
	result := op.callSwift(ctx, t, swift.Request{Method: http.MethodHead})
	if errors.Is(result.err, swift.NotFound) {
		header := map[string]string{markerHeader: "true"}
		if w.Storage.Policy != "" {
			header["X-Storage-Policy"] = w.Storage.Policy
		}
		scheduledAt = time.Now()
		result = op.callSwift(ctx, t, swift.Request{Method: http.MethodPut, Header: header})
		if result.err != nil && w.Storage.Policy != "" {
			result.err = fmt.Errorf("%w: check that Swift has the storage policy %q", result.err, w.Storage.Policy)
		}
	}
	w.recordResult(ctx, w.containerMeter, scheduledAt, requestResult{err: result.err})
}

// deleteContainer deletes container and its remaining marked objects. Without Overwrite, it skips a container that lacks markerHeader.
func (w *work) deleteContainer(ctx context.Context, op *operation, container string) {
	scheduledAt, t := time.Now(), requestTarget{container: container}
	if !w.options.Overwrite {
		reply, err := op.client.Do(ctx, swift.Request{Method: http.MethodHead, Container: container})
		switch {
		case errors.Is(err, swift.NotFound):
			w.recordResult(ctx, w.containerMeter, scheduledAt, requestResult{})
			return
		case err != nil:
			w.recordResult(ctx, w.containerMeter, scheduledAt, requestResult{err: err})
			return
		case reply.Header.Get(markerHeader) == "":
			w.options.Log.Warnf("container %q not deleted: it was not created by Heddle", container)
			return
		}
		scheduledAt = time.Now()
	}
	result, hasUnmarkedObjects := op.deleteTarget(ctx, t), false
	if errors.Is(result.err, swift.NotEmpty) {
		result.err = op.client.ListEntries(ctx, container, "", func(object swift.Entry) error {
			if isHeddleObject(object) {
				return op.deleteTarget(ctx, requestTarget{container: container, object: object.Name}).err
			}
			hasUnmarkedObjects = true
			return nil
		})
		if result.err == nil && hasUnmarkedObjects {
			w.options.Log.Warnf("container %q not deleted: it contains objects not written by Heddle", container)
			return
		}
		if result.err == nil {
			result = op.deleteTarget(ctx, t)
		}
	}
	w.recordResult(ctx, w.containerMeter, scheduledAt, result)
}
