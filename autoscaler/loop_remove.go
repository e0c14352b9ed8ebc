package autoscaler

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/provider"
)

const (
	// demandJitter is how long a pending node must be unneeded: a framework's reports of demand can dip for a moment.
	demandJitter = time.Second
	// drainTimeout has room for Dask to move a worker's results.
	drainTimeout      = 10 * time.Minute
	longestDrainPause = 15 * time.Second
	terminatePause    = 5 * time.Second
	defaultGrace      = 30 * time.Second
)

// steadilyUnneeded holds back the withdrawal of pending nodes until the demand has stayed away for a moment.
func (l *loop) steadilyUnneeded(removals []plan.Removal, now time.Time) []plan.Removal {
	since := map[string]time.Time{}
	defer func() { l.unneededSince = since }()
	return slices.DeleteFunc(slices.Clone(removals), func(removal plan.Removal) bool {
		if removal.Cause != plan.Unneeded {
			return false
		}
		id := removal.IDs[0]
		since[id] = cmp.Or(l.unneededSince[id], now)
		return l.notYet(since[id].Add(demandJitter), now)
	})
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (l *loop) terminate(removals []plan.Removal, now time.Time) {
	removals = slices.DeleteFunc(slices.Clone(removals), func(r plan.Removal) bool { return l.notYet(l.memories[r.IDs[0]].terminateAt, now) })
	if len(removals) == 0 {
		return
	}
	var ids []string
	before, counts := map[*memory]plan.Step{}, map[string]int{}
	for _, removal := range removals {
		first := l.memories[removal.IDs[0]]
		if removal.Cause == plan.DrainAccepted { // why it was drained
			removal.Cause = ""
			for _, id := range removal.IDs {
				removal.Cause = cmp.Or(removal.Cause, l.memories[id].drainCause)
			}
		}
		if removal.Cause == plan.Stalled {
			l.setBack(l.stallReason(removal), first.firstSeen)
		}
		counts[fmt.Sprintf("of type %s (%s)", removal.Type, removal.Cause)]++
		for _, id := range removal.IDs {
			m := l.memories[id]
			ids, before[m], m.step, m.accounted = append(ids, id), m.step, plan.Leaving, true
		}
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		l.announce(provider.Notice{Reason: "Removing", Message: fmt.Sprintf("removing %d %s", counts[what], what)})
	}
	l.startRemoval(func(ctx context.Context) func() {
		err := l.provider.Terminate(ctx, ids...)
		return func() {
			if l.terminateErr = err; err == nil {
				return
			}
			l.log.Warn(err)
			for m, step := range before {
				m.step, m.terminateAt = step, time.Now().Add(terminatePause)
			}
		}
	})
}

func (l *loop) stallReason(removal plan.Removal) plan.Reason {
	reason := plan.Reason{Type: removal.Type, Code: plan.Code(provider.Unschedulable), Message: "its nodes got no machine in time"}
	for _, id := range removal.IDs {
		if fault := l.memories[id].last.Fault; fault != nil {
			reason.Code, reason.Message = plan.Code(fault.Kind), fmt.Sprintf("its nodes stayed %s: %s", fault.Kind, fault.Message)
		}
	}
	return reason
}

// startRemoval runs a slow step of a removal beside the loop. What the step returns runs in the loop.
func (l *loop) startRemoval(step func(context.Context) func()) {
	ctx := l.removing
	l.removals++
	l.work.Go(func() {
		finish := step(ctx)
		l.post(func() {
			l.removals--
			l.nodesStale.Store(true)
			finish()
		})
	})
}

func (l *loop) drain(removals []plan.Removal, now time.Time) {
	if len(removals) == 0 {
		return
	}
	var handles []string
	asked := map[*memory][]string{}
	for _, removal := range removals {
		for _, id := range removal.IDs {
			m := l.memories[id]
			handles, asked[m], m.step, m.drainCause = append(handles, m.handles...), m.handles, plan.Draining, removal.Cause
			if m.refusals > 0 { // likely to be refused again at once, which is no news
				l.quietUntil = now.Add(time.Second)
			}
		}
	}
	session := l.head.session
	l.startRemoval(func(ctx context.Context) func() {
		ctx, cancel := context.WithTimeout(ctx, drainTimeout)
		defer cancel()
		refusals, err := session.Drain(ctx, handles)
		return func() {
			l.quietUntil = time.Time{}
			for m, handles := range asked {
				m.takeVerdict(handles, refusals, err)
			}
		}
	})
}

func (m *memory) takeVerdict(handles []string, refusals map[string]string, err error) {
	m.step, m.refusal = plan.Drained, ""
	for _, handle := range handles {
		if refusal, refused := refusals[handle]; refused {
			m.step, m.refusal = plan.Steady, refusal
		}
	}
	if err != nil {
		m.step, m.refusal = plan.Steady, err.Error()
	}
	if m.step == plan.Steady {
		m.refusals, m.drainCause = m.refusals+1, ""
		m.retryAt = time.Now().Add(min(time.Second<<min(m.refusals, 4), longestDrainPause))
	}
}

// evacuate gives the framework notice of each node that is going with its processes still there.
func (l *loop) evacuate(now time.Time) {
	if l.head == nil {
		return
	}
	var handles []string
	deadline := now.Add(defaultGrace)
	for _, node := range l.nodes {
		if m := l.memories[node.ID]; node.State == provider.Terminating && node.Role() == provider.Worker && !m.evacuated && m.drainCause == "" && len(m.handles) > 0 {
			handles, m.evacuated, deadline = append(handles, m.handles...), true, later(deadline, node.Deadline)
		}
	}
	if session, ctx := l.head.session, l.head.ctx; len(handles) > 0 {
		l.work.Go(func() {
			ctx, cancel := context.WithDeadline(ctx, deadline)
			defer cancel()
			if err := session.Evacuate(ctx, handles, deadline); err != nil {
				l.log.WithError(err).Debug("could not give notice of terminating nodes")
			}
		})
	}
}
