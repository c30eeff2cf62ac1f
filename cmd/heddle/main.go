// Command heddle increases the job throughput of Hadoop clusters.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/sirupsen/logrus"
	"github.com/urfave/cli/v2"
)

// version is set by the Makefile.
var version = "dev"

func newApp() *cli.App {
	log := logrus.New()
	log.SetFormatter(&logrus.TextFormatter{FullTimestamp: true, TimestampFormat: "2006-01-02 15:04:05.000"})
	app := &cli.App{
		Name: "heddle", Version: version, Usage: "get more jobs out of the machines that run Hadoop",
		Description: "Example: heddle bench run demo",
		Commands: append([]*cli.Command{
			newAgentCommand(log), newCoordinatorCommand(log), newStatusCommand(), newCertsCommand(), newDoctorCommand(),
			newSubmitCommand(), newJobsCommand(), newKillCommand(), newOffloadCommand(), newClusterCommand(),
			newTestbedCommand(), newBenchCommand(), newTaskCommand(),
		}, newCompletionCommands()...),
		Suggest: true,
	}
	for _, group := range app.Commands {
		if len(group.Subcommands) > 0 && group.Description == "" {
			_, example, _ := strings.Cut(group.Subcommands[0].Description, "Example: ")
			group.Description = "Example: " + example
		}
	}
	return app
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newApp().RunContext(ctx, os.Args)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "heddle:", err)
		os.Exit(1)
	}
}
