package main

import (
	"fmt"
	"log"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/podscale/podscale/internal/cli"
)

const (
	hookFlag = "describe-hook"
	// maxArguments is more than any command requires.
	maxArguments = 5
)

// describeCommands reads the command tree itself, because the help text hides the types of some flags.
// Package cli does not export the tree. But cobra adds pflag's global flags to every program, and passes the running
// command to a flag's completion function.
func describeCommands() {
	pflag.String(hookFlag, "", "")
	hook := func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		describeCommand(command.Root())
		return nil, cobra.ShellCompDirectiveDefault
	}
	var owner cobra.Command
	owner.Flags().AddFlagSet(pflag.CommandLine)
	if err := owner.RegisterFlagCompletionFunc(hookFlag, hook); err != nil {
		log.Fatal(err)
	}
	cli.Main([]string{cobra.ShellCompRequestCmd, "--" + hookFlag, ""})
}

func describeCommand(command *cobra.Command) {
	path := command.CommandPath()
	fmt.Println(path, "is a command")
	for _, alias := range command.Aliases {
		fmt.Println(path, "has the alias", alias)
	}
	for count := range maxArguments + 1 {
		if command.ValidateArgs(slices.Repeat([]string{"argument"}, count)) == nil {
			fmt.Println(path, "accepts", count, "arguments")
		}
	}
	command.InitDefaultHelpFlag()
	command.InitDefaultVersionFlag()
	var required []string
	for _, flags := range []*pflag.FlagSet{command.LocalFlags(), command.InheritedFlags()} {
		flags.VisitAll(func(flag *pflag.Flag) {
			describeFlag(path+" --"+flag.Name, flag)
			if flag.Annotations[cobra.BashCompOneRequiredFlag] != nil {
				required = append(required, flag.Name)
			}
		})
	}
	fmt.Println(path, "requires exactly the flags", required)
	for _, child := range command.Commands() {
		describeCommand(child)
	}
}

func describeFlag(name string, flag *pflag.Flag) {
	fmt.Println(name, "has the type", flag.Value.Type())
	fmt.Printf("%s defaults to %q\n", name, flag.DefValue)
	if flag.NoOptDefVal == "" {
		fmt.Println(name, "takes a value")
	} else {
		fmt.Printf("%s without a value means %q\n", name, flag.NoOptDefVal)
	}
	if flag.Shorthand != "" {
		fmt.Printf("%s has the shorthand -%s\n", name, flag.Shorthand)
	}
}
