package trace

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// topLevelObject is an object in a Rumen or SLS file. Keys are unordered, so the format is known only after decoding all of them.
type topLevelObject struct {
	rumenJob
	slsJob
	Nodes   keyPresence `json:"num.nodes"`
	Racks   keyPresence `json:"num.racks"`
	Rack    keyPresence `json:"rack"`
	Root    keyPresence `json:"children"`
	Classes keyPresence `json:"workloads"`
}

type keyPresence bool

func (p *keyPresence) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	*p = true
	return in.SkipValue()
}

// UnmarshalJSONFrom also accepts a quoted number, as SLS does.
func (n *optionalInt) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	text, err := in.ReadValue()
	if err == nil {
		*n, err = parseOptionalInt(string(bytes.Trim(text, `"`)))
	}
	return err
}

// newDecoder allows invalid UTF-8, since the encoding of a name affects no numeric field.
func newDecoder(in io.Reader) *jsontext.Decoder {
	return jsontext.NewDecoder(in, jsontext.AllowInvalidUTF8(true), json.MatchCaseInsensitiveNames(true))
}

// readJSON reads a stream of concatenated objects or one array of objects.
func readJSON(in *recordLimitReader, visit func(Job) error) (kind string, err error) {
	decoder := newDecoder(in)
	in.startRecord("a job", maxRecordBytes)
	inArray := decoder.PeekKind() == '['
	if inArray {
		_, _ = decoder.ReadToken() // cannot fail after PeekKind
	}
	var o topLevelObject
	for n := 1; ; n++ {
		in.startRecord("a job", maxRecordBytes)
		if inArray && decoder.PeekKind() == ']' {
			_, _ = decoder.ReadToken() // cannot fail after PeekKind
			inArray = false
		}
		o = topLevelObject{}
		o.MapTasks.in, o.ReduceTasks.in, o.Tasks.in = in, in, in
		err := json.UnmarshalDecode(decoder, &o)
		switch {
		case errors.Is(err, io.EOF) && kind == "":
			return "", fmt.Errorf("%w: the file contains no jobs", errNotTrace)
		case errors.Is(err, io.EOF):
			return kind, nil
		case err == nil:
			kind, err = o.emitJobs(kind, visit)
		}
		if err != nil {
			return "", fmt.Errorf("JSON object %d: %w", n, formatDecodeError(err))
		}
	}
}

// emitJobs calls visit for each job in the object and returns the trace format detected so far.
func (o *topLevelObject) emitJobs(kind string, visit func(Job) error) (string, error) {
	isRumen := o.JobID != "" || o.MapTasks.isPresent
	isSLS := o.Start.valid || o.Tasks.isPresent || o.ID != ""
	switch {
	case isRumen && (isSLS || kind == "sls"), isSLS && kind == "rumen":
		return "", errors.New("the file mixes Rumen and SLS jobs")
	case isRumen:
		return "rumen", o.emitJob(visit)
	case isSLS:
		return "sls", o.slsJob.emitJobs(visit)
	case bool(o.Nodes || o.Racks): // SLS cluster description
		return kind, nil
	case kind != "":
		return "", fmt.Errorf("expected another %s job, found an object without job keys", kind)
	case bool(o.Rack || o.Root):
		return "", fmt.Errorf("%w: the file is a cluster topology", errNotTrace)
	case bool(o.Classes):
		return "", fmt.Errorf("%w: the file is an SLS generator configuration (SYNTH)", errNotTrace)
	}
	return "", fmt.Errorf("%w: the object has neither Rumen's jobID nor SLS's job.tasks (a saved REST reply is not a trace)", errNotTrace)
}

// formatDecodeError replaces Go type names in a decoding error with the JSON pointer and byte offset.
func formatDecodeError(err error) error {
	semanticErr, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return wrapTruncationError(err)
	case !ok:
		return err
	case semanticErr.Err == nil:
		return fmt.Errorf("the value at %q, near byte %d, is of the wrong type: expected Go type %v", semanticErr.JSONPointer, semanticErr.ByteOffset, semanticErr.GoType)
	}
	return fmt.Errorf("at %q, near byte %d: %w", semanticErr.JSONPointer, semanticErr.ByteOffset, semanticErr.Err)
}

// taskList holds the state for streaming a job's tasks, so that memory use is independent of the task count.
type taskList struct {
	in        *recordLimitReader
	isPresent bool
	taskCount int
}

func readTasks[T any](list *taskList, decoder *jsontext.Decoder, addTask func(*T) error) error {
	start, err := decoder.ReadToken()
	switch {
	case err != nil || start.Kind() == 'n':
		return err
	case start.Kind() != '[':
		return fmt.Errorf("tasks must be a JSON array, got token %v", start.Kind())
	}
	list.isPresent = true
	var task, zero T
	for decoder.PeekKind() != ']' {
		if list.taskCount++; list.taskCount > maxTasks {
			return errTooManyTasks
		}
		list.in.startRecord("a task", maxRecordBytes)
		task = zero
		if err := json.UnmarshalDecode(decoder, &task); err != nil {
			return err
		}
		if err := addTask(&task); err != nil {
			return err
		}
	}
	list.in.startRecord("a job", maxRecordBytes)
	_, err = decoder.ReadToken()
	return err
}
