package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"heddle/coordinator/api"
	"heddle/coordinator/policy/fairshare"
	"heddle/coordinator/policy/profile"
	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/pki"
	"heddle/internal/table"
)

const maxPrintedDecisions = 12

func newStatusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "show where the cores are, and why",
		Description: "Example: heddle status --config /etc/heddle/heddle.yaml\nOn the testbed: heddle testbed exec heddle status",
		Flags: []cli.Flag{
			newConfigFlag(), newJSONFlag(),
			&cli.StringFlag{Name: "blocks", Usage: "show instead which VMs hold the blocks below this HDFS `PATH`"},
			&cli.BoolFlag{Name: "profiles", Usage: "show instead what a recent job of each application cost"},
		},
		Action: withDeployment(func(c *cli.Context, d *config.Deployment) error {
			client, err := api.NewClient(d, pki.Operator, nil)
			if err != nil {
				return err
			}
			if c.IsSet("blocks") {
				blocks, err := client.ListBlocks(c.Context, c.String("blocks"))
				if err != nil {
					return err
				}
				return printResult(c, blocks, func(w io.Writer) error { return printBlocks(w, blocks) })
			}
			if c.Bool("profiles") {
				profiles, err := client.GetProfiles(c.Context)
				if err != nil {
					return err
				}
				return printResult(c, profiles, func(w io.Writer) error { return printProfiles(w, profiles) })
			}
			status, err := client.GetStatus(c.Context)
			if err != nil {
				return fmt.Errorf("requesting status (check that the coordinator is running): %w", err)
			}
			return printResult(c, status, func(w io.Writer) error { return printStatus(w, status) })
		}),
	}
}

func printBlocks(w io.Writer, blocks map[string][]hdfs.Block) error {
	t := table.New("vm", "blocks", "size")
	for _, vm := range slices.Sorted(maps.Keys(blocks)) {
		var size config.Bytes
		for _, block := range blocks[vm] {
			size += config.Bytes(block.Length)
		}
		t.AddRow(vm, len(blocks[vm]), size)
	}
	return table.PrintTables(w, t)
}

func printProfiles(w io.Writer, profiles profile.Store) error {
	t := table.New("application", "runs", "input", "time", "vcpu time", "read")
	for _, name := range slices.Sorted(maps.Keys(profiles.Programs)) {
		p := profiles.Programs[name]
		cpu, disk := "unknown", "unknown"
		if p.CPUSeconds.N > 0 {
			cpu, disk = fmt.Sprintf("%.1f s", p.CPUSeconds.Mean()), config.Bytes(p.DiskBytes.Mean()).String()
		}
		t.AddRow(name, p.RunCount, config.Bytes(p.Seconds.X/max(p.Seconds.N, 1)), fmt.Sprintf("%.1f s", p.Seconds.Mean()), cpu, disk)
	}
	return table.PrintTables(w, t)
}

func buildClustersTable(status *fairshare.Status) *table.Table {
	t := table.New("cluster", "weight", "vcpus", "pool nodes", "discrimination", "limit")
	for _, c := range cmp.Or(status, new(fairshare.Status)).Clusters {
		limit := ""
		if c.Suspended {
			limit = "it has left"
		} else if c.MaxNodes != nil {
			limit = fmt.Sprint(*c.MaxNodes, " nodes")
		}
		t.AddRow(c.Name, fmt.Sprintf("%.2f", c.Weight), c.VCPUs, c.PoolNodeCount, fmt.Sprintf("%+.1f s", c.Discrimination), limit)
	}
	return t
}

// formatVMReason returns vm's abnormal state if it has one, or else the reason for its last resize.
func formatVMReason(vm api.VMStatus) string {
	switch {
	case vm.MembershipError != "":
		return vm.MembershipError
	case vm.Decommissioning:
		return "it is leaving"
	case vm.InPool && vm.Cluster == "":
		return "it is free"
	case !vm.Up:
		return "YARN lists no running NodeManager of this name"
	case vm.ResizeDisabledReason != "":
		return "its vcores are left unchanged: " + vm.ResizeDisabledReason
	}
	return vm.ChangeReason
}

func printStatus(w io.Writer, status api.Status) error {
	headline := status.DescribeActiveState()
	if status.FallbackReason != "" {
		headline = "leaving YARN to itself: " + status.FallbackReason
	}
	if status.DegradedReason != "" && status.FallbackReason == "" {
		headline += "\nSome hosts are left at base: " + status.DegradedReason
	}
	if status.DryRun {
		headline += "\nThis is a dry run: nothing is changed."
	}
	if status.Error != "" {
		headline += "\nLast error: " + status.Error
	}
	if o := status.Offload; o != nil {
		headline += fmt.Sprintf("\nOffload policy %s: %d jobs on the storage nodes, %d waiting; %s", o.Policy, o.OffloadedCount, o.WaitingCount,
			cmp.Or(o.Error, o.Sample.DescribeViolation(), "Swift is within its SLA"))
	}
	if f := status.Fairshare; f != nil {
		headline += strings.TrimSuffix(fmt.Sprintf("\nFairshare policy %s: %s", f.Policy, f.DrainError), ": ")
	}
	if status.HeldJobCount > 0 {
		headline += fmt.Sprintf("\n%d jobs are waiting for their turn in the queue", status.HeldJobCount)
	}
	if _, err := fmt.Fprintf(w, "Policy %s, %s\n\n", status.Policy, headline); err != nil {
		return err
	}
	hosts := table.New("host", "cores", "cpu", "memory", "energy")
	for _, host := range status.Hosts {
		energy := "unknown"
		if e := host.Energy; e != nil {
			energy = fmt.Sprintf("%.1f Wh (%s)", e.Joules/3600, e.Source)
		}
		hosts.AddRow(host.Name, host.Cores, formatOptional("%.0f%%", host.CPU, 100), formatOptional("%.0f%%", host.Memory, 100), energy)
	}
	vms := table.New("vm", "host", "cluster", "vcpus", "base", "in use", "advertised", "allocated", "idle masters", "why")
	for _, vm := range status.VMs {
		vms.AddRow(vm.Name, vm.Host, vm.Cluster, vm.VCPUs, vm.Base.VCores, formatOptional("%.1f", vm.CPUUsage, 1), vm.Size.VCores, vm.Used.VCores, vm.IdleAMCount, formatVMReason(vm))
	}
	waiting := table.New("waiting", "cluster", "containers", "for", "data on")
	for _, app := range status.PendingApps {
		var locations []string
		for _, vm := range slices.Sorted(maps.Keys(app.LocalCountByVM)) {
			locations = append(locations, fmt.Sprintf("%s:%d", vm, app.LocalCountByVM[vm]))
		}
		count := fmt.Sprint(app.ContainerCount)
		if app.IsAM {
			count = "master"
		}
		waiting.AddRow(app.App, app.Cluster, count, fmt.Sprintf("%.0fs", app.WaitSeconds), strings.Join(locations, " "))
	}
	decisions := table.New("time", "decision", "why")
	for _, d := range status.Decisions[max(0, len(status.Decisions)-maxPrintedDecisions):] {
		decisions.AddRow(d.Time.Local().Format(time.TimeOnly), d.Message, d.Reason)
	}
	return table.PrintTables(w, hosts, buildClustersTable(status.Fairshare), vms, waiting, decisions)
}

func formatOptional(format string, value *float64, scale float64) string {
	if value == nil {
		return "unknown"
	}
	return fmt.Sprintf(format, *value*scale)
}
