package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v2"
)

func captureOutput(t *testing.T, args ...string) string {
	var text strings.Builder
	app := newApp()
	app.Writer = &text
	require.NoError(t, app.Run(append([]string{"heddle"}, args...)))
	return text.String()
}

func TestHelpIncludesExampleForEveryCommand(t *testing.T) {
	var checkHelp func(path []string, commands []*cli.Command)
	checkHelp = func(path []string, commands []*cli.Command) {
		require.Regexp(t, `Example: .*`+strings.Join(append([]string{"heddle"}, path...), " "), captureOutput(t, append(path, "--help")...))
		for _, command := range commands {
			if !command.Hidden {
				checkHelp(append(path[:len(path):len(path)], command.Name), command.Subcommands)
			}
		}
	}
	checkHelp(nil, newApp().Commands)
}

func TestCompleteListsMatchingCandidates(t *testing.T) {
	for input, expected := range map[string]string{
		"be": "bench\n", "bench co": "compare\n", "bench run de": "demo\n", "bench run demo --e": "--engine\n", "bench run demo --out ": "", "testbed down -- ": "",
	} {
		require.Equal(t, expected, captureOutput(t, append([]string{"complete"}, strings.Split(input, " ")...)...), input)
	}
}

func TestConfigFlagMayFollowArgument(t *testing.T) {
	t.Setenv("HEDDLE_CONFIG", "")
	missingPath := filepath.Join(t.TempDir(), "missing.yaml")
	for _, line := range []string{"jobs 1", "kill 1", "cluster arrive c", "cluster leave c", "offload copy /logs", "submit benchmark grep", "bench generate grep /data --size 1MiB"} {
		args := strings.Fields("heddle " + line)
		require.ErrorContains(t, newApp().Run(args), "use --config or HEDDLE_CONFIG", line)
		require.ErrorContains(t, newApp().Run(append(args, "--config", missingPath)), missingPath, line)
	}
	require.ErrorContains(t, newApp().Run([]string{"heddle", "offload", "train", missingPath, "--out", missingPath + ".json"}), missingPath)
}
