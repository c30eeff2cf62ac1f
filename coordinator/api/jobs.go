package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"heddle/internal/config"
	"heddle/internal/job"
	"heddle/internal/rest"
	"heddle/internal/wait"
)

const (
	// MaxUploadBytes limits the total size of one job's files.
	MaxUploadBytes = 2 << 30
	// UploadTimeout bounds one job submission.
	UploadTimeout = 10 * time.Minute
	// reconnectTimeout is how long WaitForJob retries while the coordinator is unreachable.
	reconnectTimeout = 5 * time.Minute
)

// JobSummary is one entry of the job list.
type JobSummary struct {
	ID       uint64    `json:"id"`
	Name     string    `json:"name"`
	Kind     string    `json:"kind"`
	Cluster  string    `json:"cluster"`
	User     string    `json:"user"`
	State    job.State `json:"state"`
	Error    string    `json:"error,omitempty"`
	Accepted time.Time `json:"accepted"`
	Finished time.Time `json:"finished,omitzero"`
}

// SubmitJob uploads spec and the local files, and returns once the coordinator has persisted the job.
func (c *Client) SubmitJob(ctx context.Context, spec job.Spec, files []string) (j job.Job, err error) {
	ctx, cancel := context.WithTimeout(ctx, UploadTimeout)
	defer cancel()
	specJSON, _ := json.Marshal(spec) // Marshaling a job.Spec cannot fail.
	if len(files) == 0 {
		err = c.api.SendStream(ctx, http.MethodPost, "/v1/jobs", nil, "application/json", bytes.NewReader(specJSON), &j)
		return j, err
	}
	var totalBytes int64
	for _, name := range files {
		info, err := os.Stat(name)
		if err != nil {
			return j, err
		}
		if totalBytes += info.Size(); !info.Mode().IsRegular() || totalBytes > MaxUploadBytes {
			return j, fmt.Errorf("%s: job files must be regular files with a total size of at most %s, got mode %s and a total of %d bytes", name, config.Bytes(MaxUploadBytes), info.Mode(), totalBytes)
		}
	}
	body, bodyWriter := io.Pipe()
	defer body.Close()
	form := multipart.NewWriter(bodyWriter)
	go func() { bodyWriter.CloseWithError(writeForm(form, specJSON, files)) }()
	err = c.api.SendStream(ctx, http.MethodPost, "/v1/jobs", nil, form.FormDataContentType(), body, &j)
	return j, err
}

func writeForm(form *multipart.Writer, specJSON []byte, files []string) error {
	if err := form.WriteField("spec", string(specJSON)); err != nil {
		return err
	}
	for _, name := range files {
		part, err := form.CreateFormFile("file", filepath.Base(name))
		if err != nil {
			return err
		}
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		_, err = io.Copy(part, file)
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return form.Close()
}

func formatJobPath(id uint64) string { return "/v1/jobs/" + strconv.FormatUint(id, 10) }

// ListJobs returns all unfinished jobs and up to maxFinished finished jobs, oldest first.
func (c *Client) ListJobs(ctx context.Context, maxFinished int) (summaries []JobSummary, err error) {
	err = c.api.Get(ctx, "/v1/jobs", url.Values{"ended": {strconv.Itoa(maxFinished)}}, &summaries)
	return summaries, err
}

// GetJob returns the job with the given id.
func (c *Client) GetJob(ctx context.Context, id uint64) (j job.Job, err error) {
	err = c.api.Get(ctx, formatJobPath(id), nil, &j)
	return j, err
}

// WaitForJob returns job id once it has finished. It retries across coordinator restarts.
func (c *Client) WaitForJob(ctx context.Context, id uint64) (j job.Job, err error) {
	for err == nil && (j.ID == 0 || !j.State.IsFinal()) {
		err = wait.Until(ctx, reconnectTimeout, time.Second, func(ctx context.Context) error {
			j = job.Job{}
			err := c.api.Get(ctx, formatJobPath(id), url.Values{"wait": {""}}, &j)
			if _, isStatusError := errors.AsType[*rest.StatusError](err); isStatusError {
				return wait.MarkPermanent(err)
			}
			return err
		})
	}
	return j, err
}

// KillJob requests termination and cleanup of job id, and returns immediately. Use WaitForJob to wait for completion.
func (c *Client) KillJob(ctx context.Context, id uint64) error {
	return c.api.Do(ctx, http.MethodPost, formatJobPath(id)+"/kill", nil, nil, nil)
}

// CopyDriverOutput copies the driver output of job id to w. stream is "stdout" or "stderr".
func (c *Client) CopyDriverOutput(ctx context.Context, id uint64, stream string, w io.Writer) error {
	return c.api.SendStream(ctx, http.MethodGet, formatJobPath(id)+"/"+stream, nil, "", nil, w)
}
