package podcache

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider/kubernetes/internal/kubeapi"
	"github.com/podscale/podscale/provider/kubernetes/internal/podevents"
)

const (
	// reviewPeriod is the least time between two looks at the pods that wait.
	reviewPeriod = 250 * time.Millisecond
	// firstEvents is how long the first reads wait for the Events of the pods that were waiting already.
	firstEvents = 5 * time.Second
)

// followEvents keeps those watches on Events open that the waiting pods call for, and no others, until ctx ends.
func (c *Cache) followEvents(ctx context.Context, events kubeapi.Events) {
	select {
	case <-c.listed:
	case <-ctx.Done():
		return
	}
	watches := map[string]context.CancelFunc{}
	for first := true; ; first = false {
		selectors, settled := c.reviewWaits(time.Now())
		for selector, stop := range watches {
			if !slices.Contains(selectors, selector) {
				stop()
				delete(watches, selector)
			}
		}
		caughtUp := make(chan struct{}, len(selectors))
		for _, selector := range selectors {
			if watches[selector] != nil {
				continue
			}
			var onCaughtUp func()
			if first {
				onCaughtUp = sync.OnceFunc(func() { caughtUp <- struct{}{} })
			}
			watchCtx, stop := context.WithCancel(ctx)
			watches[selector] = stop
			c.running.Go(func() { podevents.Follow(watchCtx, events, selector, c.addNote, onCaughtUp) })
		}
		if first {
			receive(caughtUp, len(selectors), firstEvents)
			close(c.explained)
		}
		if settled {
			select {
			case <-c.waitsChanged:
			case <-ctx.Done():
			}
		}
		if !pause.For(ctx, reviewPeriod) {
			return
		}
	}
}

// receive waits for a number of signals, but no longer than limit.
func receive(signals <-chan struct{}, count int, limit time.Duration) {
	timeout := time.After(limit)
	for range count {
		select {
		case <-signals:
		case <-timeout:
			return
		}
	}
}

// readExplained is read, but also waits for the Events from before the cache started. A process that reads only once
// then gets the same reasons as one that has been watching.
func (c *Cache) readExplained(ctx context.Context, visit func()) error {
	if err := c.read(ctx, func() {}); err != nil {
		return err
	}
	select {
	case <-c.explained:
	case <-c.done:
	case <-ctx.Done():
	}
	return c.read(ctx, visit)
}

// reviewWaits publishes the reasons of the pods that have now waited for long enough. It returns the same as
// [podevents.Index.Selectors].
func (s *store) reviewWaits(now time.Time) (selectors []string, settled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	due := s.waits.NewlyDue(now)
	s.editExplanations(due, func() { s.waits.MarkDue(due) })
	return s.waits.Selectors(now)
}

func (s *store) addNote(note podevents.Note) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.editExplanations(s.waits.Concerned(note), func() { s.waits.Add(note) })
}

// editExplanations runs a change to s.waits that concerns some pods, and publishes the visible differences.
func (s *store) editExplanations(names []string, change func()) {
	before := make([]*Entry, len(names))
	for i, name := range names {
		before[i] = s.view(name)
	}
	change()
	for i, name := range names {
		s.publishDifference(before[i], s.view(name))
	}
}
