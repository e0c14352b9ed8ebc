// Package pause provides a sleep that a context can interrupt.
package pause

import (
	"context"
	"time"

	"k8s.io/utils/clock"
)

// For sleeps for a duration and returns true. If ctx is done first, it returns false at once.
func For(ctx context.Context, duration time.Duration) bool {
	return On(ctx, clock.RealClock{}, duration)
}

// On is like [For], by the given clock.
func On(ctx context.Context, clock clock.Clock, duration time.Duration) bool {
	if duration <= 0 {
		return ctx.Err() == nil
	}
	select {
	case <-clock.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
