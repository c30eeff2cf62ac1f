package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"heddle/doctor"
	"heddle/internal/config"
)

func newDoctorCommand() *cli.Command {
	return &cli.Command{
		Name: "doctor", Usage: "check a deployment, and print the fix for each finding",
		Description: "It changes nothing, and fails only on a problem, not on a warning.\nExample: heddle doctor --config /etc/heddle/heddle.yaml",
		Flags:       []cli.Flag{newConfigFlag(), newJSONFlag()},
		Action: withDeployment(func(c *cli.Context, d *config.Deployment) error {
			findings := doctor.CheckDeployment(c.Context, d)
			if err := c.Err(); err != nil {
				return err
			}
			var text strings.Builder
			problemCount := 0
			for _, f := range findings {
				fmt.Fprintf(&text, "%-10s %s: %s\n", f.Level, f.Subject, f.What)
				if f.Fix != "" {
					fmt.Fprintf(&text, "%10s fix: %s\n", "", f.Fix)
				}
				if f.Level == doctor.Problem {
					problemCount++
				}
			}
			err := printMessage(c, findings, "%s", text.String())
			if err == nil && problemCount > 0 {
				return fmt.Errorf("deployment check failed: problems found: %d", problemCount)
			}
			return err
		}),
	}
}
