package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/cli/view"
)

func (a *app) list() *cobra.Command {
	var options autoscaler.ListOptions
	command := &cobra.Command{
		Use:   "list",
		Short: "List the clusters in a namespace, or in all",
		Args:  argCount(0, 0),
		Example: "  podscale list -n ml\n" +
			"  podscale list -A",
		RunE: a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
			clusters, err := cluster.List(ctx, options)
			if err != nil {
				return err
			}
			return a.print(orEmpty(clusters), func() string {
				header, rows := view.Clusters(clusters, options.AllNamespaces)
				return a.table("clusters", header, rows)
			})
		}),
	}
	command.Flags().BoolVarP(&options.AllNamespaces, "all-namespaces", "A", false,
		"list the clusters of every namespace that you may read")
	return command
}
