// Package abandon makes work that takes no context heed one. Opening a FIFO, reading a silent pipe and reading from a
// lost network disk cannot be interrupted, so the only way to return is to leave them behind.
package abandon

import (
	"context"
	"errors"

	"github.com/podscale/podscale/provider"
)

// Call returns the result of work, or an error as soon as ctx ends. doing completes "timed out: still ...".
// Work that is left behind goes on in the background, so it must change nothing that the caller uses.
func Call[T any](ctx context.Context, doing string, work func() (T, error)) (T, error) {
	return Open(ctx, doing, work, func(T) {})
}

// Open is [Call] for a result that must be released. If work succeeds too late, its result is passed to release.
func Open[T any](ctx context.Context, doing string, work func() (T, error), release func(T)) (T, error) {
	type result struct {
		value T
		err   error
	}
	finished := make(chan result)
	go func() {
		value, err := work()
		if ctx.Err() == nil {
			select {
			case finished <- result{value, err}:
				return
			case <-ctx.Done():
			}
		}
		if err == nil {
			release(value)
		}
	}()
	select {
	case r := <-finished:
		return r.value, r.err
	case <-ctx.Done():
	}
	var none T
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return none, provider.Errorf(context.DeadlineExceeded, "timed out: still %s", doing)
	}
	return none, ctx.Err()
}
