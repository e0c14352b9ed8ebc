package watchloop

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

var errStop = errors.New("stop")

// watchOf returns a watch that delivers some events and then stays open.
func watchOf(eventTypes ...watch.EventType) *watch.FakeWatcher {
	watcher := watch.NewFakeWithChanSize(len(eventTypes), false)
	for _, eventType := range eventTypes {
		watcher.Action(eventType, nil)
	}
	return watcher
}

func TestAWatchIsReopenedUntilAHandlerFails(t *testing.T) {
	closedByServer := watchOf(watch.Added)
	closedByServer.Stop()
	watchers := []*watch.FakeWatcher{closedByServer, watchOf(watch.Error, watch.Added), watchOf(watch.Deleted)}
	var calls []string
	opened := 0
	err := Loop{
		Open: func(context.Context) (watch.Interface, error) {
			opened++
			return watchers[opened-1], nil
		},
		OnOpen: func(context.Context) error {
			calls = append(calls, "open")
			return nil
		},
		OnEvent: func(event watch.Event) (bool, error) {
			calls = append(calls, string(event.Type))
			if event.Type == watch.Deleted {
				return false, errStop
			}
			return event.Type == watch.Error, nil
		},
		OnClose: func() { calls = append(calls, "close") },
	}.Run(t.Context())

	if !errors.Is(err, errStop) {
		t.Errorf("got %v, want the handler's error", err)
	}
	if got, want := strings.Join(calls, " "), "open ADDED close open ERROR close open DELETED close"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for i, watcher := range watchers {
		if !watcher.IsStopped() {
			t.Errorf("watch %d was left open", i)
		}
	}
}

func TestAFailureToOpenEndsTheLoopUnlessItIsToBeRetried(t *testing.T) {
	failures := []error{errors.New("transient"), errStop}
	attempts := 0
	loop := Loop{Open: func(context.Context) (watch.Interface, error) {
		attempts++
		return nil, failures[attempts-1]
	}}
	if err := loop.Run(t.Context()); !errors.Is(err, failures[0]) {
		t.Errorf("without RetryOpen: got %v", err)
	}
	attempts = 0
	loop.RetryOpen = func(err error) bool { return !errors.Is(err, errStop) }
	if err := loop.Run(t.Context()); !errors.Is(err, errStop) {
		t.Errorf("with RetryOpen: got %v", err)
	}
}

func TestAWatchThatTimesOutIsReopenedAfterTheDelay(t *testing.T) {
	for want, fromStart := range map[string]bool{"[0s 1m5s 2m10s]": false, "[0s 1m0s 2m0s]": true} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 150*time.Second)
			defer cancel()
			start := time.Now()
			var openedAt []time.Duration
			err := Loop{
				Open: func(context.Context) (watch.Interface, error) {
					openedAt = append(openedAt, time.Since(start))
					return watchOf(), nil
				},
				Timeout:        time.Minute,
				Delay:          5 * time.Second,
				DelayFromStart: fromStart,
			}.Run(ctx)
			if got := fmt.Sprint(openedAt); got != want || !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("DelayFromStart %t: opened at %s, want %s; ended with %v", fromStart, got, want, err)
			}
		})
	}
}
