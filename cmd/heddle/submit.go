package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"heddle/bench/workload"
	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/job"
	"heddle/internal/rest"
	"heddle/internal/textfile"
)

const maxScriptBytes = 1 << 20

// repeatedFlag is a flag value that may be set many times. Unlike cli.StringSlice, it preserves commas and spaces.
type repeatedFlag []string

func (l *repeatedFlag) String() string { return strings.Join(*l, " ") }

func (l *repeatedFlag) Set(value string) error {
	*l = append(*l, value)
	return nil
}

func newRepeatedFlag(name, usage string) cli.Flag {
	return &cli.GenericFlag{Name: name, Usage: usage, Value: new(repeatedFlag)}
}

func getFlagValues(c *cli.Context, name string) []string {
	if values, ok := c.Generic(name).(*repeatedFlag); ok {
		return *values
	}
	return nil
}

func parseKeyValueFlag(c *cli.Context, name string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, pair := range getFlagValues(c, name) {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, fmt.Errorf("-%s %q must be NAME=VALUE", name, pair)
		}
		pairs[key] = value
	}
	return pairs, nil
}

// A specParser populates a job.Spec from the command line, and returns the files to upload in addition to --file.
type specParser func(*cli.Context, *job.Spec) (files []string, err error)

func newSubmitCommand() *cli.Command {
	newSubcommand := func(name, usage, arguments, example string, parseSpec specParser, flags ...cli.Flag) *cli.Command {
		return &cli.Command{
			Name: name, Usage: usage, ArgsUsage: arguments, Description: "Example: heddle submit " + name + " " + example, HideHelpCommand: true,
			Flags: append(flags, newConfigFlag(), newJSONFlag(), newUserFlag(),
				&cli.BoolFlag{Name: "wait", Usage: "wait for the job to end, and fail if it does"},
				&cli.StringFlag{Name: "name", Usage: "the job's `NAME`"},
				&cli.StringFlag{Name: "cluster", Usage: "the cluster's `NAME`", EnvVars: []string{"HEDDLE_CLUSTER"}, DefaultText: "the only one"},
				&cli.StringFlag{Name: "application", Usage: "share a profile with the jobs of this `NAME`", DefaultText: "those that run the same program"},
				&cli.StringFlag{Name: "tenant", Usage: "take turns with other tenants as `NAME`, under fair or capacity ordering", DefaultText: "the user"},
				&cli.BoolFlag{Name: "urgent", Usage: "go first, under an ordering or colocate policy"},
				&cli.StringFlag{Name: "key", Usage: "a `TEXT` that makes submitting the same job again harmless"},
				newRepeatedFlag("D", "a Hadoop property, as `NAME=VALUE`; may be repeated")),
			Action: func(c *cli.Context) error { return submitJob(c, parseSpec) },
		}
	}
	inputFlag := newRepeatedFlag("input", "an HDFS file, directory or `PATTERN`; may be repeated")
	outputFlag := &cli.StringFlag{Name: "output", Usage: "the `DIR` to make, which must not exist"}
	fileFlag := newRepeatedFlag("file", "a local `FILE` to put in the job's working directory; may be repeated")
	return &cli.Command{
		Name: "submit", Usage: "put a job in the coordinator's queue",
		Subcommands: []*cli.Command{
			newSubcommand("jar", "run a jar's driver, as hadoop jar does", "JAR [ARGUMENT...]",
				"--wait puma.jar invertedindex -r 4 /books /index", parseJarSpec, fileFlag),
			newSubcommand("streaming", "run a Hadoop Streaming job", " ",
				"--input /logs --output /counts --file count.py --mapper count.py --reducer 'uniq -c'", parseStreamingSpec, inputFlag, outputFlag, fileFlag,
				&cli.StringFlag{Name: "mapper", Usage: "the map `COMMAND`, which no shell reads"},
				&cli.StringFlag{Name: "combiner", Usage: "the combine `COMMAND`"},
				&cli.StringFlag{Name: "reducer", Usage: "the reduce `COMMAND`, or NONE"},
				&cli.IntFlag{Name: "reduces", Aliases: []string{"numReduceTasks"}, Usage: "the number of reduces", DefaultText: "the cluster's"},
				&cli.StringFlag{Name: "pack", Usage: "let one map read up to `SIZE` from several splits; for quick mappers that treat each line alone"}),
			newSubcommand("hive", "run a HiveQL script", "SCRIPT", "--wait --hivevar day=2027-01-02 report.hql", parseHiveSpec, fileFlag,
				newRepeatedFlag("hivevar", "a variable of the script, as `NAME=VALUE`; may be repeated")),
			newSubcommand("benchmark", "run a built-in benchmark: "+strings.Join(workload.ListKindNames(), ", "), "NAME",
				"wordcount --input /books --output /counts --wait", parseBenchmarkSpec, inputFlag, outputFlag,
				newRepeatedFlag("arg", "an `ARGUMENT` of the benchmark; may be repeated")),
		},
	}
}

