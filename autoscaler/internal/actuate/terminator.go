package actuate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

const (
	// debouncePeriod is how long a pending node must stay unneeded, since a framework's demand can dip for a moment.
	debouncePeriod = time.Second
	// terminatePause spaces the attempts to terminate a node.
	terminatePause = 5 * time.Second
)

// Terminator is the step that terminates the nodes that the plan removes.
type Terminator struct {
	provider provider.NodeProvider
	nodes    *tracker.Nodes
	backoffs tracker.Backoffs
	log      logrus.FieldLogger

	// unneededSince holds, by node id, when each pending worker first was unneeded.
	unneededSince map[string]time.Time
	inFlight      int
	lastErr       error
}

// NewTerminator returns the step, with no termination in flight.
func NewTerminator(
	p provider.NodeProvider, nodes *tracker.Nodes, backoffs tracker.Backoffs, log logrus.FieldLogger,
) *Terminator {
	return &Terminator{provider: p, nodes: nodes, backoffs: backoffs, log: log}
}

// Run implements [pass.Step].
func (t *Terminator) Run(p *pass.Pass) {
	if p.Spec.Framework == nil {
		// There is no framework to ask for a drain, and no demand that could dip.
		t.Terminate(p, slices.Concat(p.Plan.Terminations, p.Plan.Drains))
	} else {
		t.Terminate(p, t.debounceRemovals(p))
	}
	p.RemovalsInFlight += t.inFlight
	p.TerminateErr = t.lastErr
}

// debounceRemovals returns the plan's terminations, but for the pending nodes that have only just become unneeded.
func (t *Terminator) debounceRemovals(p *pass.Pass) []plan.Removal {
	var due []plan.Removal
	unneededSince := map[string]time.Time{}
	for _, removal := range p.Plan.Terminations {
		if removal.Cause == plan.Unneeded {
			id := removal.IDs[0]
			unneededSince[id] = cmp.Or(t.unneededSince[id], p.Now)
			if dueAt := unneededSince[id].Add(debouncePeriod); p.Now.Before(dueAt) {
				p.WakeAt(dueAt)
				continue
			}
		}
		due = append(due, removal)
	}
	t.unneededSince = unneededSince
	return due
}

// Terminate starts one call that terminates the nodes of some removals. It skips those whose last attempt just failed,
// and those whose logs are being saved.
func (t *Terminator) Terminate(p *pass.Pass, removals []plan.Removal) {
	var ids []string
	phasesBefore := map[*tracker.NodeState]plan.Phase{}
	counts := map[string]int{}
	for _, removal := range removals {
		first := t.nodes.State(removal.IDs[0])
		if at := t.notBefore(removal); p.Now.Before(at) {
			p.WakeAt(at)
			continue
		}
		cause := t.cause(removal)
		if cause == plan.Stalled {
			t.backoffs.RecordLaunchFailure(p, t.stallReason(removal), first.FirstSeen)
		}
		counts[fmt.Sprintf("of type %s (%s)", removal.Type, cause)]++
		for _, id := range removal.IDs {
			state := t.nodes.State(id)
			phasesBefore[state] = state.Phase
			state.Phase = plan.Leaving
			state.Explained = true
		}
		ids = append(ids, removal.IDs...)
	}
	if len(ids) == 0 {
		return
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		p.Announce(provider.Notice{Reason: "Removing", Message: fmt.Sprintf("removing %d %s", counts[what], what)})
	}
	t.inFlight++
	p.Start(pass.Task{Graceful: true, Run: func(ctx context.Context, send func(pass.Result)) {
		err := t.provider.Terminate(ctx, ids...)
		send(func(p *pass.Pass) { t.finish(p, phasesBefore, err) })
	}})
}

// notBefore returns the earliest time at which a worker may be terminated.
func (t *Terminator) notBefore(removal plan.Removal) time.Time {
	at := t.nodes.State(removal.IDs[0]).RetryTerminateAt
	for _, id := range removal.IDs {
		if held := t.nodes.State(id).HoldUntil; held.After(at) {
			at = held
		}
	}
	return at
}

// finish puts the nodes back as they were if the call failed, so that a later plan removes them again.
func (t *Terminator) finish(p *pass.Pass, phasesBefore map[*tracker.NodeState]plan.Phase, err error) {
	t.inFlight--
	t.lastErr = err
	p.NodesChanged = true
	if err == nil {
		return
	}
	t.log.Warn(err)
	for state, phase := range phasesBefore {
		state.Phase = phase
		state.RetryTerminateAt = p.Now.Add(terminatePause)
	}
}

// cause says why a worker goes. For one that was drained, that is why it was drained.
func (t *Terminator) cause(removal plan.Removal) plan.Code {
	if removal.Cause != plan.DrainAccepted {
		return removal.Cause
	}
	var cause plan.Code
	for _, id := range removal.IDs {
		cause = cmp.Or(cause, t.nodes.State(id).Drain.Cause)
	}
	return cause
}

// stallReason says why a worker got no machine.
func (t *Terminator) stallReason(removal plan.Removal) plan.Reason {
	reason := plan.Reason{
		Type:    removal.Type,
		Code:    plan.Code(provider.Unschedulable),
		Message: "its nodes got no machine in time",
	}
	for _, id := range removal.IDs {
		if fault := t.nodes.State(id).Last.Fault; fault != nil {
			reason.Code = plan.Code(fault.Kind)
			reason.Message = fmt.Sprintf("its nodes stayed %s: %s", fault.Kind, fault.Message)
		}
	}
	return reason
}
