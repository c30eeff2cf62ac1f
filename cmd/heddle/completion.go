package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"heddle/configs"
)

// completionScripts run only "heddle complete". Those of urfave/cli run the partial command line with a completion flag, which the command could fail to parse.
var completionScripts = map[string]string{
	"bash": `_heddle() { mapfile -t COMPREPLY < <(heddle complete "${COMP_WORDS[@]:1:COMP_CWORD}"); }
complete -o default -F _heddle heddle
`,
	"zsh": `#compdef heddle
_heddle() { compadd -- $(heddle complete "${(@)words[2,CURRENT]}") || _files }
if [[ $funcstack[1] == _heddle ]]; then _heddle; else compdef _heddle heddle; fi
`,
	"fish": `complete -c heddle -a '(heddle complete (commandline -opc)[2..] (commandline -ct))'
`,
}

func newCompletionCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "completion", Usage: "print the script that completes commands in a shell", ArgsUsage: "bash|zsh|fish",
		Description: "Example: source <(heddle completion bash)",
		Action: withArgument(func(c *cli.Context, shell string) error {
			if completionScripts[shell] == "" {
				return fmt.Errorf("unsupported shell %q: choose bash, zsh or fish", shell)
			}
			_, err := io.WriteString(c.App.Writer, completionScripts[shell])
			return err
		}),
	}, {
		Name: "complete", Hidden: true, SkipFlagParsing: true, HideHelp: true,
		Action: func(c *cli.Context) error {
			for _, word := range listCompletions(&cli.Command{Subcommands: c.App.Commands}, c.Args().Slice()) {
				fmt.Fprintln(c.App.Writer, word)
			}
			return nil
		},
	}}
}

// listCompletions returns the candidates that have the last element of words as a prefix.
func listCompletions(command *cli.Command, words []string) []string {
	if len(words) == 0 {
		return nil
	}
	last, previous := words[len(words)-1], ""
	for _, word := range words[:len(words)-1] {
		previous = word
		if command.Command(word) != nil {
			command = command.Command(word)
		}
	}
	var choices []string
	for _, subcommand := range command.VisibleCommands() {
		choices = append(choices, subcommand.Name)
	}
	for _, flag := range command.Flags {
		if strings.HasPrefix(last, "-") {
			choices = append(choices, "--"+flag.Names()[0])
		}
	}
	if previous == "run" || previous == "list" {
		choices = append(choices, configs.ListExperiments("*")...)
	}
	return slices.DeleteFunc(choices, func(choice string) bool { return !strings.HasPrefix(choice, last) })
}
