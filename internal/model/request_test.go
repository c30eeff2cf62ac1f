package model

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestConsumeTaskKeepsCountsOfOtherSplits(t *testing.T) {
	splits := []Split{{VMs: []string{"a", "b"}}, {VMs: []string{"c", "d"}}, {VMs: []string{"a", "d"}}}
	request := ResourceRequest{Count: 3, NodeLocal: map[string]int{"a": 2, "b": 1, "c": 1, "d": 2}, Input: &Input{Splits: splits}}
	request.ConsumeTask("a")
	require.Equal(t, map[string]int{"a": 1, "c": 1, "d": 2}, request.NodeLocal)
	request.ConsumeTask("d")
	require.Equal(t, map[string]int{"a": 1, "d": 1}, request.NodeLocal)
	require.Equal(t, 1, request.Count)

	outOfOrder := ResourceRequest{Count: 3, NodeLocal: map[string]int{"a": 2, "b": 1, "c": 1, "e": 1}, Input: &Input{Splits: []Split{splits[0], {VMs: []string{"c"}}, {VMs: []string{"e", "a"}}}}}
	outOfOrder.ConsumeTask("e")
	outOfOrder.ConsumeTask("a")
	require.Equal(t, map[string]int{"c": 1}, outOfOrder.NodeLocal, "expected the first split of VM a to be consumed, since its last split already was")

	withoutSplits := ResourceRequest{Count: 3, NodeLocal: map[string]int{"a": 2, "b": 1, "c": 1, "d": 2}}
	withoutSplits.ConsumeTask("a")
	require.Equal(t, map[string]int{"a": 1, "d": 1}, withoutSplits.NodeLocal, "without Splits, every NodeLocal count must be decremented")
}

func TestLimitNodeLocalCountsDoesNotMutateCopies(t *testing.T) {
	reported := ResourceRequest{Count: 3, NodeLocal: map[string]int{"a": 2, "b": 1}}
	limited := reported
	limited.LimitNodeLocalCounts(func(_ string, count int) int { return count - 1 })
	require.Equal(t, map[string]int{"a": 1}, limited.NodeLocal)
	require.Equal(t, map[string]int{"a": 2, "b": 1}, reported.NodeLocal)
}

func TestLocalCountCacheDetectsRequestChanges(t *testing.T) {
	app := App{Cluster: "a", Request: ResourceRequest{Count: 200, NodeLocal: map[string]int{}, Input: new(Input)}}
	var s Snapshot
	for i := range 101 {
		s.VMs, app.Request.NodeLocal[fmt.Sprint(i)] = append(s.VMs, VM{Name: fmt.Sprint(i), Cluster: "a", Up: true}), 2
	}
	s = s.BuildIndex(s)
	listCounts := func() []NodeLocalCount {
		s.Apps = []App{app}
		l := NewLedger(s, false)
		return l.ListNodeLocalCounts(l.Apps[0])
	}
	require.Len(t, listCounts(), 101)
	s.VMs[0].Up = false
	require.Len(t, listCounts(), 100)
	app.Request.Count, app.Request.NodeLocal["1"] = 199, 1
	require.Equal(t, NodeLocalCount{1, 1}, listCounts()[0])

	app.Request.NodeLocal["1"], app.Request.NodeLocal["100"] = 2, 1
	for range 101 / cacheCheckCount {
		listCounts()
	}
	require.Equal(t, NodeLocalCount{100, 1}, listCounts()[99], "the cache must detect a change that leaves Count and len(NodeLocal) equal")
}