func parseJarSpec(c *cli.Context, spec *job.Spec) ([]string, error) {
	if !c.Args().Present() {
		return nil, errors.New("usage: heddle submit jar [options] JAR [ARGUMENT...]")
	}
	spec.Jar = &job.Jar{File: filepath.Base(c.Args().First()), Args: c.Args().Tail()}
	return []string{c.Args().First()}, nil
}

func parseStreamingSpec(c *cli.Context, spec *job.Spec) ([]string, error) {
	spec.Streaming = &job.Streaming{Mapper: c.String("mapper"), Combiner: c.String("combiner"), Reducer: c.String("reducer")}
	if c.IsSet("reduces") {
		spec.Properties["mapreduce.job.reduces"] = fmt.Sprint(c.Int("reduces"))
	}
	if c.IsSet("pack") {
		spec.Properties[mapreduce.CombinedSplitSizeProperty] = c.String("pack")
	}
	return nil, rejectArguments(c)
}

func parseHiveSpec(c *cli.Context, spec *job.Spec) ([]string, error) {
	name, err := parseSingleArgument(c)
	if err != nil {
		return nil, err
	}
	script, err := textfile.ReadFile(name, maxScriptBytes)
	if err != nil {
		return nil, err
	}
	// JSON encoding would silently replace invalid UTF-8.
	text := string(script)
	if text != strings.ToValidUTF8(text, "") || strings.Contains(text, "\x00") {
		return nil, fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", name)
	}
	spec.Name, spec.Hive = filepath.Base(name), &job.Hive{Script: text}
	spec.Hive.Variables, err = parseKeyValueFlag(c, "hivevar")
	return nil, err
}

func parseBenchmarkSpec(c *cli.Context, spec *job.Spec) ([]string, error) {
	name, err := parseSingleArgument(c)
	spec.Benchmark = &job.Benchmark{Name: name, Args: getFlagValues(c, "arg")}
	return nil, err
}

func submitJob(c *cli.Context, parseSpec specParser) error {
	spec := job.Spec{Properties: map[string]string{}}
	files, err := parseSpec(c, &spec)
	if err != nil {
		return err
	}
	properties, err := parseKeyValueFlag(c, "D")
	if err != nil {
		return err
	}
	spec.Properties = mapreduce.Properties(properties).WithOverrides(spec.Properties)
	spec.Name, spec.Cluster, spec.User = cmp.Or(c.String("name"), spec.Name), c.String("cluster"), getHadoopUser(c)
	spec.IdempotencyKey, spec.Inputs, spec.Output = cmp.Or(c.String("key"), rand.Text()), getFlagValues(c, "input"), c.String("output")
	spec.Application, spec.Tenant, spec.Urgent = c.String("application"), c.String("tenant"), c.Bool("urgent")
	client, err := newSubmitterClient(c)
	if err != nil {
		return err
	}
	j, err := client.SubmitJob(c.Context, spec, append(files, getFlagValues(c, "file")...))
	if isDeliveryUnknown(err) {
		return fmt.Errorf("%w\nThe job may have been accepted: submit it again with --key %s, which makes the retry idempotent", err, spec.IdempotencyKey)
	}
	if err != nil {
		return rest.StripHTTPStatus(err)
	}
	if c.Bool("wait") {
		fmt.Fprintf(c.App.ErrWriter, "Job %d is accepted. It goes on if you stop waiting.\n", j.ID)
		return waitForJob(c, client, j.ID)
	}
	return printMessage(c, j, "%d\n", j.ID)
}
