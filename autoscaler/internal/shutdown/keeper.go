package shutdown

import (
	"context"
	"errors"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/provider"
)

const (
	// lookPeriod is for a cluster that has an idle time. Any other is looked at only to show how long it has been idle.
	lookPeriod     = 5 * time.Second
	slowLookPeriod = 30 * time.Second
	// lookTimeout leaves time to read the record after a head that does not answer.
	lookTimeout = 2 * headTimeout
)

// Keeper is the step that keeps track of what uses the cluster, and marks the record as closing once the cluster's
// time is up. That stops every controller, and an autoscaler then removes the cluster.
type Keeper struct {
	store provider.Store
	// acts is false in a call, which only hands on what the last autoscaler found.
	acts  bool
	usage *pass.Usage

	looking  bool
	nextLook time.Time
	// lookedAt is what the last look was about. A change brings the next one forward.
	lookedAt subject
	// lastFailure keeps a failure that repeats from being announced each time.
	lastFailure string
}

type subject struct {
	generation  int
	headAnswers bool
}

// NewKeeper returns the step. Unless it acts, it neither asks the head nor ends the cluster.
func NewKeeper(store provider.Store, acts bool) *Keeper { return &Keeper{store: store, acts: acts} }

// Restore carries on from the usage in an earlier leader's status, which may be nil.
func (k *Keeper) Restore(usage *pass.Usage) { k.usage = usage }

// Run implements [pass.Step].
func (k *Keeper) Run(p *pass.Pass) {
	if p.Spec.Framework == nil && p.Spec.File.MaxLifetime == 0 {
		return
	}
	p.Usage = k.usage
	if !k.acts || k.looking || !p.Spec.Unattended {
		return
	}
	now := subject{generation: p.Record.Generation, headAnswers: p.Snapshot != nil}
	if now == k.lookedAt && p.Now.Before(k.nextLook) {
		p.WakeAt(k.nextLook)
		return
	}
	k.looking = true
	k.lookedAt = now
	l := newLook(k.store, p)
	p.Start(pass.Task{Run: func(ctx context.Context, send func(pass.Result)) {
		ctx, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		usage, wait, err := l.run(ctx)
		send(func(p *pass.Pass) { k.takeOutcome(p, usage, wait, err) })
	}})
}

func (k *Keeper) takeOutcome(p *pass.Pass, usage *pass.Usage, wait time.Duration, err error) {
	k.looking = false
	k.nextLook = p.Now.Add(wait)
	if usage != nil {
		k.usage = usage
	}
	if errors.Is(err, provider.ErrDenied) && err.Error() != k.lastFailure {
		k.lastFailure = err.Error()
		message := "cannot end the cluster: " + k.lastFailure
		p.Announce(provider.Notice{Reason: "NotEnded", Warning: true, Message: message})
	}
}
