package controller

import (
	"context"
	"errors"
	"time"

	"github.com/podscale/podscale/internal/election"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// shortGap is a break in leading that is too short for another to have taken a lock that was not released.
const shortGap = 5 * time.Second

// right is what a term knows of its right to act.
type right struct {
	// await reports whether the term may act now. In doubt, it waits until that is settled.
	await func(context.Context) bool
	// catchUp makes the provider's reads show what the previous leader has done.
	catchUp func(context.Context) error
	// continues says that nobody else has led since this controller's previous term.
	continues bool
	// resumes says that the previous term has only just ended, so that its unfinished launches are still wanted.
	resumes bool
}

// lock takes the cluster's lock for a controller, in the best way that the provider offers.
type lock struct {
	config Config
	alive  func()
	// candidate is nil if the provider is no [provider.Locker].
	candidate *election.Candidate
	// lastTermEnded is kept only for such a provider.
	lastTermEnded time.Time
}

// newLock takes a check that the cluster is not being taken down, and a function to call while the provider answers.
func newLock(config Config, checkUp func(context.Context) error, alive func()) *lock {
	l := &lock{config: config, alive: alive}
	if locker, ok := config.Provider.(provider.Locker); ok {
		l.candidate = &election.Candidate{
			Locker:      locker,
			Holder:      config.Holder,
			Clock:       config.Clock,
			MayRecreate: checkUp,
			Answered:    alive,
			Warn:        func(err error) { config.Log.Warn(err) },
		}
	}
	return l
}

// lead is like [provider.Store.Lead].
func (l *lock) lead(ctx context.Context, work func(context.Context, right)) error {
	if l.candidate == nil {
		return l.leadThroughProvider(ctx, work)
	}
	err := l.candidate.Lead(ctx, func(ctx context.Context, term *election.Term) {
		work(ctx, right{await: term.Await, catchUp: l.candidate.Locker.CatchUp, continues: term.Continues})
	})
	// A plugin's client is always a Locker, but the plugin itself may be an older one.
	if errors.Is(err, provider.ErrUnsupported) {
		l.candidate = nil
		return l.leadThroughProvider(ctx, work)
	}
	return err
}

// leadThroughProvider has to trust the provider to renew the lock, and to say when it is lost.
func (l *lock) leadThroughProvider(ctx context.Context, work func(context.Context, right)) error {
	clock := l.config.Clock
	ticking, stopTicking := context.WithCancel(ctx)
	defer stopTicking()
	go func() {
		for pause.On(ticking, clock, election.RenewPeriod) {
			l.alive()
		}
	}()
	return l.config.Provider.Lead(ctx, l.config.Holder, func(ctx context.Context) {
		isShortGap := pause.SinceCountingSleep(clock, l.lastTermEnded) <= shortGap
		work(ctx, right{
			await:     func(ctx context.Context) bool { return ctx.Err() == nil },
			catchUp:   func(context.Context) error { return nil },
			continues: isShortGap,
			resumes:   isShortGap,
		})
		l.lastTermEnded = clock.Now()
	})
}
