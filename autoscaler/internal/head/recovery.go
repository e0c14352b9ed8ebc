package head

import (
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// recoveryTime is how long a head that has taken over workers needs to hear from each, and to give up on the dead.
const recoveryTime = 30 * time.Second

// recoveringUntil returns until when the head's view may lack workers or their demand, or zero if it is complete.
// firstAnswer is when this process first heard from the head.
func recoveringUntil(p *pass.Pass, firstAnswer time.Time) time.Time {
	head := p.Head
	if head.Tags[spec.TagStore] == "" || firstAnswer.IsZero() {
		return time.Time{}
	}
	// A head that is older than its time to start had recovered before this process came to lead.
	if t := p.Spec.HeadType(); t == nil || firstAnswer.Sub(head.Created) > t.StartTimeout {
		return time.Time{}
	}
	isInherited := func(node provider.Node) bool {
		return node.Alive() && node.Tags[spec.TagHead] == head.Tags[spec.TagStore] && node.Created.Before(head.Created)
	}
	if until := firstAnswer.Add(recoveryTime); p.Now.Before(until) && slices.ContainsFunc(p.Nodes, isInherited) {
		return until
	}
	return time.Time{}
}

// HoldRemovals is the step that takes out of the plan all that depends on a view which may be incomplete.
type HoldRemovals struct{}

// Run implements [pass.Step].
func (HoldRemovals) Run(p *pass.Pass) {
	if p.RecoveringUntil.IsZero() {
		return
	}
	p.WakeAt(p.RecoveringUntil)
	p.Plan.Drains = nil
	p.Plan.Terminations = slices.DeleteFunc(p.Plan.Terminations, func(removal plan.Removal) bool {
		return removal.Urgency != plan.Forced
	})
	p.Plan.Reasons = append(p.Plan.Reasons, plan.Reason{
		Code: plan.Recovering,
		Message: "a new head is taking over the workers, so none is removed until " +
			plan.FormatTime(p.RecoveringUntil),
	})
}
