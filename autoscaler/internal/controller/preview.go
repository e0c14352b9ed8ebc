package controller

import (
	"context"

	"github.com/podscale/podscale/autoscaler/internal/head"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/report"
)

// Preview returns the status and the plan that a pass would arrive at now. It needs no lock, and writes, logs and
// announces nothing. stored is the last leader's status, whose losses and back-offs still count.
func Preview(
	ctx context.Context, config Config, r record.Record, stored report.Status,
) (report.Status, plan.Plan, error) {
	c := New(config)
	c.steps = newSteps(config, nil)
	c.inputs.record = r
	c.inputs.nodesStale.Store(true)
	c.restoreFromStatus(stored)
	c.steps.losses.OnlyPreview()
	if err := c.inputs.refresh(ctx); err != nil {
		return report.Status{}, plan.Plan{}, err
	}
	p := &pass.Pass{Now: c.Clock.Now()}
	c.inputs.fill(p)
	p.Halted = head.MissingProtection(ctx, p, c.Provider, nil)
	head.AskOnce(ctx, p, c.Provider, c.Clock, c.steps.serve.Look)
	for _, step := range c.steps.planning(c.steps.forMode(p.Spec)) {
		step.Run(p)
	}
	c.steps.meter.Run(p)
	status, _ := c.steps.builder.Build(p)
	return status, p.Plan, nil
}
