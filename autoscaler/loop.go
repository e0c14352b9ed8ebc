package autoscaler

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/provider"
)

const (
	// retryPause spaces the tries at something that is unavailable.
	retryPause = time.Second
	// restFactor keeps passes under a fifth of a core however many events there are.
	restFactor = 4
	// removalGrace lets removals that are under way end after the loop has. The lock has more slack than this.
	removalGrace = 2 * time.Second
)

// loop observes, plans and acts. One goroutine owns its state; slow work runs beside it and posts its result.
type loop struct {
	*Cluster
	holder     string
	onStatus   func(Status)
	onDecision func(provider.Notice)

	mu         sync.Mutex
	inbox      []func()
	wake       chan struct{} // something was posted
	nodeEvent  chan struct{}
	nodesStale atomic.Bool
	tended     atomic.Pointer[provider.Spec]

	record        record.Record
	defined       string // the file that definition was made from
	definition    *definition
	recordErr     error
	nodes         []provider.Node
	nodesErr      error
	memories      map[string]*memory
	backoff       map[string]plan.Backoff
	losses        []Loss
	launches      map[string]*launch
	removals      int // drains and terminations under way
	terminateErr  error
	unneededSince map[string]time.Time
	pacer         pacer
	head          *headSession
	quietUntil    time.Time // no status is published before this
	wakeAt        time.Time
	lastStatus    Status

	// These last for one term as the leader.
	term, removing context.Context
	work           sync.WaitGroup
	outlet         *outlet
	termEnded      time.Time
}

func newLoop(c *Cluster, holder string, onStatus func(Status)) *loop {
	return &loop{
		Cluster: c, holder: holder, onStatus: onStatus, wake: make(chan struct{}, 1), nodeEvent: make(chan struct{}, 1),
		memories: map[string]*memory{}, backoff: map[string]plan.Backoff{}, launches: map[string]*launch{},
	}
}

func nudge(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// post has the loop's goroutine run change before its next pass.
func (l *loop) post(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inbox = append(l.inbox, change)
	nudge(l.wake)
}

func (l *loop) takePosts() {
	l.mu.Lock()
	changes := l.inbox
	l.inbox = nil
	l.mu.Unlock()
	for _, change := range changes {
		change()
	}
}

func (l *loop) wakeBy(t time.Time) {
	if !t.IsZero() && (l.wakeAt.IsZero() || t.Before(l.wakeAt)) {
		l.wakeAt = t
	}
}

// setRecord takes a change by the user as a cue to try everything again at once.
func (l *loop) setRecord(r record.Record) {
	if r.Generation > l.record.Generation {
		l.record = r
		clear(l.backoff)
	}
}

// lead is one term as the lock's holder. All that it started has stopped when it returns.
func (l *loop) lead(term context.Context) {
	removing, stopRemoving := context.WithCancel(context.WithoutCancel(term))
	l.term, l.removing, l.outlet = term, removing, l.openOutlet(term)
	defer func() {
		l.closeHead()
		timer := time.AfterFunc(removalGrace, stopRemoving)
		l.work.Wait()
		timer.Stop()
		stopRemoving()
		l.takePosts()
		l.outlet.close()
		l.termEnded = time.Now()
	}()
	l.work.Go(func() { l.followNodes(term) })
	if holder.IsAutoscaler(l.holder) {
		l.work.Go(func() { l.restoreCompanions(term) })
	}
	l.takePosts()
	if stored, _, err := l.storedStatus(term); err == nil && l.termEnded.IsZero() {
		l.recall(stored)
		l.logRecalled()
	}
	l.resumeLaunches()
	l.nodesStale.Store(true)
	for term.Err() == nil {
		began := time.Now()
		l.pass()
		l.rest(time.Since(began))
	}
}

// rest waits for the next cause for a pass. Node events come in floods, so they alone must wait a little.
func (l *loop) rest(worked time.Duration) {
	var alarm <-chan time.Time
	if !l.wakeAt.IsZero() {
		alarm = time.After(time.Until(l.wakeAt))
	}
	var events <-chan struct{}
	for rested := time.After(min(restFactor*worked, time.Second)); ; {
		select {
		case <-rested:
			events = l.nodeEvent
			continue
		case <-events:
		case <-l.wake:
		case <-alarm:
		case <-l.term.Done():
		}
		return
	}
}

func (l *loop) pass() {
	l.wakeAt = time.Time{}
	l.takePosts()
	if !l.refresh(l.term) {
		if l.wakeBy(time.Now().Add(retryPause)); l.term.Err() == nil {
			l.publish(l.status(plan.Input{}, plan.Plan{}, false))
		}
		return
	}
	l.followHead()
	now := time.Now()
	input := l.observe(now)
	planned := plan.Make(input)
	l.wakeBy(planned.Wake)
	acted := l.tendHead(now)
	acted = l.act(planned, now) || acted
	l.reportToFramework(input, planned)
	if !l.notYet(l.quietUntil, now) {
		l.publish(l.status(input, planned, !acted))
	}
}

// refresh reads what has changed. Without a definition and a list that can be trusted, nothing is done.
func (l *loop) refresh(ctx context.Context) bool {
	if l.defined != l.record.File || l.definition != nil && l.definition.files != l.record.Files {
		var d *definition
		if d, l.recordErr = l.defineRecord(ctx, l.record); l.recordErr != nil {
			return false
		}
		l.definition, l.defined = d, l.record.File
		l.tended.Store(&provider.Spec{Settings: d.settings(), Templates: d.templates()})
	}
	if l.recordErr = nil; l.nodesStale.Swap(false) || l.nodesErr != nil {
		var nodes []provider.Node
		if nodes, l.nodesErr = l.provider.List(ctx, provider.Filter{All: true}); l.nodesErr == nil {
			l.nodes = shareTags(nodes)
		}
	}
	return l.definition != nil && l.nodesErr == nil
}

// look is one pass that changes nothing.
func (l *loop) look(ctx context.Context, r record.Record, stored Status) (Status, plan.Plan, error) {
	l.record = r
	l.recall(stored)
	if l.nodesStale.Store(true); !l.refresh(ctx) {
		return Status{}, plan.Plan{}, errors.Join(l.recordErr, l.nodesErr)
	}
	l.askHeadOnce(ctx)
	input := l.observe(time.Now())
	planned := plan.Make(input)
	return l.status(input, planned, len(planned.Launches)+len(planned.Drains)+len(planned.Terminations) == 0), planned, nil
}

// act starts what a plan says, and reports whether anything is left to do at this moment.
func (l *loop) act(planned plan.Plan, now time.Time) bool {
	for _, t := range l.definition.types {
		if workers := planned.Launches[t.Name]; workers > 0 {
			l.launch(t, workers, now)
		}
	}
	if l.definition.framework == nil {
		l.terminate(slices.Concat(planned.Terminations, planned.Drains), now)
	} else {
		l.drain(planned.Drains, now)
		l.terminate(l.steadilyUnneeded(planned.Terminations, now), now)
	}
	l.evacuate(now)
	return len(planned.Launches)+len(planned.Drains)+len(planned.Terminations) > 0 || planned.Paced
}

// notYet reports whether a time is still to come, and then has the loop wake for it.
func (l *loop) notYet(t, now time.Time) bool {
	if now.Before(t) {
		l.wakeBy(t)
	}
	return now.Before(t)
}
