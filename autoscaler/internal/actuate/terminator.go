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
		barTerminating(p, t.nodes)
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

// departure is a removal with the states of its nodes, which outlast the nodes' place in the tracker.
type departure struct {
	plan.Removal
	states []*tracker.NodeState
}

// Terminate terminates the nodes of some removals, and first withdraws those that could still join. It skips those
// whose last attempt just failed, and those whose logs are being saved.
func (t *Terminator) Terminate(p *pass.Pass, removals []plan.Removal) {
	var direct, unjoined []departure
	for _, removal := range removals {
		d := departure{Removal: removal}
		for _, id := range removal.IDs {
			d.states = append(d.states, t.nodes.State(id))
		}
		switch at := d.notBefore(); {
		case p.Now.Before(at):
			p.WakeAt(at)
		case p.Spec.Framework != nil && len(removal.Unjoined) > 0:
			unjoined = append(unjoined, d)
		default:
			direct = append(direct, d)
		}
	}
	t.start(p, direct)
	if len(unjoined) > 0 {
		t.withdraw(p, unjoined)
	}
}

// withdraw starts the task that finds out which of some workers may go. Its result terminates those.
func (t *Terminator) withdraw(p *pass.Pass, departures []departure) {
	w := newWithdrawal(p, departures)
	t.inFlight++
	withdraw := func(ctx context.Context, send func(pass.Result)) {
		err := w.run(ctx, t.provider, t.log)
		send(func(p *pass.Pass) {
			t.inFlight--
			p.NodesChanged = true
			cleared, deleted := w.finish(p.Now)
			if err != nil {
				t.log.Warn(err)
			}
			if err != nil || len(deleted) > 0 {
				t.lastErr = err
			}
			t.markLeaving(p, deleted)
			t.start(p, cleared)
		})
	}
	p.Start(pass.Task{
		What:       "a withdrawal",
		Limit:      pass.WriteLimit(len(departures)),
		Graceful:   true,
		ActsOnHead: true,
		Run:        withdraw,
	})
}

// start starts one call that terminates the nodes of some workers.
func (t *Terminator) start(p *pass.Pass, departures []departure) {
	if len(departures) == 0 {
		return
	}
	var ids []string
	phasesBefore := map[*tracker.NodeState]plan.Phase{}
	for _, d := range departures {
		ids = append(ids, d.IDs...)
		for _, state := range d.states {
			phasesBefore[state] = state.Phase
		}
	}
	t.markLeaving(p, departures)
	t.inFlight++
	terminate := func(ctx context.Context, send func(pass.Result)) {
		err := t.provider.Terminate(ctx, ids...)
		send(func(p *pass.Pass) { t.finish(p, phasesBefore, err) })
	}
	p.Start(pass.Task{What: "a termination", Limit: pass.WriteLimit(len(ids)), Graceful: true, Run: terminate})
}

// ForgetFailure keeps the last failed attempt out of the status, until another one fails.
func (t *Terminator) ForgetFailure() { t.lastErr = nil }

// markLeaving records and announces that some workers go.
func (t *Terminator) markLeaving(p *pass.Pass, departures []departure) {
	counts := map[string]int{}
	for _, d := range departures {
		cause := d.cause()
		if cause == plan.Stalled {
			t.backoffs.RecordLaunchFailure(p, d.stallReason(), d.states[0].FirstSeen)
		}
		counts[fmt.Sprintf("of type %s (%s)", d.Type, cause)]++
		for _, state := range d.states {
			state.Phase = plan.Leaving
			state.Explained = true
		}
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		p.Announce(provider.Notice{Reason: "Removing", Message: fmt.Sprintf("removing %d %s", counts[what], what)})
	}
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

// notBefore returns the earliest time at which the worker may be terminated.
func (d departure) notBefore() time.Time {
	at := d.states[0].RetryTerminateAt
	for _, state := range d.states {
		if state.HoldUntil.After(at) {
			at = state.HoldUntil
		}
	}
	return at
}

// cause says why the worker goes. For one that was drained, that is why it was drained.
func (d departure) cause() plan.Code {
	if d.Cause != plan.DrainAccepted {
		return d.Cause
	}
	var cause plan.Code
	for _, state := range d.states {
		cause = cmp.Or(cause, state.Drain.Cause)
	}
	return cause
}

// stallReason says why the worker got no machine.
func (d departure) stallReason() plan.Reason {
	reason := plan.Reason{
		Type:    d.Type,
		Code:    plan.Code(provider.Unschedulable),
		Message: "its nodes got no machine in time",
	}
	for _, state := range d.states {
		if fault := state.Last.Fault; fault != nil {
			reason.Code = plan.Code(fault.Kind)
			reason.Message = fmt.Sprintf("its nodes stayed %s: %s", fault.Kind, fault.Message)
		}
	}
	return reason
}
