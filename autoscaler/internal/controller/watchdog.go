package controller

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/provider"
)

const (
	// passLimit is how long a pass may take, or the beginning or the end of a term.
	passLimit    = 20 * time.Second
	watchdogTick = time.Second
	// mostDoublings bounds how far the limits are stretched.
	mostDoublings = 4
)

var errStuck = provider.Errorf(provider.ErrUnavailable, "giving up the cluster's lock, so that another can take over")

// watchdog finds work of the leader that has hung. It counts its own ticks and not the time, so that a pause of the
// whole process is not held against the work.
type watchdog struct {
	mu         sync.Mutex
	activities []*activity
	// doublings stretches the limits of what has been stuck before, in case it was only slow, as the first list of a
	// large cluster over a poor link is.
	doublings map[string]int
}

// activity is work that must end within a limit.
type activity struct {
	what       string
	age, limit time.Duration
}

// begin notes that an activity has begun, and returns the function to call when it has ended.
func (w *watchdog) begin(what string, limit time.Duration) (end func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	a := &activity{what: what, limit: limit << w.doublings[what]}
	w.activities = append(w.activities, a)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.activities = slices.DeleteFunc(w.activities, func(other *activity) bool { return other == a })
		if a.age < limit {
			delete(w.doublings, what)
		}
	}
}

// watch returns nil once ended is closed, or an error as soon as an activity has passed its limit.
func (w *watchdog) watch(clock clock.Clock, ended <-chan struct{}) error {
	for {
		select {
		case <-ended:
			return nil
		case <-clock.After(watchdogTick):
		}
		if err := w.tick(); err != nil {
			return err
		}
	}
}

func (w *watchdog) tick() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.activities {
		a.age += watchdogTick
		if a.age >= a.limit {
			if w.doublings == nil {
				w.doublings = map[string]int{}
			}
			w.doublings[a.what] = min(w.doublings[a.what]+1, mostDoublings)
			return fmt.Errorf("%s has not finished in %s: %w", a.what, a.age, errStuck)
		}
	}
	return nil
}

// isSlow reports whether an activity is close to its limit. Signs of life stop then, so that a health check, which
// allows for a gap between them, has begun to fail when the lock is given up.
func (w *watchdog) isSlow() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.activities, func(a *activity) bool { return a.age >= a.limit-passLimit/2 })
}
