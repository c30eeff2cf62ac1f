package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"heddle/bench/backend/testbed"
	"heddle/bench/experiment"
	"heddle/coordinator/policy"
	"heddle/internal/config"
	"heddle/internal/table"
)

func newTestbedCommand() *cli.Command {
	defaults := experiment.DefaultLayout()
	return &cli.Command{
		Name: "testbed", Usage: "run real Hadoop clusters and Swift on this machine (needs root)",
		Subcommands: []*cli.Command{{
			Name: "up", Usage: "start Hadoop, the agents and the coordinator",
			Description: "Example: heddle testbed up --clusters 2 --link 20Mbit",
			Flags: []cli.Flag{
				newTestbedFlag(), newJSONFlag(),
				&cli.IntFlag{Name: "hosts", Value: defaults.HostCount, Usage: "number of hosts"},
				&cli.IntFlag{Name: "vms-per-host", Value: defaults.VMsPerHost, Usage: "VMs on each host"},
				&cli.IntFlag{Name: "clusters", Value: defaults.ClusterCount, Usage: "number of Hadoop clusters, named a, b, ..."},
				&cli.IntFlag{Name: "vcpus", Value: defaults.VCPUs, Usage: "base vCPUs of each VM"},
				&cli.Float64Flag{Name: "vcpu-share", Value: defaults.VCPUShare, Usage: "the part of a real core that one vCPU gets"},
				&cli.StringFlag{Name: "link", Usage: "each host's uplink `RATE`, such as 20Mbit", DefaultText: "unshaped"},
				&cli.StringFlag{Name: "policy", Value: config.PolicyHeddle, Usage: "the locality policy: heddle, drr-sync, drr-queue, off, or none for no coordinator"},
				&cli.IntFlag{Name: "pool", Usage: "how many of each host's VMs go to whichever cluster needs them"},
				&cli.StringFlag{Name: "fairshare", Usage: "share machines between clusters under this `POLICY`"},
				&cli.StringFlag{Name: "colocate", Usage: "choose the jobs that share a host under this `POLICY`"},
				&cli.StringFlag{Name: "ordering", Usage: "order the queue under this `POLICY`"},
				&cli.BoolFlag{Name: "standbys", Usage: "give each cluster a second NameNode and ResourceManager"},
				&cli.BoolFlag{Name: "hive", Usage: "also install Apache Hive"},
				&cli.BoolFlag{Name: "spark", Usage: "also install Apache Spark"},
				&cli.StringSliceFlag{Name: "queue", Usage: "add a YARN queue of this `NAME`; queues have equal shares", DefaultText: "one, named default"},
				&cli.BoolFlag{Name: "swift", Usage: "also start OpenStack Swift"},
				&cli.IntFlag{Name: "swift-nodes", Value: 3, Usage: "Swift's storage nodes"},
				&cli.StringFlag{Name: "offload", Usage: "with Swift, run YARN on its nodes too, under this `POLICY`: heddle or static"},
				&cli.BoolFlag{Name: "keystone", Usage: "with Swift, also start Keystone"},
				&cli.BoolFlag{Name: "no-hadoop", Usage: "with Swift, start nothing else"},
			},
			Before: rejectArguments, Action: startTestbed,
		}, {
			Name: "status", Usage: "list the daemons and their logs", Description: "Example: heddle testbed status",
			Flags: []cli.Flag{newTestbedFlag(), newJSONFlag()}, Before: rejectArguments, Action: withTestbed(printTestbedStatus),
		}, {
			Name: "exec", Usage: "run a command inside the testbed", ArgsUsage: "COMMAND...",
			Description: "Example: heddle testbed exec hadoop jar hadoop-mapreduce-examples.jar pi 4 1000",
			Flags: []cli.Flag{
				newTestbedFlag(),
				&cli.StringFlag{Name: "node", Usage: "the VM, host, master or Swift node to run on", DefaultText: "the control node"},
				&cli.StringFlag{Name: "cluster", Value: "a", Usage: "the cluster that Hadoop's commands talk to"},
			},
			HideHelpCommand: true, Action: withTestbed(execInTestbed),
		}, {
			Name: "down", Usage: "stop the testbed and remove all it made, the data in HDFS and Swift included", Description: "Example: heddle testbed down",
			Flags: []cli.Flag{newTestbedFlag()}, Before: rejectArguments,
			Action: func(c *cli.Context) error { return testbed.Destroy(c.String("testbed"), newProgressLogger()) },
		}, {
			Name: "setup", Usage: "install the Debian or Ubuntu packages that the testbed lacks", Description: "Example: heddle testbed setup",
			Before: rejectArguments, Action: func(c *cli.Context) error { return testbed.InstallPackages(c.Context, c.App.ErrWriter) },
		}, {
			Name: "export", Usage: "write the testbed's Hadoop to a new directory, to install on other machines", ArgsUsage: "DIR",
			Description: "It needs Maven, and not root.\n\nExample: heddle testbed export hadoop",
			Action: withArgument(func(c *cli.Context, dir string) error {
				return testbed.ExportHadoop(c.Context, dir, newProgressLogger())
			}),
		}},
	}
}

