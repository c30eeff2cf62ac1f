package executor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"heddle/coordinator/engine"
	"heddle/internal/agentapi"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/model"
)

// fakeDeployment is the agents, the clusters and the Recorder. A VM name is HOST.CLUSTER.INDEX, and is also its node ID.
type fakeDeployment struct {
	// failingCall is a prefix of the calls that return an error.
	failingCall string
	// onCall runs before each call takes effect.
	onCall  func(call string)
	logHook *test.Hook

	mu            sync.Mutex
	calls, events []string
	nodes         map[string]yarn.Node
	allocatedByVM map[string]int
}

type fakeCluster struct {
	*fakeDeployment
	name string
}

func (f *fakeDeployment) recordCall(ctx context.Context, format string, args ...any) error {
	call := fmt.Sprintf(format, args...)
	if f.onCall != nil {
		f.onCall(call)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, call)
	if f.failingCall != "" && strings.HasPrefix(call, f.failingCall) {
		return fmt.Errorf("%s failed", call)
	}
	return nil
}

func (f *fakeDeployment) recordEvent(event string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, event)
}

func (f *fakeDeployment) RecordResize(r engine.Resize)         { f.recordEvent("resize " + r.VM) }
func (f *fakeDeployment) RecordVCPUChange(t engine.VCPUTarget) { f.recordEvent("vcpus " + t.VM) }
func (f *fakeDeployment) RecordTransfer(vm string, _ time.Duration) {
	f.recordEvent("transfer " + vm)
}

func (f *fakeDeployment) RecordOffer(_ string, offer engine.NodeOffer, allocatedCount int) {
	f.recordEvent(fmt.Sprint("offer ", offer.VM, " ", allocatedCount))
}

func (f *fakeDeployment) FindHostName(vm string) string { return strings.Split(vm, ".")[0] }

func (f *fakeDeployment) SetVCPUs(ctx context.Context, vm string, target agentapi.Target) error {
	return f.recordCall(ctx, "vcpus %s %d", vm, target.VCPUs)
}

func (c fakeCluster) GetNodeID(vm string) string { return vm }

func (c fakeCluster) GetNode(ctx context.Context, id string) (yarn.Node, error) {
	c.mu.Lock()
	node := c.nodes[id]
	c.mu.Unlock()
	return node, c.recordCall(ctx, "get %s %d", id, node.Size.VCores)
}

// ResizeNode allocates all of the node's new capacity immediately.
func (c fakeCluster) ResizeNode(ctx context.Context, id string, size model.Resources) error {
	if err := c.recordCall(ctx, "resize %s %d", id, size.VCores); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[id] = yarn.Node{Size: size, Used: size}
	return nil
}

func (c fakeCluster) WaitForNodeSizes(ctx context.Context, _ map[string]model.Resources) error {
	return c.recordCall(ctx, "wait %s", c.name)
}

func (c fakeCluster) BoostPriority(ctx context.Context, app model.App) error {
	return c.recordCall(ctx, "boost %s", app.ID)
}

func (c fakeCluster) UnboostPriority(ctx context.Context, app model.App) error {
	return c.recordCall(ctx, "unboost %s", app.ID)
}

