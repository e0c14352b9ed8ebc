package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/internal/quantity"
)

// demandFlags give the resources that request and plan are about.
type demandFlags struct {
	cpus  int
	texts []string
}

func addDemandFlags(command *cobra.Command) *demandFlags {
	var d demandFlags
	command.Flags().IntVar(&d.cpus, "cpus", 0, "a number of CPUs, on any nodes")
	command.Flags().StringArrayVar(&d.texts, "bundle", nil,
		"`[COUNTx]NAME=AMOUNT,...` that must fit on one node; may be repeated")
	return &d
}

func (d *demandFlags) bundles() (bundles []autoscaler.Bundle, _ error) {
	if d.cpus != 0 {
		bundles = append(bundles, autoscaler.Bundle{Resources: map[string]float64{"CPU": 1}, Count: d.cpus})
	}
	for _, text := range d.texts {
		bundle, err := parseBundle(text)
		if err != nil {
			return nil, err
		}
		bundles = append(bundles, bundle)
	}
	return bundles, nil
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
