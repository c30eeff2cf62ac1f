package main

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"go.yaml.in/yaml/v3"

	"heddle/bench"
	"heddle/bench/workload"
	"heddle/bench/workload/task"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
)

// newTaskCommand returns the command that benchmark jobs run as their Hadoop Streaming mapper and reducer.
func newTaskCommand() *cli.Command {
	return &cli.Command{
		Name: "task", ArgsUsage: "PROGRAM map|reduce [ARGUMENT...]", Hidden: true,
		Action: func(c *cli.Context) error { return task.Run(c.Args().Slice(), c.App.Reader, c.App.Writer) },
	}
}

func newGenerateCommand() *cli.Command {
	kinds := strings.Join(workload.ListKindNames(), ", ")
	flags := []cli.Flag{
		&cli.StringFlag{Name: "size", Usage: "how much to write, as a `SIZE` like 1GiB"},
		&cli.StringFlag{Name: "block", Value: "128MiB", Usage: "the largest file, which is one block and one map's input, as a `SIZE`"},
		&cli.Float64Flag{Name: "skew", Usage: "how uneven the keys are, from 0 to 3"},
		&cli.Uint64Flag{Name: "seed", Value: 1, Usage: "draw the data from this seed"},
		&cli.IntFlag{Name: "replicas", Usage: "copies of each block", DefaultText: "the cluster's"},
		&cli.StringFlag{Name: "cluster", Usage: "the cluster's `NAME`", EnvVars: []string{"HEDDLE_CLUSTER"}, DefaultText: "the only one"},
		newConfigFlag(), newUserFlag(), newJSONFlag(),
	}
	return &cli.Command{
		Name: "generate", Usage: "write a benchmark's input to a new HDFS directory", ArgsUsage: "KIND HDFS_DIR",
		Description: "Example: heddle bench generate wordcount /data/text --size 1GiB --config heddle.yaml\n\nKinds: " + kinds,
		Flags:       flags, Action: generateInput,
	}
}

func generateInput(c *cli.Context) error {
	arguments, err := parseArguments(c, 2, 2)
	if err != nil {
		return err
	}
	kind, dir := arguments[0], arguments[1]
	request := workload.InputSpec{Kind: kind, Skew: c.Float64("skew"), Seed: c.Uint64("seed")}
	if err := errors.Join(parseSizeFlag(c, "size", &request.Size), parseSizeFlag(c, "block", &request.Block)); err != nil {
		return err
	}
	files, err := request.GenerateFiles()
	switch {
	case err != nil:
		return err
	case !path.IsAbs(dir):
		return fmt.Errorf("directory %q must be an absolute HDFS path, such as /data/text", dir)
	case c.IsSet("replicas") && (c.Int("replicas") < 1 || c.Int("replicas") > 512):
		return fmt.Errorf("--replicas must be from 1 to 512, got %d", c.Int("replicas"))
	}
	cluster, err := selectTargetCluster(c)
	if err != nil {
		return err
	}
	dir = path.Clean(dir)
	size, err := bench.GenerateInput(c.Context, hdfs.NewClient(cluster, nil), dir, files, c.Int("replicas"), newProgressLogger())
	if err != nil {
		return fmt.Errorf("cluster %s, as user %s: %w", cluster.Name, cluster.User, err)
	}
	result := map[string]any{"directory": dir, "files": len(files), "bytes": size}
	return printMessage(c, result, "Wrote %s to %s (files: %d)\n", size, dir, len(files))
}

// parseSizeFlag parses the named flag into size, with the same syntax as a YAML size value.
func parseSizeFlag(c *cli.Context, name string, size *config.Bytes) error {
	if size.UnmarshalYAML(&yaml.Node{Value: c.String(name)}) != nil {
		return fmt.Errorf("--%s: expected a size such as 512MiB or 1.5GiB, got %.80q", name, c.String(name))
	}
	return nil
}

// selectTargetCluster returns the cluster named by --cluster, with User set to the owner of the generated files.
func selectTargetCluster(c *cli.Context) (cluster config.Cluster, err error) {
	deployment, err := loadDeployment(c)
	if err != nil {
		return cluster, err
	}
	var names []string
	for _, candidate := range deployment.Clusters {
		names = append(names, candidate.Name)
	}
	index := slices.Index(names, c.String("cluster"))
	if c.String("cluster") == "" && len(names) == 1 {
		index = 0
	}
	if index < 0 {
		return cluster, fmt.Errorf("--cluster must be one of %s, got %.80q", strings.Join(names, ", "), c.String("cluster"))
	}
	cluster = deployment.Clusters[index]
	cluster.User = getHadoopUser(c)
	return cluster, nil
}
