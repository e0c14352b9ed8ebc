package actuate

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/provider"
)

// releasePause is how long a node stays terminating before it is terminated again, and again.
const releasePause = 20 * time.Second

// Releaser is the step that terminates the members of queued gangs and slices again while they do not go. A provider
// frees such a node from its queue's hold as it creates it, but may have been killed in between.
type Releaser struct {
	provider provider.NodeProvider
	log      logrus.FieldLogger
	// dueAt has the time of the next call, by the id of each such node.
	dueAt map[string]time.Time
}

// NewReleaser returns the step.
func NewReleaser(p provider.NodeProvider, log logrus.FieldLogger) *Releaser {
	return &Releaser{provider: p, log: log}
}

// Run implements [pass.Step].
func (r *Releaser) Run(p *pass.Pass) {
	dueAt, due := map[string]time.Time{}, map[string]bool{}
	for _, node := range p.Nodes {
		if node.State != provider.Terminating || !isInQueuedGroup(node) {
			continue
		}
		at, known := r.dueAt[node.ID]
		if known && !p.Now.Before(at) {
			due[node.ID] = true
		}
		if !known || due[node.ID] {
			at = p.Now.Add(releasePause)
		}
		dueAt[node.ID] = at
		p.WakeAt(at)
	}
	r.dueAt = dueAt
	if len(due) == 0 {
		return
	}
	p.Start(pass.Task{Run: func(ctx context.Context, _ func(pass.Result)) {
		if err := r.provider.Terminate(ctx, slices.Sorted(maps.Keys(due))...); err != nil {
			r.log.WithError(err).Debug("could not terminate queued nodes again")
		}
	}})
}

func isInQueuedGroup(node provider.Node) bool {
	tags := node.Tags
	return tags[provider.TagQueue] != "" && (tags[provider.TagGang] != "" || tags[provider.TagSlice] != "")
}
