package runner

import (
	"cmp"
	"context"
	"slices"

	native "github.com/colinmarc/hdfs/v2"

	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/job"
	"heddle/internal/model"
)

// maxConcurrentListings limits the concurrent input listings per cluster that DescribeJob makes.
const maxConcurrentListings = 8

// DescribeJob returns the policies' view of the job. Input errors are only logged here, and fail the job when it runs.
func (e Execution) DescribeJob(ctx context.Context, steps []job.Step, clusterOffloads bool) model.Job {
	j := model.Job{
		ID: e.ID, Cluster: e.Cluster, Tag: e.Tag, Program: e.GetProgramID(), Tenant: cmp.Or(e.Tenant, e.User), Urgent: e.Urgent,
		AcceptedAt: e.AcceptedAt, StartedAt: e.StartedAt, InputBytesByHost: map[string]int64{},
	}
	var storage *mapreduce.OffloadTarget
	if clusterOffloads {
		storage = &mapreduce.OffloadTarget{Planner: e.Storage.planner, LocateCopies: func(files []mapreduce.File) ([]mapreduce.File, error) {
			ctx, cancel := context.WithTimeout(ctx, storageTimeout)
			defer cancel()
			return e.Scheduler.LocateSwiftCopies(ctx, files)
		}}
	}
	if len(e.Inputs) > 0 && !slices.ContainsFunc(e.Inputs, mapreduce.RequiresJavaClient) {
		files, err := e.Target.listInputs(ctx, e.Spec)
		if err == nil {
			j, err = e.Target.planner.DescribeJob(j, steps, files, storage)
		}
		if err != nil {
			e.Target.log.WithField("why", err).Infof("job %d is not offloadable, or its input size is unknown", e.ID)
		}
	}
	if last := len(e.Applications) - 1; last >= 0 {
		j.StartedAt = cmp.Or(j.StartedAt, e.AcceptedAt)
		j.Offloaded = e.Applications[last].Offloaded && !e.Applications[last].Evicted && clusterOffloads
		j.Offloadable = j.Offloadable || j.Offloaded
	}
	return j
}

func (c *Cluster) listInputs(ctx context.Context, spec job.Spec) (files []mapreduce.File, err error) {
	if err := c.listingSemaphore.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.listingSemaphore.Release(1)
	err = c.withHDFSClient(spec.User, func(hdfsClient *native.Client) (err error) {
		files, err = mapreduce.ListInputs(ctx, c.hdfs.WithUser(spec.User), hdfsClient, spec.Inputs)
		return err
	})
	return files, err
}
