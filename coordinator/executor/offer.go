package executor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"heddle/coordinator/engine"
	"heddle/internal/model"
	"heddle/internal/wait"
)

const (
	// allocationTimeout covers one NodeManager heartbeat, which a synchronous scheduler needs to allocate.
	allocationTimeout = 1200 * time.Millisecond
	// allocationPollInterval is short because a container that exits on an uncordoned node frees an unintended slot.
	allocationPollInterval = 2 * time.Millisecond
	// cleanupTimeout bounds cordoning a node or resetting a priority, which must run even after the cycle's deadline.
	cleanupTimeout = 3 * time.Second
)

// applyOffer raises the application's priority if offer.BoostPriority is set, and uncordons each node until its containers are allocated.
func (e *Executor) applyOffer(ctx context.Context, offer engine.Offer, onUncordoned func(vm string)) (err error) {
	c := e.FindCluster(offer.NodeOffers[0].VM)
	if offer.BoostPriority {
		defer func() {
			err = errors.Join(err, runCleanup(ctx, func(ctx context.Context) error { return c.UnboostPriority(ctx, offer.App) }))
		}()
		if err := c.BoostPriority(ctx, offer.App); err != nil {
			e.RecordAllocations(offer, nil)
			return err
		}
	}
	var group errgroup.Group
	var mu sync.Mutex
	allocatedByVM := map[string]int{}
	for _, nodeOffer := range offer.NodeOffers {
		group.Go(func() error {
			count, err := e.offerNode(ctx, c, offer.App.Request.Size, nodeOffer, onUncordoned)
			e.Recorder.RecordOffer(offer.App.ID, nodeOffer, count)
			mu.Lock()
			defer mu.Unlock()
			allocatedByVM[nodeOffer.VM] = count
			return err
		})
	}
	err = group.Wait()
	e.RecordAllocations(offer, allocatedByVM)
	return err
}

// offerNode uncordons one node and returns the number of containers allocated. It calls onUncordoned once the scheduler has applied the size.
func (e *Executor) offerNode(ctx context.Context, c Cluster, containerSize model.Resources, nodeOffer engine.NodeOffer, onUncordoned func(vm string)) (allocatedCount int, err error) {
	id := c.GetNodeID(nodeOffer.VM)
	// Re-read usage: a container that exited after the snapshot would free an unintended slot.
	node, err := c.GetNode(ctx, id)
	if err != nil {
		return 0, err
	}
	uncordonedSize := nodeOffer.ComputeOfferSize(node.Used, containerSize)
	defer func() {
		err = errors.Join(err, runCleanup(ctx, func(ctx context.Context) error {
			if err := c.ResizeNode(ctx, id, nodeOffer.CordonedSize); err != nil {
				return err
			}
			return c.WaitForNodeSizes(ctx, map[string]model.Resources{id: nodeOffer.CordonedSize})
		}))
	}()
	if err := c.ResizeNode(ctx, id, uncordonedSize); err != nil {
		return 0, err
	}
	// A timeout is not an error: the engine receives allocatedCount and prefers other applications next cycle.
	_ = wait.Until(ctx, allocationTimeout, allocationPollInterval, func(ctx context.Context) error {
		current, err := c.GetNode(ctx, id)
		if err != nil {
			if ctx.Err() == nil {
				e.Log.WithError(err).Warnf("failed to poll node %s during an offer: cordoning it early", id)
			}
			return wait.MarkPermanent(err)
		}
		if current.Size == uncordonedSize {
			onUncordoned(nodeOffer.VM)
		}
		allocatedCount = min(max(current.Used.VCores-node.Used.VCores, 0)/max(containerSize.VCores, 1), nodeOffer.ContainerCount)
		if allocatedCount < nodeOffer.ContainerCount {
			return fmt.Errorf("node %s: allocated %d of %d offered containers", id, allocatedCount, nodeOffer.ContainerCount)
		}
		return nil
	})
	return allocatedCount, nil
}

func runCleanup(ctx context.Context, cleanup func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	return cleanup(ctx)
}
