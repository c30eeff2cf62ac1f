package trace

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

type slsJob struct {
	ID    slsID       `json:"job.id"`
	Start optionalInt `json:"job.start.ms"`
	Count optionalInt `json:"job.count"`
	Tasks slsTasks    `json:"job.tasks"`
}

// slsID is decoded from a JSON string or number.
type slsID string

func (id *slsID) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	token, err := in.ReadToken()
	if err == nil && token.Kind() != 'n' {
		*id = slsID(token.String())
	}
	return err
}

type slsTask struct {
	Count       optionalInt `json:"count"`
	Type        string      `json:"container.type"`
	Duration    optionalInt `json:"container.duration.ms"`
	OldDuration optionalInt `json:"duration.ms"`
	Start       optionalInt `json:"container.start.ms"`
	End         optionalInt `json:"container.end.ms"`
}

type slsTasks struct {
	taskList
	maps, reduces durationStats
}

func (t *slsTasks) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	return readTasks(&t.taskList, in, t.addTask)
}

func (t *slsTasks) addTask(task *slsTask) error {
	count, err := validateCount("count", task.Count, maxTasks)
	if err != nil {
		return err
	}
	duration := cmp.Or(task.Duration, task.OldDuration, computeElapsed(task.Start, task.End))
	switch {
	case duration.value == 0:
		return errors.New("task duration is 0 ms: a task requires container.duration.ms above 0, or a container.end.ms after its container.start.ms")
	case t.maps.count+t.reduces.count+count > maxTasks:
		return errTooManyTasks
	case task.Type == "" || strings.EqualFold(task.Type, "map"):
		return t.maps.addDuration(duration, count)
	case strings.EqualFold(task.Type, "reduce"):
		return t.reduces.addDuration(duration, count)
	}
	return fmt.Errorf("container.type is %s, but must be map or reduce", quoteExcerpt(task.Type))
}

func (s *slsJob) emitJobs(visit func(Job) error) error {
	count, err := validateCount("job.count", s.Count, maxJobCopies)
	switch {
	case err != nil:
		return err
	case s.Tasks.taskCount == 0:
		return errors.New("job.tasks is missing or empty")
	case !s.Start.valid:
		return fmt.Errorf("%w (job.start.ms)", errNoSubmitTime)
	}
	maps, reduces := s.Tasks.maps, s.Tasks.reduces
	job := Job{MapCount: int(maps.count), ReduceCount: int(reduces.count), MapTime: maps.computeMean(), ReduceTime: reduces.computeMean()}
	if count == 1 {
		job.Name = string(s.ID)
	}
	job.SubmitTime, err = s.Start.millisToDuration()
	for ; err == nil && count > 0; count-- {
		err = visit(job)
	}
	return err
}

func validateCount(key string, n optionalInt, maxCount int64) (int64, error) {
	if !n.valid {
		return 1, nil
	}
	if n.value < 1 || n.value > maxCount {
		return 0, fmt.Errorf("%s is %d, but must be from 1 to %d", key, n.value, maxCount)
	}
	return n.value, nil
}