func (f *fakeDeployment) applyActions(ctx context.Context, usesGate bool, actions engine.Actions) error {
	log, logHook := test.NewNullLogger()
	f.nodes, f.logHook = map[string]yarn.Node{}, logHook
	e := &Executor{
		UsesGate: usesGate, Agents: f, Recorder: f, Log: log,
		FindCluster:       func(vm string) Cluster { return fakeCluster{f, strings.Split(vm, ".")[1]} },
		RecordAllocations: func(_ engine.Offer, allocatedByVM map[string]int) { f.allocatedByVM = allocatedByVM },
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return e.ApplyActions(ctx, actions, time.Now(), func() { f.calls = append(f.calls, "signal") })
}

func (f *fakeDeployment) requireCallOrder(t *testing.T, first, second string) {
	t.Helper()
	require.Contains(t, f.calls, first)
	require.Less(t, slices.Index(f.calls, first), slices.Index(f.calls, second), f.calls)
}

func newGatedActions() engine.Actions {
	return engine.Actions{
		Cordon: []engine.Resize{{VM: "h1.a.1"}, {VM: "h1.a.2"}},
		Unplug: []engine.VCPUTarget{{VM: "h1.a.1", VCPUs: 1}}, Plug: []engine.VCPUTarget{{VM: "h1.a.2", VCPUs: 3}},
		Offers: []engine.Offer{{
			App:           model.App{ID: "app", Request: model.ResourceRequest{Size: model.Resources{MemoryMB: 512, VCores: 1}}},
			BoostPriority: true, NodeOffers: []engine.NodeOffer{{VM: "h1.a.2", ContainerCount: 2}},
		}},
	}
}

// gatedCalls is the expected result of newGatedActions.
var gatedCalls = []string{
	"resize h1.a.1 0", "resize h1.a.2 0", "wait a", "signal", "vcpus h1.a.1 1", "vcpus h1.a.2 3",
	"boost app", "get h1.a.2 0", "resize h1.a.2 2", "get h1.a.2 2", "resize h1.a.2 0", "wait a", "unboost app",
}

func TestGateCordonsThenUnplugsThenPlugsThenOffers(t *testing.T) {
	f := &fakeDeployment{}
	require.NoError(t, f.applyActions(t.Context(), true, newGatedActions()))
	require.Equal(t, gatedCalls, f.calls)
	require.Equal(t, []string{"vcpus h1.a.1", "vcpus h1.a.2", "transfer h1.a.2", "offer h1.a.2 2"}, f.events)
	require.Equal(t, map[string]int{"h1.a.2": 2}, f.allocatedByVM)
}

func TestGateStopsAndRollsBackAfterFailedCall(t *testing.T) {
	for failingCall, expected := range map[string][]string{
		"resize h1.a.1":   {"resize h1.a.1 0", "resize h1.a.2 0", "signal"},
		"wait a":          gatedCalls[:4],
		"vcpus h1.a.1":    gatedCalls[:5],
		"vcpus h1.a.2":    gatedCalls[:6],
		"boost":           slices.Concat(gatedCalls[:7], []string{"unboost app"}),
		"get h1.a.2 0":    slices.Concat(gatedCalls[:8], []string{"unboost app"}),
		"resize h1.a.2 2": slices.Concat(gatedCalls[:9], gatedCalls[10:]),
	} {
		f := &fakeDeployment{failingCall: failingCall}
		require.ErrorContains(t, f.applyActions(t.Context(), true, newGatedActions()), failingCall)
		require.Equal(t, expected, f.calls, failingCall)
		require.NotContains(t, f.events, "transfer h1.a.2", failingCall)
	}
}

func TestFailedPollDuringOfferIsLogged(t *testing.T) {
	f := &fakeDeployment{failingCall: "get h1.a.2 2"}
	require.NoError(t, f.applyActions(t.Context(), true, newGatedActions()))
	require.Equal(t, gatedCalls, f.calls)
	require.Equal(t, map[string]int{"h1.a.2": 0}, f.allocatedByVM)
	require.Len(t, f.logHook.Entries, 1)
	require.Equal(t, "transfer h1.a.2", f.events[len(f.events)-1], "a transfer must be recorded even if the uncordoned size was not observed")
}

func TestOfferIsRolledBackAfterCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f := &fakeDeployment{onCall: func(call string) {
		if call == "get h1.a.2 2" {
			cancel()
		}
	}}
	require.NoError(t, f.applyActions(ctx, true, newGatedActions()))
	require.Equal(t, slices.Concat(gatedCalls[:9], gatedCalls[10:]), f.calls)
	require.Empty(t, f.logHook.Entries)
}

func TestOfferIsSkippedNearDeadline(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), allocationTimeout)
	defer cancel()
	f := &fakeDeployment{}
	require.NoError(t, f.applyActions(ctx, true, newGatedActions()))
	require.Equal(t, gatedCalls[:6], f.calls)
	require.Contains(t, f.events, "transfer h1.a.2")
}

