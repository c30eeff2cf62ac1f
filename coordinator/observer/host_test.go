package observer

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/agentapi"
	"heddle/internal/config"
	"heddle/internal/rest"
)

func TestHostReportTracksAgentResponses(t *testing.T) {
	h := newHost(config.Host{Name: "host", VMs: []config.VM{{Name: "vm", VCPUs: 2}}}, &tls.Config{})
	newReport := func(sequence uint64, vm agentapi.VMReport) agentapi.Report {
		return agentapi.Report{Sequence: sequence, VMs: map[string]agentapi.VMReport{"vm": vm}}
	}
	simulateResponse := func(report agentapi.Report, responseErr error, concurrentCalls ...func()) (int, error) {
		require.Equal(t, responseErr, h.callAgent(t.Context(), func(context.Context) (agentapi.Report, error) {
			for _, runCall := range concurrentCalls {
				runCall()
			}
			return report, responseErr
		}))
		report, err := h.GetReport()
		return report.VMs["vm"].VCPUs, err
	}
	requireCount := func(count int, err error) int {
		require.NoError(t, err)
		return count
	}
	deliverNewerReport := func() { requireCount(simulateResponse(newReport(8, agentapi.VMReport{VCPUs: 3}), nil)) }
	require.Equal(t, 3, requireCount(simulateResponse(newReport(7, agentapi.VMReport{VCPUs: 2}), nil, deliverNewerReport)), "a report with a lower Sequence must be ignored")
	require.Equal(t, 3, requireCount(simulateResponse(agentapi.Report{}, &rest.StatusError{Code: http.StatusConflict})), "status 409 must preserve the last report")
	require.Equal(t, 2, requireCount(simulateResponse(newReport(1, agentapi.VMReport{VCPUs: 2}), nil)), "a Sequence reset after an agent restart must be accepted")
	require.Equal(t, 0, requireCount(simulateResponse(newReport(2, agentapi.VMReport{Error: "stopped"}), nil)), "a VM error must not invalidate the host report")
	require.Equal(t, 3, requireCount(simulateResponse(newReport(3, agentapi.VMReport{VCPUs: 3, Target: 2}), nil)), "a pending Target equal to the base size must be accepted")

	count, err := simulateResponse(newReport(4, agentapi.VMReport{VCPUs: 2, Target: 1}), agentapi.ErrInProgress)
	require.ErrorContains(t, err, "VM vm has not reached its target of 1 vCPUs")
	require.Equal(t, 1, count, "VCPUs must equal the pending Target so that the fallback reverts it")
	_, err = simulateResponse(agentapi.Report{DryRun: true}, nil)
	require.ErrorContains(t, err, "dry run")
	_, err = simulateResponse(newReport(9, agentapi.VMReport{VCPUs: 2}), nil, func() { _, _ = simulateResponse(agentapi.Report{}, errors.New("connection lost")) })
	require.ErrorContains(t, err, "connection lost", "a concurrent failed call must invalidate the report")
}

func TestVCPURangeIsFixedOnErrorOrBackoff(t *testing.T) {
	h, vm := &Host{backoffUntil: map[string]time.Time{}}, config.VM{Name: "a", VCPUs: 2, MinVCPUs: 1, MaxVCPUs: 4}
	getRange := func(report agentapi.VMReport) [2]int {
		minVCPUs, maxVCPUs := h.getVCPURange(vm, report)
		return [2]int{minVCPUs, maxVCPUs}
	}
	require.Equal(t, [2]int{2, 2}, getRange(agentapi.VMReport{Error: "stopped"}))
	h.backoffUntil["a"] = time.Now().Add(time.Hour)
	require.Equal(t, [2]int{3, 3}, getRange(agentapi.VMReport{VCPUs: 3}))
	h.backoffUntil["a"] = time.Now()
	require.Equal(t, [2]int{1, 4}, getRange(agentapi.VMReport{VCPUs: 3}))
}
