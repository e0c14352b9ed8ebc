package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/follow"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/stores"
	"github.com/podscale/podscale/internal/election"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// leaderTimeout is longer than a lock can last that nobody renews.
const leaderTimeout = 20 * time.Second

// Down removes all that the cluster owns, and waits until it is gone. A cluster that is not there is no error.
// It fails with [provider.ErrConflict] if an Up has made a new cluster of that name meanwhile, and leaves that alone.
func (c *Cluster) Down(ctx context.Context, options provider.TeardownOptions) ([]provider.Change, error) {
	// An autoscaler must stop first, or it would replace the nodes as they go, and so must an Up.
	r, err := record.Update(ctx, c.provider, func(r *record.Record) error {
		r.Close()
		return nil
	})
	if errors.Is(err, provider.ErrUnavailable) || ctx.Err() != nil {
		return nil, cmp.Or(err, ctx.Err())
	}
	// Any other error, such as a missing or damaged record, must not keep the cluster's pods running.
	if err == nil {
		c.awaitNoLeader(ctx)
		c.abandonJobs(ctx, r, "was taken down")
		c.clearStores(ctx, r)
	}
	return c.provider.Teardown(r.Fenced(ctx), options)
}

func (c *Cluster) awaitNoLeader(ctx context.Context) {
	for began := c.clock.Now(); c.clock.Since(began) < leaderTimeout; {
		leader, err := c.provider.Leader(ctx)
		isGone := leader == "" && !errors.Is(err, provider.ErrUnavailable)
		if isGone && (c.clock.Since(began) > election.GoneAfter || !c.mayHaveUnknownLeader(ctx)) {
			return
		}
		if !pause.On(ctx, c.clock, follow.StatusPoll/2) {
			return
		}
	}
}

// mayHaveUnknownLeader reports whether someone has deleted the lock, whose last holder may not know that yet.
func (c *Cluster) mayHaveUnknownLeader(ctx context.Context) bool {
	locker, ok := c.provider.(provider.Locker)
	if !ok {
		return false
	}
	lock, err := locker.ReadLock(ctx)
	return errors.Is(err, provider.ErrUnavailable) ||
		err == nil && (lock.Version == "" || lock.Holder == election.Unknown)
}

func (c *Cluster) clearStores(ctx context.Context, r record.Record) {
	stores.Clearer{Loader: c.loader, Clock: c.clock, Log: c.log}.Clear(ctx, r)
}
