package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/job"
	"heddle/internal/linux/process"
)

type submitResult struct {
	// apps is the queue's record of the job's applications.
	apps []job.Application
	// finishedAt is when the output was committed, if that was after the last application ended.
	finishedAt time.Time
	// startedAt is when the queue dispatched the job.
	startedAt time.Time
	err       error
}

// submitToQueue submits j to the coordinator's queue, and returns when the job has ended.
func (t *trial) submitToQueue(ctx context.Context, j *loadedJob, setTag func(string)) submitResult {
	client, err := t.env.NewQueueClient()
	if err != nil {
		return submitResult{err: err}
	}
	cluster := t.env.Clusters[j.Cluster]
	accepted, err := client.SubmitJob(ctx, job.Spec{
		Name: t.buildJobName(j), Cluster: cluster.Name, User: cluster.User, Tenant: j.Tenant, Urgent: j.Urgent,
		Properties: t.buildMapReduceProperties(j, true),
		Benchmark:  new(j.ToBenchmark()), Inputs: []string{j.inputDir}, Output: t.buildOutputPath(j),
	}, nil)
	if err != nil {
		return submitResult{err: err}
	}
	setTag(accepted.Tag)
	finalJob, err := client.WaitForJob(ctx, accepted.ID)
	if ctx.Err() != nil {
		killCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
		defer cancel()
		return submitResult{err: errors.Join(err, client.KillJob(killCtx, accepted.ID))}
	}
	if err == nil && finalJob.State != job.Succeeded {
		err = fmt.Errorf("%s: %s", finalJob.State, finalJob.Error)
	}
	return submitResult{apps: finalJob.Applications, startedAt: finalJob.StartedAt, finishedAt: finalJob.FinishedAt, err: err}
}

func (t *trial) buildMapReduceProperties(j *loadedJob, useQueue bool) mapreduce.Properties {
	var properties mapreduce.Properties
	if scheduling := t.env.JobScheduling; scheduling != nil {
		properties = scheduling.BuildJobProperties(useQueue)
	}
	return properties.WithOverrides(selectQueue("mapreduce.job.queuename", j))
}

// selectQueue returns the property that selects the job's YARN queue, or nil if the job names none.
func selectQueue(property string, j *loadedJob) map[string]string {
	if j.YARNQueue == "" {
		return nil
	}
	return map[string]string{property: j.YARNQueue}
}

// submitWithClient runs each step with the Hadoop, Hive or Spark client. The last step may return while its application is still running.
func (t *trial) submitWithClient(ctx context.Context, j *loadedJob, setTag func(string)) submitResult {
	name := t.buildJobName(j)
	setTag(name)
	steps, err := j.BuildSteps(job.BenchmarkPaths{
		Program: t.env.Clusters[j.Cluster].Jobs.Program, Input: j.inputDir, Output: t.buildOutputPath(j), TempDir: path.Join(t.env.HDFSDir, "scratch", name),
	})
	for i := 0; err == nil && i < len(steps); i++ {
		step := steps[i]
		if step.Spark != nil {
			step.Properties = mapreduce.Properties{"spark.app.name": name, "spark.yarn.tags": name}.WithOverrides(step.Properties, selectQueue("spark.yarn.queue", j))
		} else {
			step.Properties = t.buildMapReduceProperties(j, false).WithOverrides(step.Properties, map[string]string{"mapreduce.job.name": name, "mapreduce.job.tags": name, "hive.query.tag": name})
		}
		err = t.runClient(ctx, j.Cluster, step, i == len(steps)-1)
	}
	return submitResult{err: err}
}

func (t *trial) runClient(ctx context.Context, cluster string, step job.Step, isLastStep bool) error {
	settings, pattern := *t.env.Clusters[cluster].Jobs, mapreduce.StreamingJar
	if step.Example != nil {
		pattern = mapreduce.ExamplesJar
	}
	jar, err := mapreduce.FindJar(settings.HadoopHome, pattern)
	if err != nil {
		return err
	}
	launchers := job.NewLaunchers(settings, jar)
	if text, extension := step.GetScript(); text != "" {
		script, err := os.CreateTemp("", "heddle-*"+extension)
		if err != nil {
			return err
		}
		defer os.Remove(script.Name())
		_, err = script.WriteString(text)
		if err = errors.Join(err, script.Close()); err != nil {
			return err
		}
		launchers.Script = script.Name()
	}
	argv := step.BuildCommand(launchers)
	if isLastStep && step.Streaming != nil {
		// A client that polled for completion would take CPU time from the cluster.
		argv = append(argv, "-background")
	}
	command, err := t.backend.NewClientCommand(ctx, cluster, argv...)
	if err != nil {
		return err
	}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", argv[0], err, process.FormatOutputTail(output))
	}
	return nil
}
