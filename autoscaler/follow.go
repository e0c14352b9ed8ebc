package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// follower gets the cluster's statuses from whoever leads, and is ready to lead itself.
type follower struct {
	holder   string
	latest   atomic.Pointer[Status]
	changed  chan struct{}
	ended    chan error
	progress *progress
	stop     func()
}

// follow starts a follower. With no role it only listens. The caller must call stop.
func (c *Cluster) follow(ctx context.Context, role string, observer Observer) *follower {
	f := &follower{changed: make(chan struct{}, 1), ended: make(chan error, 1)}
	if role != "" {
		f.holder = holder.New(role)
	}
	f.progress = c.newProgress(f.holder)
	take := func(status Status) {
		f.latest.Store(&status)
		f.progress.show(status)
		nudge(f.changed)
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	f.stop = func() {
		cancel()
		running.Wait()
		f.progress.flush()
	}
	var leading atomic.Bool
	if role != "" {
		theirs := observer.Leading
		observer.Leading = func(now bool) {
			leading.Store(now)
			callWith(theirs, now)
		}
		running.Go(func() { f.ended <- c.drive(ctx, f.holder, observer, take) })
	}
	running.Go(func() {
		for pause.For(ctx, statusPoll) {
			if leading.Load() {
				continue
			}
			if stored, leader, err := c.storedStatus(ctx); err == nil && leader != "" && leader != f.holder && stored.Leader == leader {
				take(stored)
			}
		}
	})
	return f
}

// until waits for a status of at least some generation that done accepts, or fails.
func (f *follower) until(ctx context.Context, generation int, done func(Status) (bool, error)) (Status, error) {
	var status Status
	for {
		select {
		case <-f.changed:
		case err := <-f.ended:
			if f.ended <- err; ctx.Err() == nil {
				return status, err
			}
		case <-ctx.Done():
		}
		if latest := f.latest.Load(); latest != nil {
			status = *latest
		}
		if ctx.Err() != nil {
			return status, gaveUp(ctx, status)
		}
		if status.Generation < generation {
			continue
		}
		if reason, stuck := status.reason(func(r Reason) bool { return r.Code == codeDenied || r.Code == codeBadRecord }); stuck {
			return status, errors.New(reason.Message)
		}
		if finished, err := done(status); finished || err != nil {
			return status, err
		}
	}
}

// gaveUp says what was still in the way when a wait ended.
func gaveUp(ctx context.Context, status Status) error {
	var obstacles []string
	if status.Cluster == "" {
		obstacles = append(obstacles, "no autoscaler has reported yet")
	} else if status.Head != nil && !status.Head.Ready {
		obstacles = append(obstacles, describeHead(*status.Head))
	}
	for _, t := range status.Types {
		if t.Running != t.Wanted || t.Draining > 0 {
			obstacles = append(obstacles, describeType(t))
		}
	}
	for _, reason := range status.Reasons {
		obstacles = append(obstacles, reason.String())
	}
	return timedOut(ctx, obstacles)
}

func timedOut(ctx context.Context, obstacles []string) error {
	if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return ctx.Err()
	}
	return provider.Errorf(context.DeadlineExceeded, "timed out: %s", strings.Join(obstacles, "; "))
}

func describeHead(head HeadStatus) string {
	switch {
	case head.Ready:
		return "head " + head.ID + " is ready"
	case head.State == provider.Running:
		return "head " + head.ID + " is starting"
	case head.ID != "":
		return "head " + head.ID + " is " + string(head.State)
	}
	return "there is no head yet"
}

func describeType(t TypeStatus) string {
	text := fmt.Sprintf("%s: %d running of %d wanted", t.Name, t.Running, t.Wanted)
	if t.Pending > 0 {
		text += fmt.Sprintf(", %d pending", t.Pending)
	}
	if t.Draining > 0 {
		text += fmt.Sprintf(", %d draining", t.Draining)
	}
	return text
}

func (c *Cluster) await(ctx context.Context, generation int, done func(Status) (bool, error)) (Status, error) {
	f := c.follow(ctx, holder.Call, Observer{})
	defer f.stop()
	return f.until(ctx, generation, done)
}
