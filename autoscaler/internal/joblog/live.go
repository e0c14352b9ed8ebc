package joblog

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

const (
	// quietLimit is how long a stream may bring nothing before it is opened again, since it may have hung.
	quietLimit = 30 * time.Second
	// watchPeriod is how often a stream is checked for that.
	watchPeriod = time.Second
	// longestStamp is more than the length of a line's time.
	longestStamp = 64
)

// ErrGap says that the back end no longer has the output at a position.
var ErrGap = errors.New("the back end has dropped some of the output")

var errQuiet = errors.New("the log has been quiet")

// Live reads the output of a driver that exists.
type Live struct {
	Runner provider.JobRunner
	Driver provider.DriverRef
	Clock  clock.Clock
	// Follow keeps reading until the driver's process has ended, or has been quiet for a while.
	Follow bool
	// SkipGap goes on with the oldest line that there is, in place of failing with [ErrGap].
	SkipGap bool
	// HasEnded, if set, says that the process is known to have ended, so that a stream is not waited for any longer.
	HasEnded func() bool
}

// Copy gives emit the output after a position, in pieces, each with the position that follows it. emit must not keep a
// piece. Copy returns the position that it has reached, also together with an error.
func (l Live) Copy(ctx context.Context, from Position, emit func([]byte, Position) error) (Position, error) {
	ctx, stop := context.WithCancelCause(ctx)
	p := &parser{position: from, toSkip: from.AtBytes, caughtUp: from.At.IsZero(), skipGap: l.SkipGap, emit: emit}
	var watching sync.WaitGroup
	watching.Go(func() { l.stopWhenQuiet(ctx, &p.activity, stop) })
	request := provider.DriverLogRequest{DriverRef: l.Driver, Since: from.At.Truncate(time.Second), Follow: l.Follow}
	err := l.Runner.DriverLog(ctx, request, p)
	if l.Follow && errors.Is(context.Cause(ctx), errQuiet) {
		err = nil
	} else if err != nil && errors.Is(context.Cause(ctx), errQuiet) {
		err = provider.Errorf(provider.ErrUnavailable, "the log of job %s does not arrive", l.Driver.Name)
	}
	stop(nil)
	watching.Wait()
	if p.err != nil {
		err = p.err
	}
	return p.position, err
}

// stopWhenQuiet counts ticks, and not the time, so that it is not misled by a pause of this process.
func (l Live) stopWhenQuiet(ctx context.Context, activity *atomic.Int64, stop context.CancelCauseFunc) {
	var last int64
	var quiet time.Duration
	for pause.On(ctx, l.Clock, watchPeriod) {
		now := activity.Load()
		quiet += watchPeriod
		if isWriting := now%2 == 1; isWriting || now != last {
			quiet = 0
		}
		last = now
		if quiet >= quietLimit || quiet > 0 && l.HasEnded != nil && l.HasEnded() {
			stop(errQuiet)
		}
	}
}

// parser takes the time off each line of a stream, and leaves out what comes before a position.
type parser struct {
	position Position
	skipGap  bool
	emit     func([]byte, Position) error
	// activity is raised when a write begins and when it ends.
	activity atomic.Int64
	err      error

	// stamp is what has arrived of the next line's time, and at is the current line's. It is zero between lines.
	stamp []byte
	at    time.Time
	// hasBegun says that the stream is past the start of its first line.
	hasBegun bool
	// caughtUp says that the position's own line has been found, and toSkip is how much of that was read before.
	caughtUp bool
	toSkip   int
	// pending is what has not been emitted yet. It is all from the second of the position.
	pending []byte
}

func (p *parser) Write(data []byte) (int, error) {
	p.activity.Add(1)
	defer p.activity.Add(1)
	for rest := data; len(rest) > 0 && p.err == nil; {
		if p.at.IsZero() {
			rest = p.takeStamp(rest)
		} else {
			rest = p.takeText(rest)
		}
	}
	p.flush()
	return len(data), p.err
}

func (p *parser) takeStamp(data []byte) (rest []byte) {
	stamp, rest, complete := bytes.Cut(data, []byte(" "))
	p.stamp = append(p.stamp, stamp...)
	if !complete && len(p.stamp) < longestStamp {
		return nil
	}
	at, err := time.Parse(time.RFC3339Nano, string(p.stamp))
	isFirst := !p.hasBegun
	p.hasBegun = true
	switch {
	case err != nil && isFirst && !p.caughtUp:
		// The stream begins with the end of a long line from an earlier second, which has no time of its own.
		if complete {
			p.stamp = append(p.stamp, ' ')
		}
		rest = slices.Concat(p.stamp, rest)
		p.stamp = nil
		p.at = time.Unix(0, 0)
		return rest
	case err != nil: // The kubelet reports its own failures in the stream.
		p.err = provider.Errorf(provider.ErrUnavailable, "the back end cannot give the log now")
		return nil
	}
	p.stamp = p.stamp[:0]
	p.at = at.UTC()
	switch {
	case p.caughtUp && p.at.Before(p.position.At): // The machine's clock has been set back.
		p.at = p.position.At
	case p.caughtUp || p.at.Before(p.position.At):
	case p.at.Equal(p.position.At) || p.skipGap:
		p.caughtUp = true
	default:
		p.err = ErrGap
	}
	if p.at.Unix() != p.position.At.Unix() {
		p.flush()
	}
	return rest
}

func (p *parser) takeText(data []byte) (rest []byte) {
	at := p.at
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		data, rest = data[:end+1], data[end+1:]
		p.at = time.Time{}
	}
	if !p.caughtUp {
		return rest
	}
	if !at.Equal(p.position.At) {
		p.toSkip = 0
	}
	data = bytes.ReplaceAll(data, []byte{0}, nil) // A driver ends its output with many of these.
	skipped := min(p.toSkip, len(data))
	p.toSkip -= skipped
	p.position.advance(at, len(data)-skipped)
	p.pending = append(p.pending, data[skipped:]...)
	return rest
}

func (p *parser) flush() {
	if len(p.pending) == 0 {
		return
	}
	if err := p.emit(p.pending, p.position); err != nil {
		p.err = err
	}
	p.pending = p.pending[:0]
}
