// Package trace reads job traces: SWIM, Rumen, SLS and job history files.
package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"heddle/internal/textfile"
)

// Job is one job of a trace. Fields that the trace omits are zero.
type Job struct {
	Name string
	// SubmitTime is relative to a trace-specific epoch, so only differences between jobs are meaningful.
	SubmitTime                            time.Duration
	InputBytes, ShuffleBytes, OutputBytes int64
	MapCount, ReduceCount                 int
	// MapTime and ReduceTime are the mean task durations.
	MapTime, ReduceTime time.Duration
}

// These limits are documented in docs/traces.md.
const (
	maxLineBytes   = 64 << 10
	maxRecordBytes = 8 << 20
	maxEventBytes  = 4 << 20
	maxIDBytes     = 128
	maxTasks       = 10_000_000
	maxJobCopies   = 1_000_000
	maxJobs        = 100_000_000
)

const sniffBytes = 16 << 10

var (
	errNotTrace     = errors.New("not a job trace")
	errTooManyTasks = errors.New("the job exceeds the limit of 10,000,000 tasks")
)

// Read calls visit for each job of the trace at path, in file order, and returns the format: swim, rumen, sls or jhist.
// If path is a directory, it reads all .jhist files recursively, in lexical order.
// It stops at the first error, including one returned by visit.
func Read(path string, visit func(Job) error) (kind string, err error) {
	jobCount := 0
	countAndVisit := func(job Job) error {
		if jobCount++; jobCount > maxJobs {
			return fmt.Errorf("job count limit exceeded: the trace has over %d jobs", maxJobs)
		}
		return visit(job)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return "jhist", readDirectory(path, countAndVisit)
	}
	return readFile(path, new(historyReader), countAndVisit)
}

func readDirectory(dir string, visit func(Job) error) error {
	var histories historyReader
	pathByJob := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		base := strings.TrimSuffix(strings.ToLower(entry.Name()), ".gz")
		if entry.IsDir() || strings.HasPrefix(base, ".") || !strings.HasSuffix(base, ".jhist") {
			return nil
		}
		path := filepath.Join(dir, name)
		kind, err := readFile(path, &histories, func(job Job) error {
			if other, isDuplicate := pathByJob[job.Name]; isDuplicate {
				return fmt.Errorf("job %s is also in %s: remove one of them", quoteExcerpt(job.Name), other)
			}
			pathByJob[strings.Clone(job.Name)] = name
			return visit(job)
		})
		if err == nil && kind != "jhist" {
			return fmt.Errorf("%s: format is %s, expected jhist", path, kind)
		}
		return err
	})
	if err == nil && len(pathByJob) == 0 {
		return fmt.Errorf("%s: %w: the directory contains no .jhist file", dir, errNotTrace)
	}
	return err
}

func readFile(path string, histories *historyReader, visit func(Job) error) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	kind, err := parseTrace(file, histories, visit)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return kind, nil
}

func parseTrace(file io.Reader, histories *historyReader, visit func(Job) error) (string, error) {
	raw := bufio.NewReader(file)
	file = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return "", fmt.Errorf("corrupt gzip file: %w", err)
		}
		file = unzipped
	}
	text := bufio.NewReaderSize(textfile.NewReader(file), sniffBytes)
	head, err := text.Peek(sniffBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", wrapTruncationError(err)
	}
	in := &recordLimitReader{text: text}
	switch start := bytes.TrimSpace(head); {
	case len(start) == 0 && len(head) < sniffBytes:
		return "", fmt.Errorf("%w: the file is empty", errNotTrace)
	case bytes.HasPrefix(start, []byte("Avro-")):
		return "jhist", histories.readJob(in, visit)
	case bytes.HasPrefix(start, []byte("{")), bytes.HasPrefix(start, []byte("[")):
		return readJSON(in, visit)
	case bytes.HasPrefix(start, []byte("<")):
		return "", fmt.Errorf("%w: the file is XML or HTML", errNotTrace)
	case bytes.IndexByte(head, 0) >= 0:
		return "", fmt.Errorf("%w: the file is binary, or text in neither UTF-8 nor UTF-16 with a byte-order mark", errNotTrace)
	}
	return "swim", readSWIM(in, head, visit)
}

// recordLimitReader fails once a parser reads more than limit bytes for one record, which bounds memory use for any input.
type recordLimitReader struct {
	text             io.Reader
	recordName       string
	limit, remaining int
}

// startRecord resets the byte limit. Parsers read ahead, so a record slightly over limit may be accepted.
func (s *recordLimitReader) startRecord(record string, limit int) {
	s.recordName, s.limit, s.remaining = record, limit, limit
}

func (s *recordLimitReader) Read(p []byte) (int, error) {
	if s.remaining < 0 {
		return 0, fmt.Errorf("%s is longer than the limit of %s", s.recordName, humanize.IBytes(uint64(s.limit)))
	}
	n, err := s.text.Read(p[:min(len(p), sniffBytes)])
	s.remaining -= n
	return n, wrapTruncationError(err)
}

func wrapTruncationError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the file is truncated: %s", err.Error())
	}
	return err
}
