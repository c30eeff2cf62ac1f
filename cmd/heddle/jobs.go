package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"heddle/coordinator/api"
	"heddle/internal/config"
	"heddle/internal/job"
	"heddle/internal/pki"
	"heddle/internal/rest"
	"heddle/internal/table"
)

const defaultFinishedJobLimit = 20

func newSubmitterClient(c *cli.Context) (*api.Client, error) {
	d, err := loadDeployment(c)
	if err != nil {
		return nil, err
	}
	return api.NewClient(d, pki.Submitter, nil)
}

// isDeliveryUnknown reports whether a request failed after the connection was established, so the server may have processed it.
func isDeliveryUnknown(err error) bool {
	_, isURLError := errors.AsType[*url.Error](err)
	opErr, ok := errors.AsType[*net.OpError](err)
	return isURLError && (!ok || opErr.Op != "dial")
}

func newJobsCommand() *cli.Command {
	return &cli.Command{
		Name: "jobs", Usage: "list the queue's jobs, or show one", ArgsUsage: "[ID]",
		Description: "Example: heddle jobs\n         heddle jobs 42 --wait",
		Flags: []cli.Flag{
			newConfigFlag(), newJSONFlag(),
			&cli.BoolFlag{Name: "all", Usage: fmt.Sprintf("list every ended job that is remembered, not only the last %d", defaultFinishedJobLimit)},
			&cli.BoolFlag{Name: "wait", Usage: "wait for the job to end, print what its driver printed, and fail if it failed"},
			&cli.BoolFlag{Name: "log", Usage: "print the log of the job's driver"},
		},
		Action: func(c *cli.Context) error {
			if !c.Args().Present() && !c.Bool("wait") && !c.Bool("log") {
				return rest.StripHTTPStatus(withDeployment(listJobs)(c))
			}
			return withJob(printJob)(c)
		},
	}
}

func newKillCommand() *cli.Command {
	return &cli.Command{
		Name: "kill", Usage: "stop a job, and remove its unfinished output", ArgsUsage: "ID",
		Description: "Example: heddle kill 42", Flags: []cli.Flag{newConfigFlag(), newJSONFlag()},
		Action: withJob(func(c *cli.Context, client *api.Client, id uint64) error {
			if err := client.KillJob(c.Context, id); err != nil {
				return err
			}
			j, err := client.WaitForJob(c.Context, id)
			if err != nil {
				return err
			}
			if j.State != job.Killed {
				return fmt.Errorf("job %d reached state %s before it could be killed", id, j.State)
			}
			return printJobDetails(c, j)
		}),
	}
}

func withJob(action func(*cli.Context, *api.Client, uint64) error) cli.ActionFunc {
	return withArgument(func(c *cli.Context, text string) error {
		id, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return fmt.Errorf(`invalid job ID %q: "heddle jobs" lists the IDs`, text)
		}
		client, err := newSubmitterClient(c)
		if err != nil {
			return err
		}
		return rest.StripHTTPStatus(action(c, client, id))
	})
}

func listJobs(c *cli.Context, d *config.Deployment) error {
	client, err := api.NewClient(d, pki.Submitter, nil)
	if submitterErr := err; submitterErr != nil {
		if client, err = api.NewClient(d, pki.Operator, nil); err != nil {
			return errors.Join(submitterErr, err)
		}
	}
	finishedLimit := defaultFinishedJobLimit
	if c.Bool("all") {
		finishedLimit = math.MaxInt32
	}
	jobs, err := client.ListJobs(c.Context, finishedLimit)
	if err != nil {
		return err
	}
	return printResult(c, jobs, func(w io.Writer) error {
		t := table.New("id", "name", "kind", "cluster", "user", "state", "accepted", "time", "note")
		for _, j := range jobs {
			t.AddRow(j.ID, strings.ReplaceAll(j.Name, "\t", " "), j.Kind, j.Cluster, j.User, j.State, j.Accepted.Local().Format(time.DateTime), computeElapsed(j.Accepted, j.Finished), j.Error)
		}
		if len(jobs) == 0 {
			fmt.Fprintln(c.App.ErrWriter, "There are no jobs.")
		}
		return table.PrintTables(w, t)
	})
}

func computeElapsed(accepted, finished time.Time) time.Duration {
	return cmp.Or(finished, time.Now()).Sub(accepted).Round(time.Second)
}

func printJob(c *cli.Context, client *api.Client, id uint64) error {
	if c.Bool("wait") {
		return waitForJob(c, client, id)
	}
	j, err := client.GetJob(c.Context, id)
	switch {
	case err != nil:
		return err
	case c.Bool("log"):
		return client.CopyDriverOutput(c.Context, id, "stderr", c.App.Writer)
	default:
		return printJobDetails(c, j)
	}
}

func printJobDetails(c *cli.Context, j job.Job) error {
	text := fmt.Sprintf("Job %d, %s, of %s on %s: %s after %s\n", j.ID, j.GetDisplayName(), j.User, j.Cluster, j.State, computeElapsed(j.AcceptedAt, j.FinishedAt))
	if j.Output != "" {
		text += fmt.Sprintf("From %s to %s\n", strings.Join(j.Inputs, ", "), j.Output)
	}
	for _, app := range j.Applications {
		mode := "submitted by its driver"
		if app.Uber {
			mode = "run inside its master"
		} else if app.SubmittedViaREST {
			mode = fmt.Sprintf("%d maps", len(app.Maps))
		}
		text += fmt.Sprintf("%s: %s\n", app.ID, mode)
	}
	if j.Error != "" && j.Error != string(j.State) {
		text += j.Error + "\n"
	}
	return printMessage(c, j, "%s", text)
}

// waitForJob blocks until job id finishes, prints its driver's stdout, and returns an error unless the job succeeded.
func waitForJob(c *cli.Context, client *api.Client, id uint64) error {
	j, err := client.WaitForJob(c.Context, id)
	if err == nil {
		err = printResult(c, j, func(w io.Writer) error { return client.CopyDriverOutput(c.Context, id, "stdout", w) })
	}
	switch {
	case err != nil:
		return err
	case j.State != job.Succeeded:
		return fmt.Errorf("job %d did not succeed: %s", id, j.Error)
	}
	fmt.Fprintf(c.App.ErrWriter, "Job %d succeeded in %s.\n", id, computeElapsed(j.AcceptedAt, j.FinishedAt))
	return nil
}
