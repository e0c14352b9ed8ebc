package plan

import (
	"time"

	"github.com/podscale/podscale/provider"
)

const (
	initialBackoff = 5 * time.Second
	maxBackoff     = 5 * time.Minute
	// maxQuotaBackoff is shorter than maxBackoff because a retry against a quota costs only one refused request, while
	// other retries cost a pod.
	maxQuotaBackoff = 30 * time.Second
	// backoffResetAfter is how long after the end of a back-off the next failure counts as a first one again.
	backoffResetAfter = 10 * time.Minute
)

// Backoff is the exponential back-off of one node type, which pauses its launches after failures.
type Backoff struct {
	// Code and Message describe the last failure that was counted.
	Code    Code
	Message string
	// Strikes is the number of failures that have been counted.
	Strikes int
	// Last is when the last failure was counted, and Until is when the type may launch again.
	Last, Until time.Time
}

// IsDisruption reports whether a code describes the loss of a node that was working, as opposed to a failure to start.
func (c Code) IsDisruption() bool {
	switch c {
	case Deleted, Exited, Left,
		Code(provider.Evicted), Code(provider.Preempted), Code(provider.Crash), Code(provider.OutOfMemory):
		return true
	}
	return false
}

// After returns the back-off that follows the failure of a node, or a create request, that started at began.
//
// A node that started before the last counted failure is taken to share its cause, as when one machine takes many
// nodes down with it. It is not counted again if it was disrupted, or if the back-off is still running.
// A first disruption causes no delay.
func (b Backoff) After(failure Reason, began, now time.Time) Backoff {
	if now.Sub(b.Until) > backoffResetAfter {
		b = Backoff{}
	}
	if b.Strikes > 0 && began.Before(b.Last) && (failure.Code.IsDisruption() || now.Before(b.Until)) {
		return b
	}
	doublings := b.Strikes
	limit := maxBackoff
	if failure.Code.IsDisruption() {
		doublings--
	} else if failure.Code == Quota {
		limit = maxQuotaBackoff
	}
	var wait time.Duration
	if doublings >= 0 {
		wait = min(initialBackoff<<min(doublings, 10), limit)
	}
	return Backoff{
		Code:    failure.Code,
		Message: failure.Message,
		Strikes: b.Strikes + 1,
		Last:    now,
		Until:   now.Add(wait),
	}
}

// OnClock returns a back-off that another process has stored, with its times made relative to a reading of this one's
// clock. A failure cannot lie in the future, so it lasts no longer than it should if the other's clock was ahead.
func (b Backoff) OnClock(now time.Time) Backoff {
	length := b.Until.Sub(b.Last)
	b.Last = now.Add(min(0, b.Last.Sub(now)))
	b.Until = b.Last.Add(length)
	return b
}
