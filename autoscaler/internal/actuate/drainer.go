package actuate

import (
	"context"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
)

const (
	// drainTimeout leaves Dask time to move a worker's results.
	drainTimeout      = 10 * time.Minute
	longestDrainPause = 15 * time.Second
	// statusHold is how long the status waits for the answer to a drain that was refused before.
	statusHold = time.Second
)

// Drainer is the step that asks the framework to release the workers that the plan drains.
// The framework refuses for a worker that holds work. The next plan terminates those that it has accepted.
type Drainer struct {
	nodes           *tracker.Nodes
	inFlight        int
	holdStatusUntil time.Time
}

// NewDrainer returns the step, with no drain in flight.
func NewDrainer(nodes *tracker.Nodes) *Drainer { return &Drainer{nodes: nodes} }

// Run implements [pass.Step].
func (d *Drainer) Run(p *pass.Pass) {
	if p.Spec.Framework != nil && len(p.Plan.Drains) > 0 {
		d.drain(p)
	}
	p.RemovalsInFlight += d.inFlight
	p.HoldStatusUntil = d.holdStatusUntil
}

func (d *Drainer) drain(p *pass.Pass) {
	var allHandles []string
	asked := map[*tracker.NodeState][]string{}
	for _, removal := range p.Plan.Drains {
		for _, id := range removal.IDs {
			state := d.nodes.State(id)
			state.Phase = plan.Draining
			state.Drain.Cause = removal.Cause
			asked[state] = state.Handles
			allHandles = append(allHandles, state.Handles...)
			// This drain will probably be refused again, and the status should not flip to draining and back.
			if state.Drain.Refusals > 0 {
				d.holdStatusUntil = p.Now.Add(statusHold)
			}
		}
	}
	session := p.Contact.Session
	d.inFlight++
	p.Start(pass.Task{Graceful: true, ActsOnHead: true, Run: func(ctx context.Context, send func(pass.Result)) {
		ctx, cancel := context.WithTimeout(ctx, drainTimeout)
		defer cancel()
		refusals, err := session.Drain(ctx, allHandles)
		send(func(p *pass.Pass) {
			d.inFlight--
			d.holdStatusUntil = time.Time{}
			p.NodesChanged = true
			for state, handles := range asked {
				refusal, refused := findRefusal(handles, refusals, err)
				applyDrainResult(state, refusal, refused, p.Now)
			}
		})
	}})
}

// findRefusal says why a node must stay. It must if the call failed, or if any of its processes was refused.
func findRefusal(handles []string, refusals map[string]string, err error) (refusal string, refused bool) {
	if err != nil {
		return err.Error(), true
	}
	for _, handle := range handles {
		if text, found := refusals[handle]; found {
			refusal, refused = text, true
		}
	}
	return refusal, refused
}

// applyDrainResult marks a node as drained, or else schedules the next attempt with a growing delay.
func applyDrainResult(state *tracker.NodeState, refusal string, refused bool, now time.Time) {
	state.Drain.Refusal = refusal
	if !refused {
		state.Phase = plan.Drained
		return
	}
	state.Phase = plan.Steady
	state.Drain.Cause = ""
	postponeDrain(state, now)
}

// postponeDrain keeps the planner from choosing a node again, for a time that grows with each call.
func postponeDrain(state *tracker.NodeState, now time.Time) {
	state.Drain.Refusals++
	state.Drain.RetryAt = now.Add(min(time.Second<<min(state.Drain.Refusals, 4), longestDrainPause))
}
