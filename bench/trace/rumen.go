package trace

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

type rumenJob struct {
	JobID        string      `json:"jobID"`
	SubmitTime   optionalInt `json:"submitTime"`
	LaunchTime   optionalInt `json:"launchTime"`
	TotalMaps    optionalInt `json:"totalMaps"`
	TotalReduces optionalInt `json:"totalReduces"`
	MapTasks     rumenTasks  `json:"mapTasks"`
	ReduceTasks  rumenTasks  `json:"reduceTasks"`
}

// rumenTask omits outputBytes, which for a map task counts bytes written to the local disk.
type rumenTask struct {
	InputBytes optionalInt    `json:"inputBytes"`
	Attempts   []rumenAttempt `json:"attempts"`
}

type rumenAttempt struct {
	Result  string      `json:"result"`
	Start   optionalInt `json:"startTime"`
	Finish  optionalInt `json:"finishTime"`
	Written optionalInt `json:"hdfsBytesWritten"`
}

type rumenTasks struct {
	taskList
	bytesRead, bytesWritten int64
	durations               durationStats
}

func (t *rumenTasks) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	return readTasks(&t.taskList, in, t.addTask)
}

// addTask records one attempt of task: the last successful attempt, or the last attempt if none succeeded.
func (t *rumenTasks) addTask(task *rumenTask) error {
	var selected rumenAttempt
	for _, attempt := range task.Attempts {
		if attempt.Result == "SUCCESS" || selected.Result != "SUCCESS" {
			selected = attempt
		}
	}
	return errors.Join(addChecked(&t.bytesRead, task.InputBytes.value), addChecked(&t.bytesWritten, selected.Written.value),
		t.durations.addDuration(computeElapsed(selected.Start.toTimestamp(), selected.Finish), 1))
}

func (r *rumenJob) emitJob(visit func(Job) error) error {
	maps, reduces := &r.MapTasks, &r.ReduceTasks
	submitted := cmp.Or(r.SubmitTime, r.LaunchTime)
	if !submitted.valid {
		return fmt.Errorf("%w (submitTime or launchTime)", errNoSubmitTime)
	}
	if max(r.TotalMaps.value, r.TotalReduces.value) > maxTasks {
		return errTooManyTasks
	}
	submit, err := submitted.millisToDuration()
	job := Job{
		Name: r.JobID, SubmitTime: submit,
		InputBytes: maps.bytesRead, ShuffleBytes: reduces.bytesRead, OutputBytes: maps.bytesWritten,
		MapCount: cmp.Or(int(r.TotalMaps.value), maps.taskCount), ReduceCount: cmp.Or(int(r.TotalReduces.value), reduces.taskCount),
		MapTime: maps.durations.computeMean(), ReduceTime: reduces.durations.computeMean(),
	}
	if err := errors.Join(err, addChecked(&job.OutputBytes, reduces.bytesWritten)); err != nil {
		return err
	}
	return visit(job)
}
