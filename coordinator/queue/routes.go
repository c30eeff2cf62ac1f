package queue

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"heddle/coordinator/api"
	"heddle/coordinator/queue/runner"
	"heddle/internal/config"
	"heddle/internal/job"
	"heddle/internal/pki"
	"heddle/internal/rest"
)

const (
	maxSpecBytes = 2 << 20
	maxFiles     = 100
	// longPollTimeout bounds a request that waits for job completion. It is below the client's request timeout.
	longPollTimeout = 5 * time.Second
)

// NewHandler returns the handler of the jobs API. If q is nil, it responds 501 to every request.
func (q *Queue) NewHandler() http.Handler {
	if q == nil {
		return rest.NewJSONHandler(func(*http.Request) (any, error) {
			return nil, newHTTPError(http.StatusNotImplemented, "no cluster accepts jobs: add a jobs section to a cluster in the deployment file, and restart the coordinator")
		})
	}
	submitterMux := http.NewServeMux()
	submitterMux.Handle("POST /v1/jobs", rest.NewUploadHandler(api.MaxUploadBytes, api.UploadTimeout, q.handleSubmitJob))
	submitterMux.Handle("GET /v1/jobs/{id}", rest.NewJSONHandler(wrapJobHandler(q.handleGetJob)))
	submitterMux.Handle("POST /v1/jobs/{id}/kill", rest.NewJSONHandler(wrapJobHandler(func(_ *http.Request, id uint64) (job.Job, error) { return q.killJob(id) })))
	submitterMux.HandleFunc("GET /v1/jobs/{id}/{stream}", q.serveStream)
	mux := http.NewServeMux()
	mux.Handle("GET /v1/jobs", rest.NewJSONHandler(q.handleListJobs))
	// A job's arguments and output may hold secrets.
	mux.Handle("/", pki.RequireIdentity(pki.Submitter, submitterMux))
	return mux
}

func wrapJobHandler(handleJob func(*http.Request, uint64) (job.Job, error)) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		id, _ := strconv.ParseUint(r.PathValue("id"), 10, 64) // No job has id 0.
		j, err := handleJob(r, id)
		if errors.Is(err, errJobNotFound) {
			err = newHTTPError(http.StatusNotFound, "job %q not found", r.PathValue("id"))
		}
		return j, err
	}
}

func (q *Queue) handleGetJob(r *http.Request, id uint64) (job.Job, error) {
	if r.URL.Query().Has("wait") {
		q.mu.Lock()
		pending := q.pending.jobs[id]
		q.mu.Unlock()
		if pending != nil {
			select {
			case <-pending.done:
			case <-r.Context().Done():
			case <-time.After(longPollTimeout):
			}
		}
	}
	return q.store.getJob(id)
}

func (q *Queue) serveStream(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.ParseUint(r.PathValue("id"), 10, 64)
	j, err := q.store.getJob(id)
	stream := r.PathValue("stream")
	switch {
	case errors.Is(err, errJobNotFound) || stream != runner.StdoutFile && stream != runner.StderrFile:
		http.NotFound(w, r)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		w.Header().Set("Content-Type", "application/octet-stream")
		// A job without a driver has no output file: respond with an empty body.
		name := filepath.Join(q.getJobDir(j.Tag), stream)
		if _, err := os.Stat(name); !errors.Is(err, fs.ErrNotExist) {
			http.ServeFile(w, r, name)
		}
	}
}

