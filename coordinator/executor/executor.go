// Package executor applies engine.Actions to YARN and the agents.
package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"heddle/coordinator/engine"
	"heddle/internal/agentapi"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/model"
)

const maxConcurrentResizes = 8

// Cluster is the ResourceManager of one cluster.
type Cluster interface {
	GetNodeID(vm string) string
	GetNode(ctx context.Context, id string) (yarn.Node, error)
	ResizeNode(ctx context.Context, id string, size model.Resources) error
	WaitForNodeSizes(ctx context.Context, sizeByID map[string]model.Resources) error
	BoostPriority(ctx context.Context, app model.App) error
	UnboostPriority(ctx context.Context, app model.App) error
}

// Agents is the agents of all hosts.
type Agents interface {
	FindHostName(vm string) string
	SetVCPUs(ctx context.Context, vm string, target agentapi.Target) error
}

// Recorder receives the result of each action, concurrently.
type Recorder interface {
	RecordResize(resize engine.Resize)
	RecordVCPUChange(target engine.VCPUTarget)
	RecordTransfer(vm string, duration time.Duration)
	RecordOffer(app string, offer engine.NodeOffer, allocatedCount int)
}

// Executor holds no state between calls. Every field is required.
type Executor struct {
	UsesGate          bool
	FindCluster       func(vm string) Cluster
	Agents            Agents
	RecordAllocations func(offer engine.Offer, allocatedByVM map[string]int)
	Recorder          Recorder
	Log               logrus.FieldLogger
}

// ApplyActions calls signalCordoned as soon as an announced job may be submitted: under a gate policy, after the nodes are cordoned.
func (e *Executor) ApplyActions(ctx context.Context, actions engine.Actions, decisionTime time.Time, signalCordoned func()) error {
	if !e.UsesGate {
		signalCordoned()
		return e.applyCapacity(ctx, actions, decisionTime)
	}
	err := e.resizeNodesAndWait(ctx, actions.Cordon)
	signalCordoned()
	if err != nil {
		return err
	}
	err = e.transferVCPUs(ctx, actions, decisionTime)
	// Uncordon even if an agent call failed, so that jobs can run.
	return errors.Join(err, e.resizeNodesAndWait(ctx, actions.Uncordon))
}

// applyCapacity changes each host's vCPUs independently, so that one slow or failed agent affects only its host.
// Node resizes do not wait for vCPU changes: a container takes longer to start than a hot-plug.
func (e *Executor) applyCapacity(ctx context.Context, actions engine.Actions, decisionTime time.Time) error {
	byHost := map[string]*engine.Actions{}
	getHostActions := func(vm string) *engine.Actions {
		host := e.Agents.FindHostName(vm)
		byHost[host] = cmp.Or(byHost[host], &engine.Actions{FallbackReason: actions.FallbackReason})
		return byHost[host]
	}
	for _, t := range actions.Unplug {
		getHostActions(t.VM).Unplug = append(getHostActions(t.VM).Unplug, t)
	}
	for _, t := range actions.Plug {
		getHostActions(t.VM).Plug = append(getHostActions(t.VM).Plug, t)
	}
	var group errgroup.Group
	for _, hostActions := range byHost {
		group.Go(func() error { return e.transferVCPUs(ctx, *hostActions, decisionTime) })
	}
	// Complete the increases before the decreases, so that the scheduler's maximum allocation never drops.
	byShrinks := map[bool][]engine.Resize{}
	for _, r := range actions.Uncordon {
		byShrinks[r.Shrinks] = append(byShrinks[r.Shrinks], r)
	}
	err := errors.Join(e.resizeNodesAsync(ctx, byShrinks[false]), e.resizeNodesAsync(ctx, byShrinks[true]))
	return errors.Join(group.Wait(), err)
}

// resizeNodesAsync does not wait for the scheduler: the next cycle reads each size back and resends it on a mismatch.
func (e *Executor) resizeNodesAsync(ctx context.Context, resizes []engine.Resize) error {
	var group errgroup.Group
	group.SetLimit(maxConcurrentResizes)
	for _, r := range resizes {
		group.Go(func() error {
			c := e.FindCluster(r.VM)
			err := c.ResizeNode(ctx, c.GetNodeID(r.VM), r.Size)
			if err == nil {
				e.Recorder.RecordResize(r)
			}
			return err
		})
	}
	return group.Wait()
}

// resizeNodesAndWait sends resizes in order, then waits until the scheduler has applied all of them.
func (e *Executor) resizeNodesAndWait(ctx context.Context, resizes []engine.Resize) (err error) {
	sizesByCluster := map[Cluster]map[string]model.Resources{}
	for _, r := range resizes {
		c := e.FindCluster(r.VM)
		if sizesByCluster[c] == nil {
			sizesByCluster[c] = map[string]model.Resources{}
		}
		sizesByCluster[c][c.GetNodeID(r.VM)] = r.Size
		err = errors.Join(err, c.ResizeNode(ctx, c.GetNodeID(r.VM), r.Size))
	}
	for c, sizes := range sizesByCluster {
		if err == nil {
			err = c.WaitForNodeSizes(ctx, sizes)
		}
	}
	return err
}

// transferVCPUs applies actions.Unplug, Plug and Offers, in that order. A transfer is complete when the VM has the new vCPUs online
// and, if it has an offer, the scheduler has applied the uncordoned size. Baseline restores and failed plugs are not recorded.
func (e *Executor) transferVCPUs(ctx context.Context, actions engine.Actions, decisionTime time.Time) error {
	err := e.applyVCPUTargets(ctx, actions.Unplug)
	// When restoring the baseline, one failed unplug must not block the other VMs' plugs. The agent rejects a plug that exceeds host capacity.
	if err == nil || actions.FallbackReason != "" {
		err = errors.Join(err, e.applyVCPUTargets(ctx, actions.Plug))
	}
	if err != nil || actions.FallbackReason != "" {
		return err
	}
	var pendingVMs sync.Map
	completeTransfer := func(vm string) {
		if _, isPending := pendingVMs.LoadAndDelete(vm); isPending {
			e.Recorder.RecordTransfer(vm, time.Since(decisionTime))
		}
	}
	for _, plug := range actions.Plug {
		pendingVMs.Store(plug.VM, true)
		if !hasOffer(actions.Offers, plug.VM) {
			completeTransfer(plug.VM)
		}
	}
	for _, offer := range actions.Offers {
		// An offer that would exceed the cycle's deadline is skipped, and proposed again in the next cycle.
		if deadline, _ := ctx.Deadline(); time.Until(deadline) > allocationTimeout {
			if err := e.applyOffer(ctx, offer, completeTransfer); err != nil {
				return err
			}
		}
	}
	// Record the nodes that were not uncordoned in this cycle, so that the histogram includes the slowest transfers.
	for _, plug := range actions.Plug {
		completeTransfer(plug.VM)
	}
	return nil
}

func hasOffer(offers []engine.Offer, vm string) bool {
	return slices.ContainsFunc(offers, func(offer engine.Offer) bool {
		return slices.ContainsFunc(offer.NodeOffers, func(n engine.NodeOffer) bool { return n.VM == vm })
	})
}

func (e *Executor) applyVCPUTargets(ctx context.Context, targets []engine.VCPUTarget) error {
	var group errgroup.Group
	for _, t := range targets {
		group.Go(func() error {
			err := e.Agents.SetVCPUs(ctx, t.VM, agentapi.Target{VCPUs: t.VCPUs, Reason: t.Reason})
			if err == nil {
				e.Recorder.RecordVCPUChange(t)
			}
			return err
		})
	}
	return group.Wait()
}
