package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/pass"
)

// Node events come in floods. After a pass they must wait nodeEventDelayFactor times as long as that pass took, up
// to longestNodeEventDelay, which keeps the controller under a fifth of a core.
const (
	nodeEventDelayFactor  = 4
	longestNodeEventDelay = time.Second
)

// inbox is how other goroutines reach the controller's own. Sending to it never blocks.
type inbox struct {
	mu      sync.Mutex
	results []pass.Result

	hasResults   chan struct{}
	nodesChanged chan struct{}
}

func newInbox() *inbox {
	return &inbox{hasResults: make(chan struct{}, 1), nodesChanged: make(chan struct{}, 1)}
}

// enqueue has a result applied before the next pass, and starts that pass.
func (b *inbox) enqueue(result pass.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.results = append(b.results, result)
	signal(b.hasResults)
}

// wake starts a pass.
func (b *inbox) wake() { signal(b.hasResults) }

// take empties the inbox, and returns its results in the order of their arrival.
// The pass that calls it sees all that has been signalled so far, so those signals start no further pass.
func (b *inbox) take() []pass.Result {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, channel := range []chan struct{}{b.hasResults, b.nodesChanged} {
		select {
		case <-channel:
		default:
		}
	}
	results := b.results
	b.results = nil
	return results
}

// waitForWork returns when the next pass is due: on a result, on a node's event, at the wake time, or when ctx ends.
func (b *inbox) waitForWork(ctx context.Context, clock clock.Clock, wake time.Time, lastPassTook time.Duration) {
	var alarm <-chan time.Time
	if !wake.IsZero() {
		delay := wake.Sub(clock.Now())
		if delay <= 0 {
			return
		}
		timer := clock.NewTimer(delay)
		defer timer.Stop()
		alarm = timer.C()
	}
	nodeEvents := b.nodesChanged
	var nodeEventsAllowed <-chan time.Time
	if lastPassTook > 0 {
		timer := clock.NewTimer(min(nodeEventDelayFactor*lastPassTook, longestNodeEventDelay))
		defer timer.Stop()
		nodeEvents = nil
		nodeEventsAllowed = timer.C()
	}
	for {
		select {
		case <-nodeEventsAllowed:
			nodeEvents = b.nodesChanged
			continue
		case <-nodeEvents:
		case <-b.hasResults:
		case <-alarm:
		case <-ctx.Done():
		}
		return
	}
}

// signal wakes whoever waits on a channel with room for one value. Signals that nobody has received yet merge.
func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
