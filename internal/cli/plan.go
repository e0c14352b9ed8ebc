package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/cli/view"
)

func (a *app) plan() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan FILE",
		Short: "Show which nodes some resources would get, and their price, without a cluster",
		Args:  argCount(1, 1),
		Example: "  podscale plan cluster.yaml --cpus 100\n" +
			"  podscale plan cluster.yaml --bundle 6xCPU=2,GPU=1 --bundle 20xCPU=2,memory=8Gi",
	}
	demand := addDemandFlags(command)
	command.RunE = a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
		bundles, err := demand.bundles()
		if err != nil {
			return err
		}
		plan, err := cluster.Plan(ctx, bundles...)
		if err != nil {
			return err
		}
		warnings, err := cluster.Check(ctx)
		if err != nil {
			return err
		}
		for _, warning := range warnings {
			a.log.Warn(warning)
		}
		return a.print(plan, func() string { return view.Plan(plan) })
	})
	return command
}
