package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/shell"
)

func (a *app) env() *cobra.Command {
	command := &cobra.Command{
		Use:   "env CLUSTER",
		Short: "Print the variables that a Ray or Dask client on this machine needs",
		Args:  argCount(1, 1),
		Long: "Print the variables that a Ray or Dask client on this machine needs, beside `podscale forward`.\n" +
			"The token and the keys are not printed. They go into files that only you can read.",
		Example: "  eval \"$(podscale env train)\"\n" +
			"  podscale env train --dir keys -o json",
	}
	dir := command.Flags().String("dir", "", "the `folder` for the token and the keys (default: in your cache folder)")
	command.RunE = a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
		env, err := cluster.ClientEnv(ctx, *dir)
		if err != nil {
			return err
		}
		return a.print(env, func() string {
			var text strings.Builder
			for _, name := range slices.Sorted(maps.Keys(env)) {
				fmt.Fprintf(&text, "export %s=%s\n", name, shell.Word(env[name]))
			}
			return text.String()
		})
	})
	return command
}

// mentionEnv tells the user of a cluster that has a token or TLS how a local client gets those.
func (a *app) mentionEnv(ctx context.Context, cluster *autoscaler.Cluster) {
	if cluster.NeedsClientEnv(ctx) {
		a.log.Info("a client on this machine needs the cluster's credentials, unless it has them: " +
			a.envCommand(cluster.Name()))
	}
}

func (a *app) envCommand(target string) string {
	return `eval "$(` + a.commandLine("env", target) + `)"`
}
