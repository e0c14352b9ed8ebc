package head

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// defaultGrace is Kubernetes' default grace period.
const defaultGrace = 30 * time.Second

// Evacuator is the step that tells the framework, once, about each worker that is terminating without a drain, as
// after a preemption. The framework can then move the worker's results during the grace period.
type Evacuator struct {
	Session *Session
	Nodes   *tracker.Nodes
	Log     logrus.FieldLogger
}

// Run implements [pass.Step].
func (e Evacuator) Run(p *pass.Pass) {
	head := e.Session.current
	if head == nil {
		return
	}
	var handles []string
	deadline := p.Now.Add(defaultGrace)
	for _, node := range p.Nodes {
		if node.State != provider.Terminating || node.Role() != provider.Worker {
			continue
		}
		state := e.Nodes.State(node.ID)
		if state.Evacuated || state.Drain.Cause != "" || len(state.Handles) == 0 {
			continue
		}
		state.Evacuated = true
		handles = append(handles, state.Handles...)
		if node.Deadline.After(deadline) {
			deadline = node.Deadline
		}
	}
	if len(handles) == 0 {
		return
	}
	timeout := deadline.Sub(p.Now)
	p.Start(head.task(func(ctx context.Context, _ func(pass.Result)) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if err := head.session.Evacuate(ctx, handles, deadline); err != nil {
			e.Log.WithError(err).Debug("could not give notice of terminating nodes")
		}
	}))
}