func withTestbed(action func(*cli.Context, *testbed.Testbed) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		t, err := testbed.Open(c.Context, c.String("testbed"), newProgressLogger())
		if err != nil {
			return err
		}
		return action(c, t)
	}
}

func startTestbed(c *cli.Context) (err error) {
	layout := experiment.Layout{
		HostCount: c.Int("hosts"), VMsPerHost: c.Int("vms-per-host"), ClusterCount: c.Int("clusters"), PoolVMsPerHost: c.Int("pool"),
		VCPUs: c.Int("vcpus"), VCPUShare: c.Float64("vcpu-share"), Keystone: c.Bool("keystone"), StorageYARN: c.IsSet("offload"), Standbys: c.Bool("standbys"),
		Spark: c.Bool("spark"), Queues: c.StringSlice("queue"),
	}
	if c.Bool("swift") {
		layout.StorageNodeCount = c.Int("swift-nodes")
	}
	if layout.StorageNodeCount == 0 && (c.IsSet("swift-nodes") || layout.Keystone || layout.StorageYARN || c.Bool("no-hadoop")) {
		return fmt.Errorf("--swift-nodes, --offload, --keystone and --no-hadoop require --swift with at least 3 nodes, got --swift=%t and --swift-nodes=%d", c.Bool("swift"), c.Int("swift-nodes"))
	}
	if c.IsSet("link") {
		if layout.LinkRate, err = config.ParseRate(c.String("link")); err != nil {
			return err
		}
	}
	var setup experiment.Setup
	if c.String("policy") != "none" {
		setup.Locality.Policy = c.String("policy")
	}
	setup.Offload.Policy = c.String("offload")
	setup.Fairshare.Policy, setup.Colocate.Policy, setup.Ordering.Policy = c.String("fairshare"), c.String("colocate"), c.String("ordering")
	var validationErrors config.ValidationErrors
	setup.ValidatePolicies(&validationErrors, "", policy.ListNames())
	validationErrors.RequireTrue(!setup.NeedsJobProfiles() || setup.Locality.Policy != "", "--fairshare, --colocate and --ordering need a coordinator")
	validationErrors.RequireTrue(!layout.StorageYARN || slices.Contains([]string{config.PolicyHeddle, config.PolicyStatic}, setup.Offload.Policy), "--offload: must be heddle or static")
	validationErrors.RequireTrue(!layout.StorageYARN || setup.Locality.Policy != "" && !c.Bool("no-hadoop"), "--offload: needs Hadoop and a coordinator")
	validationErrors.RequireTrue(!layout.Spark || !c.Bool("no-hadoop"), "--spark: cannot be used with --no-hadoop")
	layout.Validate(&validationErrors)
	setup.Locality.ValidateSettings(&validationErrors, "testbed", policy.ListNames())
	program, err := os.Executable()
	if err = errors.Join(err, validationErrors.Err("options")); err != nil {
		return err
	}
	if c.Bool("no-hadoop") {
		layout = layout.WithoutHadoop()
	}
	t, err := testbed.Start(c.Context, c.String("testbed"), layout, program, newProgressLogger())
	if err != nil {
		return err
	}
	if layout.HasHadoop() {
		err = t.ApplySetup(c.Context, setup)
	}
	if err == nil && c.Bool("hive") {
		err = t.InstallHive(c.Context)
	}
	if err == nil {
		err = t.Detach(c.Context)
	}
	if err != nil {
		return errors.Join(err, t.Destroy())
	}
	return printTestbedStatus(c, t)
}

func printTestbedStatus(c *cli.Context, t *testbed.Testbed) error {
	processes, err := t.ListProcesses()
	if err != nil {
		return err
	}
	err = printResult(c, processes, func(w io.Writer) error {
		daemons := table.New("daemon", "node", "state", "log")
		for _, p := range processes {
			daemons.AddRow(p.Role, p.Node, map[bool]string{true: "running", false: "stopped"}[p.Running], p.Log)
		}
		return table.PrintTables(w, daemons)
	})
	return errors.Join(err, t.CheckHealth())
}

// execInTestbed replaces this process with the command, so that signals and the exit status need no forwarding.
func execInTestbed(c *cli.Context, t *testbed.Testbed) error {
	if !c.Args().Present() {
		return errors.New("usage: heddle testbed exec [options] COMMAND [ARGUMENT...]")
	}
	command, err := t.BuildUserCommand(c.Context, c.String("node"), c.String("cluster"), c.Args().Slice()...)
	if err != nil {
		return err
	}
	return syscall.Exec(command.Path, command.Args, command.Env)
}
