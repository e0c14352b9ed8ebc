package election

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

var (
	errLapsed = provider.Errorf(provider.ErrUnavailable,
		"lost the cluster's lock: it was not renewed for %s, as after a pause or an outage", lapseAfter)
	errTaken = provider.Errorf(provider.ErrUnavailable, "lost the cluster's lock: someone else has taken or reset it")
)

// Term is one unbroken period in which a candidate holds the lock.
type Term struct {
	// Continues says that nobody else has held the lock since the candidate's previous term.
	Continues bool

	clock   clock.Clock
	end     context.CancelCauseFunc
	renewal renewal
}

// Await reports whether the holder may act. If the lock is not fresh, it waits for the next renewal or the term's end.
// ctx is the context of the term's work.
func (t *Term) Await(ctx context.Context) bool {
	for ctx.Err() == nil {
		_, _, changed := t.renewal.latest()
		age := t.age()
		if age < FreshFor {
			return true
		}
		if age >= lapseAfter {
			t.end(errLapsed)
			return false
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

func (t *Term) age() time.Duration {
	_, at, _ := t.renewal.latest()
	return pause.SinceCountingSleep(t.clock, at)
}

// renewal is the last write that took or renewed the lock. Its time is when the request was sent, since the lock may
// have been written at any moment after that.
type renewal struct {
	mu      sync.Mutex
	lock    provider.Lock
	at      time.Time
	changed chan struct{}
}

// latest also returns a channel that is closed at the next change.
func (r *renewal) latest() (provider.Lock, time.Time, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return r.lock, r.at, r.changed
}

// record ignores a write that was sent before the one that it has.
func (r *renewal) record(lock provider.Lock, at time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if at.Before(r.at) {
		return
	}
	r.lock = lock
	r.at = at
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}
