package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// ErrTakenDown says that the cluster is gone, or is being taken down.
var ErrTakenDown = provider.Errorf(provider.ErrNotFound, "the cluster was taken down")

// Run leads whenever it can get the cluster's lock, and stands by otherwise.
// It returns when ctx ends, when the cluster is taken down, or on a failure that waiting cannot mend.
func (c *Controller) Run(ctx context.Context) error {
	first, err := record.Read(ctx, c.Provider)
	if err != nil {
		return err
	}
	if first.Closing {
		return ErrTakenDown
	}
	if c.Hooks.Started != nil {
		c.Hooks.Started()
	}
	c.inputs.record = first

	ctx, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop(nil)
	watching.Go(func() { stop(c.watchRecord(ctx)) })

	for delay := time.Duration(0); pause.On(ctx, c.Clock, delay); delay = pass.RetryPause / 4 {
		err := c.Provider.Lead(ctx, c.Holder, func(term context.Context) {
			call(c.Hooks.Leading, true)
			defer call(c.Hooks.Leading, false)
			c.lead(term)
		})
		if ctx.Err() != nil {
			break
		}
		if _, readErr := record.Read(ctx, c.Provider); errors.Is(readErr, provider.ErrNotFound) {
			return ErrTakenDown
		}
		if !errors.Is(err, provider.ErrUnavailable) {
			return err
		}
		c.Log.Warn(err)
	}
	return context.Cause(ctx)
}

// watchRecord sends each change of the record to the controller, and returns why the controller must stop.
func (c *Controller) watchRecord(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var hasWorked, hasWarned bool
	for delay := time.Duration(0); pause.On(ctx, c.Clock, delay); delay = pass.RetryPause {
		err := c.Provider.WatchRecord(ctx, func(stored provider.Record) {
			switch r, err := record.Decode(stored.Data); {
			case err != nil:
				stop(err)
			case r.Closing:
				stop(ErrTakenDown)
			default:
				hasWorked = true
				hasWarned = false
				c.inbox.enqueue(func(*pass.Pass) { c.setRecord(r) })
			}
		})
		switch denied := errors.Is(err, provider.ErrDenied); {
		case errors.Is(err, provider.ErrNotFound):
			return ErrTakenDown
		case errors.Is(err, provider.ErrUnsupported), denied && !hasWorked:
			return err
		case denied && !hasWarned:
			// Credentials that worked before have probably expired, and may be renewed.
			c.Log.Warn(err)
			hasWarned = true
		}
	}
	return context.Cause(ctx)
}
