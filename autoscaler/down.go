package autoscaler

import (
	"context"
	"errors"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/follow"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// leaderTimeout is longer than a lock can last that nobody renews.
const leaderTimeout = 20 * time.Second

// Down removes all that the cluster owns, and waits until it is gone. A cluster that is not there is no error.
func (c *Cluster) Down(ctx context.Context, options provider.TeardownOptions) ([]provider.Change, error) {
	// An autoscaler must stop first, or it would replace the nodes as they go.
	_, err := record.Update(ctx, c.provider, func(r *record.Record) error {
		r.Closing = true
		return nil
	})
	if errors.Is(err, provider.ErrUnavailable) {
		return nil, err
	}
	// Any other error, such as a missing or damaged record, must not keep the cluster's pods running.
	if err == nil {
		c.awaitNoLeader(ctx)
	}
	return c.provider.Teardown(ctx, options)
}

func (c *Cluster) awaitNoLeader(ctx context.Context) {
	for began := c.clock.Now(); c.clock.Since(began) < leaderTimeout; {
		if leader, err := c.provider.Leader(ctx); err != nil || leader == "" {
			return
		}
		if !pause.On(ctx, c.clock, follow.StatusPoll/2) {
			return
		}
	}
}
