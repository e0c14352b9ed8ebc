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
	if err != nil || r.Created.IsZero() {
		return func() {} // No autoscaler can end such a cluster, or the caller's own call is about to fail too.
	}
	machine, _ := os.Hostname()
	h := &hold{Cluster: c, id: rand.Text()[:12], what: what + " on " + machine}
	ctx = r.Fenced(ctx)
	// For any other cluster the hold only keeps the idle time in the status right, so a short use writes nothing.
	if file, _ := c.loader.ParseRecord(r); file != nil && file.DownAfterIdle > 0 {
		if err := h.renew(ctx); err != nil && ctx.Err() == nil {
			c.log.Warnf("%s cannot keep cluster %s from ending as idle: %v", what, c.name, err)
		}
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
}

func (h *hold) keep(ctx context.Context) {
	for pause.On(ctx, h.clock, holdPeriod) {
		limited, cancel := context.WithTimeout(ctx, holdPeriod)
		err := h.renew(limited)
		cancel()
		if errors.Is(err, provider.ErrNotFound) {
			return
		}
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
