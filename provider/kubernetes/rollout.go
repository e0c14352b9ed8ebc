package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
)

const rolloutPoll = 300 * time.Millisecond

// awaitRollout waits until a Deployment's newest pods are ready, and fails as soon as it is plain that they cannot be.
func (c *connection) awaitRollout(ctx context.Context, name string) error {
	obstacle := "its pod has not started"
	for {
		var state provider.Companion
		live, err := c.get(ctx, apply.Deployment, name)
		if err = apierr.Wrap(err, "waiting for deployment/%s", name); err == nil {
			state, err = c.assess(ctx, live)
		}
		switch obstacle = cmp.Or(state.Message, obstacle); {
		case state.Condition == provider.CompanionReady:
			return nil
		case ctx.Err() != nil:
			return provider.Errorf(ctx.Err(), "deployment/%s is not ready: %s", name, obstacle)
		case err != nil:
			return err
		case state.Condition == provider.CompanionFailing:
			return fmt.Errorf("deployment/%s cannot start: %s", name, obstacle)
		}
		pause.For(ctx, rolloutPoll)
	}
}
