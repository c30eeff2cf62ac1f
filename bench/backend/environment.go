// Package backend holds what the testbed and cluster backends share: their settings, and the clients derived from them.
package backend

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"heddle/bench/experiment"
	"heddle/coordinator/api"
	"heddle/coordinator/profiler"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/jsonfile"
	"heddle/internal/model"
	"heddle/internal/pki"
	"heddle/internal/rest"
	"heddle/internal/swift"
)

// Environment is a backend's addresses and paths. Cluster parameters and map keys are the experiment's cluster names.
type Environment struct {
	// Deployment has the hosts, the certificates, and the coordinator's address and state directory. Its policies are not the arm's.
	Deployment     *config.Deployment
	Clusters       map[string]config.Cluster
	HistoryClients map[string]*yarn.HistoryClient
	// Dial is nil for the default dialer.
	Dial rest.Dial
	// StatusIdentity selects the certificate of NewCoordinatorClient.
	StatusIdentity pki.Identity
	// ConnectSwift returns an authenticated client.
	ConnectSwift func(context.Context) (*swift.Client, error)
	// HDFSDir is the run's directory in each HDFS, and MirrorContainer the Swift container for the copies of its input.
	HDFSDir, MirrorContainer string
	CoordinatorLogPath       string
	// JobScheduling points to the settings that each job must pass as properties. It is nil if they are in the site files.
	JobScheduling *experiment.Scheduling
}

// GetEnvironment returns e, so that a backend that embeds it exposes it through an interface.
func (e *Environment) GetEnvironment() *Environment { return e }

// NewYARNClient returns a client for a cluster's ResourceManager.
func (e *Environment) NewYARNClient(cluster string) *yarn.Client {
	return yarn.NewClient(e.Clusters[cluster], e.Dial)
}

// NewHDFSClient returns a client for a cluster's NameNode.
func (e *Environment) NewHDFSClient(cluster string) *hdfs.Client {
	return hdfs.NewClient(e.Clusters[cluster], e.Dial)
}

// NewCoordinatorClient returns a client that may read the coordinator's state.
func (e *Environment) NewCoordinatorClient() (*api.Client, error) {
	return api.NewClient(e.Deployment, e.StatusIdentity, e.Dial)
}

// NewQueueClient returns a client that may also submit and kill jobs, and set pool quotas.
func (e *Environment) NewQueueClient() (*api.Client, error) {
	return api.NewClient(e.Deployment, pki.Submitter, e.Dial)
}

// SetPoolQuota suspends or resumes a cluster's fair share, or limits its pool nodes.
func (e *Environment) SetPoolQuota(ctx context.Context, cluster string, quota model.PoolQuota) error {
	client, err := e.NewQueueClient()
	if err != nil {
		return err
	}
	return client.SetPoolQuota(ctx, e.Clusters[cluster].Name, quota)
}

// CoordinatorDir returns the coordinator's state directory.
func (e *Environment) CoordinatorDir() string { return e.Deployment.CoordinatorDir() }

// WriteProfiles saves setup.Profiles, if set, for the next coordinator to load.
func (e *Environment) WriteProfiles(setup experiment.Setup) error {
	if setup.Profiles == nil {
		return nil
	}
	return jsonfile.WriteFile(filepath.Join(e.CoordinatorDir(), profiler.ProfilesFile), setup.Profiles)
}

// CheckReady returns an error if status lacks a measurement that setup's policies require.
func CheckReady(setup experiment.Setup, status api.Status) error {
	if o := status.Offload; o != nil && (o.Error != "" || o.Sample.Time.IsZero()) {
		return errors.New("offload monitor has no valid sample: " + o.Error)
	}
	if setup.NeedsJobProfiles() && slices.ContainsFunc(status.VMs, func(vm api.VMStatus) bool { return vm.CPUUsage == nil }) {
		return fmt.Errorf("CPU usage is missing for at least one of the %d VMs in the coordinator status", len(status.VMs))
	}
	return nil
}
