package plan

import (
	"time"

	"github.com/podscale/podscale/provider"
)

const (
	firstWait = 5 * time.Second
	// A quota costs one refused request to try, so it is tried more often than what costs a pod.
	longestQuotaWait = 30 * time.Second
	longestWait      = 5 * time.Minute
	// forgetAfter is how long a type must go without a setback for its next to count as the first.
	forgetAfter = 10 * time.Minute
)

// Backoff is a type's recent setbacks.
type Backoff struct {
	Code    Code
	Message string
	Strikes int
	// Last is when the last strike was, and Until when the type may launch again.
	Last, Until time.Time
}

// IsDisruption reports whether a code is something that befalls a node which was fine.
func (c Code) IsDisruption() bool {
	switch c {
	case Deleted, Exited, Left, Code(provider.Evicted), Code(provider.Preempted), Code(provider.Crash), Code(provider.OutOfMemory):
		return true
	}
	return false
}

// After adds a setback of a node or request that began at a given time. Nodes that began before the last
// strike share its cause, as when one machine takes many with it. The first accident costs no wait.
func (b Backoff) After(setback Reason, began, now time.Time) Backoff {
	if now.Sub(b.Until) > forgetAfter {
		b = Backoff{}
	}
	if b.Strikes > 0 && began.Before(b.Last) && (setback.Code.IsDisruption() || now.Before(b.Until)) {
		return b
	}
	doublings, longest := b.Strikes, longestWait
	if setback.Code.IsDisruption() {
		doublings--
	} else if setback.Code == Quota {
		longest = longestQuotaWait
	}
	var wait time.Duration
	if doublings >= 0 {
		wait = min(firstWait<<min(doublings, 10), longest)
	}
	return Backoff{Code: setback.Code, Message: setback.Message, Strikes: b.Strikes + 1, Last: now, Until: now.Add(wait)}
}
