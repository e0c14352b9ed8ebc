package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/cli/view"
	"github.com/podscale/podscale/provider"
)

func (a *app) logs() *cobra.Command {
	var request provider.LogsRequest
	var lost bool
	command := &cobra.Command{
		Use:   "logs CLUSTER",
		Short: "Print the output of the head or another node",
		Args:  argCount(1, 1),
		Long: "Print the output of the head or another node. For a node that was lost, print what was kept:\n" +
			"the reason, the exit code and the end of its log.",
		Example: "  podscale logs train --tail 50\n" +
			"  podscale logs train -f --node train-cpu-0a1b2c3d4e\n" +
			"  podscale logs train --lost\n" +
			"  podscale logs train --companion redis",
	}
	command.Flags().BoolVarP(&request.Follow, "follow", "f", false, "keep printing new output")
	command.Flags().IntVar(&request.Tail, "tail", 0, "start this many `lines` before the end")
	command.Flags().BoolVar(&lost, "lost", false, "print only what was kept of --node, or of the last lost head")
	flags := addTargetFlags(command)
	addOptionalTimeoutFlag(command)
	command.MarkFlagsMutuallyExclusive("lost", "companion")
	command.RunE = a.onCluster(func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
		request.Target = provider.Target(*flags)
		if lost {
			return a.printEvidence(ctx, cluster, request)
		}
		err := a.copyLogs(ctx, cluster, flags, request)
		if request.Follow && ctx.Err() != nil { // Ctrl-C is the normal way to end --follow.
			return failIfTimedOut(ctx)
		}
		if !errors.Is(err, provider.ErrNotFound) || flags.Companion != "" {
			return err
		}
		if evidenceErr := a.printEvidence(ctx, cluster, request); evidenceErr != nil {
			return errors.Join(err, evidenceErr)
		}
		return nil
	})
	return command
}

func (a *app) copyLogs(
	ctx context.Context, cluster *autoscaler.Cluster, flags *targetFlags, r provider.LogsRequest,
) error {
	target, err := flags.resolve(ctx, cluster)
	if err != nil {
		return err
	}
	r.Target = target
	return cluster.Provider().Logs(ctx, r, a.console.Stdout)
}

func (a *app) printEvidence(ctx context.Context, cluster *autoscaler.Cluster, request provider.LogsRequest) error {
	evidence, err := cluster.Evidence(ctx, request.Node)
	if err != nil {
		return err
	}
	if request.Container != "" && request.Container != evidence.Container {
		return fmt.Errorf("no log of container %s of node %s was kept; leave out --container",
			request.Container, evidence.Node)
	}
	if request.Tail > 0 {
		evidence.Log = strings.Join(view.LastLines(evidence.Log, request.Tail), "")
	}
	return a.print(evidence, func() string { return view.Evidence(evidence) })
}
