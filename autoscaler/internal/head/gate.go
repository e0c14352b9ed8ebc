package head

import (
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// Gate is the step that decides whether workers may be launched, and ties new ones to the current head.
type Gate struct {
	Nodes *tracker.Nodes
}

// Run implements [pass.Step].
func (g Gate) Run(p *pass.Pass) {
	if p.Spec.Framework == nil {
		return // Plain pods do not depend on a head.
	}
	p.Input.AwaitHead = g.mustAwaitHead(p)
	if p.Head != nil {
		p.HeadToJoin = tracker.HeadToFollow(p)
	}
}

// mustAwaitHead lets workers start while their head does, which saves time. They must wait if an old head still exists,
// since they might join that one, or if their own command exits when no head answers.
func (g Gate) mustAwaitHead(p *pass.Pass) bool {
	head := p.Head
	if head == nil || head.ID == p.Record.ReplaceHead || g.Nodes.State(head.ID).Phase == plan.Leaving {
		return true
	}
	if head.Ready {
		return false
	}
	needsReadyHead := func(t *spec.NodeType) bool { return t.Start.NeedsReadyHead }
	isOtherHead := func(node provider.Node) bool { return node.Role() == provider.Head && node.ID != head.ID }
	return head.Fault != nil ||
		slices.ContainsFunc(p.Spec.Types, needsReadyHead) ||
		slices.ContainsFunc(p.Nodes, isOtherHead)
}
