package shutdown

import (
	"context"
	"errors"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

const (
	headTimeout = 10 * time.Second
	// freshFor is how old the head's last answer may be when the cluster is ended as idle.
	freshFor = 5 * time.Second
)

var errChanged = errors.New("the cluster has been used or changed since it was found idle")

// look is the task that asks what uses the cluster, and ends the cluster if its time is up.
type look struct {
	store      provider.Store
	file       *config.Cluster
	generation int
	before     pass.Usage
	head       string
	// reporter is nil unless the head answers.
	reporter framework.UsageReporter
}

func newLook(store provider.Store, p *pass.Pass) *look {
	l := &look{store: store, file: p.Spec.File, generation: p.Record.Generation}
	if p.Usage != nil {
		l.before = *p.Usage
	}
	if p.Snapshot != nil {
		l.head = p.Head.ID
		l.reporter, _ = p.Contact.Session.(framework.UsageReporter)
	}
	return l
}

// run returns the usage, or nil if it has found out nothing, and how long to wait until the next look.
func (l *look) run(ctx context.Context) (*pass.Usage, time.Duration, error) {
	s := l.askHead(ctx)
	var err error
	s.record, err = record.Read(ctx, l.store)
	if err != nil || s.record.Generation != l.generation { // A later file may have other limits.
		return nil, pass.RetryPause, err
	}
	usage := judge(l.before, s, l.file)
	wait := slowLookPeriod
	if l.file.DownAfterIdle > 0 {
		wait = lookPeriod
	}
	ending := nextEnding(usage, l.file)
	if ending.At.IsZero() {
		return &usage, wait, nil
	}
	if left := ending.At.Add(clockGrain).Sub(s.record.ReadAt); left > 0 {
		return &usage, min(wait, left), nil
	}
	return &usage, pass.RetryPause, l.end(ctx, s, ending)
}

// askHead returns a sight that has no record yet.
func (l *look) askHead(ctx context.Context) sight {
	s := sight{head: l.head}
	switch {
	case l.file.Framework == config.None:
		s.unknown = "podscale cannot tell what plain pods are doing"
	case l.reporter == nil:
		s.unknown = "the head does not answer"
	default:
		ctx, cancel := context.WithTimeout(ctx, headTimeout)
		defer cancel()
		var err error
		s.usage, err = l.reporter.Usage(ctx)
		if err != nil {
			s.unknown = pass.Clip(err.Error())
		}
	}
	return s
}

// end marks the record as closing. A command's hold is in the same record, so either that or the ending comes first.
func (l *look) end(ctx context.Context, due sight, ending record.Ending) error {
	var last sight
	if ending.Code == codeIdle {
		// This process may have been paused between the head's answer and the time that it has read.
		last = l.askHead(ctx)
	}
	_, err := record.Update(ctx, l.store, func(r *record.Record) error {
		last.record = *r
		isFresh := last.unknown == "" && r.ReadAt.Sub(due.record.ReadAt) <= freshFor
		isIdle := isFresh && last.mark() == due.mark() && len(last.users()) == 0
		if r.Closing || r.Generation != l.generation || ending.Code == codeIdle && !isIdle {
			return errChanged
		}
		ending.At = r.ReadAt.UTC().Truncate(time.Second)
		ending.Source = r.Notes.Source
		r.Close()
		r.Notes.Ending = &ending
		return nil
	})
	return err
}
