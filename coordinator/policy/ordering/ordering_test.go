package ordering

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/config"
	"heddle/internal/model"
	. "heddle/internal/model/modeltest"
)

var startTime = time.Unix(1000, 0)

// jobSpec describes a job submitted at submitSecond that runs for estimatedSeconds * durationFactor.
type jobSpec struct {
	submitSecond, estimatedSeconds int
	durationFactor                 float64
	tenant                         string
}

func newBatch(seconds ...int) (jobs []jobSpec) {
	for _, s := range seconds {
		jobs = append(jobs, jobSpec{estimatedSeconds: s, durationFactor: 1})
	}
	return jobs
}

// simulateQueue returns the start second of each job in specs. A deprioritized job makes no progress.
func simulateQueue(p Policy, workers int, specs []jobSpec) []int {
	q := Queue{WorkerCount: workers}
	startSeconds, remainingSeconds := make([]int, len(specs)), map[uint64]float64{}
	for second := 0; second < 1000; second++ {
		now := startTime.Add(time.Duration(second) * time.Second)
		q.Running = slices.DeleteFunc(q.Running, func(job model.Job) bool { return remainingSeconds[job.ID] <= 0 })
		for i, t := range specs {
			if seconds := float64(t.estimatedSeconds); t.submitSecond == second {
				remainingSeconds[uint64(i+1)] = seconds * t.durationFactor
				q.Waiting = append(q.Waiting, model.Job{
					ID: uint64(i + 1), Tenant: t.tenant, AcceptedAt: now.Add(-time.Second), Estimate: model.Estimate{Cost: model.Cost{Seconds: seconds}, SecondsBySize: seconds},
				})
			}
		}
		plan := p.PlanAdmission(now, q)
		for _, job := range slices.Clone(plan.SortedJobs[:min(plan.AdmitCount, len(plan.SortedJobs))]) {
			job.StartedAt, startSeconds[job.ID-1] = now, second
			q.Running, q.Waiting = append(q.Running, job), slices.DeleteFunc(q.Waiting, func(o model.Job) bool { return o.ID == job.ID })
		}
		for _, job := range q.Running {
			if !plan.Deprioritized[job.ID] {
				remainingSeconds[job.ID]--
			}
		}
	}
	return startSeconds
}

func TestPoliciesOrderBatch(t *testing.T) {
	for policy, startSeconds := range map[Policy][]int{
		FCFS{}:                              {0, 0, 2, 3},
		ByDuration{}:                        {0, 0, 3, 2},
		ByDuration{LongestFirst: true}:      {7, 4, 0, 0},
		new(TwoPass):                        {7, 4, 0, 0},
		&Heddle{MaxWait: 200 * time.Second}: {7, 4, 0, 0},
	} {
		require.Equal(t, startSeconds, simulateQueue(policy, 2, newBatch(2, 3, 9, 4)), "%#v", policy)
	}
}

func TestTenantPoliciesInterleaveTenants(t *testing.T) {
	jobs := []jobSpec{{0, 5, 1, "ada"}, {0, 9, 1, "ada"}, {0, 5, 1, "ada"}, {0, 7, 1, "bo"}}
	require.Equal(t, []int{0, 5, 7, 0}, simulateQueue(ByTenant{}, 2, jobs))

	q := Queue{
		Running: []model.Job{{ID: 1, Tenant: "wide", RunnableTaskCount: 9}, {ID: 2, Tenant: "many", RunnableTaskCount: 1}, {ID: 3, Tenant: "many", RunnableTaskCount: 1}},
		Waiting: []model.Job{{ID: 4, Tenant: "many"}, {ID: 5, Tenant: "wide"}},
	}
	require.Equal(t, "wide", ByTenant{}.PlanAdmission(startTime, q).SortedJobs[0].Tenant)
	require.Equal(t, "many", ByTenant{CountsTasks: true}.PlanAdmission(startTime, q).SortedJobs[0].Tenant)
}

func TestSecondPassReassignsQueueOfOverrunningWorker(t *testing.T) {
	// Pass 1 queues the last job after the first, which then runs for 5 times its estimate.
	jobs := newBatch(10, 8, 5, 4)
	require.Equal(t, []int{0, 0, 8, 10}, simulateQueue(new(TwoPass), 2, jobs))
	jobs[0].durationFactor = 5
	require.Equal(t, []int{0, 0, 8, 13}, simulateQueue(new(TwoPass), 2, jobs))
	jobs = append(jobs, jobSpec{submitSecond: 20, estimatedSeconds: 6, durationFactor: 1}, jobSpec{submitSecond: 20, estimatedSeconds: 3, durationFactor: 1})
	require.Equal(t, []int{20, 26}, simulateQueue(new(TwoPass), 2, jobs)[4:], "later jobs must not be queued on the overrunning worker")
}

func TestShortJobsPreemptWithoutStarvation(t *testing.T) {
	jobs := []jobSpec{{submitSecond: 0, estimatedSeconds: 50, durationFactor: 1}, {submitSecond: 5, estimatedSeconds: 60, durationFactor: 1}}
	for submitSecond := 10; submitSecond < 900; submitSecond += 4 {
		jobs = append(jobs, jobSpec{submitSecond: submitSecond, estimatedSeconds: 5, durationFactor: 1})
	}
	startSeconds := simulateQueue(&Heddle{MaxWait: 200 * time.Second}, 1, jobs)
	require.Equal(t, 10, startSeconds[2], "the short job must preempt the long job")
	require.Positive(t, startSeconds[1])
	require.LessOrEqual(t, startSeconds[1], 5+200+50, "the wait must not exceed max_wait plus one job's duration")
	require.Zero(t, simulateQueue(ByDuration{}, 1, jobs)[1], "without aging, the long job must starve")
}

func TestBurstDelayIsBounded(t *testing.T) {
	p, q := ByDuration{LongestFirst: true}, Queue{WorkerCount: 1, Waiting: []model.Job{{ID: 1, AcceptedAt: startTime}}}
	require.Zero(t, p.PlanAdmission(startTime, q).AdmitCount)
	require.Equal(t, 1, p.PlanAdmission(startTime.Add(burstIdleTimeout), q).AdmitCount)
	q.Waiting = append(q.Waiting, model.Job{ID: 2, AcceptedAt: startTime.Add(maxBurstDuration)})
	require.Equal(t, 1, p.PlanAdmission(startTime.Add(maxBurstDuration), q).AdmitCount)
}

func TestSpareCoreRulesSelectRecipientTask(t *testing.T) {
	for rule, vm := range map[string]string{config.SpareFirstCome: "h1v1", config.SpareLaggard: "h1v2", config.SpareSpeculative: "h1v3"} {
		s := NewSnapshot(1, "a", "a", "a", "a")
		AllocateContainers(s, "h1v1", "h1v1", "h1v2", "h1v2", "h1v3", "h1v3")
		s.Apps = []model.App{NewAppWithPendingMaps("j", "a")}
		s.Apps[0].Attempts = []model.Attempt{
			{VM: "h1v3", Started: startTime.Add(-time.Second), Progress: 0.5, Speculative: true},
			{VM: "h1v2", Started: startTime.Add(-time.Minute), Progress: 0.1},
			{VM: "h1v1", Started: startTime.Add(-time.Hour), Progress: 0.99},
		}
		l := model.NewLedger(s, false)
		AssignSpareCores(rule, startTime, l)
		require.Len(t, l.AcceptedChanges().Moves, 1, rule)
		require.Equal(t, []model.VCPUTransfer{{From: "h1v4", To: vm}}, l.AcceptedChanges().Moves[0].Transfers, rule)
	}
}
