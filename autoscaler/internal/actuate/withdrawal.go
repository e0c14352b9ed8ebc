package actuate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

const (
	// barTimeout bounds the wait for the head's verdicts, which also holds up the removals that are forced.
	barTimeout = 5 * time.Second
	// joinGrace is how long an overdue worker is spared because it may be joining. Ray gives up a start sooner.
	joinGrace = time.Minute
)

// outcome is what becomes of a worker that has unjoined nodes.
type outcome int

const (
	keep                outcome = iota // it stays for now
	terminate                          // it may be terminated
	terminateIfUnplaced                // it may be terminated only in a step that fails if it has got a machine
	alreadyDeleted                     // that step has succeeded
)

// candidate is one worker of a withdrawal.
type candidate struct {
	departure
	// unjoined is a copy of the nodes that the head must bar, since a task may not read their states.
	unjoined []provider.Node
	// outOfGrace says that the worker has been spared for [joinGrace].
	outOfGrace bool
	// wasJoining says that a head has answered so before. It may have gone silent since, and still give out work.
	wasJoining   bool
	phasesBefore []plan.Phase
	outcome      outcome
}

// withdrawal is one attempt to make sure that some workers will never take work, so that they can be deleted.
// What the provider lists may be stale, and a deleted node can still start or run on, so only the head can tell.
type withdrawal struct {
	candidates []*candidate
	// session is nil if no head answers.
	session framework.Session
	headID  string
	// toBar has the nodes that the head is asked about.
	toBar    []provider.Node
	verdicts map[string]framework.Verdict
}

// newWithdrawal marks the workers' nodes as draining, which has the planner leave them alone until finish.
func newWithdrawal(p *pass.Pass, departures []departure) *withdrawal {
	w := &withdrawal{verdicts: map[string]framework.Verdict{}}
	w.session, w.headID = answeringHead(p)
	for _, d := range departures {
		since := d.states[0].Withdrawal.SparedSince
		c := &candidate{departure: d, outOfGrace: !since.IsZero() && p.Now.Sub(since) >= joinGrace}
		for _, state := range d.states {
			// An unmade node stands for a pod that does not exist, and that will have another name if it ever does.
			if slices.Contains(d.Unjoined, state.Last.ID) && state.Last.Tags[provider.TagUnmade] == "" {
				w.addUnjoined(c, state)
			}
			c.phasesBefore = append(c.phasesBefore, state.Phase)
			state.Phase = plan.Draining
		}
		w.candidates = append(w.candidates, c)
	}
	return w
}

func (w *withdrawal) addUnjoined(c *candidate, state *tracker.NodeState) {
	c.unjoined = append(c.unjoined, state.Last)
	c.wasJoining = c.wasJoining || state.Withdrawal.Joining
	// A bar that may not hold is still worth trying on a node that must go. One that may stay must be able to join.
	if c.Urgency == plan.Optional && !state.Barrable() {
		w.verdicts[state.Last.ID] = framework.Unbarrable
	} else {
		w.toBar = append(w.toBar, state.Last)
	}
}

func answeringHead(p *pass.Pass) (session framework.Session, id string) {
	if p.Snapshot == nil || p.Head == nil {
		return nil, ""
	}
	return p.Contact.Session, p.Head.ID
}

// run asks the head, and sets each candidate's outcome. The error is the provider's.
func (w *withdrawal) run(ctx context.Context, nodes provider.NodeProvider, log logrus.FieldLogger) error {
	if w.session != nil && len(w.toBar) > 0 {
		verdicts, err := bar(ctx, w.session, w.toBar)
		if err != nil {
			log.WithError(err).Warn("the head did not say whether some workers can be withdrawn")
		}
		maps.Copy(w.verdicts, verdicts)
	}
	var unplaced []*candidate
	for _, c := range w.candidates {
		c.outcome = w.decide(c)
		if c.outcome == terminateIfUnplaced {
			unplaced = append(unplaced, c)
		}
	}
	if len(unplaced) == 0 {
		return nil
	}
	return w.terminateUnplaced(ctx, nodes, unplaced)
}

func bar(ctx context.Context, head framework.Session, nodes []provider.Node) (map[string]framework.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, barTimeout)
	defer cancel()
	return head.Withdraw(ctx, nodes)
}

// has reports whether any of a candidate's unjoined nodes got a verdict.
func (w *withdrawal) has(c *candidate, verdict framework.Verdict) bool {
	return slices.ContainsFunc(c.unjoined, func(node provider.Node) bool { return w.verdicts[node.ID] == verdict })
}

