package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/evidence"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// gracePeriod is how long a graceful task may outlast the term. Nobody else can take the lock so soon.
const gracePeriod = 2 * time.Second

// term is one unbroken period as the leader, with all that runs only during it.
type term struct {
	ctx context.Context
	// gracefulCtx ends at most gracePeriod after ctx.
	gracefulCtx context.Context
	endGrace    context.CancelFunc
	tasks       sync.WaitGroup
	publisher   *report.Publisher
	right       right
	watchdog    *watchdog
}

func newTerm(ctx context.Context, right right, watchdog *watchdog) *term {
	t := &term{ctx: ctx, right: right, watchdog: watchdog}
	t.gracefulCtx, t.endGrace = context.WithCancel(context.WithoutCancel(ctx))
	return t
}

func (t *term) start(task pass.Task, send func(pass.Result)) {
	ctx := t.ctx
	if task.Graceful {
		ctx = t.gracefulCtx
	}
	t.tasks.Go(func() {
		if task.ActsOnHead && !t.right.await(ctx) {
			canceled, cancel := context.WithCancel(ctx)
			cancel()
			ctx = canceled // The task still runs, so that its step learns that it has failed.
		}
		if task.Limit > 0 {
			defer t.watchdog.begin(task.What, task.Limit)()
		}
		task.Run(ctx, send)
	})
}

// awaitTasks is called once the term's context has ended.
func (t *term) awaitTasks(clock clock.WithDelayedExecution) {
	timer := clock.AfterFunc(gracePeriod, t.endGrace)
	t.tasks.Wait()
	timer.Stop()
	t.endGrace()
}

// lead reconciles until ctx ends, which it does when the lock is lost. Nothing that it started outlasts it.
func (c *Controller) lead(ctx context.Context, right right) error {
	if err := c.beginTerm(ctx, right); err != nil {
		return err
	}
	defer c.endTerm()
	for ctx.Err() == nil {
		began := c.Clock.Now()
		wake := c.reconcile(ctx)
		c.inbox.waitForWork(ctx, c.Clock, wake, c.Clock.Since(began))
	}
	return nil
}

// beginTerm reads the record and the nodes afresh, since the watches may lag or may have slept.
func (c *Controller) beginTerm(ctx context.Context, right right) error {
	defer c.watchdog.begin("reading the cluster", passLimit)()
	if !right.continues {
		// What another leader has removed would look lost, and what this one had begun may have been undone.
		c.steps = nil
	}
	if err := c.records.read(ctx); err != nil {
		return err
	}
	if err := right.catchUp(ctx); err != nil {
		return err
	}
	if c.steps == nil {
		c.steps = newSteps(c.Config, c.publishStatus)
		c.takeRecord()
		c.takeOver(ctx)
	}
	c.term = newTerm(ctx, right, &c.watchdog)
	c.term.publisher = report.StartPublisher(ctx, c.Provider, c.Clock, c.Log)
	p := &pass.Pass{Now: c.Clock.Now()}
	p.Start(pass.Task{Run: c.watchNodes})
	p.Start(pass.Task{Run: c.records.reread})
	if holder.IsAutoscaler(c.Holder) {
		restorer := &restorer{provider: c.Provider, clock: c.Clock, restoreSpec: c.inputs.loaded.Load}
		p.Start(pass.Task{Run: restorer.run})
	}
	if right.resumes {
		c.steps.launcher.Resume(p)
	} else {
		c.steps.launcher.Abandon()
	}
	p.NodesChanged = true
	c.carryOut(p)
	return nil
}

func (c *Controller) endTerm() {
	defer c.watchdog.begin("stopping", passLimit)()
	c.steps.session.Close()
	// A task's result can start another task, which then fails at once.
	for range 2 {
		c.term.awaitTasks(c.Clock)
		c.applyResults(&pass.Pass{Now: c.Clock.Now()})
	}
	c.term.publisher.Close()
	c.term = nil
}

// takeOver carries on from the previous leader's status. It logs each back-off from a refused launch that is still
// running, because this process's log would otherwise never say why that type gets no nodes.
func (c *Controller) takeOver(ctx context.Context) {
	stored, err := report.ReadStored(ctx, c.Provider)
	if err != nil {
		return
	}
	c.restoreFromStatus(stored)
	for name, backoff := range c.steps.backoffs {
		if tracker.IsRefusedLaunch(backoff.Code) && c.Clock.Now().Before(backoff.Until) {
			c.Log.Warn(c.steps.backoffs.Describe(name))
		}
	}
}

// watchNodes is the task that starts a pass whenever a node changes.
func (c *Controller) watchNodes(ctx context.Context, send func(pass.Result)) {
	markChanged := func() {
		c.inputs.nodesStale.Store(true)
		signal(c.inbox.nodesChanged)
	}
	for {
		err := c.Provider.Watch(ctx, func(event provider.Event) {
			if event.Deleted && event.Node.Fault != nil {
				evidence.Unquote(&event.Node)
				send(func(p *pass.Pass) { c.steps.losses.RecordFinalState(p, event.Node) })
			}
			markChanged()
		})
		markChanged() // The next list shows whether the nodes can still be read.
		if !pause.On(ctx, c.Clock, pass.RetryPause) {
			return
		}
		c.Log.WithError(err).Debug("watching the nodes again")
	}
}
