package server

import (
	"errors"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"

	"heddle/coordinator/engine"
	"heddle/internal/model"
)

func TestDryRunDeduplicatesConsecutiveProposals(t *testing.T) {
	log, _ := test.NewNullLogger()
	recorder := NewRecorder("heddle", true, log)
	plug := engine.Actions{Plug: []engine.VCPUTarget{{VM: "vm", VCPUs: 3, Reason: "it holds input"}}}
	for _, actions := range []engine.Actions{plug, plug, {}, plug} {
		recorder.RecordDryRun(actions)
	}
	require.Len(t, recorder.Status().Decisions, 2)
	require.Equal(t, "would set vm to 3 vCPUs", recorder.Status().Decisions[1].Message)
}

func TestConsecutiveCycleErrorsAreLoggedOnce(t *testing.T) {
	log, logHook := test.NewNullLogger()
	recorder, failure := NewRecorder("heddle", false, log), errors.New("injected failure")
	for _, err := range []error{failure, failure, nil, failure} {
		recorder.RecordCycle(time.Now(), err)
		require.Equal(t, err != nil, recorder.Status().Error != "")
	}
	require.Len(t, logHook.Entries, 2)
}

func TestHealthRequiresRecentCompleteSnapshot(t *testing.T) {
	log, _ := test.NewNullLogger()
	recorder := NewRecorder("heddle", false, log)
	require.ErrorContains(t, recorder.checkHealth(), "control loop stalled")
	recorder.RecordStep(model.Snapshot{ObservationError: "cluster a: timeout"}, engine.Actions{})
	require.EqualError(t, recorder.checkHealth(), "cluster a: timeout")
	recorder.RecordStep(model.Snapshot{}, engine.Actions{})
	require.NoError(t, recorder.checkHealth())
}
