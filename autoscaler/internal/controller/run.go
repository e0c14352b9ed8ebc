package controller

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/internal/election"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// giveWayFor is how long a leader that was stuck leaves the lock to the others.
const giveWayFor = 3 * election.PollPeriod

// Run leads whenever it can get the cluster's lock, and stands by otherwise. It serves one incarnation of the cluster:
// that of the context's fence, or else the one that it finds.
// It returns when ctx ends, when the cluster is taken down, or on a failure that waiting cannot mend.
func (c *Controller) Run(ctx context.Context) error {
	first, err := record.Read(ctx, c.Provider)
	if err != nil {
		return err
	}
	if err := c.records.offer(first); err != nil {
		return err
	}
	if c.Hooks.Started != nil {
		c.Hooks.Started()
	}

	ctx, stop := context.WithCancelCause(first.Fenced(ctx))
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop(nil)
	c.records.stop = stop
	watching.Go(func() { stop(c.records.watch(ctx)) })

	lock := newLock(c.Config, c.records.read, c.reportAlive)
	for delay := time.Duration(0); pause.On(ctx, c.Clock, delay); {
		err := c.leadOnce(ctx, lock)
		if ctx.Err() != nil {
			break
		}
		// An API server that hangs must not keep this process from reporting that it is alive.
		limited, cancel := context.WithTimeout(ctx, election.RenewPeriod)
		readErr := c.records.read(limited)
		cancel()
		if errors.Is(readErr, record.ErrTakenDown) {
			return readErr
		}
		if !errors.Is(err, provider.ErrUnavailable) {
			return err
		}
		c.Log.Warn(err)
		delay = pass.RetryPause / 4
		if errors.Is(err, errStuck) {
			delay = giveWayFor
		}
	}
	return context.Cause(ctx)
}

// leadOnce waits for the lock, and leads for one term. The passes have a goroutine of their own, so that the lock can
// be released while they are stuck.
func (c *Controller) leadOnce(ctx context.Context, lock *lock) error {
	var termErr, stuckErr error
	ended := make(chan struct{})
	began := false
	lockErr := lock.lead(ctx, func(ctx context.Context, right right) {
		began = true
		ctx, endTerm := context.WithCancel(ctx)
		defer endTerm()
		call(c.Hooks.Leading, true)
		defer call(c.Hooks.Leading, false)
		go func() {
			defer close(ended)
			termErr = c.lead(ctx, right)
		}()
		stuckErr = c.watchdog.watch(c.Clock, ended)
	})
	if began {
		<-ended
	}
	return errors.Join(stuckErr, cmp.Or(lockErr, termErr))
}

// reportAlive is called whenever the provider has answered about the lock.
func (c *Controller) reportAlive() {
	if c.Hooks.Alive != nil && !c.watchdog.isSlow() {
		c.Hooks.Alive()
	}
}
