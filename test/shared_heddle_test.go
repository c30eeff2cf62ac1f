//go:build integration && shared

package test

import (
	"context"
	"os/exec"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"heddle/internal/config"
	"heddle/internal/wait"
)

// deploymentEdit changes the deployment file by its documented keys, as an operator would.
type deploymentEdit func(deployment map[string]any)

func withLocality(key string, value any) deploymentEdit {
	return func(deployment map[string]any) { deployment["locality"] = map[string]any{key: value} }
}

func (s *scenario) writeDeployment(edits ...deploymentEdit) {
	var deployment map[string]any
	require.NoError(s.t, yaml.Unmarshal(s.deployment, &deployment))
	for _, edit := range edits {
		edit(deployment)
	}
	require.NoError(s.t, config.WriteYAML(s.bed.DeploymentFile(), deployment))
}

// startHeddle starts the agents and the coordinator, with the default policy.
func (s *scenario) startHeddle(edits ...deploymentEdit) {
	s.startAgents(edits...)
	s.startCoordinator()
}

// startAgents limits each VM to its base vCPUs, and starts recording states.
func (s *scenario) startAgents(edits ...deploymentEdit) {
	if *stockYARN {
		edits = nil
	}
	s.writeDeployment(edits...)
	for _, host := range s.bed.Layout.HostNames() {
		require.NoError(s.t, s.bed.RestartDaemon(s.ctx, "agent", host))
		agent, err := s.bed.NewAgentClient(host)
		require.NoError(s.t, err)
		require.NoError(s.t, wait.Until(s.ctx, sharedTimeout, stateInterval, func(ctx context.Context) error {
			if err := s.bed.CheckHealth(); err != nil {
				return wait.MarkPermanent(err)
			}
			_, err := agent.GetReport(ctx)
			return err
		}))
	}
	s.waitForNodes(hasBaseVCPUs, allVMs...)
	s.t.Cleanup(s.recordStates())
}

func (s *scenario) startCoordinator() {
	if !*stockYARN {
		require.NoError(s.t, s.bed.StartCoordinator(s.ctx))
	}
}

func (s *scenario) stopCoordinator() {
	require.NoError(s.t, s.bed.StopCoordinator(s.ctx, syscall.SIGTERM))
}

// stopHeddle is a clean exit of the coordinator, then of the agents.
func (s *scenario) stopHeddle() {
	s.stopCoordinator()
	for _, host := range s.bed.Layout.HostNames() {
		require.NoError(s.t, s.bed.StopDaemon(s.ctx, "agent", host, syscall.SIGTERM))
	}
}

// assertGateRefusal checks that a coordinator with policy drr-queue exits with an error that contains cause.
// A failure does not stop the scenario, which then tests the default policy.
func (s *scenario) assertGateRefusal(cause string) {
	if *stockYARN {
		return
	}
	s.writeDeployment(withLocality("policy", config.PolicyDRRQueue))
	output, err := s.runOnControlNode("heddle", "coordinator")
	var exit *exec.ExitError
	if assert.ErrorAs(s.t, err, &exit, output) {
		assert.Equal(s.t, 1, exit.ExitCode(), output)
		assert.Contains(s.t, output, cause)
	}
}
