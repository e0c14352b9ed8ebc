package autoscaler

import (
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// skippingClock runs like the real clock, since the API server's does, and can also be stepped ahead.
type skippingClock struct {
	clock.RealClock
	mu      sync.Mutex
	skipped time.Duration
	timers  []pendingTimer
}

type pendingTimer struct {
	clock.Timer
	due time.Time
}

func (c *skippingClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Add(c.skipped)
}

func (c *skippingClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func (c *skippingClock) After(span time.Duration) <-chan time.Time { return c.NewTimer(span).C() }

func (c *skippingClock) NewTimer(span time.Duration) clock.Timer {
	c.mu.Lock()
	defer c.mu.Unlock()
	timer := c.RealClock.NewTimer(span)
	c.timers = append(c.timers, pendingTimer{timer, time.Now().Add(c.skipped + span)})
	return timer
}

// Step moves the clock ahead, and fires the timers that are then due.
func (c *skippingClock) Step(span time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skipped += span
	for _, timer := range c.timers {
		wasPending := timer.Stop()
		if wasPending {
			timer.Reset(time.Until(timer.due) - c.skipped)
		}
	}
}
