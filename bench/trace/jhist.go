package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/twmb/avro"
)

// eventIterator returns the type and fields of the next job history event, or io.EOF.
type eventIterator func() (string, *eventFields, error)

// historyReader reuses its buffer and parsed Avro schema across the files of a directory.
type historyReader struct {
	buffer     *bufio.Reader
	schemaText string
	schema     *avro.Schema
}

func (r *historyReader) readJob(in *recordLimitReader, visit func(Job) error) error {
	if r.buffer == nil {
		r.buffer = bufio.NewReaderSize(in, maxEventBytes)
	}
	r.buffer.Reset(in)
	next, err := r.readHeader(in)
	if err != nil {
		return err
	}
	h := jobBuilder{attemptStarts: map[string]optionalInt{}}
	for n := 1; ; n++ {
		in.startRecord("an event", maxEventBytes)
		kind, event, err := next()
		if errors.Is(err, io.EOF) {
			return h.emitJob(visit)
		}
		if err == nil {
			err = h.applyEvent(kind, event)
		}
		if err != nil {
			return fmt.Errorf("event %d: %w", n, formatDecodeError(err))
		}
	}
}

// readHeader reads the two lines that give the encoding and the schema.
func (r *historyReader) readHeader(in *recordLimitReader) (eventIterator, error) {
	in.startRecord("the header", maxLineBytes)
	var lines []string
	for len(lines) < 2 {
		line, err := r.buffer.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil, errors.New("the file is truncated: EOF before the first event")
		}
		if err != nil {
			return nil, err
		}
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	switch encoding, schemaText := lines[0], lines[1]; {
	case encoding == "Avro-Json":
		return newJSONEventIterator(r.buffer), nil
	case encoding != "Avro-Binary":
		return nil, fmt.Errorf("line 1 is %s, but must be Avro-Json or Avro-Binary", quoteExcerpt(encoding))
	case schemaText != r.schemaText:
		schema, err := avro.Parse(schemaText)
		if err != nil {
			return nil, fmt.Errorf("line 2 is not an Avro schema: %w", err)
		}
		r.schemaText, r.schema = schemaText, schema
	}
	return r.readBinaryEvent, nil
}

// newJSONEventIterator ignores the schema, because events in Hadoop's sample files violate it.
func newJSONEventIterator(in io.Reader) eventIterator {
	decoder := newDecoder(in)
	return func() (string, *eventFields, error) {
		var e struct {
			Type  string                 `json:"type"`
			Event map[string]eventFields `json:"event"`
		}
		if err := json.UnmarshalDecode(decoder, &e); err != nil {
			return "", nil, err
		}
		for _, event := range e.Event {
			if e.Type != "" && len(e.Event) == 1 {
				return e.Type, &event, nil
			}
		}
		return "", nil, fmt.Errorf(`expected a "type" key and exactly one entry in "event", got type %.80q and %d entries`, e.Type, len(e.Event))
	}
}

// readBinaryEvent doubles the peek size until the event decodes, since events have no length prefix.
func (r *historyReader) readBinaryEvent() (string, *eventFields, error) {
	for size := 8 << 10; ; size *= 2 {
		window, readErr := r.buffer.Peek(size)
		if len(window) == 0 || readErr != nil && !errors.Is(readErr, io.EOF) {
			return "", nil, readErr
		}
		var e struct {
			Type  string      `avro:"type"`
			Event eventFields `avro:"event"`
		}
		rest, err := r.schema.Decode(window, &e, avro.SkipUnknown())
		switch {
		case err == nil && len(rest) == len(window):
			return "", nil, errors.New("the schema on line 2 is not a job history schema")
		case err == nil:
			_, err = r.buffer.Discard(len(window) - len(rest))
			return e.Type, &e.Event, err
		case readErr != nil:
			return "", nil, fmt.Errorf("the file is truncated or corrupt: %s", err.Error())
		case size >= maxEventBytes:
			return "", nil, fmt.Errorf("the event is corrupt, or longer than the limit of %d MiB: %w", maxEventBytes>>20, err)
		}
	}
}
