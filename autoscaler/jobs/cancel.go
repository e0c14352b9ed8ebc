package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/job"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/provider"
)

// leaderlessFor is how long a cancellation waits for an autoscaler, before it does the work itself.
const leaderlessFor = 5 * time.Second

// Cancel stops a job, and waits for its result. The command gets SIGTERM, and its pod's grace period to end.
// A job that has ended keeps its result, and its own cluster is kept no longer.
func (c *Client) Cancel(ctx context.Context, name string) (Job, error) {
	w, err := c.watch(ctx, name)
	if err != nil {
		return Job{}, err
	}
	defer w.close()
	err = w.cancel(ctx)
	return publicJob(w.job), err
}

func (w *watcher) cancel(ctx context.Context) (err error) {
	hadEnded := w.job.Outcome != nil
	if hadEnded && !w.job.OwnsCluster {
		return nil
	}
	cancelled, err := job.Update(ctx, w.store, w.job.JobRef, func(j *job.Job) { j.Cancel = true })
	if err != nil {
		return err
	}
	w.job = cancelled
	if err := w.openCluster(ctx); err != nil {
		return err
	}
	for ledAt := w.clock.Now(); w.job.Outcome == nil; {
		leader, err := w.cluster.Leader(ctx)
		if holder.IsAutoscaler(leader) || errors.Is(err, provider.ErrUnavailable) {
			ledAt = w.clock.Now()
		}
		if !w.job.Accepted || w.clock.Since(ledAt) >= leaderlessFor {
			w.job, err = w.abandon(ctx, w.cluster, w.job, *w.job.Stop())
			return err
		}
		if err := w.next(ctx, true); err != nil {
			return err
		}
	}
	if hadEnded { // The autoscaler has let go of a cluster that was to be left up.
		return w.takeDown(ctx, w.cluster, w.job)
	}
	return nil
}

// Delete removes a job with its result, so that its name can be used again at once. It first cancels a job that has not
// ended, and removes its own cluster if that is still up.
func (c *Client) Delete(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	j, err := job.Read(ctx, c.store, provider.JobRef{Name: name})
	if err == nil {
		w := &watcher{Client: c, job: j}
		defer w.close()
		err = w.cancelAndRemove(ctx)
	} else if errors.Is(err, provider.ErrInvalid) && j.ID != "" {
		err = nil // The autoscaler stops a job that has been deleted, whatever its document said.
	}
	if err != nil {
		return err
	}
	return c.store.DeleteJob(ctx, j.JobRef)
}

// cancelAndRemove also takes the job out of its cluster, since its autoscaler loses the right to once it is deleted.
func (w *watcher) cancelAndRemove(ctx context.Context) error {
	if err := w.cancel(ctx); err != nil {
		return err
	}
	if err := w.openCluster(ctx); err != nil {
		return err
	}
	return w.takeOut(ctx, w.cluster, w.job)
}
