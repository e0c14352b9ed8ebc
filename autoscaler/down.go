package autoscaler

import (
	"context"
	"errors"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// leaderPatience is longer than a lock that nobody renews can last.
const leaderPatience = 20 * time.Second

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
	for began := time.Now(); err == nil && time.Since(began) < leaderPatience; {
		var leader string
		if leader, err = c.provider.Leader(ctx); leader == "" || !pause.For(ctx, statusPoll/2) {
			break
		}
	}
	return c.provider.Teardown(ctx, options)
}
