// Package controller reconciles a cluster while it holds the cluster's lock. steps.go lists what one pass does.
//
// One goroutine owns all state. Slow calls run as tasks beside it, and send their results back to it.
package controller

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/evidence"
	"github.com/podscale/podscale/autoscaler/internal/head"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// haltedPeriod is how often a halted controller looks again, since nothing tells it when the token has been made.
const haltedPeriod = 5 * time.Second

// Config is what a controller works with.
type Config struct {
	// Loader has the cluster's name and its provider.
	spec.Loader
	// Holder is the name under which the controller holds the lock.
	Holder string
	Log    *logrus.Logger
	Clock  clock.WithDelayedExecution
	Hooks  Hooks
	// Evidence takes the logs of lost nodes. If it is nil, the controller has an archive of its own.
	Evidence *evidence.Archive
}

// Hooks are callbacks for what a controller does. Each may be nil, and none may block.
type Hooks struct {
	// Started is called once the record has been read, and Leading when the lock is taken and when it is given up.
	Started func()
	Leading func(bool)
	// Alive is called every few seconds, whether the controller leads or not, unless it or its provider is stuck.
	Alive func()
	// Status is called with each status that differs from the one before.
	Status   func(report.Status)
	Decision func(provider.Notice)
	// PassFinished is called at the end of each pass.
	PassFinished func(*pass.Pass)
}

// Controller reconciles one cluster. Its state lasts into its next term as the leader, unless another has led between.
type Controller struct {
	Config
	inbox    *inbox
	records  *records
	inputs   *inputs
	steps    *steps
	watchdog watchdog
	// term is nil while the controller does not lead.
	term *term
}

// New returns a controller that does nothing until it is run.
func New(config Config) *Controller {
	c := &Controller{Config: config, inbox: newInbox(), inputs: &inputs{loader: config.Loader}}
	c.records = &records{config: config, changed: c.inbox.wake}
	return c
}

// reconcile runs one pass, and returns when the next is due if nothing else happens.
func (c *Controller) reconcile(ctx context.Context) (wake time.Time) {
	defer c.watchdog.begin("a pass", passLimit)()
	p := &pass.Pass{Now: c.Clock.Now()}
	c.applyResults(p)
	c.takeRecord()
	p.NodesMayLag = !c.inputs.mustCatchUp
	err := c.inputs.catchUp(ctx, c.term.right.catchUp)
	if err == nil {
		err = c.inputs.refresh(ctx)
	}
	c.inputs.fill(p)
	if err == nil {
		p.Halted = head.MissingProtection(ctx, p, c.Provider, c.steps.session.ContactWith(p.Head))
	}
	// This comes after the last call that can block, since the process may have been paused in any of them.
	if !c.term.right.await(ctx) {
		return time.Time{}
	}
	p.Now = c.Clock.Now()
	if err == nil {
		steps := c.steps.forReconcile(p.Spec)
		if p.Halted != "" {
			steps = c.steps.forHalt(p.Spec)
			p.WakeAt(p.Now.Add(haltedPeriod))
		}
		for _, step := range steps {
			step.Run(p)
			c.carryOut(p)
		}
	} else {
		// Without a file and a list of nodes that can be trusted, nothing is launched or removed.
		if p.Spec != nil && c.inputs.loadedFile == p.Record.File { // The lifetime holds all the same.
			c.steps.shutdown.Run(p)
			c.carryOut(p)
		}
		p.Cost = c.steps.meter.Reading()
		c.steps.reporter.ReportFailure(p, err)
		p.WakeAt(p.Now.Add(pass.RetryPause))
		p.Contact = c.steps.session.Contact() // The PassFinished hook sees the head's latest answer all the same.
	}
	call(c.Hooks.PassFinished, p)
	return p.Wake
}

// applyResults applies the results of the tasks that have finished since the last pass.
func (c *Controller) applyResults(p *pass.Pass) {
	for _, result := range c.inbox.take() {
		result(p)
	}
	c.carryOut(p)
}

// carryOut does what a step has asked for, and takes it off the pass.
func (c *Controller) carryOut(p *pass.Pass) {
	if p.NodesChanged {
		c.inputs.nodesStale.Store(true)
	}
	c.inputs.mustCatchUp = c.inputs.mustCatchUp || p.CatchUp
	for _, task := range p.Tasks {
		c.term.start(task, c.inbox.enqueue)
	}
	for _, notice := range p.Notices {
		c.announce(notice)
	}
	p.Actions = pass.Actions{Wake: p.Wake}
}

// announce logs a decision, and publishes it as an event.
func (c *Controller) announce(notice provider.Notice) {
	notice.Message = pass.Clip(notice.Message)
	if notice.Warning {
		c.Log.Warn(notice.Message)
	} else {
		c.Log.Info(notice.Message)
	}
	call(c.Hooks.Decision, notice)
	c.term.publisher.AddEvent(notice)
}

func (c *Controller) publishStatus(status report.Status) {
	changed := c.term.publisher.SetStatus(status)
	if changed {
		call(c.Hooks.Status, status)
	}
}

// takeRecord also forgets the failures so far: after a change by the user, everything is tried again at once.
func (c *Controller) takeRecord() {
	if r := c.records.latest(); r.Generation > c.inputs.record.Generation {
		c.inputs.record = r
		clear(c.steps.backoffs)
		c.steps.terminator.ForgetFailure()
	}
}

// restoreFromStatus carries on from an earlier leader's status. Its back-offs count only if the record is the same.
func (c *Controller) restoreFromStatus(stored report.Status) {
	c.steps.losses.Restore(stored.Losses)
	c.steps.shutdown.Restore(stored.Usage)
	c.steps.meter.Restore(stored.Cost)
	c.steps.serve.Restore(stored.Serve, stored.Generation)
	if stored.Generation != c.inputs.record.Generation {
		return
	}
	now := c.Clock.Now()
	for name, backoff := range stored.Backoffs() {
		c.steps.backoffs[name] = backoff.OnClock(now)
	}
}

func call[T any](hook func(T), value T) {
	if hook != nil {
		hook(value)
	}
}
