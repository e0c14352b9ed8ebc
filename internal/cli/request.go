package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/quantity"
)

func (a *app) request() *cobra.Command {
	var cpus int
	var texts []string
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
	flags.IntVar(&cpus, "cpus", 0, "a number of CPUs, on any nodes")
	flags.StringArrayVar(&texts, "bundle", nil,
		"`[COUNTx]NAME=AMOUNT,...` that must fit on one node; may be repeated")
	flags.Bool("clear", false, "drop the request")
	flags.BoolVar(&wait, "wait", false, "return only when the workers run")
	command.MarkFlagsOneRequired("cpus", "bundle", "clear")
	command.MarkFlagsMutuallyExclusive("clear", "cpus")
	command.MarkFlagsMutuallyExclusive("clear", "bundle")
	run := func(ctx context.Context, cluster *autoscaler.Cluster, _ []string) error {
		var bundles []autoscaler.Bundle
		if cpus != 0 {
			bundles = append(bundles, autoscaler.Bundle{Resources: map[string]float64{"CPU": 1}, Count: cpus})
		}
		for _, text := range texts {
			bundle, err := parseBundle(text)
			if err != nil {
				return err
			}
			bundles = append(bundles, bundle)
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

// parseBundle parses [COUNTx]NAME=AMOUNT,... as in 4xCPU=2,memory=8Gi.
func parseBundle(text string) (autoscaler.Bundle, error) {
	bundle := autoscaler.Bundle{Resources: map[string]float64{}, Count: 1}
	rest := text
	if before, after, found := strings.Cut(text, "x"); found {
		if count, err := strconv.Atoi(before); err == nil {
			bundle.Count = count
			rest = after
		}
	}
	for part := range strings.SplitSeq(rest, ",") {
		name, amount, _ := strings.Cut(part, "=")
		parsed, err := quantity.Parse(strings.TrimSpace(amount))
		if errors.Is(err, quantity.ErrPastLimit) {
			return bundle, usagef("--bundle %.60q: %w", text, err)
		}
		name = strings.TrimSpace(name)
		if err != nil || name == "" {
			return bundle, usagef("--bundle %q: %q is not NAME=AMOUNT, such as CPU=1 or memory=8Gi", text, part)
		}
		if upper := strings.ToUpper(name); upper == "CPU" || upper == "GPU" || upper == "TPU" {
			name = upper
		}
		bundle.Resources[name] += parsed.AsFloat64Slow()
	}
	return bundle, nil
}
