package joblog

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

const (
	reopenPause = time.Second
	// drainTime is how long a stream gets to bring the last words of a process that has ended.
	drainTime = 2 * time.Second
	// lastReads is how often the rest of a log is asked for, if the back end cannot give it.
	lastReads = 3
)

// Source is a provider that has drivers and stores their logs.
type Source interface {
	provider.JobRunner
	provider.JobStore
}

// Keeper holds the end of one attempt's output, and stores it. It reads while the driver runs, because the output goes
// with the driver. Its methods are for one goroutine.
type Keeper struct {
	source Source
	live   Live

	// stop ends the following, and done is closed once that has ended. Both are nil before it begins.
	stop context.CancelFunc
	done chan struct{}
	// last is closed to make the current stream the last one.
	last chan struct{}

	mu   sync.Mutex
	tail *Tail
	// saved is the end of the tail that is stored.
	saved Position
}

// NewKeeper returns a keeper that carries on from what is stored.
func NewKeeper(ctx context.Context, source Source, clock clock.Clock, driver provider.DriverRef) (*Keeper, error) {
	tail, err := Read(ctx, source, driver.JobRef, driver.Attempt)
	live := Live{Runner: source, Driver: driver, Clock: clock}
	return &Keeper{source: source, live: live, tail: tail, saved: tail.End}, err
}

// Follow begins to read in the background, unless it has. The caller must call Close.
func (k *Keeper) Follow(ctx context.Context) {
	if k.stop != nil {
		return
	}
	ctx, k.stop = context.WithCancel(ctx)
	k.done = make(chan struct{})
	k.last = make(chan struct{})
	go func() {
		defer close(k.done)
		for ctx.Err() == nil {
			_ = k.read(ctx, true) // Finish reports a failure that lasts.
			select {
			case <-k.live.Clock.After(reopenPause):
			case <-k.last:
				return
			case <-ctx.Done():
			}
		}
	}()
}

// read adds to the tail what follows its end.
func (k *Keeper) read(ctx context.Context, follow bool) error {
	live := k.live
	live.Follow = follow
	afterGap := false
	add := func(piece []byte, after Position) error {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.tail.First.IsZero() {
			k.tail.First = after.first
		}
		k.tail.add(piece, after, afterGap)
		afterGap = false
		return nil
	}
	_, err := live.Copy(ctx, k.end(), add)
	if errors.Is(err, ErrGap) {
		afterGap = true
		live.SkipGap = true
		_, err = live.Copy(ctx, k.end(), add)
	}
	return err
}

func (k *Keeper) end() Position {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.tail.End
}

// Finish reads the rest of the output of a driver that has exited or is gone. It fails if some may be missing.
func (k *Keeper) Finish(ctx context.Context, isGone bool) (err error) {
	k.mu.Lock()
	// Only the stream that is open can still read a log that has gone, or the part of a long one that was rotated away.
	needsStream := isGone || k.tail.Dropped > 0
	k.mu.Unlock()
	if k.stop != nil && needsStream {
		close(k.last)
		select {
		case <-k.done:
		case <-k.live.Clock.After(drainTime):
		}
	}
	k.Close()
	for range lastReads {
		err = k.read(ctx, false)
		if err == nil || errors.Is(err, provider.ErrNotFound) {
			return nil
		}
		if isGone || ctx.Err() != nil {
			break
		}
		pause.On(ctx, k.live.Clock, reopenPause)
	}
	return err
}

// Save stores the tail if it has grown.
func (k *Keeper) Save(ctx context.Context) error {
	k.mu.Lock()
	end := k.tail.End
	var stored []byte
	if end.mark() != k.saved.mark() {
		stored = k.tail.Encode()
	}
	k.mu.Unlock()
	if stored == nil {
		return nil
	}
	err := k.source.WriteJobLog(ctx, k.live.Driver.JobRef, k.live.Driver.Attempt, stored)
	if err == nil {
		k.saved = end
	}
	return err
}

// Close ends the following.
func (k *Keeper) Close() {
	if k.stop != nil {
		k.stop()
		<-k.done
		k.stop = nil
	}
}
