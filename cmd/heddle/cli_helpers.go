package main

import (
	"flag"
	"fmt"
	"io"
	"os/user"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/sirupsen/logrus"
	"github.com/urfave/cli/v2"
)

// newConfigFlag omits Required, which urfave/cli checks before parseArguments parses the trailing flags. loadDeployment checks the flag instead.
func newConfigFlag() cli.Flag {
	return &cli.StringFlag{Name: "config", Usage: "the deployment `FILE`", EnvVars: []string{"HEDDLE_CONFIG"}}
}

func newJSONFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print JSON instead of tables"}
}

func newTestbedFlag() cli.Flag {
	return &cli.StringFlag{Name: "testbed", Usage: "the testbed's `NAME`", Value: "default", EnvVars: []string{"HEDDLE_TESTBED"}}
}

// printResult prints result as JSON if --json is set, and otherwise calls printText.
func printResult(c *cli.Context, result any, printText func(io.Writer) error) error {
	if !c.Bool("json") {
		return printText(c.App.Writer)
	}
	encoder := json.NewEncoder(c.App.Writer)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// printMessage is printResult for a text that format and args produce.
func printMessage(c *cli.Context, result any, format string, args ...any) error {
	return printResult(c, result, func(w io.Writer) error {
		_, err := fmt.Fprintf(w, format, args...)
		return err
	})
}

// withArgument returns an action that calls action with the only positional argument.
func withArgument(action func(*cli.Context, string) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		argument, err := parseSingleArgument(c)
		if err != nil {
			return err
		}
		return action(c, argument)
	}
}

// parseSingleArgument returns the only positional argument, and parses the flags after it, which urfave/cli ignores.
func parseSingleArgument(c *cli.Context) (string, error) {
	positional, err := parseArguments(c, 1, 1)
	if err != nil {
		return "", err
	}
	return positional[0], nil
}

// parseArguments returns minCount to maxCount positional arguments, and parses the flags between and after them.
func parseArguments(c *cli.Context, minCount, maxCount int) (positional []string, _ error) {
	usage := fmt.Errorf("usage: %s %s [options]", c.Command.HelpName, c.Command.ArgsUsage)
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for _, f := range c.Command.Flags {
		name := f.Names()[0]
		setFlag := func(value string) error { return c.Set(name, value) }
		if _, isBool := f.(*cli.BoolFlag); isBool {
			set.BoolFunc(name, "", setFlag)
		} else {
			set.Func(name, "", setFlag)
		}
	}
	for rest := c.Args().Slice(); len(rest) > 0; rest = set.Args() {
		if err := set.Parse(rest[1:]); err != nil {
			return nil, fmt.Errorf("%w\n%w", err, usage)
		}
		positional = append(positional, rest[0])
	}
	if len(positional) < minCount || len(positional) > maxCount {
		return nil, usage
	}
	return positional, nil
}

// rejectArguments fails on a positional argument, because urfave/cli would ignore the flags after it.
func rejectArguments(c *cli.Context) error {
	if c.Args().Present() {
		return fmt.Errorf("%s takes no argument, but was given %q", c.Command.HelpName, c.Args().First())
	}
	return nil
}

// newProgressLogger returns a stderr logger that prefixes each message with the elapsed time.
func newProgressLogger() *logrus.Logger {
	log := logrus.New()
	log.SetFormatter(progressFormatter{time.Now()})
	return log
}

type progressFormatter struct{ start time.Time }

func (p progressFormatter) Format(entry *logrus.Entry) ([]byte, error) {
	seconds, level := int(entry.Time.Sub(p.start).Seconds()), ""
	if entry.Level < logrus.InfoLevel {
		level = entry.Level.String() + ": "
	}
	return fmt.Appendf(nil, "[%2d:%02d] %s%s\n", seconds/60, seconds%60, level, entry.Message), nil
}

func newUserFlag() cli.Flag {
	return &cli.StringFlag{Name: "user", Usage: "act as this Hadoop `USER`", EnvVars: []string{"HADOOP_USER_NAME"}, DefaultText: "your login name"}
}

// getHadoopUser returns --user or HADOOP_USER_NAME, or else the login name, like the Hadoop client.
func getHadoopUser(c *cli.Context) string {
	if name := c.String("user"); name != "" {
		return name
	}
	login, err := user.Current()
	if err != nil {
		newProgressLogger().Warnf("cannot determine the login name: %v: set --user or HADOOP_USER_NAME", err)
		return ""
	}
	return login.Username
}
