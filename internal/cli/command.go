package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale"
	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/shell"
)

// action is what a command does with an open cluster. args holds the arguments that follow CLUSTER.
type action func(ctx context.Context, cluster *autoscaler.Cluster, args []string) error

// onCluster returns a cobra RunE that opens the cluster named by the first argument, runs do, and closes the cluster.
// With no arguments, only global flags such as --name and --namespace select the cluster.
func (a *app) onCluster(do action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		var target string
		if len(args) > 0 {
			target, args = args[0], args[1:]
		}
		cluster, err := podscale.Open(command.Context(), target, a.options)
		if err != nil {
			return err
		}
		defer cluster.Close()
		return do(command.Context(), cluster, args)
	}
}

// unlimited is the maximum to give argCount for a command that takes any number of arguments.
const unlimited = -1

// argCount accepts from minimum to maximum arguments. Its error is the usage line, which names the arguments.
func argCount(minimum, maximum int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < minimum || maximum != unlimited && len(args) > maximum {
			return fmt.Errorf("usage: %s %s", command.Parent().CommandPath(), command.Use)
		}
		return nil
	}
}

// commandLine returns another podscale command for the same cluster, which the user can paste into a shell. It repeats
// the global flags that select the cluster.
func (a *app) commandLine(verb, target string, rest ...string) string {
	words := []string{"podscale", verb, shell.Word(target)}
	for _, flag := range []struct{ name, value string }{
		{"--name", a.options.Name},
		{"-n", a.options.Namespace},
		{"--context", a.options.Context},
		{"--kubeconfig", a.options.Kubeconfig},
	} {
		if flag.value != "" {
			words = append(words, flag.name, shell.Word(flag.value))
		}
	}
	return strings.Join(append(words, rest...), " ")
}

// parentCommand returns a command that only holds subcommands. It has a RunE because cobra would otherwise answer an
// unknown subcommand with the help text and exit code 0.
func parentCommand(use, short, example string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use:     use,
		Short:   short,
		Example: example,
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(children...)
	return command
}
