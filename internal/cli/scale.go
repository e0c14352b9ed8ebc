package cli

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
)

func (a *app) scale() *cobra.Command {
	var options autoscaler.ScaleOptions
	command := &cobra.Command{
		Use: "scale CLUSTER TYPE=N|MIN:MAX|auto...", Short: "Pin, bound or free the size of node types", Args: needs(2, -1),
		Long:    "Pin, bound or free the size of node types, within the file's maximum.\nBusy workers above the size finish their work first.",
		Example: "  podscale scale train gpu=4 --wait\n  podscale scale train cpu=2:20 gpu=0\n  podscale scale train gpu=auto",
	}
	command.Flags().BoolVar(&options.Wait, "wait", false, "return only when the types have their size")
	command.Flags().BoolVar(&options.Force, "force", false, "also remove workers that are busy")
	command.RunE = a.onCluster(bounded(command, func(ctx context.Context, cluster *autoscaler.Cluster, args []string) error {
		sizes := map[string]autoscaler.Size{}
		for _, arg := range args {
			name, size, err := parseSize(arg)
			if err != nil {
				return err
			}
			if _, again := sizes[name]; again {
				return usagef("type %s is given twice", name)
			}
			sizes[name] = size
		}
		if err := cluster.Scale(ctx, sizes, options); err != nil {
			return err
		}
		return a.printStatusOr(ctx, cluster, "scaled "+strings.Join(args, " "))
	}))
	return command
}

func (a *app) printStatusOr(ctx context.Context, cluster *autoscaler.Cluster, line string) error {
	var status autoscaler.Status
	if a.output != "" {
		var err error
		if status, err = cluster.Status(ctx); err != nil {
			return err
		}
	}
	return a.print(status, func() string { return line + "\n" })
}

func parseSize(arg string) (string, autoscaler.Size, error) {
	split := strings.LastIndexByte(arg, '=')
	name, size := arg[:max(split, 0)], arg[split+1:]
	leastText, mostText, bounded := strings.Cut(size, ":")
	if !bounded {
		mostText = leastText
	}
	least, leastErr := strconv.ParseUint(leastText, 10, 31)
	most, mostErr := strconv.ParseUint(mostText, 10, 31)
	switch {
	case name != "" && size == "auto":
		return name, autoscaler.Auto(), nil
	case name == "" || leastErr != nil || mostErr != nil:
		return "", autoscaler.Size{}, usagef("%q is not TYPE=N, TYPE=MIN:MAX or TYPE=auto", arg)
	}
	return name, autoscaler.Between(int(least), int(most)), nil
}

func (a *app) wait() *cobra.Command {
	command := &cobra.Command{
		Use: "wait CLUSTER", Short: "Wait until the head and every wanted worker run", Args: needs(1, 1),
		Example: "  podscale wait train --timeout 5m",
	}
	command.RunE = a.onCluster(bounded(command, func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
		status, err := cluster.Wait(ctx)
		if err != nil {
			return err
		}
		return a.print(status, func() string { return stdoutView().Status(status) })
	}))
	return command
}
