//go:build integration && shared

package test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/wait"
)

const stateInterval = 400 * time.Millisecond

// clusterState is read from the ResourceManager's REST API and the cgroups, never from Heddle.
type clusterState struct {
	Nodes map[string]nodeState
	// Applications omits those that have finished.
	Applications map[string]applicationState
}

type nodeState struct {
	State                        string
	VCores, MemoryMB, UsedVCores int
	// Licenses is the node's amount of the resource type "license".
	Licenses int
	// VCPUs is the cgroup's CPU quota, or 0 if it has none.
	VCPUs int
}

type applicationState struct{ Priority, RunningContainers int }

type resourceReply struct {
	Memory, VCores       int
	ResourceInformations struct {
		ResourceInformation []struct {
			Name  string
			Value int
		}
	}
}

func (c *sharedCluster) fetchState(ctx context.Context) (clusterState, error) {
	var reply struct {
		Nodes struct {
			Node []struct {
				NodeHostName, State                            string
				TotalResource, UsedResource, AvailableResource resourceReply
			}
		}
		Apps struct {
			App []struct {
				ID string
				applicationState
			}
		}
	}
	err := errors.Join(
		c.api.Get(ctx, "/ws/v1/cluster/nodes", nil, &reply),
		c.api.Get(ctx, "/ws/v1/cluster/apps", url.Values{"states": {"ACCEPTED,RUNNING"}, "deSelects": {"resourceRequests"}}, &reply))
	state := clusterState{map[string]nodeState{}, map[string]applicationState{}}
	for _, node := range reply.Nodes.Node {
		// The scheduler removes a node while it resizes it, and then reports no usage.
		if node.State != "UNHEALTHY" && node.TotalResource.Memory > 0 && node.UsedResource.Memory+node.AvailableResource.Memory == 0 {
			err = fmt.Errorf("the scheduler has no report of node %s", node.NodeHostName)
		}
		cores, quotaErr := c.bed.GetCgroup(node.NodeHostName).ReadCPULimit()
		err = errors.Join(err, quotaErr)
		parsed := nodeState{
			State: node.State, VCores: node.TotalResource.VCores, MemoryMB: node.TotalResource.Memory,
			UsedVCores: node.UsedResource.VCores, VCPUs: int(math.Round(cores / c.bed.Layout.VCPUShare)),
		}
		for _, resource := range node.TotalResource.ResourceInformations.ResourceInformation {
			if resource.Name == "license" {
				parsed.Licenses = resource.Value
			}
		}
		state.Nodes[node.NodeHostName] = parsed
	}
	for _, app := range reply.Apps.App {
		state.Applications[app.ID] = app.applicationState
	}
	return state, err
}

func (c clusterState) sumVCores() (advertised, used int) {
	for _, node := range c.Nodes {
		advertised, used = advertised+node.VCores, used+node.UsedVCores
	}
	return advertised, used
}

// nodeCondition is a named predicate, so that a failure can print it.
type nodeCondition struct {
	description string
	matches     func(nodeState) bool
}

var (
	hasBaseVCores  = nodeCondition{"has its base vcores", func(n nodeState) bool { return n.VCores == baseVCores }}
	hasBaseVCPUs   = nodeCondition{"has its base vCPUs", func(n nodeState) bool { return n.VCPUs == baseVCores }}
	hasExtraVCPU   = nodeCondition{"has borrowed a vCPU", func(n nodeState) bool { return n.VCPUs > baseVCores }}
	usesExtraVCore = nodeCondition{"has more than its base vcores allocated", func(n nodeState) bool { return min(n.VCores, n.UsedVCores) > baseVCores }}
)

func isInState(state string) nodeCondition {
	return nodeCondition{"is " + state, func(n nodeState) bool { return n.State == state }}
}

func (n nodeCondition) matchesAll(state clusterState, vms []string) bool {
	return !slices.ContainsFunc(vms, func(vm string) bool { return !n.matches(state.Nodes[vm]) })
}

// stateHistory holds each state that differed from the one before it.
type stateHistory struct {
	mutex  sync.Mutex
	states []clusterState
}

func (h *stateHistory) add(state clusterState) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if len(h.states) == 0 || !reflect.DeepEqual(state, h.states[len(h.states)-1]) {
		h.states = append(h.states, state)
	}
}

func (h *stateHistory) list() []clusterState {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.Clone(h.states)
}

// recordStates fills s.history until the returned function is called.
func (s *scenario) recordStates() (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	var recorder sync.WaitGroup
	recorder.Go(func() {
		wait.RunPeriodically(ctx, stateInterval, func() {
			if state, err := s.fetchState(ctx); err == nil {
				s.history.add(state)
			}
		})
	})
	return func() {
		cancel()
		recorder.Wait()
	}
}

func (s *scenario) readState() clusterState {
	s.t.Helper()
	return s.waitUntil("the ResourceManager responds", func(clusterState) bool { return true })
}

// waitUntil returns the first state that satisfies condition.
func (s *scenario) waitUntil(description string, condition func(clusterState) bool) (state clusterState) {
	s.t.Helper()
	require.NoError(s.t, wait.Until(s.ctx, sharedTimeout, stateInterval, func(ctx context.Context) (err error) {
		if state, err = s.fetchState(ctx); err == nil && !condition(state) {
			err = fmt.Errorf("last state: %+v", state)
		}
		return err
	}), "waiting until %s", description)
	return state
}

func (s *scenario) waitForNodes(condition nodeCondition, vms ...string) {
	s.t.Helper()
	s.waitUntil(fmt.Sprintf("each of %v %s", vms, condition.description), func(state clusterState) bool { return condition.matchesAll(state, vms) })
}

// waitForHeddle is waitForNodes for a condition that only Heddle can cause.
func (s *scenario) waitForHeddle(condition nodeCondition, vms ...string) {
	s.t.Helper()
	if !*stockYARN {
		s.waitForNodes(condition, vms...)
	}
}

// observeFor gives Heddle time to make a change that the test then asserts it did not make.
func (s *scenario) observeFor(duration time.Duration) {
	require.NoError(s.t, wait.Sleep(s.ctx, duration))
}

// requireInvariant checks every state since the scenario started.
func (s *scenario) requireInvariant(description string, invariant func(clusterState) bool) {
	s.t.Helper()
	for _, state := range append(s.history.list(), s.readState()) {
		require.True(s.t, invariant(state), "expected that %s, found %+v", description, state)
	}
}

func (s *scenario) requireNodeInvariant(condition nodeCondition, vms ...string) {
	s.t.Helper()
	s.requireInvariant(fmt.Sprintf("each of %v always %s", vms, condition.description), func(state clusterState) bool { return condition.matchesAll(state, vms) })
}

func (s *scenario) requireNoOvercommit() {
	s.t.Helper()
	s.requireInvariant("the cluster never exceeds its base vcores", func(state clusterState) bool {
		advertised, _ := state.sumVCores()
		return advertised <= clusterVCores
	})
}

// requireStableVCPUs fails if a VM's vCPU count oscillated under a constant load.
func (s *scenario) requireStableVCPUs() {
	s.t.Helper()
	// The base, one transfer and its return while containers launch, and the final transfer.
	const maxLength = 4
	for _, vm := range allVMs {
		var counts []int
		for _, state := range s.history.list() {
			counts = append(counts, state.Nodes[vm].VCPUs)
		}
		counts = slices.Compact(counts)
		require.LessOrEqual(s.t, len(counts), maxLength, "successive vCPU counts of %s: %v", vm, counts)
	}
}
