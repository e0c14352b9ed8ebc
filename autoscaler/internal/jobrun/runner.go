package jobrun

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/job"
	"github.com/podscale/podscale/autoscaler/internal/joblog"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

const (
	// pollPeriod is how often a job's document is read, which is how a runner learns of a cancellation.
	pollPeriod = time.Second
	// stepTimeout bounds one step, so that a call that hangs is made again.
	stepTimeout = 2 * time.Minute
	// deniedFor is how long a runner may lack its rights before it gives up. New rights take a moment to apply.
	deniedFor = 2 * time.Minute
)

// errFinished is what a step returns when nothing is left to do for the job.
var errFinished = errors.New("the job has been cleaned up")

// runner runs one job for one term.
type runner struct {
	Config
	ref      provider.JobRef
	cluster  func() *Cluster
	wake     chan struct{}
	announce func(provider.Notice)

	// term outlasts each step's context.
	term    context.Context
	drivers *drivers
	// attempt is nil unless one is being supervised.
	attempt *supervision
	// refusedSince is when the back end began to refuse the driver, and deniedSince the job's document.
	refusedSince, deniedSince time.Time
	lastWarning               string
	// These say which parts of the cleanup are done.
	driversRemoved, workersRemoved bool
}

// run takes steps until ctx ends, or until it has finished.
func (r *runner) run(ctx context.Context) (finished bool) {
	ctx, stop := context.WithCancel(ctx)
	r.term = ctx
	r.drivers = &drivers{Config: r.Config, changed: func() { signal(r.wake) }}
	var watching sync.WaitGroup
	watching.Go(func() { r.drivers.watch(ctx, r.ref) })
	defer watching.Wait()
	defer r.endSupervision()
	defer stop()
	for ctx.Err() == nil {
		limited, cancel := context.WithTimeout(ctx, stepTimeout)
		err := r.step(limited)
		cancel()
		if errors.Is(err, errFinished) {
			return true
		}
		if err != nil && ctx.Err() == nil {
			r.warn(err)
			pause.On(ctx, r.Clock, pass.RetryPause/4)
		}
		select {
		case <-r.wake:
		case <-r.Clock.After(pollPeriod):
		case <-ctx.Done():
		}
	}
	return false
}

// step reads the job, and does the one thing that is due.
func (r *runner) step(ctx context.Context) error {
	j, err := job.Read(ctx, r.Provider, r.ref)
	isLastinglyDenied := r.lasts(&r.deniedSince, errors.Is(err, provider.ErrDenied), deniedFor)
	switch {
	case errors.Is(err, provider.ErrNotFound), isLastinglyDenied && !r.drivers.anyRuns():
		return r.letGo(ctx, true)
	case errors.Is(err, provider.ErrDenied):
		return errors.Join(err, r.checkListed(ctx))
	case err != nil:
		return err
	case j.Current() != nil:
		return r.supervise(ctx, j)
	}
	r.endSupervision()
	if j.Outcome != nil {
		return r.cleanUp(ctx, j)
	}
	return r.startAttempt(ctx, j)
}

// lasts reports whether a condition has held for a span. since is its memory.
func (r *runner) lasts(since *time.Time, holds bool, span time.Duration) bool {
	if !holds {
		*since = time.Time{}
		return false
	}
	if since.IsZero() {
		*since = r.Clock.Now()
	}
	return r.Clock.Since(*since) >= span
}

func (r *runner) warn(err error) {
	if err.Error() != r.lastWarning {
		r.lastWarning = err.Error()
		r.Log.Warnf("job %s: %v", r.ref.Name, err)
	}
}

// update changes the job, unless it has ended or has gone on to another attempt since it was read. A change that leaves
// something to do starts the next step at once.
func (r *runner) update(ctx context.Context, read job.Job, change func(*job.Job)) error {
	var applied bool
	after, err := job.Update(ctx, r.Provider, r.ref, func(j *job.Job) {
		applied = j.Outcome == nil && len(j.Attempts) == len(read.Attempts) &&
			(j.Current() == nil) == (read.Current() == nil)
		if !applied {
			return
		}
		spent := r.cluster().Cost.Until(r.Clock.Now())
		if !j.Accepted && !j.OwnsCluster {
			j.CostBefore = spent
		}
		j.Accepted = true
		change(j)
		if j.Outcome != nil {
			j.Cost = spent.Since(j.CostBefore, j.Ended.Sub(j.Created))
		}
		if j.State() == job.Failed {
			j.Troubles = r.cluster().Troubles
		}
	})
	if err == nil && applied {
		r.announceChange(read, after)
	}
	return err
}

func (r *runner) announceChange(before, after job.Job) {
	notice := provider.Notice{Reason: "Job"}
	switch attempts := len(after.Attempts); {
	case after.Outcome != nil:
		notice.Message = fmt.Sprintf("job %s has ended: %s", after.Name, after.Outcome.Message)
		notice.Warning = after.State() == job.Failed
	case attempts > len(before.Attempts):
		notice.Message = fmt.Sprintf("starting attempt %d of job %s", attempts, after.Name)
	case before.Current() != nil && after.Current() == nil:
		notice.Message = fmt.Sprintf("job %s will be tried again: %s",
			after.Name, after.Attempts[attempts-1].Outcome.Message)
		notice.Warning = true
	default:
		return
	}
	r.announce(notice)
	signal(r.wake)
}

// wait stores why the command does not run yet.
func (r *runner) wait(ctx context.Context, j job.Job, why string) error {
	return r.waitInQueue(ctx, j, why, false)
}

// waitInQueue is wait, and also stores whether a queue is what the job waits for.
func (r *runner) waitInQueue(ctx context.Context, j job.Job, why string, queued bool) error {
	why = pass.Clip(why)
	if j.Accepted && j.Waiting == why && j.Queued == queued {
		return nil
	}
	return r.update(ctx, j, func(j *job.Job) {
		j.Waiting = why
		j.SetQueued(queued)
	})
}

// keepHeadLog stores what a lost head wrote last, under the number 0, since the cluster's evidence goes with it.
func (r *runner) keepHeadLog(ctx context.Context, head string) {
	const tries, period = 12, 250 * time.Millisecond
	for range tries {
		text, found := r.HeadLog(ctx, head)
		if found && text != "" {
			// The job's reason stands without it.
			_ = r.Provider.WriteJobLog(ctx, r.ref, 0, joblog.TailOf(text).Encode())
		}
		if found || ctx.Err() != nil {
			return
		}
		pause.On(ctx, r.Clock, period)
	}
}
