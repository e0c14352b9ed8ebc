package election

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/provider"
)

// These tests run on synctest's fake clock. The simulation has the pauses, and package kubernetes the real Lease.

// locker is a lock in memory.
type locker struct {
	sync.Mutex
	lock   provider.Lock
	writes int
	// away fails the requests of one holder, and dropAnswers is how many writes succeed and report a failure.
	away        string
	dropAnswers int
}

func (l *locker) edit(change func()) {
	l.Lock()
	defer l.Unlock()
	change()
}

func (l *locker) CatchUp(context.Context) error { return nil }

func (l *locker) ReadLock(context.Context) (lock provider.Lock, _ error) {
	l.edit(func() { lock = l.lock })
	return lock, nil
}

func (l *locker) SwapLock(_ context.Context, lock provider.Lock) (provider.Lock, error) {
	l.Lock()
	defer l.Unlock()
	switch {
	case l.away != "" && (lock.Holder == l.away || lock.Holder == ""):
		return lock, provider.ErrUnavailable
	case lock.Version != l.lock.Version:
		return lock, provider.ErrConflict
	}
	l.writes++
	lock.Version = strconv.Itoa(l.writes)
	l.lock = lock
	if l.dropAnswers > 0 {
		l.dropAnswers--
		return provider.Lock{}, provider.ErrUnavailable
	}
	return lock, nil
}

// contender leads for as long as it can.
type contender struct {
	terms chan *Term
	ended chan error
	stop  context.CancelFunc
}

func (l *locker) contend(t *testing.T, holder string) *contender {
	ctx, stop := context.WithCancel(t.Context())
	c := &contender{terms: make(chan *Term, 1), ended: make(chan error, 1), stop: stop}
	candidate := Candidate{Locker: l, Holder: holder, Clock: clock.RealClock{}}
	candidate.MayRecreate = func(context.Context) error { return nil }
	go func() {
		c.ended <- candidate.Lead(ctx, func(ctx context.Context, term *Term) {
			c.terms <- term
			<-ctx.Done()
		})
	}()
	synctest.Wait()
	return c
}

func withLocker(t *testing.T, test func(*testing.T, *locker)) {
	synctest.Test(t, func(t *testing.T) { test(t, &locker{lock: provider.Lock{Version: "first"}}) })
}

func TestALeaderThatCannotRenewStopsActingBeforeAnotherMayBegin(t *testing.T) {
	withLocker(t, func(t *testing.T, l *locker) {
		first := l.contend(t, "first")
		term := <-first.terms
		second := l.contend(t, "second")
		l.edit(func() { l.away = "first" })
		began := time.Now()

		time.Sleep(FreshFor)
		inDoubt, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if term.Await(inDoubt) {
			t.Error("the leader may act on a lock that is not fresh")
		}
		if err := <-first.ended; !errors.Is(err, errLapsed) || len(second.terms) > 0 {
			t.Errorf("the first ended with %v, after %d terms of the second", err, len(second.terms))
		}
		<-second.terms
		if took := time.Since(began); took != Duration {
			t.Errorf("the second took over after %s", took)
		}
		l.edit(func() { l.away = "" })
	})
}

func TestALeaderKeepsItsTermThroughLostAnswersAndADeletedLock(t *testing.T) {
	withLocker(t, func(t *testing.T, l *locker) {
		first := l.contend(t, "first")
		term := <-first.terms
		second := l.contend(t, "second")
		for _, fault := range []func(){func() { l.dropAnswers = 2 }, func() { l.lock = provider.Lock{} }} {
			l.edit(fault)
			time.Sleep(time.Minute)
			if len(first.ended)+len(second.terms) > 0 || !term.Await(t.Context()) {
				t.Fatal("the first has lost the lock")
			}
		}
		first.stop()
		began := time.Now()
		<-second.terms
		if took := time.Since(began); took > PollPeriod {
			t.Errorf("a released lock was taken after %s", took)
		}
	})
}

func TestADeletedLockIsWaitedForLikeOneThatIsHeld(t *testing.T) {
	withLocker(t, func(t *testing.T, l *locker) {
		l.lock = provider.Lock{}
		began := time.Now()
		<-l.contend(t, "first").terms
		if took := time.Since(began); took != Duration {
			t.Errorf("it was made again after %s", took)
		}
	})
}

func TestAGuardLetsAWriteOutOnlyWhileItsTermIsFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &Guard{Clock: clock.RealClock{}}
		swap := func(lock provider.Lock) {
			_, _ = g.Swap(t.Context(), lock, func() (provider.Lock, error) { return lock, nil })
		}
		expect := func(what string, term int, answer, want error) {
			t.Helper()
			ctx := provider.WithFence(t.Context(), provider.Fence{Holder: "me", Term: term})
			if err := g.Write(ctx, func() error { return answer }); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", what, err, want)
			}
		}
		held := provider.Lock{Holder: "me", Term: 2}
		swap(held)
		expect("a fresh term", 2, nil, nil)
		expect("an earlier term", 1, nil, ErrNotHeld)
		expect("a term that is not renewed", 2, nil, ErrNotHeld)
		time.AfterFunc(time.Second, func() { swap(held) })
		expect("a term that is renewed meanwhile", 2, context.Canceled, context.Canceled)

		began := time.Now()
		swap(provider.Lock{Term: 2})
		if took := time.Since(began); took != landingTime {
			t.Errorf("the release came %s after a write that got no answer", took)
		}
		expect("a term that is released", 2, nil, ErrNotHeld)
	})
}
