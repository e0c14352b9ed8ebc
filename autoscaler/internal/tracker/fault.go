package tracker

import (
	"time"

	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/provider"
)

// faultClock measures how long a node has had one kind of fault. A fault goes away while the back end tries again,
// so a short gap does not restart the clock.
type faultClock struct {
	kind  provider.FaultKind
	since time.Time
	// cleared is when the fault went away. It is zero while the fault lasts.
	cleared time.Time
}

func (c *faultClock) observe(fault *provider.Fault, now time.Time) {
	switch {
	case fault == nil:
		if c.cleared.IsZero() {
			c.cleared = now
		}
	case fault.Kind != c.kind, !c.cleared.IsZero() && now.Sub(c.cleared) > plan.PullTimeout:
		*c = faultClock{kind: fault.Kind, since: now}
	default:
		c.cleared = time.Time{}
	}
}
