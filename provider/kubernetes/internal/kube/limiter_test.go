package kube

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/podscale/podscale/provider"
)

func TestTheLimitIsSharedByAllCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newWriteLimiter(3)
		var started atomic.Int32
		finish := make(chan error)
		write := func(int) error {
			started.Add(1)
			return <-finish
		}
		var calls sync.WaitGroup
		for range 2 {
			calls.Go(func() { _ = limiter.Each(t.Context(), 5, write) })
		}
		calls.Go(func() { _ = limiter.Do(t.Context(), func() error { return write(0) }) })

		synctest.Wait()
		if got := started.Load(); got != 3 {
			t.Errorf("%d writes are in flight, want 3", got)
		}
		close(finish)
		calls.Wait()
		if got := started.Load(); got != 11 {
			t.Errorf("%d writes were made, want 11", got)
		}
	})
}

func TestNoWriteStartsAfterStopAndTheSlotIsFreed(t *testing.T) {
	limiter := newWriteLimiter(1)
	var failed atomic.Bool
	var written []int
	err := limiter.EachUntil(t.Context(), 5, failed.Load, func(index int) error {
		written = append(written, index)
		if index < 1 {
			return nil
		}
		failed.Store(true)
		return provider.ErrNoCapacity
	})
	if !slices.Equal(written, []int{0, 1}) || !errors.Is(err, provider.ErrNoCapacity) {
		t.Errorf("wrote %v, and got %v", written, err)
	}
	if !limiter.slots.TryAcquire(1) {
		t.Error("the slot is still taken")
	}
}

func TestACancelledCallWaitsForItsWritesInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		finished := 0
		err := newWriteLimiter(1).Each(ctx, 3, func(int) error {
			time.Sleep(time.Minute)
			finished++
			return provider.ErrDenied
		})
		if finished != 1 || !errors.Is(err, provider.ErrDenied) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%d writes finished, and got %v", finished, err)
		}
	})
}

func TestASummaryKeepsTheFirstErrorOfEachKind(t *testing.T) {
	if err := summarize([]error{nil, nil}); err != nil {
		t.Errorf("without errors: got %v", err)
	}
	err := summarize([]error{
		errors.New("other 1"),
		provider.Errorf(provider.ErrNoCapacity, "quota 1"),
		nil,
		provider.Errorf(provider.ErrNoCapacity, "quota 2"),
		provider.Errorf(provider.ErrConflict, "other 2"),
		provider.Errorf(provider.ErrIndeterminate, "lost, then %w", provider.ErrDenied),
		provider.Errorf(provider.ErrDenied, "forbidden"),
	})
	if got, want := err.Error(), "lost, then denied\nforbidden\nquota 1\nother 1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
