package main

import (
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/sirupsen/logrus"
	"github.com/urfave/cli/v2"

	"heddle/agent"
	"heddle/agent/isolation"
	"heddle/agent/vcpu"
	"heddle/bench/workload"
	"heddle/coordinator"
	"heddle/coordinator/policy"
	"heddle/internal/config"
	"heddle/internal/linux/cgroup"
	"heddle/internal/pki"
)

func loadDeployment(c *cli.Context) (*config.Deployment, error) {
	if c.String("config") == "" {
		return nil, errors.New("deployment file is not set: use --config or HEDDLE_CONFIG")
	}
	return config.LoadDeployment(c.String("config"), policy.ListNames())
}

// withDeployment returns an action that loads the --config file, then calls action.
func withDeployment(action func(*cli.Context, *config.Deployment) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := rejectArguments(c); err != nil {
			return err
		}
		d, err := loadDeployment(c)
		if err != nil {
			return err
		}
		return action(c, d)
	}
}

// openListener must precede any state change, so that a duplicate daemon fails without side effects.
func openListener(c *cli.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(c.Context, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: stop the daemon that is already there (bound to the listen address), or correct the address in %s", err, c.String("config"))
	}
	return listener, nil
}

func newCoordinatorCommand(log logrus.FieldLogger) *cli.Command {
	return &cli.Command{
		Name: "coordinator", Usage: "run the daemon that steers YARN and moves vCPUs",
		Description: "Example: heddle coordinator --config /etc/heddle/heddle.yaml",
		Flags: []cli.Flag{
			newConfigFlag(), &cli.BoolFlag{Name: "dry-run", Usage: "log each decision, change nothing in VMs or YARN, and take no jobs"},
		},
		Action: withDeployment(func(c *cli.Context, d *config.Deployment) error {
			listener, err := openListener(c, d.Coordinator)
			if err != nil {
				return err
			}
			daemon, err := coordinator.New(d, workload.BuildSteps, c.Bool("dry-run"), log)
			if err != nil {
				return err
			}
			return daemon.Run(c.Context, listener)
		}),
	}
}

func newCertsCommand() *cli.Command {
	return &cli.Command{
		Name: "certs", Usage: "make the certificates that a deployment lacks",
		Description: "Example: heddle certs --config /etc/heddle/heddle.yaml",
		Flags:       []cli.Flag{newConfigFlag()},
		Action: withDeployment(func(c *cli.Context, d *config.Deployment) error {
			if err := pki.IssueCertificates(d.Certificates, d.ListAgentNames()); err != nil {
				return err
			}
			_, err := fmt.Fprintf(c.App.Writer, "Certificates are in %s. Give each machine ca.pem and its own file; keep ca-key.pem here.\n", d.Certificates)
			return err
		}),
	}
}

func newAgentCommand(log logrus.FieldLogger) *cli.Command {
	hostname, _ := os.Hostname() // On error, the user must set --host.
	return &cli.Command{
		Name: "agent", Usage: "run the daemon of one physical host or storage node",
		Description: "Example: heddle agent --config /etc/heddle/heddle.yaml",
		Flags: []cli.Flag{
			newConfigFlag(), &cli.StringFlag{Name: "host", Usage: "this host's `NAME` in the file", Value: hostname, EnvVars: []string{"HEDDLE_HOST"}},
			&cli.BoolFlag{Name: "dry-run", Usage: "log each change, and make none to VMs or YARN"},
		},
		Action: withDeployment(func(c *cli.Context, d *config.Deployment) error {
			for _, node := range d.StorageNodes() {
				if node.Name == c.String("host") {
					return runIsolationAgent(c, d, node, log)
				}
			}
			host, ok := d.FindHost(c.String("host"))
			if !ok {
				return fmt.Errorf("%s lists no host %q: set --host to this host's name", c.String("config"), c.String("host"))
			}
			listener, err := openListener(c, host.Agent)
			if err != nil {
				return err
			}
			return agent.New(d, host, vcpu.New(host), c.Bool("dry-run"), log).Run(c.Context, listener)
		}),
	}
}

func runIsolationAgent(c *cli.Context, d *config.Deployment, node config.StorageNode, log logrus.FieldLogger) error {
	if d.Offload.Policy != config.PolicyHeddle {
		return fmt.Errorf("storage node %s does not use an agent under offload policy %s", node.Name, d.Offload.Policy)
	}
	credentials, err := pki.LoadTLSConfig(d.Certificates, pki.NewAgentIdentity(node.Name))
	if err != nil {
		return err
	}
	listener, err := openListener(c, node.Agent)
	if err != nil {
		return err
	}
	daemon := isolation.Agent{Group: cgroup.NewGroup(cgroup.Mount, node.Cgroup), Recon: node.Recon, DryRun: c.Bool("dry-run"), Log: log}
	return daemon.Run(c.Context, listener, credentials)
}
