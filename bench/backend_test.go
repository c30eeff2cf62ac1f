package bench

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/bench/backend/cluster"
	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/coordinator/policy"
	"heddle/internal/config"
)

func loadWithExampleDeployment(t *testing.T, text string) (experiment.Experiment, *config.Deployment) {
	d, err := config.LoadDeployment("../configs/heddle.example.yaml", policy.ListNames())
	require.NoError(t, err)
	e, err := loadForEngine(t, record.BackendCluster, text)
	require.NoError(t, err)
	e.DeployedVMs = cluster.ListVMs(d)
	return e, d
}

func TestValidateDeploymentRejectsUnsupportedSettings(t *testing.T) {
	validateArms := func(text string, savedTrials []record.Trial, arms ...string) string {
		e, d := loadWithExampleDeployment(t, text)
		d.Clusters[0].Jobs.Program = "/usr/bin/heddle"
		specs, err := listTrials(e, arms)
		require.NoError(t, err)
		return strings.Join(validateDeployment(e, d, specs, savedTrials), "\n")
	}
	require.Empty(t, validateArms(smallExperiment, nil, "stock", "heddle"))
	require.Contains(t, validateArms(smallExperiment, nil), "arm delay: yarn, host_racks and spare_cores would reconfigure the cluster's daemons")
	require.Contains(t, validateArms(smallExperiment+"testbed: {clusters: 2}", nil, "stock"), "testbed.clusters: is 2, and the deployment has 1")
	require.Contains(t, validateArms(strings.Replace(smallExperiment, "  jobs:", "  replicas: 5\n  jobs:", 1), nil, "stock"), "cluster main has only 4 VMs")
	require.Contains(t, validateArms(strings.Replace(smallExperiment, "name: heddle,", "name: heddle, queue: true, colocate: {policy: equal},", 1), nil, "heddle"), "must enforce CPU shares")
	require.Contains(t, validateArms(smallExperiment, []record.Trial{{VMs: []record.VM{{Name: "other"}}}}, "stock"), "results from different VMs")
}

func TestPlanJobsPlacesInputOnDeployedVMs(t *testing.T) {
	e, _ := loadWithExampleDeployment(t, strings.Replace(smallExperiment, "  jobs:", "  hot_share: 1\n  jobs:", 1))
	for _, job := range e.PlanJobs() {
		require.Contains(t, []string{"vm1", "vm2"}, job.Inputs[0].VM)
	}
}
