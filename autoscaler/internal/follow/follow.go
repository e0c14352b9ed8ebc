// Package follow serves the calls that wait for a cluster. It gets each status from whoever leads, this process or
// another, logs the progress, and says when a call's goal is reached.
package follow

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/controller"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// StatusPoll is how often the status that another process stores is read.
const StatusPoll = 250 * time.Millisecond

// Run runs a controller until it stops, and logs its progress.
func Run(ctx context.Context, config controller.Config) error {
	progress := newProgress(config)
	defer progress.flush()
	config.Hooks.Status = chain(progress.show, config.Hooks.Status)
	return controller.New(config).Run(ctx)
}

// Follower receives a cluster's statuses until it is stopped.
type Follower struct {
	progress *progress
	latest   atomic.Pointer[report.Status]
	changed  chan struct{}
	// leading says that the statuses come from this process's own controller.
	leading atomic.Bool
	// ended is done when that controller has stopped, or the cluster has gone, and its cause then says why.
	ended context.Context
	end   context.CancelCauseFunc

	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Watch follows the statuses that other processes store, and never takes the lock.
func Watch(ctx context.Context, config controller.Config) *Follower {
	f, _ := start(ctx, config)
	return f
}

// LeadOrWatch is [Watch], and also runs a controller, which leads whenever no other process does.
func LeadOrWatch(ctx context.Context, config controller.Config) *Follower {
	f, ctx := start(ctx, config)
	config.Hooks.Leading = chain(f.leading.Store, config.Hooks.Leading)
	config.Hooks.Status = chain(f.receive, config.Hooks.Status)
	f.running.Go(func() { f.end(controller.New(config).Run(ctx)) })
	return f
}

func start(ctx context.Context, config controller.Config) (*Follower, context.Context) {
	f := &Follower{progress: newProgress(config), changed: make(chan struct{}, 1)}
	f.ended, f.end = context.WithCancelCause(context.Background())
	ctx, f.cancel = context.WithCancel(ctx)
	f.running.Go(func() { f.pollStored(ctx, config) })
	return f, ctx
}

// pollStored takes a stored status only from another process that still holds the lock.
func (f *Follower) pollStored(ctx context.Context, config controller.Config) {
	for pause.On(ctx, config.Clock, StatusPoll) {
		if f.leading.Load() {
			continue
		}
		stored, leader, err := report.Read(ctx, config.Provider)
		if errors.Is(err, provider.ErrNotFound) {
			f.end(record.ErrTakenDown)
			return
		}
		if err == nil && leader != "" && leader != config.Holder && stored.Leader == leader {
			f.receive(stored)
		}
	}
}

func (f *Follower) receive(status report.Status) {
	f.latest.Store(&status)
	f.progress.show(status)
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

// Until waits for a status that reflects a generation of the record, and that reaches or fails a goal.
// It returns the last status that it saw, even when it returns an error.
func (f *Follower) Until(ctx context.Context, generation int, goal Goal) (report.Status, error) {
	var status report.Status
	for {
		select {
		case <-f.changed:
		case <-f.ended.Done():
			if ctx.Err() == nil {
				return status, context.Cause(f.ended)
			}
		case <-ctx.Done():
		}
		if latest := f.latest.Load(); latest != nil {
			status = *latest
		}
		if ctx.Err() != nil {
			return status, TimedOut(ctx, obstacles(status))
		}
		if status.Generation < generation || status.Conditions == nil {
			continue
		}
		if status.Conditions.Blocked != "" {
			return status, errors.New(status.Conditions.Blocked)
		}
		if reached, err := goal(status); reached || err != nil {
			return status, err
		}
	}
}

// FlushProgress logs at once the progress that would be logged in a moment.
func (f *Follower) FlushProgress() { f.progress.flush() }

// AwaitEnd waits until the controller of [LeadOrWatch] has stopped, and returns why.
func (f *Follower) AwaitEnd() error {
	<-f.ended.Done()
	f.progress.flush()
	return context.Cause(f.ended)
}

// Stop ends the following, and gives up the lock if this process holds it.
func (f *Follower) Stop() {
	f.cancel()
	f.running.Wait()
	f.progress.flush()
}

// TimedOut returns the error of a wait whose context has ended. After a timeout, it names what was in the way.
func TimedOut(ctx context.Context, obstacles []string) error {
	if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return ctx.Err()
	}
	return provider.Errorf(context.DeadlineExceeded, "timed out: %s", strings.Join(obstacles, "; "))
}

// chain returns a hook that calls first, and then second unless that is nil.
func chain[T any](first, second func(T)) func(T) {
	return func(value T) {
		first(value)
		if second != nil {
			second(value)
		}
	}
}
