package tracker

import (
	"fmt"
	"maps"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/provider"
)

// Backoffs holds the recent failures of each node type, by its name.
type Backoffs map[string]plan.Backoff

// RecordLaunchFailure counts a failed launch, which began at the given time, and announces a new back-off.
func (b Backoffs) RecordLaunchFailure(p *pass.Pass, reason plan.Reason, began time.Time) {
	before := b[reason.Type]
	b[reason.Type] = before.After(reason, began, p.Now)
	if b[reason.Type] != before {
		p.Announce(provider.Notice{Reason: "BackingOff", Warning: true, Message: b.Describe(reason.Type)})
	}
}

// Describe says in a sentence why a type backs off, and until when.
func (b Backoffs) Describe(nodeType string) string {
	backoff := b[nodeType]
	return fmt.Sprintf("type %s backs off until %s: %s", nodeType, plan.FormatTime(backoff.Until), backoff.Message)
}

// ClearWorkers forgets the failures of every type but the head's.
func (b Backoffs) ClearWorkers(headType string) {
	maps.DeleteFunc(b, func(name string, _ plan.Backoff) bool { return name != headType })
}

// recordJoin forgets a type's failures to start once a node that was made after them has joined.
// It keeps disruptions, since a node that joins does not show that preemptions or crashes are over.
func (b Backoffs) recordJoin(nodeType string, firstSeen, now time.Time) {
	backoff := b[nodeType]
	if !backoff.Code.IsDisruption() && firstSeen.After(backoff.Last) && !now.Before(backoff.Until) {
		delete(b, nodeType)
	}
}

// IsRefusedLaunch reports whether a code stands for a create request that the back end refused.
func IsRefusedLaunch(code plan.Code) bool { return code == plan.Quota || code == plan.LaunchFailed }