// decide is the rule for a worker with unjoined nodes.
func (w *withdrawal) decide(c *candidate) outcome {
	unanswered := w.has(c, framework.Unanswered)
	joining := w.has(c, framework.Joining) || unanswered && c.wasJoining
	isPlaced := func(node provider.Node) bool { return node.Machine != "" }
	mayStart := func(node provider.Node) bool {
		return w.verdicts[node.ID] == framework.Unbarrable && isPlaced(node) && node.Fault == nil
	}
	switch {
	case c.Urgency == plan.Forced:
		return terminate
	case c.Urgency == plan.Overdue:
		// A worker that has failed must not outlast a head that is down for good.
		if (joining || unanswered && w.session != nil) && !c.outOfGrace {
			return keep
		}
		return terminate
	case joining:
		return keep
	case !unanswered && !w.has(c, framework.Unbarrable):
		return terminate
	case unanswered && len(c.IDs) > 1:
		return keep // If one host were deleted as another got its machine, that one would have to go unbarred.
	case !slices.ContainsFunc(c.unjoined, isPlaced):
		return terminateIfUnplaced
	case unanswered || slices.ContainsFunc(c.unjoined, mayStart):
		return keep
	}
	// Nothing can bar this worker, and it is stuck, so it would never join and be drained.
	return terminate
}

// terminateUnplaced has the provider delete the candidates that still have no machine, which needs no head.
func (w *withdrawal) terminateUnplaced(ctx context.Context, nodes provider.NodeProvider, unplaced []*candidate) error {
	var ids, placed []string
	for _, c := range unplaced {
		ids = append(ids, c.IDs...)
	}
	err := provider.ErrUnsupported
	if terminator, ok := nodes.(provider.UnplacedTerminator); ok {
		placed, err = terminator.TerminateUnplaced(ctx, ids...)
	}
	unsupported := errors.Is(err, provider.ErrUnsupported)
	isPlaced := func(id string) bool { return slices.Contains(placed, id) }
	for _, c := range unplaced {
		switch {
		case unsupported && !w.has(c, framework.Unanswered):
			// No safe way will ever come, and a node that waits for a machine must not stay for ever.
			c.outcome = terminate
		case unsupported:
			c.outcome = keep
		case err == nil && !slices.ContainsFunc(c.IDs, isPlaced):
			c.outcome = alreadyDeleted
		case err == nil && len(c.IDs) == 1:
			c.outcome = keep
		}
	}
	if unsupported {
		return nil
	}
	return err
}

// finish records the verdicts, and returns the workers to terminate and those that have been deleted.
func (w *withdrawal) finish(now time.Time) (cleared, deleted []departure) {
	for _, c := range w.candidates {
		for i, state := range c.states {
			state.Phase = c.phasesBefore[i]
			w.record(c, state)
		}
		switch c.outcome {
		case terminate:
			cleared = append(cleared, c.departure)
		case alreadyDeleted:
			deleted = append(deleted, c.departure)
		default:
			c.postpone(now)
		}
	}
	return cleared, deleted
}

func (w *withdrawal) record(c *candidate, state *tracker.NodeState) {
	verdict := w.verdicts[state.Last.ID]
	if verdict == framework.Barred {
		state.Withdrawal.BarredBy = w.headID
	}
	state.Withdrawal.Joining = state.Withdrawal.Joining || verdict == framework.Joining
	if verdict == framework.Unbarrable && state.Barrable() {
		state.Withdrawal.OldHead = true
	}
	// A barred node is of no more use, so later plans must finish its removal whatever the demand is by then.
	if verdict == framework.Barred && c.Urgency == plan.Optional {
		state.Phase = plan.Drained
		state.Drain.Cause = c.Cause
	}
	// The provider may have deleted some of this worker's nodes.
	if c.outcome == terminateIfUnplaced {
		state.Explained = true
	}
}

// postpone sets the time of the next attempt at a worker that stays.
func (c *candidate) postpone(now time.Time) {
	first := c.states[0]
	switch {
	case c.outcome == terminateIfUnplaced:
		first.RetryTerminateAt = now.Add(terminatePause)
	case c.Urgency == plan.Optional:
		postponeDrain(first, now)
	default:
		first.RetryTerminateAt = now.Add(pass.RetryPause)
		first.Withdrawal.SparedSince = pass.Earliest(first.Withdrawal.SparedSince, now)
	}
}

// barTerminating has each head bar the terminating workers that have not joined it. Those are the workers of an earlier
// head, those that had to go while no head answered, and those that someone else has deleted.
func barTerminating(p *pass.Pass, nodes *tracker.Nodes) {
	session, headID := answeringHead(p)
	if session == nil {
		return
	}
	var unjoined []provider.Node
	for _, node := range p.Nodes {
		if node.State != provider.Terminating || node.Role() != provider.Worker {
			continue
		}
		state := nodes.State(node.ID)
		drained := state.WasMember && state.Drain.Cause != ""
		if state.Withdrawal.BarredBy != headID && len(state.Handles) == 0 && !drained {
			state.Withdrawal.BarredBy = headID
			unjoined = append(unjoined, node)
		}
	}
	if len(unjoined) == 0 {
		return
	}
	p.Start(pass.Task{Run: func(ctx context.Context, _ func(pass.Result)) {
		// If this fails, a worker that joins is still evacuated as soon as the head reports it.
		_, _ = bar(ctx, session, unjoined)
	}})
}
