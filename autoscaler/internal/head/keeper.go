package head

import (
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// Launcher launches nodes, and knows which launches are in flight.
type Launcher interface {
	Launch(p *pass.Pass, t *spec.NodeType, workers int)
	IsLaunching(node provider.Node) bool
	IsLaunchingHead() bool
}

// Terminator terminates nodes.
type Terminator interface {
	Terminate(p *pass.Pass, removals []plan.Removal)
}

// Keeper is the step that keeps exactly one head.
// It judges a head by the state of its pod alone, because a head that answers slowly still holds the cluster's work.
type Keeper struct {
	Nodes      *tracker.Nodes
	Launcher   Launcher
	Terminator Terminator
}

// Run implements [pass.Step].
func (k Keeper) Run(p *pass.Pass) {
	k.removeUnwanted(p)
	k.launchIfMissing(p)
}

func (k Keeper) removeUnwanted(p *pass.Pass) {
	var removals []plan.Removal
	for _, node := range p.Nodes {
		if node.Role() != provider.Head || node.State == provider.Terminating {
			continue
		}
		state := k.Nodes.State(node.ID)
		if state.Phase == plan.Leaving || k.Launcher.IsLaunching(node) {
			continue
		}
		switch cause := removalCause(p, node, state); {
		case cause == "":
		case p.NodesMayLag && node.State != provider.Exited && node.ID != p.Record.ReplaceHead:
			// The head may have started and taken work since, or the other head may have gone.
			p.CatchUp = true
			p.WorkLeft = true
			p.WakeAt(p.Now)
		default:
			removals = append(removals, plan.Removal{Type: node.Type(), IDs: []string{node.ID}, Cause: cause})
		}
	}
	if len(removals) > 0 {
		p.WorkLeft = true
		k.Terminator.Terminate(p, removals)
	}
}

// removalCause says why a head must go, or returns "" if it stays.
func removalCause(p *pass.Pass, head provider.Node, state *tracker.NodeState) plan.Code {
	neverStarted := head.State == provider.Pending && !state.WasReady
	switch {
	case head.ID == p.Record.ReplaceHead:
		return plan.Outdated
	case head.Tags[spec.TagRevision] == "":
		return "" // The autoscaler did not make this head.
	case head.State == provider.Exited, neverStarted && state.Explained:
		return plan.Failed
	case head.ID != p.Head.ID:
		return plan.Surplus
	case neverStarted && (p.Spec.HeadChanged(head) || p.Spec.QueueChanged(head) || p.Gang.Outdated):
		return plan.Outdated // It holds no work, so a corrected file need not wait for --restart-head.
	}
	return ""
}

func (k Keeper) launchIfMissing(p *pass.Pass) {
	t := p.Spec.HeadType()
	if t == nil || p.Head != nil || k.Launcher.IsLaunchingHead() {
		return
	}
	// Two heads must never write to one store, and one that is being deleted runs on for a while.
	store := p.Spec.Store(p.Record)
	for _, node := range p.Nodes {
		if store != "" && node.Tags[spec.TagStore] == store && node.State != provider.Exited {
			p.AwaitedHead = node.ID
			p.WorkLeft = p.WorkLeft || node.Fault == nil
			return
		}
	}
	if until := p.Input.Backoff[t.Name].Until; p.Now.Before(until) {
		p.WakeAt(until)
		return
	}
	p.WorkLeft = true
	k.Launcher.Launch(p, t, 1)
}
