package kube

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/podscale/podscale/provider"
)

// maxWritesInFlight is how many limited writes may wait for the API server at once, over all calls of a provider.
const maxWritesInFlight = 32

// WriteLimiter bounds the number of writes that are in flight.
type WriteLimiter struct {
	slots *semaphore.Weighted
}

func newWriteLimiter(limit int64) *WriteLimiter {
	return &WriteLimiter{slots: semaphore.NewWeighted(limit)}
}

// Do runs one write as soon as the limit allows it.
func (l *WriteLimiter) Do(ctx context.Context, write func() error) error {
	if err := l.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.slots.Release(1)
	return write()
}

// Each runs write for each index below count, in parallel, and returns a summary of the errors.
func (l *WriteLimiter) Each(ctx context.Context, count int, write func(index int) error) error {
	return l.EachUntil(ctx, count, func() bool { return false }, write)
}

// EachUntil is like Each, but starts no more writes once stop returns true. It lets the writes in flight finish,
// because nobody would know whether a cancelled one had taken effect.
func (l *WriteLimiter) EachUntil(ctx context.Context, count int, stop func() bool, write func(index int) error) error {
	var running sync.WaitGroup
	errs := make([]error, count)
	for index := range count {
		if err := l.slots.Acquire(ctx, 1); err != nil {
			running.Wait()
			return summarize(append(errs, err))
		}
		if stop() {
			l.slots.Release(1)
			break
		}
		running.Go(func() {
			defer l.slots.Release(1)
			errs[index] = write(index)
		})
	}
	running.Wait()
	return summarize(errs)
}

// summaryKinds are the kinds of error that a summary tells apart, in the order in which it lists them.
var summaryKinds = []error{
	provider.ErrIndeterminate,
	provider.ErrInvalid,
	provider.ErrDenied,
	provider.ErrNoCapacity,
	provider.ErrUnavailable,
}

// summarize joins the first error of each kind and the first of any other kind, since a thousand pods tend to fail
// for the same reason.
func summarize(errs []error) error {
	other := len(summaryKinds)
	first := make([]error, other+1)
	for _, err := range errs {
		if err == nil {
			continue
		}
		index := slices.IndexFunc(summaryKinds, func(kind error) bool { return errors.Is(err, kind) })
		if index < 0 {
			index = other
		}
		if first[index] == nil {
			first[index] = err
		}
	}
	return errors.Join(first...)
}
