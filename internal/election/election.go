// Package election decides which process may act on a cluster, through any [provider.Locker].
//
// A [Candidate] takes the lock and renews it. A [Guard], in the provider, lets a write go out only while the lock is
// fresh. client-go's leaderelection does not serve here: a leader that wakes from a pause goes on acting until its next
// renewals have failed, and its clock does not count a machine's sleep.
package election

import (
	"context"
	"errors"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// These spans count from the start of the last renewal that succeeded, in this order.
const (
	// RenewPeriod is when the next renewal starts.
	RenewPeriod = 1250 * time.Millisecond
	// FreshFor is how long the holder may start a write.
	FreshFor = 5 * time.Second
	// GoneAfter is when others report that there is no leader, so that `down` may begin.
	GoneAfter = FreshFor + landingTime
	// lapseAfter ends the term. The holder then has to take the lock anew, and read everything again.
	lapseAfter = 10 * time.Second
	// Duration is when another candidate may take the lock.
	Duration = 15 * time.Second
)

const (
	// PollPeriod spaces a candidate's reads of a lock that another holds.
	PollPeriod = 1600 * time.Millisecond
	// requestTimeout leaves time for further attempts, so that one request that hangs does not lose the lock.
	requestTimeout = 3 * time.Second
	releaseTimeout = landingTime + 2*time.Second
)

// Unknown is the holder of a lock that was made again after someone deleted it. Its last holder may not know that yet,
// so the new one is waited for like any other that is not renewed.
const Unknown = "unknown"

// Candidate competes for a cluster's lock. Its methods must not be called at the same time.
type Candidate struct {
	Locker provider.Locker
	Holder string
	Clock  clock.Clock

	// MayRecreate is asked before a lock that someone has deleted is made again. Its error stops that.
	MayRecreate func(context.Context) error
	// Answered, if set, is called whenever the provider has answered in time, even if with an error.
	Answered func()
	// Warn, if set, is told of a failure that a person may have to mend.
	Warn func(error)

	// lastTerm is the number of this candidate's last term, or 0.
	lastTerm int
	// hasRead says that the candidate's credentials have worked.
	hasRead     bool
	lastWarning string
}

// Lead waits for the lock, runs work, and releases the lock. The context of work has the term's [provider.Fence], and
// ends with ctx or when the lock is lost. In that case Lead fails with [provider.ErrUnavailable].
func (c *Candidate) Lead(ctx context.Context, work func(context.Context, *Term)) error {
	lock, takenAt, err := c.acquire(ctx)
	if err != nil {
		return err
	}
	fence, _ := provider.FenceOf(ctx)
	fence.Holder = c.Holder
	fence.Term = lock.Term
	workCtx, end := context.WithCancelCause(provider.WithFence(ctx, fence))
	defer end(nil)
	term := &Term{Continues: c.lastTerm > 0 && lock.Term == c.lastTerm+1, clock: c.Clock, end: end}
	term.renewal.record(lock, takenAt)
	c.lastTerm = lock.Term

	// The renewals do not end with ctx, because the lock must be held until work has returned.
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	lost := make(chan error, 1)
	go func() { lost <- c.keep(renewing, term) }()
	work(workCtx, term)
	stopRenewing()
	err = <-lost
	lock, _, _ = term.renewal.latest()
	c.release(ctx, lock)
	if err == nil && errors.Is(context.Cause(workCtx), errLapsed) {
		return errLapsed
	}
	return err
}

// acquire waits until it has taken the lock, and also returns when it sent the request that did.
func (c *Candidate) acquire(ctx context.Context) (provider.Lock, time.Time, error) {
	var seen provider.Lock
	var seenAt time.Time
	// unsure is an attempt that may have taken the lock, although it failed.
	var unsure provider.Lock
	for delay := time.Duration(0); pause.On(ctx, c.Clock, delay); {
		delay = PollPeriod
		lock, err := c.read(ctx)
		if err != nil {
			if c.isFinal(err, c.hasRead) {
				return lock, time.Time{}, err
			}
			continue
		}
		c.hasRead = true
		if lock != seen || seenAt.IsZero() {
			seen = lock
			seenAt = c.Clock.Now()
		}
		isFree := lock.Holder == "" || lock.Holder == c.Holder
		if left := Duration - c.Clock.Since(seenAt); !isFree && left > 0 {
			delay = min(delay, left)
			continue
		}
		wanted := provider.Lock{Holder: c.Holder, Term: lock.Term + 1, Version: lock.Version}
		if lock.Version == "" {
			wanted = provider.Lock{Holder: Unknown}
		}
		began := c.Clock.Now()
		lock, err = c.swap(ctx, wanted)
		switch {
		case err == nil && wanted.Holder == Unknown:
			delay = 0
		case err == nil:
			return lock, began, nil
		case c.isFinal(err, c.lastTerm > 0):
			return lock, began, err
		case !errors.Is(err, provider.ErrConflict) && wanted.Holder != Unknown:
			unsure = wanted
		}
	}
	if unsure.Holder != "" {
		c.release(ctx, unsure)
	}
	return provider.Lock{}, time.Time{}, ctx.Err()
}

// isFinal reports whether waiting cannot mend a failure. Credentials that have worked may have expired, and be renewed.
func (c *Candidate) isFinal(err error, hasWorked bool) bool {
	switch {
	case errors.Is(err, provider.ErrNotFound), errors.Is(err, provider.ErrUnsupported):
		return true
	case errors.Is(err, provider.ErrDenied) && !hasWorked:
		return true
	case errors.Is(err, provider.ErrDenied), errors.Is(err, provider.ErrNoCapacity),
		errors.Is(err, provider.ErrInvalid):
		if c.Warn != nil && err.Error() != c.lastWarning {
			c.Warn(err)
		}
		c.lastWarning = err.Error()
	}
	return false
}

// keep renews the lock until ctx ends. If it cannot, it ends the term and returns why.
func (c *Candidate) keep(ctx context.Context, term *Term) (err error) {
	lock, began, _ := term.renewal.latest()
	for pause.On(ctx, c.Clock, RenewPeriod-c.Clock.Since(began)) {
		if term.age() >= lapseAfter {
			term.end(errLapsed)
			return errLapsed
		}
		began = c.Clock.Now()
		lock, err = c.renew(ctx, lock)
		switch {
		case err == nil && term.age() < lapseAfter:
			term.renewal.record(lock, began)
		case errors.Is(err, errTaken), errors.Is(err, provider.ErrNotFound):
			term.end(err)
			return err
		}
	}
	return nil
}

// renew returns the latest version of the lock that it knows, also together with an error.
func (c *Candidate) renew(ctx context.Context, lock provider.Lock) (provider.Lock, error) {
	renewed, err := c.swap(ctx, lock)
	if errors.Is(err, provider.ErrConflict) {
		// The version also changes if the answer to a renewal was lost, or if someone has labelled or deleted the lock.
		var current provider.Lock
		current, err = c.read(ctx)
		if err != nil {
			return lock, err
		}
		// Nobody else can have led since a deletion, because the term lapses before a new lock does.
		if current.Version != "" && current.Holder != Unknown && !isSameTerm(current, lock) {
			return lock, errTaken
		}
		lock.Version = current.Version
		renewed, err = c.swap(ctx, lock)
	}
	if err != nil {
		return lock, err
	}
	return renewed, nil
}

// release frees the lock for the next holder, even if ctx has ended. If that fails, the lock expires by itself.
func (c *Candidate) release(ctx context.Context, held provider.Lock) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	Release(ctx, c.Locker, c.Clock, held)
}

