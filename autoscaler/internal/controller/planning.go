package controller

import (
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/mix"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
)

// planInput is the step that gives the planner the node types, their limits and the demand.
type planInput struct {
	backoffs tracker.Backoffs
}

func (s planInput) Run(p *pass.Pass) {
	p.Input = plan.Input{
		Types:          p.Spec.PlanTypes(p.Record.Pins),
		MaxWorkers:     p.Spec.File.MaxWorkers,
		MaxPrice:       p.Spec.File.MaxPricePerHour,
		UpscalingSpeed: p.Spec.File.UpscalingSpeed,
		Demand:         demand(p),
		Backoff:        s.backoffs,
		Now:            p.Now,
	}
}

// demand returns the framework's demand, with the record's request as one more floor.
func demand(p *pass.Pass) plan.Demand {
	demand := plan.Demand{Known: p.Spec.Framework == nil}
	if p.Snapshot != nil {
		demand = p.Snapshot.Demand
	}
	if len(p.Record.Request) == 0 {
		return demand
	}
	floor := report.RequestFloor(p.Record.Request)
	demand.Floors = append(slices.Clone(demand.Floors), floor) // Later passes may use the same snapshot.
	return demand
}

// planner is the step that decides what to launch and what to remove.
type planner struct {
	solutions mix.Cache
}

func (s *planner) Run(p *pass.Pass) {
	p.Input.Solutions = &s.solutions
	p.Plan = plan.Make(p.Input)
	p.WorkLeft = len(p.Plan.Launches)+len(p.Plan.Drains)+len(p.Plan.Terminations) > 0
	p.WakeAt(p.Plan.Wake)
}
