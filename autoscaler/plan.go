package autoscaler

import (
	"context"
	"math"

	"github.com/podscale/podscale/autoscaler/internal/cost"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// Plan is the nodes that a new cluster would have.
type Plan struct {
	// Types has those that get a node, in the file's order.
	Types []PlannedType `json:"types"`
	// PricePerHour adds up the types that have a price. It is nil if none has.
	PricePerHour *float64 `json:"pricePerHour,omitempty"`
	// Reasons says why anything that was asked for would be missing.
	Reasons []Reason `json:"reasons,omitempty"`
}

// PlannedType is the nodes of one type in a [Plan].
type PlannedType struct {
	Name string `json:"name"`
	Head bool   `json:"head,omitempty"`
	// Workers is 0 for the head, and counts a multi-host slice as one. Nodes counts each host.
	Workers int `json:"workers"`
	Nodes   int `json:"nodes"`
	// PricePerHour is that of all of the type's nodes, or nil if it is not known.
	PricePerHour *float64 `json:"pricePerHour,omitempty"`
}

// Plan returns what a new cluster from the file would launch for a [Cluster.Request] of some bundles, with its
// minimums and its spare workers. It works offline.
func (c *Cluster) Plan(ctx context.Context, bundles ...Bundle) (Plan, error) {
	if err := c.needOwnCluster(); err != nil {
		return Plan{}, err
	}
	request, err := mergeBundles(bundles)
	if err != nil {
		return Plan{}, err
	}
	cluster, err := c.loader.FromText(ctx, c.file)
	if err != nil {
		return Plan{}, err
	}
	if len(cluster.Types) == 0 {
		return Plan{}, provider.Errorf(provider.ErrInvalid, "the file has no node types of its own to plan with")
	}
	input := plan.Input{
		Types:        cluster.PlanTypes(nil),
		MaxWorkers:   cluster.File.MaxWorkers,
		MaxPrice:     cluster.File.MaxPricePerHour,
		LaunchBudget: math.MaxInt,
		Demand:       plan.Demand{Known: true, Floors: []plan.Floor{report.RequestFloor(request)}},
		Now:          c.clock.Now(),
	}
	if head := cluster.HeadType(); head != nil {
		input.Nodes = []plan.Node{{ID: head.Name, Type: head.Name, Head: true, State: provider.Running}}
	}
	return publicPlan(cluster, plan.Make(input)), nil
}

func publicPlan(cluster *spec.Cluster, planned plan.Plan) Plan {
	result := Plan{Types: []PlannedType{}}
	var total float64
	for _, t := range cluster.Types {
		entry := PlannedType{Name: t.Name, Head: t == cluster.HeadType(), Workers: planned.Launches[t.Name]}
		entry.Nodes = entry.Workers * t.Hosts
		if entry.Head {
			entry.Nodes = 1
		}
		if t.HourlyPrice != nil {
			entry.PricePerHour = new(cost.Round(*t.HourlyPrice * float64(entry.Nodes)))
			total += *entry.PricePerHour
			result.PricePerHour = new(cost.Round(total))
		}
		if entry.Nodes > 0 {
			result.Types = append(result.Types, entry)
		}
	}
	for _, r := range planned.Reasons {
		reason := Reason{Code: string(r.Code), Type: r.Type, Message: r.Message, Source: r.Source}
		result.Reasons = append(result.Reasons, reason)
	}
	return result
}
