package autoscaler

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

const (
	// A hold is renewed every holdPeriod, and lapses after holdLife, which allows for some renewals that fail.
	holdPeriod = 15 * time.Second
	holdLife   = time.Minute
	// releaseTimeout bounds the removal of a hold, which lapses anyway.
	releaseTimeout = 2 * time.Second
)

// Use keeps the cluster from counting as idle until release is called, or for a minute after this process has last been
// able to say so. The status names the use as what, with this machine's name. Use does not extend the lifetime.
//
// If the cluster has an idle time, Use returns only once its autoscaler will heed the use. It logs a warning if that
// cannot be arranged.
func (c *Cluster) Use(ctx context.Context, what string) (release func()) {
	r, err := record.Read(ctx, c.provider)
	cannotEnd := err == nil && r.Created.IsZero() || errors.Is(err, provider.ErrNotFound) || r.RunByRay
	if cannotEnd || errors.Is(err, provider.ErrUnsupported) {
		return func() {}
	}
	return c.startHold(r.Fenced(ctx), what, err != nil || c.hasIdleTime(r))
}

// useIfLimited is Use for a call that is to write nothing more unless the cluster has an idle time.
func (c *Cluster) useIfLimited(ctx context.Context, what string) (release func()) {
	r, err := record.Read(ctx, c.provider)
	if err != nil || r.Closing || !c.hasIdleTime(r) {
		return func() {}
	}
	return c.startHold(r.Fenced(ctx), what, true)
}

func (c *Cluster) hasIdleTime(r record.Record) bool {
	file, _ := c.loader.ParseRecord(r)
	return file != nil && file.DownAfterIdle > 0
}

// startHold writes the hold at once if it matters. Otherwise it only keeps the idle time in the status right, so a
// short use writes nothing, and a failure is not worth a warning.
func (c *Cluster) startHold(ctx context.Context, what string, matters bool) (release func()) {
	machine, _ := os.Hostname()
	h := &hold{Cluster: c, id: rand.Text()[:12], what: what + " on " + machine, isQuiet: !matters}
	if matters {
		h.warnOf(ctx, h.renew(ctx))
	}
	// The use may outlast ctx, as a command does that is being stopped.
	ctx = context.WithoutCancel(ctx)
	renewing, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		h.keep(renewing)
	}()
	return func() {
		stop()
		<-stopped
		h.release(ctx)
	}
}

// hold is one use's entry in the record's notes.
type hold struct {
	*Cluster
	id, what string
	// mayExist says that a write of the entry has been tried.
	mayExist bool
	// isQuiet says that a failure needs no warning, or has had one.
	isQuiet bool
}

func (h *hold) warnOf(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !h.isQuiet {
		h.isQuiet = true
		h.log.Warnf("%s may not keep cluster %s from ending as idle: %v", h.what, h.name, err)
	}
}

func (h *hold) keep(ctx context.Context) {
	for pause.On(ctx, h.clock, holdPeriod) {
		limited, cancel := context.WithTimeout(ctx, holdPeriod)
		err := h.renew(limited)
		cancel()
		if errors.Is(err, provider.ErrNotFound) {
			return
		}
		h.warnOf(ctx, err)
	}
}

func (h *hold) renew(ctx context.Context) error {
	h.mayExist = true
	_, err := record.Update(ctx, h.provider, func(r *record.Record) error {
		if r.Closing {
			return record.ErrTakenDown
		}
		holds := map[string]record.Hold{h.id: {What: h.what, Until: r.ReadAt.Add(holdLife).UTC().Truncate(time.Second)}}
		for id, other := range r.Notes.Holds {
			if id != h.id && other.Until.After(r.ReadAt) {
				holds[id] = other
			}
		}
		r.Notes.Holds = holds
		r.Notes.HoldsTaken++
		return nil
	})
	return err
}

func (h *hold) release(ctx context.Context) {
	if !h.mayExist {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	_, _ = record.Update(ctx, h.provider, func(r *record.Record) error {
		maps.DeleteFunc(r.Notes.Holds, func(id string, _ record.Hold) bool { return id == h.id })
		return nil
	})
}
