package kubernetes

import (
	"context"
	"errors"
	"sync"

	"github.com/podscale/podscale/provider"
)

// inParallel calls do for each index, with a bounded number in flight. Once stop is true it starts no more,
// but lets those in flight end: cancelling them would turn known outcomes into unknown ones.
func (p *podProvider) inParallel(ctx context.Context, count int, stop func() bool, do func(index int) error) error {
	var running sync.WaitGroup
	errs := make([]error, count)
	for index := range count {
		if err := p.slots.Acquire(ctx, 1); err != nil {
			running.Wait()
			return summarize(append(errs, err))
		}
		if stop != nil && stop() {
			p.slots.Release(1)
			break
		}
		running.Go(func() {
			defer p.slots.Release(1)
			errs[index] = do(index)
		})
	}
	running.Wait()
	return summarize(errs)
}

// summarize keeps the first error of each kind, since a thousand pods tend to fail for one reason.
func summarize(errs []error) error {
	kinds := []error{provider.ErrIndeterminate, provider.ErrInvalid, provider.ErrDenied, provider.ErrNoCapacity, provider.ErrUnavailable, nil}
	first := make([]error, len(kinds))
	for _, err := range errs {
		for i, kind := range kinds {
			if err != nil && (kind == nil || errors.Is(err, kind)) {
				if first[i] == nil {
					first[i] = err
				}
				break
			}
		}
	}
	return errors.Join(first...)
}
