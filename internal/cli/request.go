package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
)

func (a *app) request() *cobra.Command {
	var wait bool
	command := &cobra.Command{
		Use:   "request CLUSTER",
		Short: "Keep a cluster large enough for some resources",
		Args:  argCount(1, 1),
		Long:  "Keep a cluster large enough for some resources, in use or not. Each call replaces the last.",
		Example: "  podscale request train --cpus 64\n" +
			"  podscale request train --bundle CPU=1,GPU=1 --bundle 4xCPU=2,memory=8Gi --wait\n" +
			"  podscale request train --clear",
	}
	flags := command.Flags()
	demand := addDemandFlags(command)
	flags.Bool("clear", false, "drop the request")
	flags.BoolVar(&wait, "wait", false, "return only when the workers run")
	command.MarkFlagsOneRequired("cpus", "bundle", "clear")
	command.MarkFlagsMutuallyExclusive("clear", "cpus")
	command.MarkFlagsMutuallyExclusive("clear", "bundle")
	run := func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
		bundles, err := demand.bundles()
		if err != nil {
			return err
		}
		if err := cluster.RequestWith(ctx, autoscaler.RequestOptions{Wait: wait}, bundles...); err != nil {
			return err
		}
		if !wait && len(bundles) > 0 {
			a.warnOfUnmetRequest(ctx, cluster)
		}
		if len(bundles) == 0 {
			return a.printStatusOr(ctx, cluster, "request cleared")
		}
		return a.printStatusOr(ctx, cluster, "request set")
	}
	command.RunE = a.onCluster(run)
	return command
}

// warnOfUnmetRequest logs the reasons that a running autoscaler gives for not meeting the request. If no autoscaler
// runs, Request has already logged them.
func (a *app) warnOfUnmetRequest(ctx context.Context, cluster *autoscaler.Cluster) {
	if holder, _ := cluster.Provider().Leader(ctx); holder == "" {
		return
	}
	status, _ := cluster.Status(ctx)
	for _, reason := range status.Reasons {
		if reason.Source == "request" {
			a.log.Warn(reason)
		}
	}
}
