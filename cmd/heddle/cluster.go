package main

import (
	"github.com/urfave/cli/v2"

	"heddle/internal/model"
)

func newClusterCommand() *cli.Command {
	newQuotaCommand := func(name, usage, example string, suspended bool, flags ...cli.Flag) *cli.Command {
		return &cli.Command{
			Name: name, Usage: usage, ArgsUsage: "CLUSTER", Description: "Example: heddle cluster " + name + " " + example,
			Flags: append(flags, newConfigFlag(), newJSONFlag()), HideHelpCommand: true,
			Action: withArgument(func(c *cli.Context, cluster string) error { return setPoolQuota(c, cluster, suspended) }),
		}
	}
	return &cli.Command{
		Name: "cluster", Usage: "have a cluster arrive in the sharing of machines, or leave it",
		Subcommands: []*cli.Command{
			newQuotaCommand("arrive", "give a cluster its fair share, or change its limit", "--max-nodes 4 b", false,
				&cli.IntFlag{Name: "max-nodes", Usage: "the most nodes that it may hold from the pool", DefaultText: "no limit"}),
			newQuotaCommand("leave", "take a cluster's share away, and drain its nodes from the pool", "b", true),
		},
	}
}

func setPoolQuota(c *cli.Context, name string, suspended bool) error {
	client, err := newSubmitterClient(c)
	if err != nil {
		return err
	}
	quota := model.PoolQuota{Suspended: suspended}
	if c.IsSet("max-nodes") {
		quota.MaxNodes = new(c.Int("max-nodes"))
	}
	if err := client.SetPoolQuota(c.Context, name, quota); err != nil {
		return err
	}
	return printMessage(c, quota, "Done. Nodes move in the background, and \"heddle status\" shows them.\n")
}
