package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/cli/view"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/provider"
)

type listedCluster struct {
	provider.ClusterInfo
	Autoscaling bool `json:"autoscaling"`
}

func (a *app) list() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the clusters in a namespace",
		Args:    argCount(0, 0),
		Example: "  podscale list -n ml",
		RunE: a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
			infos, err := cluster.Provider().Clusters(ctx)
			if err != nil {
				return err
			}
			clusters := []listedCluster{}
			var rows [][]string
			for _, info := range infos {
				autoscaling := holder.IsAutoscaler(info.Leader)
				clusters = append(clusters, listedCluster{info, autoscaling})
				state := "none"
				if autoscaling {
					state = "running"
				}
				rows = append(rows, []string{
					info.Name, view.Age(info.Created), strconv.Itoa(info.Nodes), fmt.Sprint(info.GPUs), state,
				})
			}
			return a.print(clusters, func() string {
				return a.table("clusters", []string{"NAME", "AGE", "NODES", "GPUS", "AUTOSCALER"}, rows)
			})
		}),
	}
}
