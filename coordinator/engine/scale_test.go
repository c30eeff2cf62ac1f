package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/coordinator/policy/offload"
	"heddle/internal/config"
	"heddle/internal/model"
	. "heddle/internal/model/modeltest"
)

// newDatacenterFixture builds 12,500 VMs in two clusters, with all five policies enabled. It adds 500 running jobs, each with
// 210 pending maps of three replicas, and 500 queued jobs.
func newDatacenterFixture(random *rand.Rand) (*Engine, model.Snapshot) {
	const jobCount, pendingMapCount = 500, 210
	d := &config.Deployment{Locality: config.Locality{Policy: config.PolicyHeddle, MaxWait: maxWait}}
	d.Offload = &config.Offload{OffloadPolicy: config.OffloadPolicy{Policy: config.PolicyHeddle}, Cluster: "a", Nodes: make([]config.StorageNode, 100)}
	d.Fairshare.Policy, d.Colocate.Policy, d.Ordering.Policy = config.PolicyHeddle, config.PolicyHeddle, config.PolicyHeddle
	d.Sharing = d.WithDefaults()
	s, vmsByCluster := NewSnapshot(3125, "a", "a", "b", "b"), map[string][]model.VM{}
	for _, c := range s.Clusters {
		d.Clusters = append(d.Clusters, config.Cluster{Name: c.Name, Jobs: &config.Jobs{MaxRunning: jobCount / 2}})
	}
	for i := range s.VMs {
		vm := &s.VMs[i]
		vm.DiskBytesPerSecond, vm.SupportsCPULimits, vm.CPUUsage, vmsByCluster[vm.Cluster] = 1e8, true, new(1.5), append(vmsByCluster[vm.Cluster], *vm)
	}
	e := New(NewPolicies(d, offload.Model{}, newTestProfiles()))
	for i := range 2 * jobCount {
		job := model.Job{
			ID: uint64(i + 1), Tag: fmt.Sprint("job", i), Cluster: s.Clusters[i%2].Name, Program: []string{"count", "scan", "new"}[i%3],
			MapCount: pendingMapCount, InputBytes: pendingMapCount << 27, Offloadable: i%4 == 0, AcceptedAt: startTime, InputBytesByHost: map[string]int64{},
		}
		app, clusterVMs := NewAppWithPendingMaps(job.Tag, job.Cluster), vmsByCluster[job.Cluster]
		for range pendingMapCount {
			split := model.Split{Bytes: 1 << 27}
			for range 3 {
				vm := clusterVMs[random.IntN(len(clusterVMs))]
				split.VMs, job.InputBytesByHost[vm.Host] = append(split.VMs, vm.Name), job.InputBytesByHost[vm.Host]+split.Bytes
				app.Request.NodeLocal[vm.Name]++
			}
			app.Splits = append(app.Splits, split)
		}
		if app.Tags, app.Request.Count, app.ContainerCount, app.AMNode = []string{job.Tag}, pendingMapCount, 50, clusterVMs[i].Name; i < jobCount {
			job.StartedAt, s.Apps = startTime, append(s.Apps, app)
		}
		e.AddJob(job)
	}
	return e, s
}

// BenchmarkDatacentreStep times RunStep plus DispatchJobs, with finishedCount containers freed on full VMs per iteration. Run it with -cpu 1.
func BenchmarkDatacentreStep(b *testing.B) {
	for _, finishedCount := range []int{100, 1000} {
		b.Run(fmt.Sprint(finishedCount), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 1))
			e, s := newDatacenterFixture(random)
			now, placedCount, initialApps := startTime, 0, slices.Clone(s.Apps)
			var durations []time.Duration
			for b.Loop() {
				for i := range s.VMs {
					s.VMs[i].Used = model.Resources{}.AddContainers(ContainerSize, s.VMs[i].VCPUs+s.VMs[i].IdleAMCount)
				}
				for range finishedCount {
					vm := &s.VMs[random.IntN(len(s.VMs))]
					vm.Used = model.Resources{}.AddContainers(ContainerSize, vm.VCPUs+vm.IdleAMCount-1)
				}
				now = now.Add(200 * time.Millisecond)
				stepStart := time.Now()
				e.ObserveStorage(offload.Sample{Traffic: &model.Traffic{GetCount: 40}, Load: new(0.5), StorageCPU: &offload.CPUUsage{Idle: 0.3}, Queues: [2]*offload.QueueStats{{}, {}}})
				actions, snapshot := e.RunStep(now, s)
				e.DispatchJobs(now)
				durations = append(durations, time.Since(stepStart))
				require.Empty(b, actions.FallbackReason)
				require.Empty(b, actions.Rejections)
				for _, resize := range actions.Cordon {
					index, _ := snapshot.FindVMIndex(resize.VM)
					s.VMs[index].Size = resize.Size
				}
				// Restore the placed maps after one step, so that over 100,000 are always pending.
				copy(s.Apps, initialApps)
				for _, offer := range actions.Offers {
					request := &s.Apps[offer.App.Job.ID-1].Request
					request.NodeLocal, request.Input = maps.Clone(request.NodeLocal), offer.App.Request.Input
					for _, nodeOffer := range offer.NodeOffers {
						for placedCount += nodeOffer.ContainerCount; nodeOffer.ContainerCount > 0; nodeOffer.ContainerCount-- {
							request.ConsumeTask(nodeOffer.VM)
						}
					}
				}
			}
			slices.Sort(durations)
			b.ReportMetric(durations[len(durations)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(durations[len(durations)-1].Seconds()*1000, "max-ms")
			b.ReportMetric(durations[len(durations)*99/100].Seconds()*1000, "p99-ms")
			b.ReportMetric(float64(placedCount)/float64(len(durations)), "placed/op")
		})
	}
}
