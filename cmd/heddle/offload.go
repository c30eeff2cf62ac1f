package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"path"

	"github.com/urfave/cli/v2"

	"heddle/coordinator/offloadmodel"
	"heddle/coordinator/swiftmonitor"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/mirror"
	"heddle/internal/swift"
)

func newOffloadCommand() *cli.Command {
	return &cli.Command{
		Name: "offload", Usage: "prepare for running jobs on Swift's storage nodes",
		Subcommands: []*cli.Command{{
			Name: "copy", Usage: "copy an HDFS directory to Swift, so that jobs that read it can run on the storage nodes", ArgsUsage: "DIR",
			Description: "Run it again after the directory has changed.\n\nExample: heddle offload copy --config /etc/heddle/heddle.yaml /logs",
			Flags:       []cli.Flag{newConfigFlag(), newUserFlag(), newJSONFlag()}, Action: withArgument(copyToSwift),
		}, {
			Name: "train", Usage: "fit the model of the mplex policy to the coordinator's samples", ArgsUsage: "SAMPLES...",
			Description: "Example: heddle offload train --out model.json /var/lib/heddle/coordinator/" + swiftmonitor.SamplesFile,
			Flags:       []cli.Flag{&cli.StringFlag{Name: "out", Usage: "a new `FILE` for the model (required)"}, newJSONFlag()},
			Action: func(c *cli.Context) error {
				samplePaths, err := parseArguments(c, 0, math.MaxInt)
				if err != nil {
					return err
				}
				if len(samplePaths) == 0 || c.String("out") == "" {
					return errors.New("usage: heddle offload train --out FILE SAMPLES")
				}
				model, err := offloadmodel.TrainModel(samplePaths, c.String("out"))
				if err != nil {
					return err
				}
				return printResult(c, model, func(w io.Writer) error { return offloadmodel.PrintModel(w, model) })
			},
		}},
	}
}

func copyToSwift(c *cli.Context, dir string) error {
	d, err := loadDeployment(c)
	if err != nil {
		return err
	}
	if d.Offload == nil {
		return fmt.Errorf("%s has no offload section", c.String("config"))
	}
	credentials, err := swiftmonitor.LoadCredentials(d.Offload)
	if err != nil {
		return err
	}
	client, err := swift.Connect(c.Context, credentials, mirror.Timeout)
	if err != nil {
		return err
	}
	defer client.Close()
	user := getHadoopUser(c)
	files, err := hdfs.NewClient(d.GetStorageCluster(), nil).WithUser(user).OpenFileSystem()
	if err != nil {
		return err
	}
	defer files.Close()
	if !path.IsAbs(dir) {
		dir = path.Join("/user", user, dir)
	}
	result, err := mirror.Mirror{Swift: client, Container: d.Offload.Container}.SyncDirectory(c.Context, files, path.Clean(dir))
	if err != nil {
		return err
	}
	return printMessage(c, result, "Copied %s to %s (files: %d, already there: %d, old copies removed: %d)\n",
		config.Bytes(result.Bytes), d.Offload.Container, result.Copied, result.Current, result.Removed)
}
