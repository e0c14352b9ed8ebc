// Package pause provides a sleep that a context can interrupt, and a measure of time that counts a machine's sleep.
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

// SinceCountingSleep returns the time that has passed since a reading of the clock, even if the machine has slept.
// Go's monotonic clock stands still while it does, so the wall clock is asked too. A wall clock that is set forward
// makes the result too long, which is the safe side for something that expires.
func SinceCountingSleep(clock clock.PassiveClock, then time.Time) time.Duration {
	now := clock.Now()
	return max(now.Sub(then), now.Round(0).Sub(then.Round(0)))
}
