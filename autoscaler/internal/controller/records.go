package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// rereadPeriod is how often a leader reads the record although its watch has reported nothing, in case that hangs.
const rereadPeriod = 10 * time.Second

// records holds the newest record that any goroutine has read, and only that, however long no pass comes to take it.
type records struct {
	config Config
	// changed starts a pass, and stop ends the controller's run.
	changed func()
	stop    context.CancelCauseFunc

	mu     sync.Mutex
	newest record.Record
}

func (rs *records) latest() record.Record {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.newest
}

// offer takes in a record, unless it has a newer one. It fails if the cluster is being taken down.
func (rs *records) offer(r record.Record) error {
	if r.Closing {
		return record.ErrTakenDown
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r.Generation > rs.newest.Generation {
		rs.newest = r
		rs.changed()
	}
	return nil
}

// read takes in the record as it is now. If the cluster is gone or going, it also stops the controller.
func (rs *records) read(ctx context.Context) error {
	r, err := record.Read(ctx, rs.config.Provider)
	if err == nil {
		err = rs.offer(r)
	}
	if errors.Is(err, provider.ErrNotFound) {
		rs.stop(record.ErrTakenDown)
		return record.ErrTakenDown
	}
	return err
}

// reread is a task of the leader.
func (rs *records) reread(ctx context.Context, _ func(pass.Result)) {
	for pause.On(ctx, rs.config.Clock, rereadPeriod) {
		limited, cancel := context.WithTimeout(ctx, rereadPeriod)
		_ = rs.read(limited) // The watch reports a failure that lasts.
		cancel()
	}
}

// watch takes in each change of the record, and returns why the controller must stop.
func (rs *records) watch(ctx context.Context) error {
	var hasWorked, hasWarned bool
	for delay := time.Duration(0); pause.On(ctx, rs.config.Clock, delay); delay = pass.RetryPause {
		err := rs.config.Provider.WatchRecord(ctx, func(stored provider.Record) {
			hasWorked = true
			hasWarned = false
			r, err := record.FromStored(stored)
			if err == nil {
				err = rs.offer(r)
			}
			if err != nil {
				rs.stop(err)
			}
		})
		switch denied := errors.Is(err, provider.ErrDenied); {
		case errors.Is(err, provider.ErrNotFound):
			return record.ErrTakenDown
		case errors.Is(err, provider.ErrUnsupported), denied && !hasWorked:
			return err
		case denied && !hasWarned:
			// Credentials that worked before have probably expired, and may be renewed.
			rs.config.Log.Warn(err)
			hasWarned = true
		}
	}
	return context.Cause(ctx)
}
