package report

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/utils/clock"

	"github.com/podscale/podscale/internal/carry"
	"github.com/podscale/podscale/provider"
)

const (
	// StatusPeriod is the least time between two writes of the status.
	StatusPeriod = time.Second
	// checkPeriod is how often the stored status is read, in case someone has deleted or overwritten it.
	checkPeriod = 10 * time.Second
	// requestTimeout keeps one request that hangs from holding back every later status.
	requestTimeout = 20 * time.Second
	// eventBacklog bounds the events that wait for a slow back end. Further ones are dropped.
	eventBacklog = 64
	// closeTimeout bounds the writing of what is left when the publisher is closed.
	closeTimeout = time.Second
)

// Publisher writes the status and the events in the background, so that a slow back end never delays a pass.
// It lasts for one term as the leader.
type Publisher struct {
	clock  clock.WithDelayedExecution
	latest atomic.Pointer[Status]
	// changed signals that latest has not been written yet.
	changed chan struct{}
	events  chan provider.Notice
	// closing ends when Close is called.
	closing      context.Context
	startClosing context.CancelFunc
	abort        context.CancelFunc
	running      sync.WaitGroup
	// hasWarned is used by writeStatuses only.
	hasWarned bool
}

// StartPublisher starts the writing. It outlasts ctx, and goes on until Close.
func StartPublisher(
	ctx context.Context, store provider.Store, clock clock.WithDelayedExecution, log logrus.FieldLogger,
) *Publisher {
	ctx, abort := context.WithCancel(context.WithoutCancel(ctx))
	p := &Publisher{
		clock:   clock,
		changed: make(chan struct{}, 1),
		events:  make(chan provider.Notice, eventBacklog),
		abort:   abort,
	}
	p.closing, p.startClosing = context.WithCancel(context.Background())
	p.running.Go(func() { p.writeStatuses(ctx, store, log) })
	p.running.Go(func() { p.writeEvents(ctx, store) })
	return p
}

// SetStatus has a status written, and reports whether it differs from the one before.
func (p *Publisher) SetStatus(status Status) (changed bool) {
	if last := p.latest.Load(); last != nil && reflect.DeepEqual(*last, status) {
		return false
	}
	p.latest.Store(&status)
	p.signal()
	return true
}

// AddEvent has a notice published as an event, unless too many are waiting already.
func (p *Publisher) AddEvent(notice provider.Notice) {
	select {
	case p.events <- notice:
	default:
	}
}

// Close writes what is left, and returns when the writing has stopped.
func (p *Publisher) Close() {
	p.startClosing()
	close(p.events)
	timer := p.clock.AfterFunc(closeTimeout, p.abort)
	p.running.Wait()
	timer.Stop()
	p.abort()
}

func (p *Publisher) signal() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// writeEvents stops trying once the back end has refused an event: events are optional, and so is the right to them.
func (p *Publisher) writeEvents(ctx context.Context, store provider.Store) {
	for notice := range p.events {
		err := store.Announce(ctx, notice)
		if errors.Is(err, provider.ErrDenied) || errors.Is(err, provider.ErrUnsupported) {
			return
		}
	}
}

// writeStatuses writes after each change, at most once a period, and once more at the end.
func (p *Publisher) writeStatuses(ctx context.Context, store provider.Store, log logrus.FieldLogger) {
	stored := readOr(ctx, store, nil) // If this fails, the first status is written even though it may be the same.
	write := func() {
		status := p.latest.Load()
		if status == nil || !needsWrite(*status, stored) {
			return
		}
		dated := *status
		dated.ReportedAt = p.clock.Now().UTC().Truncate(time.Second)
		data := carry.Unknown(stored, encode(Decode(stored)), encode(dated))
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if err := store.WriteStatus(ctx, data); err != nil {
			p.logFailure(log, err)
			p.signal()
			return
		}
		stored = data
	}
	defer write()
	checkAt := p.clock.Now().Add(checkPeriod)
	for p.await(p.changed, checkAt.Sub(p.clock.Now())) {
		if now := p.clock.Now(); !now.Before(checkAt) {
			stored = readOr(ctx, store, stored)
			checkAt = now.Add(checkPeriod)
		}
		write()
		p.await(nil, StatusPeriod)
	}
}

// await waits for a signal, or at most for a span. It returns false if the publisher is closing.
func (p *Publisher) await(signal <-chan struct{}, span time.Duration) bool {
	timer := p.clock.NewTimer(span)
	defer timer.Stop()
	select {
	case <-signal:
	case <-timer.C():
	case <-p.closing.Done():
	}
	return p.closing.Err() == nil
}

// readOr returns the stored status, or fallback if that cannot be read.
func readOr(ctx context.Context, store provider.Store, fallback []byte) []byte {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stored, err := store.ReadStatus(ctx)
	if err != nil {
		return fallback
	}
	return stored
}

// logFailure warns once of a failure that a person must mend, since calls that wait for the status hang meanwhile.
func (p *Publisher) logFailure(log logrus.FieldLogger, err error) {
	isLasting := errors.Is(err, provider.ErrDenied) || errors.Is(err, provider.ErrConflict) ||
		errors.Is(err, provider.ErrNoCapacity)
	if !isLasting || p.hasWarned {
		log.WithError(err).Debug("could not store the status")
		return
	}
	p.hasWarned = true
	log.Warnf("cannot store the status; if someone has deleted it, `podscale up` makes it again: %v", err)
}

// needsWrite reports whether a status says more than the stored one.
// A call that found nothing to do does not write just to put its own name there, or to add the conditions.
func needsWrite(status Status, stored []byte) bool {
	earlier := Decode(stored)
	status.ReportedAt = earlier.ReportedAt
	if !status.Autoscaling && status.Settled {
		status.Leader = earlier.Leader
		status.Autoscaling = earlier.Autoscaling
		if earlier.Conditions == nil {
			status.Conditions = nil
		}
	}
	return !json.Valid(stored) || !bytes.Equal(encode(status), encode(earlier))
}

func encode(status Status) []byte {
	data, _ := json.Marshal(status) // A status holds only plain values.
	return data
}
