package colocate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/config"
	"heddle/internal/model"
)

var now = time.Unix(1000, 0)

var hosts = []Host{{Name: "h1", VCPUs: 4, DiskCount: 1, DiskBandwidth: 10}, {Name: "h2", VCPUs: 4, DiskCount: 1, DiskBandwidth: 10}}

// newJobs returns one job per letter of kinds: c is CPU-bound, d disk-bound, n unprofiled and u urgent.
func newJobs(kinds string) (jobs []model.Job) {
	for i, kind := range kinds {
		job := model.Job{ID: uint64(i + 1), MapCount: 1, RunnableTaskCount: 1, InputBytes: 1, InputBytesByHost: map[string]int64{"h1": 1, "h2": 1}, Urgent: kind == 'u'}
		job.Estimate = model.Estimate{Cost: model.Cost{Seconds: 10, CPUSeconds: 30, DiskBytes: 10}, FromProfile: kind != 'n', TaskVCPUs: 3}
		if kind == 'd' {
			job.Estimate.CPUSeconds, job.Estimate.DiskBytes, job.Estimate.TaskVCPUs = 10, 100, 1
		}
		jobs = append(jobs, job)
	}
	return jobs
}

// admitJobsByHost returns the IDs of the admitted jobs, keyed by host name.
func admitJobsByHost(p Policy, jobs []model.Job) map[string][]uint64 {
	jobIDsByHost := map[string][]uint64{}
	for _, admission := range p.AdmitJobs(now, hosts, nil, jobs, 100) {
		for _, host := range admission.Hosts {
			jobIDsByHost[host] = append(jobIDsByHost[host], admission.JobID)
		}
	}
	return jobIDsByHost
}

func TestPaperPolicyColocatesOnlyDifferentBottlenecks(t *testing.T) {
	require.Equal(t, map[string][]uint64{"h1": {1}, "h2": {2}}, admitJobsByHost(paperPolicy{config.PolicyExclusive}, newJobs("cdcd")))
	require.Equal(t, map[string][]uint64{"h1": {1, 4}, "h2": {2, 5}}, admitJobsByHost(paperPolicy{config.PolicyEqual}, newJobs("cccddd")))
	require.Equal(t, map[string][]uint64{"h1": {1}, "h2": {2, 3}}, admitJobsByHost(paperPolicy{config.PolicyEqual}, newJobs("ncdd")), "an unprofiled job must not be co-located")

	multiHostJobs := newJobs("ccd")
	multiHostJobs[1].MapCount = 5
	require.Equal(t, map[string][]uint64{"h1": {1}}, admitJobsByHost(paperPolicy{config.PolicyEqual}, multiHostJobs), "no job may be backfilled past a multi-host job")
}

func TestCPUSharesAreEqualOrProportional(t *testing.T) {
	for policy, expectedWeights := range map[string][2]float64{config.PolicyEqual: {1, 1}, config.PolicyProportional: {3, 1}} {
		p, pair := NewPaper(config.Colocate{Policy: policy}), newJobs("cd")
		require.Equal(t, expectedWeights, [2]float64{p.ComputeCPUShare(pair[0], FindSlowestDiskHost(hosts)).Weight, p.ComputeCPUShare(pair[1], FindSlowestDiskHost(hosts)).Weight})
	}
}

func TestHeddleAdmitsDiskBoundJobsBeforeCPUBoundJobs(t *testing.T) {
	require.Equal(t, map[string][]uint64{"h1": {10, 1, 3}, "h2": {11, 2, 4}}, admitJobsByHost(Heddle{}, newJobs("cccccccccdddddd")))
	lowCPUJobs := newJobs("ccccccccc")
	for i := range lowCPUJobs {
		lowCPUJobs[i].Estimate.TaskVCPUs = 0.5
	}
	require.Equal(t, map[string][]uint64{"h1": {1, 3, 5, 7}, "h2": {2, 4, 6, 8}}, admitJobsByHost(Heddle{}, lowCPUJobs), "each task must count as one vCPU")
	require.Equal(t, map[string][]uint64{"h1": {1}, "h2": {2}}, admitJobsByHost(Heddle{}, newJobs("dddddd")))
	require.EqualValues(t, 1, Heddle{}.AdmitJobs(now, hosts, nil, newJobs("cd"), 1)[0].JobID, "with admitCount 1, the first job in the queue must be admitted")
}

func TestUrgentJobIgnoresCapacityAndReservesHost(t *testing.T) {
	running := newJobs("cccccccc")
	admissions := Heddle{}.AdmitJobs(now, hosts, running, newJobs("uc"), 100)
	require.Equal(t, []Admission{{JobID: 1, Hosts: []string{"h1"}, Reason: "it is urgent"}}, admissions)
	require.Equal(t, model.CPUShare{Rank: model.RankUrgent}, Heddle{}.ComputeCPUShare(newJobs("u")[0], FindSlowestDiskHost(hosts)))
	require.Equal(t, map[string][]uint64{"h1": {1}, "h2": {2, 3}}, admitJobsByHost(Heddle{}, newJobs("ucc")))
}

func TestDiskBoundJobStartsAfterEstimatedReadTime(t *testing.T) {
	countAdmissions := func(ages ...time.Duration) int {
		running := newJobs("dd")[:len(ages)]
		for i, age := range ages {
			running[i].StartedAt = now.Add(-age)
		}
		return len(Heddle{}.AdmitJobs(now, hosts[:1], running, newJobs("ddd"), 100))
	}
	require.Equal(t, 0, countAdmissions(9*time.Second))
	require.Equal(t, 1, countAdmissions(10*time.Second))
	require.Equal(t, 0, countAdmissions(time.Minute, time.Minute), "two overrunning disk-bound jobs must block admission")
}

func TestJobUsesIdleRemoteHostOnlyIfTransferIsFaster(t *testing.T) {
	placeSecondJob := func(bytes int64) []string {
		linkedHosts, jobs := []Host{{Name: "h1", VCPUs: 4, UplinkBandwidth: 100}, {Name: "h2", VCPUs: 4, UplinkBandwidth: 100}}, newJobs("cc")
		for i := range jobs {
			jobs[i].InputBytes, jobs[i].InputBytesByHost = bytes, map[string]int64{"h1": bytes}
		}
		return Heddle{}.AdmitJobs(now, linkedHosts, nil, jobs, 100)[1].Hosts
	}
	// The two jobs need 6 vCPUs and the host has 4, so each would be delayed by 5 s.
	require.Equal(t, []string{"h2"}, placeSecondJob(999))
	require.Empty(t, placeSecondJob(1000))
}
