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
		Use:   "scale CLUSTER TYPE=N|MIN:MAX|auto...",
		Short: "Pin, bound or free the size of node types",
		Args:  argCount(2, unlimited),
		Long: "Pin, bound or free the size of node types, within the file's maximum.\n" +
			"Busy workers above the size finish their work first.",
		Example: "  podscale scale train gpu=4 --wait\n" +
			"  podscale scale train cpu=2:20 gpu=0\n" +
			"  podscale scale train gpu=auto",
	}
	command.Flags().BoolVar(&options.Wait, "wait", false, "return only when the types have their size")
	command.Flags().BoolVar(&options.Force, "force", false, "also remove workers that are busy")
	run := func(ctx context.Context, cluster *autoscaler.Cluster, args []string) error {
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
	}
	command.RunE = a.onCluster(run)
	return command
}

// printStatusOr prints the cluster's status if -o was given, and otherwise just the line.
func (a *app) printStatusOr(ctx context.Context, cluster *autoscaler.Cluster, line string) error {
	var status autoscaler.Status
	if a.output != "" {
		var err error
		status, err = cluster.Status(ctx)
		if err != nil {
			return err
		}
	}
	return a.print(status, func() string { return line + "\n" })
}

// parseSize parses TYPE=N, TYPE=MIN:MAX or TYPE=auto. It splits at the last "=", which a type's name may contain.
func parseSize(arg string) (string, autoscaler.Size, error) {
	split := strings.LastIndexByte(arg, '=')
	name, size := arg[:max(split, 0)], arg[split+1:]
	minText, maxText, isRange := strings.Cut(size, ":")
	if !isRange {
		maxText = minText
	}
	minimum, minErr := strconv.ParseUint(minText, 10, 31)
	maximum, maxErr := strconv.ParseUint(maxText, 10, 31)
	switch {
	case name != "" && size == "auto":
		return name, autoscaler.Auto(), nil
	case name == "" || minErr != nil || maxErr != nil:
		return "", autoscaler.Size{}, usagef("%q is not TYPE=N, TYPE=MIN:MAX or TYPE=auto", arg)
	}
	return name, autoscaler.Between(int(minimum), int(maximum)), nil
}

func (a *app) wait() *cobra.Command {
	command := &cobra.Command{
		Use:     "wait CLUSTER",
		Short:   "Wait until the head and every wanted worker run",
		Args:    argCount(1, 1),
		Example: "  podscale wait train --timeout 5m",
	}
	run := func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
		status, err := cluster.Wait(ctx)
		if err != nil {
			return err
		}
		return a.print(status, func() string { return stdoutView().Status(status) })
	}
	command.RunE = a.onCluster(run)
	return command
}