// handleListJobs returns all unfinished jobs and the most recent finished jobs, oldest first.
func (q *Queue) handleListJobs(r *http.Request) (any, error) {
	remainingFinished, err := strconv.Atoi(r.URL.Query().Get("ended"))
	if err != nil {
		remainingFinished = maxFinishedJobs
	}
	q.mu.Lock()
	oldestPendingID := uint64(math.MaxUint64)
	for id := range q.pending.jobs {
		oldestPendingID = min(oldestPendingID, id)
	}
	q.mu.Unlock()
	summaries := []api.JobSummary{}
	err = q.store.forEachJob(func(j job.Job) bool {
		if j.State.IsFinal() {
			remainingFinished--
		}
		if remainingFinished >= 0 || !j.State.IsFinal() {
			firstLine, _, _ := strings.Cut(j.Error, "\n")
			summaries = append(summaries, api.JobSummary{
				ID: j.ID, Name: j.GetDisplayName(), Kind: j.Kind(), Cluster: j.Cluster, User: j.User,
				State: j.State, Error: strings.TrimSuffix(firstLine, ":"), Accepted: j.AcceptedAt, Finished: j.FinishedAt,
			})
		}
		return remainingFinished > 0 || j.ID > oldestPendingID
	})
	slices.Reverse(summaries)
	return summaries, err
}

func (q *Queue) handleSubmitJob(r *http.Request) (any, error) {
	if r.ContentLength > api.MaxUploadBytes {
		return nil, newHTTPError(http.StatusRequestEntityTooLarge, "upload of %d bytes exceeds the limit of %s per job", r.ContentLength, config.Bytes(api.MaxUploadBytes))
	}
	// YARN converts tags to lower case.
	tag := "heddle-" + strings.ToLower(rand.Text())
	spec, err := readSubmission(r, filepath.Join(q.getJobDir(tag), runner.FilesDir))
	var j job.Job
	if err == nil {
		j, err = q.acceptJob(spec, tag)
	}
	if err != nil || j.Tag != tag {
		q.removeJobDir(tag)
	}
	return j, err
}

// readSubmission parses a JSON body, or a multipart form with one part named spec and files, which it saves in dir.
func readSubmission(r *http.Request, dir string) (spec job.Spec, err error) {
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "multipart/form-data" {
		err = decodeSpec(r.Body, &spec)
		spec.Files = nil
		return spec, err
	}
	parts, err := r.MultipartReader()
	var names []string
	hasSpec := false
	for err == nil {
		part, partErr := parts.NextPart()
		switch {
		case errors.Is(partErr, io.EOF):
			spec.Files = names
			return spec, syncDirs(dir, len(names) > 0)
		case partErr != nil:
			return spec, newHTTPError(http.StatusBadRequest, "reading the form: %v", partErr)
		case part.FormName() == "spec" && hasSpec:
			err = newHTTPError(http.StatusBadRequest, "the form has two parts named spec")
		case part.FormName() == "spec":
			hasSpec, err = true, decodeSpec(part, &spec)
		case !job.IsValidFileName(part.FileName()) || slices.Contains(names, part.FileName()) || len(names) == maxFiles:
			err = newHTTPError(http.StatusUnprocessableEntity,
				"file %q: a job may have at most %d files, with unique names of letters, digits, dots, dashes or underscores that Hadoop does not reserve", part.FileName(), maxFiles)
		default:
			names = append(names, part.FileName())
			err = saveFile(filepath.Join(dir, part.FileName()), part)
		}
	}
	return spec, err
}

func decodeSpec(reader io.Reader, spec *job.Spec) error {
	decoder := json.NewDecoder(http.MaxBytesReader(nil, io.NopCloser(reader), maxSpecBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(spec); err != nil {
		return newHTTPError(http.StatusBadRequest, "invalid job spec: expected at most %s of JSON: %v", config.Bytes(maxSpecBytes), err)
	}
	return nil
}

func saveFile(name string, reader io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o700)
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, reader); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("receiving %s (upload limit %s per job): %w", filepath.Base(name), config.Bytes(api.MaxUploadBytes), err)
	}
	return nil
}

// syncDirs fsyncs dir and two parent levels, so that the uploads' directory entries are as durable as the job record.
func syncDirs(dir string, hasFiles bool) error {
	for level := 0; hasFiles && level < 3; level, dir = level+1, filepath.Dir(dir) {
		file, err := os.Open(dir)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
