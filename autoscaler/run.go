package autoscaler

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// statusPoll is how often a call reads the status that another leader stores.
const statusPoll = 250 * time.Millisecond

var errTakenDown = provider.Errorf(provider.ErrNotFound, "the cluster was taken down")

// Observer hears what an autoscaler does. Each function may be nil, and none may block.
type Observer struct {
	// Started is called once the cluster's record has been read, whether or not this autoscaler leads.
	Started func()
	// Leading is called when this autoscaler takes the cluster's lock, and when it gives it up.
	Leading func(bool)
	// Status is called with each new status while it leads.
	Status func(Status)
	// Decision is called for each launch, removal, loss and back-off.
	Decision func(provider.Notice)
}

// Run autoscales the cluster until ctx ends or the cluster is taken down; neither is an error.
// While another autoscaler leads, it stands by. The cluster keeps running when it returns.
func (c *Cluster) Run(ctx context.Context, observer Observer) error {
	if leader, err := c.provider.Leader(ctx); err == nil && leader != "" {
		c.log.Infof("standing by: %s holds the lock of cluster %s", leader, c.name)
	}
	progress := c.newProgress(holder.New(holder.Autoscaler))
	return c.endOfRun(ctx, progress, c.drive(ctx, progress.holder, observer, progress.show))
}

func (c *Cluster) endOfRun(ctx context.Context, progress *progress, err error) error {
	progress.flush()
	if errors.Is(err, errTakenDown) {
		c.log.Infof("cluster %s was taken down", c.name)
		return nil
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// drive runs the loop whenever it can get the lock, until ctx ends or something fails that waiting cannot mend.
func (c *Cluster) drive(ctx context.Context, name string, observer Observer, onStatus func(Status)) error {
	first, err := record.Read(ctx, c.provider)
	if err != nil {
		return err
	} else if first.Closing {
		return errTakenDown
	}
	if observer.Started != nil {
		observer.Started()
	}
	l := newLoop(c, name, func(status Status) {
		onStatus(status)
		callWith(observer.Status, status)
	})
	l.record, l.onDecision = first, observer.Decision
	ctx, stop := context.WithCancelCause(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer stop(nil)
	following.Go(func() { stop(c.followRecord(ctx, func(r record.Record) { l.post(func() { l.setRecord(r) }) })) })
	for delay := time.Duration(0); pause.For(ctx, delay); delay = retryPause / 4 {
		err := c.provider.Lead(ctx, name, func(term context.Context) {
			callWith(observer.Leading, true)
			defer callWith(observer.Leading, false)
			l.lead(term)
		})
		if ctx.Err() != nil {
			break
		}
		if _, readErr := record.Read(ctx, c.provider); errors.Is(readErr, provider.ErrNotFound) {
			return errTakenDown
		}
		if !errors.Is(err, provider.ErrUnavailable) {
			return err
		}
		c.log.Warn(err)
	}
	return context.Cause(ctx)
}

func callWith[T any](hook func(T), value T) {
	if hook != nil {
		hook(value)
	}
}

// followRecord reports each change of the record, and returns why the loop must end.
func (c *Cluster) followRecord(ctx context.Context, changed func(record.Record)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	worked, warned := false, false
	for delay := time.Duration(0); pause.For(ctx, delay); delay = retryPause {
		err := c.provider.WatchRecord(ctx, func(stored provider.Record) {
			switch r, err := record.Decode(stored.Data); {
			case err != nil:
				stop(err)
			case r.Closing:
				stop(errTakenDown)
			default:
				worked, warned = true, false
				changed(r)
			}
		})
		switch denied := errors.Is(err, provider.ErrDenied); {
		case errors.Is(err, provider.ErrNotFound):
			return errTakenDown
		case errors.Is(err, provider.ErrUnsupported), denied && !worked:
			return err
		case denied && !warned: // credentials that have lapsed may be renewed
			c.log.Warn(err)
			warned = true
		}
	}
	return context.Cause(ctx)
}
