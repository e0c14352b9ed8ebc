package autoscaler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/internal/election"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// Ending says why a cluster has ended by itself. The calls on such a cluster fail with [provider.ErrNotFound], and
// [errors.As] finds an *Ending in that error.
type Ending struct {
	// Code is "idle" or "lifetime". It is "job" while a job's own cluster is being removed.
	Code    string
	Message string
	At      time.Time
}

func (e *Ending) Error() string {
	return fmt.Sprintf("it ended by itself on %s, because %s", e.At.UTC().Format("Jan 2 at 15:04:05 UTC"), e.Message)
}

func publicEnding(e *record.Ending) *Ending {
	return &Ending{Code: e.Code, Message: e.Message, At: e.At}
}

// readEnding returns the ending that the cluster has left behind, or nil.
func (c *Cluster) readEnding(ctx context.Context) (*record.Ending, error) {
	ender, ok := c.provider.(provider.Ender)
	if !ok {
		return nil, nil
	}
	data, err := ender.ReadEnding(ctx)
	var ending *record.Ending
	_ = json.Unmarshal(data, &ending) // An absent or damaged one says nothing.
	return ending, err
}

// withEnding adds to the error of a cluster that is gone or going why it has ended, if it has done so by itself.
func (c *Cluster) withEnding(ctx context.Context, err error) error {
	if !errors.Is(err, provider.ErrNotFound) {
		return err
	}
	ctx = provider.WithFence(ctx, provider.Fence{})
	r, readErr := record.Read(ctx, c.provider)
	ending := r.Notes.Ending
	if errors.Is(readErr, provider.ErrNotFound) {
		ending, _ = c.readEnding(ctx)
	}
	if ending == nil {
		return err
	}
	return fmt.Errorf("%w; %w", err, publicEnding(ending))
}

// finishEnding removes the cluster if an autoscaler, this one or another, has decided to end it, and returns
// that decision. It keeps trying for as long as the back end is unavailable.
func (c *Cluster) finishEnding(ctx context.Context, observer Observer) (ending *record.Ending, _ error) {
	defer c.keepAlive(ctx, observer)()
	for {
		r, err := record.Read(ctx, c.provider)
		if err == nil && r.Notes.Ending != nil {
			ending = r.Notes.Ending
			err = c.end(r.Fenced(ctx), r)
		}
		switch {
		case errors.Is(err, provider.ErrNotFound), errors.Is(err, provider.ErrConflict):
			return ending, nil // Someone else has finished it.
		case !errors.Is(err, provider.ErrUnavailable):
			return ending, err
		}
		if !pause.On(ctx, c.clock, pass.RetryPause) {
			return ending, err
		}
	}
}

func (c *Cluster) end(ctx context.Context, r record.Record) error {
	ending := r.Notes.Ending
	ender, ok := c.provider.(provider.Ender)
	if !ok {
		_, err := c.provider.Teardown(ctx, provider.TeardownOptions{})
		return err
	}
	notice := provider.Notice{Reason: "Ending", Message: "taking the cluster down, because " + ending.Message}
	c.log.Info(notice.Message)
	_ = c.provider.Announce(ctx, notice) // Events are optional.
	c.awaitNoLeader(ctx)
	var data []byte
	if ending.Code != record.EndedWithJob {
		c.abandonJobs(ctx, r, "has ended, because "+ending.Message)
		data, _ = json.Marshal(ending)
	}
	c.clearStores(ctx, r)
	return ender.End(ctx, data)
}

// keepAlive tells an observer that this process is well while no controller runs that would.
func (c *Cluster) keepAlive(ctx context.Context, observer Observer) (stop func()) {
	if observer.Alive == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for pause.On(ctx, c.clock, election.RenewPeriod) {
			observer.Alive()
		}
	})
	return func() {
		cancel()
		ticking.Wait()
	}
}
