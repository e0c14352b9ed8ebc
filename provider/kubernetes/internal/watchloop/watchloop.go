// Package watchloop keeps a watch on the API server open, by reopening it whenever it ends.
//
// Unlike an informer it never lists, so it works with a Role that grants only "watch" and "get".
package watchloop

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"
)

// Loop describes a watch. Open and OnEvent are required.
type Loop struct {
	// Open starts one watch.
	Open func(ctx context.Context) (watch.Interface, error)
	// RetryOpen reports whether to try again after Open has failed. If it is nil, any failure ends the loop.
	RetryOpen func(err error) bool
	// OnOpen is called before the first event of each watch. An error ends the loop.
	OnOpen func(ctx context.Context) error
	// OnEvent is called for each event. It returns true to end this watch and open another. An error ends the loop.
	OnEvent func(event watch.Event) (reopen bool, err error)
	// OnClose is called after each watch that was opened.
	OnClose func()

	// Timeout, if not zero, limits how long one watch lasts.
	Timeout time.Duration
	// Delay is the pause between the end of one attempt to watch and the start of the next.
	Delay time.Duration
	// DelayFromStart counts Delay from the start of an attempt, so that a watch that lasted is reopened at once.
	DelayFromStart bool
}

// Run watches until ctx ends or one of the functions fails, and returns that error.
// It calls the functions from the caller's goroutine.
func (l Loop) Run(ctx context.Context) error {
	const immediate = true
	delay := wait.Backoff{Duration: l.Delay}.DelayFunc()
	return delay.Until(ctx, immediate, !l.DelayFromStart, func(ctx context.Context) (bool, error) {
		return false, l.watchOnce(ctx)
	})
}

// watchOnce returns nil if the watch is to be reopened.
func (l Loop) watchOnce(ctx context.Context) error {
	if l.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, l.Timeout)
		defer cancel()
	}
	watcher, err := l.Open(ctx)
	if err != nil {
		if l.RetryOpen != nil && l.RetryOpen(err) {
			return nil
		}
		return err
	}
	if l.OnClose != nil {
		defer l.OnClose()
	}
	if l.OnOpen != nil {
		if err := l.OnOpen(ctx); err != nil {
			watcher.Stop()
			return err
		}
	}
	// UntilWithoutRetry stops the watcher. Its own errors only say that the watch or its context has ended.
	var eventErr error
	_, _ = watchtools.UntilWithoutRetry(ctx, watcher, func(event watch.Event) (reopen bool, _ error) {
		reopen, eventErr = l.OnEvent(event)
		return reopen, eventErr
	})
	return eventErr
}