func TestBaselineRestorePlugsAndUncordonsAfterFailedUnplug(t *testing.T) {
	f := &fakeDeployment{failingCall: "vcpus h1.a.1"}
	require.Error(t, f.applyActions(t.Context(), true, engine.Actions{
		FallbackReason: "no job is running", Uncordon: []engine.Resize{{VM: "h1.a.1", Size: model.Resources{VCores: 2}}},
		Unplug: []engine.VCPUTarget{{VM: "h1.a.1", VCPUs: 2}}, Plug: []engine.VCPUTarget{{VM: "h1.a.2", VCPUs: 2}},
	}))
	require.Equal(t, []string{"signal", "vcpus h1.a.1 2", "vcpus h1.a.2 2", "resize h1.a.1 2", "wait a"}, f.calls)
	require.Equal(t, []string{"vcpus h1.a.2"}, f.events)
}

func TestBaselineRestoreIsNotRecordedAsTransfer(t *testing.T) {
	f := &fakeDeployment{}
	require.NoError(t, f.applyActions(t.Context(), false, engine.Actions{FallbackReason: "no job is running", Plug: []engine.VCPUTarget{{VM: "h1.a.1"}}}))
	require.Equal(t, []string{"vcpus h1.a.1"}, f.events)
}

func newElasticActions() (actions engine.Actions) {
	for _, host := range []string{"h1", "h2"} {
		actions.Unplug = append(actions.Unplug, engine.VCPUTarget{VM: host + ".a.1", VCPUs: 1})
		actions.Plug = append(actions.Plug, engine.VCPUTarget{VM: host + ".b.1", VCPUs: 3})
	}
	actions.Uncordon = []engine.Resize{{VM: "h1.b.1", Size: model.Resources{VCores: 3}}, {VM: "h1.a.1", Size: model.Resources{VCores: 1}, Shrinks: true}}
	return actions
}

func TestElasticUnplugsBeforePlugsAndGrowsBeforeShrinks(t *testing.T) {
	f := &fakeDeployment{onCall: func(call string) {
		if call == "resize h1.b.1 3" || call == "vcpus h1.a.1 1" {
			time.Sleep(20 * time.Millisecond) // A concurrent later call would complete first.
		}
	}}
	require.NoError(t, f.applyActions(t.Context(), false, newElasticActions()))
	require.Equal(t, "signal", f.calls[0])
	f.requireCallOrder(t, "vcpus h1.a.1 1", "vcpus h1.b.1 3")
	f.requireCallOrder(t, "resize h1.b.1 3", "resize h1.a.1 1")
	require.Subset(t, f.events, []string{"transfer h1.b.1", "transfer h2.b.1", "resize h1.a.1", "resize h1.b.1"})
}

func TestElasticAgentFailureAffectsOnlyItsHost(t *testing.T) {
	otherHostPlugged := make(chan struct{})
	f := &fakeDeployment{failingCall: "vcpus h1.", onCall: func(call string) {
		switch call {
		case "vcpus h2.b.1 3":
			close(otherHostPlugged)
		case "vcpus h1.a.1 1":
			select {
			case <-otherHostPlugged:
			case <-time.After(5 * time.Second):
				t.Error("the plug on h2 waited for the unplug on h1")
			}
		}
	}}
	require.ErrorContains(t, f.applyActions(t.Context(), false, newElasticActions()), "vcpus h1.a.1")
	require.NotContains(t, f.calls, "vcpus h1.b.1 3")
	require.ElementsMatch(t, []string{"vcpus h2.a.1", "vcpus h2.b.1", "transfer h2.b.1", "resize h1.a.1", "resize h1.b.1"}, f.events)
}

func TestElasticResizeFailureAffectsOnlyItsCluster(t *testing.T) {
	f := &fakeDeployment{failingCall: "resize h1.b."}
	require.ErrorContains(t, f.applyActions(t.Context(), false, newElasticActions()), "resize h1.b.1")
	require.NotContains(t, f.events, "resize h1.b.1")
	require.Subset(t, f.events, []string{"resize h1.a.1", "transfer h1.b.1", "transfer h2.b.1"})
}
