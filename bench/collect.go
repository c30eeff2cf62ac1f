package bench

import (
	"context"
	"fmt"
	"slices"
	"time"

	"heddle/bench/record"
	"heddle/bench/workload"
	"heddle/internal/config"
	"heddle/internal/hadoop/yarn"
	"heddle/internal/job"
	"heddle/internal/rest"
	"heddle/internal/wait"
)

// collectJobRecord builds the record of job j from YARN and the JobHistory server, and verifies its output.
func (t *trial) collectJobRecord(ctx context.Context, j *loadedJob) (record.Job, error) {
	state := t.jobStates[j.Name]
	jobRecord := record.Job{Name: j.Name, Cluster: j.Cluster, Queue: j.YARNQueue, ArrivalSeconds: j.SubmitOffset.Seconds(), Finished: time.Since(t.startedAt).Seconds(), Class: j.FormatRuntimeClass(), Urgent: j.Urgent}
	if started := state.submission.startedAt; !started.IsZero() {
		jobRecord.Started = new(started.Sub(t.startedAt).Seconds())
	}
	apps, cluster := state.apps, j.Cluster
	var maps []job.MapInput
	for i, app := range slices.Backward(state.submission.apps) {
		if job.IsSuperseded(state.submission.apps, i) {
			apps = slices.DeleteFunc(slices.Clone(apps), func(status yarn.AppStatus) bool { return status.ID == app.ID })
			jobRecord.Evicted = jobRecord.Evicted || app.Offloaded && !jobRecord.Offloaded
			continue
		}
		maps, jobRecord.Offloaded = app.Maps, app.Offloaded
		if app.Offloaded {
			cluster = config.StorageCluster
		}
	}
	if last := len(apps) - 1; jobRecord.Offloaded && last >= 0 && apps[last].State == "KILLED" {
		// The job was evicted just after it finished, so the queue kept its output.
		apps, jobRecord.Application = apps[:last], apps[last].ID
	}
	for _, app := range slices.Backward(apps) {
		jobRecord.Application = app.ID
		jobRecord.ContainersPreempted += app.TasksPreempted + app.AMsPreempted
		if app.IsFinal() && app.FinalStatus != "SUCCEEDED" {
			jobRecord.Error = app.FinalStatus + ": " + app.Diagnostics
		}
	}
	switch {
	case !state.hasEnded():
		jobRecord.Error = "unfinished when the arm was stopped for making no progress"
	case state.submission.err != nil:
		jobRecord.Error = state.submission.err.Error()
	}
	if jobRecord.Error != "" {
		return jobRecord, nil
	}
	finished := state.submission.finishedAt
	for i, app := range apps {
		if workload.IsSparkKind(j.Kind) {
			// The JobHistory server records only MapReduce jobs.
			finished, jobRecord.ContainerCount = time.UnixMilli(app.FinishedTimeMillis), 1+j.Spark.ExecutorCount()
			continue
		}
		var history yarn.Job
		err := wait.Until(ctx, time.Minute, 500*time.Millisecond, func(ctx context.Context) (err error) {
			history, err = t.env.HistoryClients[cluster].GetJob(ctx, app.ID)
			return err
		})
		if jobRecord.Offloaded && rest.IsNotFound(err) {
			// The queue recorded finishedAt, and locality metrics exclude offloaded jobs.
			t.log.Warnf("job %s: no JobHistory record, so its containers are not counted: %v", j.Name, err)
			continue
		}
		if err == nil && i == 0 && !jobRecord.Offloaded {
			jobRecord.Maps, err = j.buildMapRecords(history.MapHosts, maps)
		}
		if err != nil {
			return jobRecord, err
		}
		jobRecord.AttemptsLost += history.AttemptsLost
		if history.FinishedAt.After(finished) {
			finished = history.FinishedAt
		}
		jobRecord.ContainerCount++
		if !history.Uber {
			jobRecord.ContainerCount += len(history.MapHosts) + history.ReduceCount
		}
	}
	jobRecord.Finished = finished.Sub(t.startedAt).Seconds()
	var err error
	jobRecord.Error, err = t.checkOutput(j, t.buildOutputPath(j))
	return jobRecord, err
}

// buildMapRecords returns, for each input block, the VM that ran its map task. It returns nil if a driver computed its own splits.
func (j *loadedJob) buildMapRecords(mapHosts []string, maps []job.MapInput) (blocks []record.MapTask, err error) {
	if maps == nil && len(mapHosts) == len(j.inputPaths) {
		for _, file := range j.inputPaths {
			maps = append(maps, job.MapInput{Ranges: []job.FileRange{{File: file}}})
		}
	}
	if maps != nil && len(maps) != len(mapHosts) {
		return nil, fmt.Errorf("map task count %d does not match split count %d", len(mapHosts), len(maps))
	}
	for i, m := range maps {
		for _, fileRange := range m.Ranges {
			blocks = append(blocks, record.MapTask{VM: mapHosts[i], ReplicaNodes: j.replicaNodes[slices.Index(j.inputPaths, fileRange.File)]})
		}
	}
	return blocks, nil
}
