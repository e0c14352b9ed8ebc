package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

const restorePeriod = 5 * time.Second

// restorer asks the provider, every few seconds, to restore companions and manifests that were changed or deleted.
type restorer struct {
	provider provider.Companions
	clock    clock.Clock
	// restoreSpec returns the cluster as it should be, or nil until its file has been loaded.
	restoreSpec func() *spec.Cluster
	// lastFailure keeps a failure that repeats from being announced each time.
	lastFailure string
}

// run is the restorer's task.
func (r *restorer) run(ctx context.Context, send func(pass.Result)) {
	for delay := pass.RetryPause; pause.On(ctx, r.clock, delay); delay = restorePeriod {
		cluster := r.restoreSpec()
		if cluster == nil {
			continue
		}
		changes, err := r.provider.Restore(ctx, cluster.NodeSpec())
		if errors.Is(err, provider.ErrUnsupported) || ctx.Err() != nil {
			return
		}
		for _, notice := range r.takeOutcome(changes, err) {
			send(func(p *pass.Pass) { p.Announce(notice) })
		}
	}
}

// takeOutcome remembers the failure of a restore, and returns what is to be announced about it.
func (r *restorer) takeOutcome(changes []provider.Change, err error) []provider.Notice {
	var notices []provider.Notice
	for _, change := range changes {
		cause := "changed"
		if change.Action == provider.Created {
			cause = "deleted"
		}
		message := fmt.Sprintf("restored %s/%s, which someone had %s", strings.ToLower(change.Kind), change.Name, cause)
		notices = append(notices, provider.Notice{Reason: "Restored", Message: message})
	}
	switch {
	case err == nil:
		r.lastFailure = ""
	case !errors.Is(err, provider.ErrUnavailable) && err.Error() != r.lastFailure:
		r.lastFailure = err.Error()
		message := "cannot restore what has drifted: " + r.lastFailure
		notices = append(notices, provider.Notice{Reason: "NotRestored", Warning: true, Message: message})
	}
	return notices
}
