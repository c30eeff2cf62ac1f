//go:build scale

package scale

import (
	"math/rand/v2"
	"time"
)

const (
	batchQueue, interactiveQueue = "batch", "interactive"
	arrivalWindow                = 55 * time.Second
	// Tasks span many heartbeats, since the simulator randomises heartbeat phases without a seed.
	minTaskDuration, maxTaskDuration = 10 * time.Second, 16 * time.Second
	// These are each queue's tasks, in vcores per vcore of the cluster. The large job alone is a backlog for most of a run.
	batchLoad, interactiveLoad = 3.0, 1.3
)

var queues = []string{batchQueue, interactiveQueue}

// traceJob is a job in the simulator's trace format.
type traceJob struct {
	StartMS int64       `json:"job.start.ms"`
	Queue   string      `json:"job.queue.name"`
	Tasks   []traceTask `json:"job.tasks"`
}

type traceTask struct {
	PreferredNode string `json:"container.host"`
	DurationMS    int64  `json:"container.duration.ms"`
	VCores        int    `json:"container.vcores"`
	MemoryMB      int    `json:"container.memory-mb"`
}

// generateTrace returns one large job and many small ones, a quarter of which have containers of 2 vcores.
// Every task prefers a random node.
func generateTrace(nodes []node, seed uint64, firstArrival time.Duration) []traceJob {
	random := rand.New(rand.NewPCG(seed, 0))
	generateJob := func(queue string, arrival time.Duration, load float64, containerVCores int) traceJob {
		job := traceJob{StartMS: (firstArrival + arrival).Milliseconds(), Queue: queue}
		for range max(1, int(load*float64(len(nodes)*nodeVCores))/containerVCores) {
			preferred := nodes[random.IntN(len(nodes))]
			job.Tasks = append(job.Tasks, traceTask{
				PreferredNode: "/" + preferred.rack + "/" + preferred.name,
				DurationMS:    minTaskDuration.Milliseconds() + random.Int64N((maxTaskDuration - minTaskDuration).Milliseconds()),
				VCores:        containerVCores, MemoryMB: containerVCores * containerMBPerVCore,
			})
		}
		return job
	}
	trace := []traceJob{generateJob(batchQueue, 0, batchLoad, 1)}
	smallJobCount := 70 + len(nodes)/10
	for i := range smallJobCount {
		containerVCores := 1
		if i%4 == 0 {
			containerVCores = 2
		}
		arrival := time.Duration(random.Int64N(int64(arrivalWindow)))
		load := (0.5 + random.Float64()) * interactiveLoad / float64(smallJobCount)
		trace = append(trace, generateJob(interactiveQueue, arrival, load, containerVCores))
	}
	return trace
}
