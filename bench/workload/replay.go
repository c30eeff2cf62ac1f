package workload

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"heddle/bench/workload/answer"
	"heddle/bench/workload/data"
	"heddle/internal/job"
)

const (
	replayKind    = "replay"
	maxReplayRows = maxSimulatedBytes / data.RecordBytes
	maxTaskTime   = 24 * time.Hour
	// taskTimeout is Hadoop's default mapreduce.task.timeout, for a task that reports no progress.
	taskTimeout = 10 * time.Minute
)

type replaySpec struct {
	inputRows, shuffleRows, outputRows int64
	reduceCount                        int
	mapTime, reduceTime                time.Duration
}

const replayFormat = "input=%d shuffle=%d output=%d reduces=%d map_ms=%d reduce_ms=%d"

func (r replaySpec) formatArgs() []string {
	return strings.Fields(fmt.Sprintf(replayFormat, r.inputRows, r.shuffleRows, r.outputRows, r.reduceCount, r.mapTime.Milliseconds(), r.reduceTime.Milliseconds()))
}

func parseReplay(args []string) (r replaySpec, err error) {
	var mapMS, reduceMS uint32
	text := strings.Join(args, " ")
	_, err = fmt.Sscanf(text, replayFormat, &r.inputRows, &r.shuffleRows, &r.outputRows, &r.reduceCount, &mapMS, &reduceMS)
	r.mapTime, r.reduceTime = time.Duration(mapMS)*time.Millisecond, time.Duration(reduceMS)*time.Millisecond
	if err != nil || text != strings.Join(r.formatArgs(), " ") || r.inputRows < 1 || r.outputRows < 0 || r.shuffleRows < 0 || r.reduceCount < 0 ||
		(r.shuffleRows == 0) != (r.reduceCount == 0) || max(r.inputRows, r.shuffleRows, r.outputRows) > maxReplayRows {
		return r, fmt.Errorf("%s: invalid arguments %q: expected a job generated from an experiment's workload.trace", replayKind, text)
	}
	return r, nil
}

func (r replaySpec) newQuery() answer.Query {
	if r.reduceCount == 0 {
		return answer.NewReplayQuery(r.inputRows, r.outputRows)
	}
	return answer.NewReplayQuery(r.inputRows, r.shuffleRows, r.outputRows)
}

func buildReplaySteps(b job.Benchmark, p job.BenchmarkPaths) ([]job.Step, error) {
	r, err := parseReplay(b.Args)
	if err != nil {
		return nil, err
	}
	step, mapped := streamingStage{keyFieldCount: min(r.reduceCount, 1)}.buildStep(p, replayKind, p.Output, p.Input), r.outputRows
	if r.reduceCount > 0 {
		mapped = r.shuffleRows
		step.Properties["mapreduce.job.reduces"] = strconv.Itoa(r.reduceCount)
		step.Streaming.Reducer += fmt.Sprintf(" %d %d %dms", r.shuffleRows, r.outputRows, r.reduceTime.Milliseconds())
	}
	step.Streaming.Mapper += fmt.Sprintf(" %d %d %dms", r.inputRows, mapped, r.mapTime.Milliseconds())
	if longest := max(r.mapTime, r.reduceTime); longest > 0 {
		// MaxCombinedSplitBytes stays 0: the load of a job with task durations depends on its task count.
		step.Properties["mapreduce.task.timeout"] = strconv.FormatInt((longest + taskTimeout).Milliseconds(), 10)
	} else {
		step.MaxCombinedSplitBytes = min(scanPackBytes, 2*shufflePackBytes*r.inputRows/max(mapped, 1))
	}
	return []job.Step{step}, nil
}
