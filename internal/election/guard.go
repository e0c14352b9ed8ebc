package election

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// landingTime is how long a write that got no answer is given to take effect.
const landingTime = time.Second

// ErrNotHeld is the error of a write that a [Guard] has stopped. The write was not sent.
var ErrNotHeld = provider.Errorf(provider.ErrUnavailable, "this process is no longer sure to hold the cluster's lock")

// Guard is a provider's half of the election. It enforces the Holder and the Term of a [provider.Fence].
type Guard struct {
	Clock clock.Clock

	renewal renewal
	// unanswered is when a write last ended without an answer.
	unanswered atomic.Pointer[time.Time]
}

// Swap runs a provider's write of the lock, and notes what it means for later writes.
func (g *Guard) Swap(
	ctx context.Context, lock provider.Lock, write func() (provider.Lock, error),
) (provider.Lock, error) {
	began := g.Clock.Now()
	if lock.Holder != "" {
		stored, err := write()
		if err == nil && lock.Holder != Unknown {
			g.renewal.record(stored, began)
		}
		return stored, err
	}
	if g.Held().Term == lock.Term {
		g.renewal.record(provider.Lock{Term: lock.Term}, began)
	}
	// The next leader lists the nodes as soon as it has the lock, and must find those that are still being created.
	if at := g.unanswered.Load(); at != nil {
		pause.On(ctx, g.Clock, landingTime-g.Clock.Since(*at))
	}
	return write()
}

// Held returns the lock as this provider last took or renewed it. It has no Holder if it was released since.
func (g *Guard) Held() provider.Lock {
	lock, _, _ := g.renewal.latest()
	return lock
}

// Write runs send once the call's fence allows it, and otherwise fails with [ErrNotHeld].
// send must make one request, and return an error only if that got no answer.
func (g *Guard) Write(ctx context.Context, send func() error) error {
	fence, _ := provider.FenceOf(ctx)
	if fence.Holder == "" {
		return send()
	}
	if !g.awaitFresh(ctx, provider.Lock{Holder: fence.Holder, Term: fence.Term}) {
		return ErrNotHeld
	}
	err := send()
	if err != nil {
		g.unanswered.Store(new(g.Clock.Now()))
	}
	return err
}

// awaitFresh also waits for a lock that it has never seen, since a plugin that was restarted learns of it only at the
// next renewal.
func (g *Guard) awaitFresh(ctx context.Context, wanted provider.Lock) bool {
	var giveUp <-chan time.Time
	for {
		lock, at, changed := g.renewal.latest()
		switch {
		case isSameTerm(lock, wanted) && pause.SinceCountingSleep(g.Clock, at) < FreshFor:
			return true
		case lock.Term == wanted.Term && lock.Holder == "":
			return false
		case giveUp == nil:
			giveUp = g.Clock.After(lapseAfter - FreshFor)
		}
		select {
		case <-changed:
		case <-giveUp:
			return false
		case <-ctx.Done():
			return false
		}
	}
}
