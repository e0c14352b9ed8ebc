package autoscaler

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/provider"
)

// A lock's holder says what it is: an autoscaler stays, and a call leaves when it is done.
const (
	roleAutoscaler = "autoscaler"
	roleCall       = "call"
)

// statusPoll is how often a call reads the status that another leader stores.
const statusPoll = 250 * time.Millisecond

var errTakenDown = provider.Errorf(provider.ErrNotFound, "the cluster was taken down")

func newHolder(role string) string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s/%s/%d-%s", role, host, os.Getpid(), strings.ToLower(rand.Text()[:4]))
}

func isAutoscaler(holder string) bool { return strings.HasPrefix(holder, roleAutoscaler+"/") }

// IsAutoscaling reports whether the holder of a cluster's lock is an autoscaler, and not just a scale call.
func IsAutoscaling(info provider.ClusterInfo) bool { return isAutoscaler(info.Leader) }

// Observer hears what an autoscaler does. Each function may be nil, and none may block.
type Observer struct {
	// Started is called once the cluster's record has been read, whether or not this autoscaler leads.
	Started func()
	// Leading is called when this autoscaler takes the cluster's lock, and when it gives it up.
	Leading func(bool)
	// Status is called with each new status while it leads.
	Status func(Status)
	// Decision is called for each launch, removal, loss and back-off.
	Decision func(provider.Notice)
}

// Run autoscales the cluster until ctx ends or the cluster is taken down; neither is an error.
// While another autoscaler leads, it stands by. The cluster keeps running when it returns.
func (c *Cluster) Run(ctx context.Context, observer Observer) error {
	if leader, err := c.provider.Leader(ctx); err == nil && leader != "" {
		c.log.Infof("standing by: %s holds the lock of cluster %s", leader, c.name)
	}
	progress := c.newProgress()
	defer progress.stop()
	return c.endOfRun(ctx, c.drive(ctx, newHolder(roleAutoscaler), observer, progress.show))
}

func (c *Cluster) endOfRun(ctx context.Context, err error) error {
	if errors.Is(err, errTakenDown) {
		c.log.Infof("cluster %s was taken down", c.name)
		return nil
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// drive runs the loop whenever it can get the lock, until ctx ends or something fails that waiting cannot mend.
func (c *Cluster) drive(ctx context.Context, holder string, observer Observer, onStatus func(Status)) error {
	first, err := record.Read(ctx, c.provider)
	if err != nil {
		return err
	} else if first.Closing {
		return errTakenDown
	}
	call(observer.Started)
	l := newLoop(c, holder, func(status Status) {
		onStatus(status)
		callWith(observer.Status, status)
	})
	l.record, l.onDecision = first, observer.Decision
	ctx, stop := context.WithCancelCause(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer stop(nil)
	following.Go(func() { stop(c.followRecord(ctx, func(r record.Record) { l.post(func() { l.setRecord(r) }) })) })
	for pause := time.Duration(0); sleep(ctx, pause); pause = retryPause / 4 {
		err := c.provider.Lead(ctx, holder, func(term context.Context) {
			callWith(observer.Leading, true)
			defer callWith(observer.Leading, false)
			l.lead(term)
		})
		if ctx.Err() != nil {
			break
		}
		if _, readErr := record.Read(ctx, c.provider); errors.Is(readErr, provider.ErrNotFound) {
			return errTakenDown
		}
		if !errors.Is(err, provider.ErrUnavailable) {
			return err
		}
		c.log.Warn(err)
	}
	return context.Cause(ctx)
}

func call(hook func()) {
	if hook != nil {
		hook()
	}
}

func callWith[T any](hook func(T), value T) {
	if hook != nil {
		hook(value)
	}
}

// followRecord reports each change of the record, and returns why the loop must end.
func (c *Cluster) followRecord(ctx context.Context, changed func(record.Record)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for pause := time.Duration(0); sleep(ctx, pause); pause = retryPause {
		err := c.provider.WatchRecord(ctx, func(stored provider.Record) {
			switch r, err := record.Decode(stored.Data); {
			case err != nil:
				stop(err)
			case r.Closing:
				stop(errTakenDown)
			default:
				changed(r)
			}
		})
		if errors.Is(err, provider.ErrNotFound) {
			return errTakenDown
		} else if errors.Is(err, provider.ErrDenied) || errors.Is(err, provider.ErrUnsupported) {
			return err
		}
	}
	return context.Cause(ctx)
}
