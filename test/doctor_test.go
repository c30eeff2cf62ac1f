//go:build integration

package test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/require"

	"heddle/coordinator/policy"
	"heddle/doctor"
	"heddle/internal/config"
)

func (tc testCluster) loadDeployment(t testing.TB) *config.Deployment {
	d, err := config.LoadDeployment(tc.DeploymentFile(), policy.ListNames())
	require.NoError(t, err)
	return d
}

// buildDoctorArgs returns a "heddle doctor" command line for a copy of the deployment file modified by editDeployment.
func (tc testCluster) buildDoctorArgs(t *testing.T, editDeployment func(*config.Deployment)) []string {
	d, path := tc.loadDeployment(t), filepath.Join(t.TempDir(), "heddle.yaml")
	editDeployment(d)
	require.NoError(t, config.WriteYAML(path, d))
	return []string{"heddle", "doctor", "--config", path}
}

func (tc testCluster) checkDoctorPasses(t *testing.T) {
	var findings []doctor.Finding
	require.NoError(t, json.Unmarshal([]byte(requireSuccess(t, newTestbedCommand(t, "heddle", "doctor", "--json"))), &findings))
	var subjects []string
	for _, f := range findings {
		// doctor.OK is not required: the staging directory does not exist until the first job.
		require.Contains(t, []doctor.Level{doctor.OK, doctor.Unchecked, doctor.Advice}, f.Level, f)
		subjects = append(subjects, f.Subject)
	}
	require.Equal(t, []string{"certificates", "coordinator", "agent on h1", "agent on h2", "YARN of a", "HDFS of a", "jobs of a"}, slices.Compact(subjects))

	output := requireSuccess(t, newTestbedCommand(t, tc.buildDoctorArgs(t, func(d *config.Deployment) {
		certDir := t.TempDir()
		for _, name := range []string{"ca.pem", "agent-h2.pem"} {
			require.NoError(t, os.Symlink(filepath.Join(d.Certificates, name), filepath.Join(certDir, name)))
		}
		d.Certificates = certDir
	})...))
	require.Regexp(t, `ok +agent on h1`, output)
	require.Regexp(t, `unchecked +jobs of a`, output)
}

func (tc testCluster) checkDoctorReportsInvalidConfig(t *testing.T) {
	output := requireFailure(t, newTestbedCommand(t, tc.buildDoctorArgs(t, func(d *config.Deployment) {
		d.Hosts[0].VMs[0].Name, d.Hosts[0].VMs[1].VCPUs, d.Hosts[1].Agent = "H1V1", 1, "h2:7472"
		d.Clusters[0].StagingDir, d.Clusters[0].User = "/elsewhere", "nobody"
		d.Clusters[0].Jobs.HadoopHome = t.TempDir()
	})...))
	for _, expected := range []string{
		"it does not know H1V1", "h1v2 runs 2 vCPUs, and its base is 1", `fix: start "heddle agent"`,
		"no running NodeManager is named H1V1", "left unchanged: h1v1", "no live DataNode is named H1V1",
		"the NodeManager of h1v2 has 2 vcores and 4096 MB, and its base is 1 and 4096",
		"staging_dir to /tmp/hadoop-yarn/staging", "has no file that matches share/hadoop/tools/lib/hadoop-streaming", "correct jobs.hadoop_home",
	} {
		require.Contains(t, output, expected)
	}
}