// Release frees a lock if it is still in the same term. It keeps trying until ctx ends.
func Release(ctx context.Context, locker provider.Locker, clock clock.Clock, held provider.Lock) {
	const retryPause = 100 * time.Millisecond
	current := held
	for current.Version != "" && held.Holder != "" && isSameTerm(current, held) {
		_, err := locker.SwapLock(ctx, provider.Lock{Term: held.Term, Version: current.Version})
		if errors.Is(err, provider.ErrConflict) {
			var latest provider.Lock
			latest, err = locker.ReadLock(ctx)
			if err == nil {
				current = latest
				continue
			}
		}
		if !errors.Is(err, provider.ErrUnavailable) {
			return
		}
		if !pause.On(ctx, clock, retryPause) {
			return
		}
	}
}

func isSameTerm(a, b provider.Lock) bool { return a.Holder == b.Holder && a.Term == b.Term }

func (c *Candidate) read(ctx context.Context) (provider.Lock, error) {
	return c.request(ctx, c.Locker.ReadLock)
}

func (c *Candidate) swap(ctx context.Context, lock provider.Lock) (provider.Lock, error) {
	return c.request(ctx, func(ctx context.Context) (provider.Lock, error) {
		if lock.Version == "" {
			if err := c.MayRecreate(ctx); err != nil {
				return lock, err
			}
		}
		return c.Locker.SwapLock(ctx, lock)
	})
}

func (c *Candidate) request(
	ctx context.Context, send func(context.Context) (provider.Lock, error),
) (provider.Lock, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	lock, err := send(ctx)
	// A plugin that works gives up a little before the deadline, even if its back end does not answer.
	if ctx.Err() == nil && c.Answered != nil {
		c.Answered()
	}
	return lock, err
}
