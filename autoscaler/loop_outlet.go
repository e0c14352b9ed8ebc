package autoscaler

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/podscale/podscale/provider"
)

const (
	statusPeriod = time.Second
	// noticeBacklog bounds the events that wait for a slow back end. The rest are only logged.
	noticeBacklog = 64
	// lastWrite bounds the writing of what is left when the loop ends.
	lastWrite = time.Second
)

// outlet stores the status and the decisions, beside the loop.
type outlet struct {
	status  atomic.Pointer[Status]
	changed chan struct{}
	notices chan provider.Notice
	closing chan struct{}
	abandon context.CancelFunc
	running sync.WaitGroup
}

func (l *loop) openOutlet(term context.Context) *outlet {
	o := &outlet{changed: make(chan struct{}, 1), notices: make(chan provider.Notice, noticeBacklog), closing: make(chan struct{})}
	var ctx context.Context
	ctx, o.abandon = context.WithCancel(context.WithoutCancel(term))
	o.running.Go(func() { l.storeStatuses(ctx, o) })
	o.running.Go(func() {
		allowed := true
		for notice := range o.notices {
			if allowed {
				err := l.provider.Announce(ctx, notice)
				allowed = !errors.Is(err, provider.ErrDenied) && !errors.Is(err, provider.ErrUnsupported)
			}
		}
	})
	return o
}

func (o *outlet) close() {
	close(o.closing)
	close(o.notices)
	defer o.abandon()
	defer time.AfterFunc(lastWrite, o.abandon).Stop()
	o.running.Wait()
}

// storeStatuses writes on change, at most once a period, and once more at the end.
func (l *loop) storeStatuses(ctx context.Context, o *outlet) {
	stored, _ := l.provider.ReadStatus(ctx)
	write := func() {
		status := o.status.Load()
		if status == nil || !status.Autoscaling && sameButForLeader(*status, stored) && status.Settled {
			return // a call that changed nothing writes nothing
		}
		if data, _ := json.Marshal(status); !bytes.Equal(data, stored) {
			if err := l.provider.WriteStatus(ctx, data); err != nil {
				l.log.WithError(err).Debug("could not store the status")
				nudge(o.changed)
				return
			}
			stored = data
		}
	}
	defer write()
	for {
		select {
		case <-o.changed:
			write()
		case <-o.closing:
			return
		}
		select {
		case <-time.After(statusPeriod):
		case <-o.closing:
			return
		}
	}
}

func sameButForLeader(status Status, stored []byte) bool {
	var earlier Status
	_ = json.Unmarshal(stored, &earlier)
	status.Leader, status.Autoscaling = earlier.Leader, earlier.Autoscaling
	data, _ := json.Marshal(status)
	return bytes.Equal(data, stored)
}

func (l *loop) publish(status Status) {
	if last := l.outlet.status.Load(); last == nil || !reflect.DeepEqual(*last, status) {
		l.outlet.status.Store(&status)
		nudge(l.outlet.changed)
		l.onStatus(status)
	}
}

// announce logs a decision and publishes it. A loop that only looks makes none.
func (l *loop) announce(notice provider.Notice) {
	if l.outlet == nil {
		return
	}
	if notice.Message = clip(notice.Message); notice.Warning {
		l.log.Warn(notice.Message)
	} else {
		l.log.Info(notice.Message)
	}
	if l.onDecision != nil {
		l.onDecision(notice)
	}
	select {
	case l.outlet.notices <- notice:
	default:
	}
}
