package jobrun

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/job"
	"github.com/podscale/podscale/autoscaler/internal/joblog"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

const (
	// savePeriod bounds what is lost of a log if its driver goes while no autoscaler runs.
	savePeriod = 30 * time.Second
	// headCheckFor is how long after a command's failure its head may take to show that it is alive, or that it is not.
	headCheckFor = 5 * time.Second
	// lastWordFor is how long the watch gets to tell what became of a driver that is gone.
	lastWordFor = 500 * time.Millisecond

	driverStarts = "the driver is starting"
)

// supervision is what a runner keeps about the current attempt.
type supervision struct {
	instance string
	log      *joblog.Keeper
	savedAt  time.Time
}

// supervise takes the current attempt one step further.
func (r *runner) supervise(ctx context.Context, j job.Job) error {
	if err := r.beginSupervision(ctx, j); err != nil {
		return err
	}
	attempt, ref := j.Current(), j.DriverRef(len(j.Attempts))
	driver, isGone, err := r.drivers.get(ctx, j)
	if err != nil {
		return err
	}
	if isGone || driver.ExitCode != nil || driver.State == provider.Exited {
		return r.conclude(ctx, j, isGone)
	}
	if driver.State != provider.Pending {
		r.attempt.log.Follow(r.term)
	}
	if attempt.Outcome != nil {
		if driver.State == provider.Terminating {
			return nil
		}
		// Without its head, a command can save nothing, and may hang on the signal.
		return r.Provider.DeleteDriver(ctx, ref, blamesHead(*attempt.Outcome, attempt.Head, r.cluster()))
	}
	if job.HasTag(driver, provider.TagStarted) && attempt.Started.IsZero() {
		return r.update(ctx, j, func(j *job.Job) {
			j.Current().Started = cmp.Or(j.Current().Started, j.ReadAt)
			j.Waiting = ""
			j.SetQueued(false)
		})
	}
	if stop := reasonToStop(j, driver, r.cluster()); stop != nil {
		defer signal(r.wake)
		// The reason is stored first, so that whoever finds the driver gone knows why.
		return r.update(ctx, j, func(j *job.Job) { j.Current().Outcome = cmp.Or(j.Current().Outcome, stop) })
	}
	switch {
	case job.HasTag(driver, provider.TagHeld) && driver.Alive():
		return r.Provider.StartDriver(ctx, ref, attempt.Instance)
	case attempt.Started.IsZero():
		return r.waitInQueue(ctx, j, describeStart(driver), driver.InQueue())
	case r.Clock.Since(r.attempt.savedAt) >= savePeriod:
		r.attempt.savedAt = r.Clock.Now()
		return r.attempt.log.Save(ctx)
	}
	return nil
}

func (r *runner) beginSupervision(ctx context.Context, j job.Job) error {
	instance := j.Current().Instance
	if r.attempt != nil && r.attempt.instance == instance {
		return nil
	}
	r.endSupervision()
	log, err := joblog.NewKeeper(ctx, r.Provider, r.Clock, j.DriverRef(len(j.Attempts)))
	if err == nil {
		r.attempt = &supervision{instance: instance, log: log, savedAt: r.Clock.Now()}
	}
	return err
}

func (r *runner) endSupervision() {
	if r.attempt != nil {
		r.attempt.log.Close()
		r.attempt = nil
	}
}

// reasonToStop returns why a driver that has not ended must be stopped, or nil.
func reasonToStop(j job.Job, driver provider.Node, cluster *Cluster) *job.Outcome {
	fault := cmp.Or(driver.Fault, &provider.Fault{})
	if fault.Kind == provider.ImagePull && !fault.Retrying || fault.Kind == provider.Inadmissible {
		return &job.Outcome{Reason: job.StartFailed, Message: pass.Clip("the driver cannot start: " + fault.Message)}
	}
	return cmp.Or(j.Stop(), lostHead(j.Current().Head, cluster))
}

func describeStart(driver provider.Node) string {
	switch {
	case driver.Fault != nil:
		return "the driver cannot start yet: " + cmp.Or(driver.Fault.Summary, driver.Fault.Message)
	case driver.State == provider.Running:
		return "the driver is preparing to run the command"
	}
	return driverStarts
}

// lostHead returns the outcome of an attempt whose head has gone, or nil. The id is empty if it depends on none.
func lostHead(id string, cluster *Cluster) *job.Outcome {
	isAlive := func(head provider.Node) bool { return head.ID == id && head.Alive() }
	if id == "" || id == cluster.HeadToFollow || slices.ContainsFunc(cluster.Heads, isAlive) {
		return nil
	}
	reason, cause := job.HeadLost, "it was removed"
	for _, loss := range cluster.Losses {
		if loss.Node != id {
			continue
		}
		cause = loss.Message
		t := cluster.Spec.HeadType()
		if loss.Code == string(provider.Preempted) && t != nil && t.Admission.Queue != "" {
			reason = job.Preempted
		}
	}
	return &job.Outcome{Reason: reason, Message: pass.Clip("the head " + id + " was lost: " + cause)}
}

// blamesHead reports whether an outcome is the loss of the head on which its attempt depends.
func blamesHead(outcome job.Outcome, head string, cluster *Cluster) bool {
	if outcome.Reason != job.Preempted {
		return outcome.Reason == job.HeadLost
	}
	lost := lostHead(head, cluster)
	return lost != nil && lost.Reason == job.Preempted
}

// conclude stores the log of an attempt whose driver has exited or is gone, and then its outcome.
func (r *runner) conclude(ctx context.Context, j job.Job, isGone bool) error {
	attempt := j.Current()
	if isGone && attempt.Outcome == nil {
		pause.On(ctx, r.Clock, lastWordFor)
	}
	driver, _, err := r.drivers.get(ctx, j)
	if err != nil {
		return err
	}
	outcome := job.OutcomeOf(driver)
	mayFollowFromHead := outcome.Reason == job.Exited || outcome.Reason == job.StartFailed
	if mayFollowFromHead && !outcome.IsSuccess() && attempt.Outcome == nil {
		outcome = *cmp.Or(r.awaitHeadsFate(ctx, attempt.Head), &outcome)
	}
	// A command that has succeeded before it could be stopped has done its work.
	if attempt.Outcome != nil && !outcome.IsSuccess() {
		outcome = *attempt.Outcome
	}
	if blamesHead(outcome, attempt.Head, r.cluster()) {
		r.keepHeadLog(ctx, attempt.Head)
		outcome = *cmp.Or(lostHead(attempt.Head, r.cluster()), &outcome) // The loss may be known better by now.
	}
	outcome.Message = pass.Clip(outcome.Message)

	noLog, err := storeLog(ctx, r.attempt.log, isGone)
	if err != nil {
		return err
	}
	return r.update(ctx, j, func(j *job.Job) { endAttempt(j, driver, outcome, noLog) })
}

// storeLog stores the whole end of a log. It returns why it could not, unless trying again may help.
func storeLog(ctx context.Context, log *joblog.Keeper, isGone bool) (noLog string, _ error) {
	readErr := log.Finish(ctx, isGone)
	saveErr := log.Save(ctx)
	if errors.Is(saveErr, provider.ErrUnavailable) || ctx.Err() != nil {
		return "", cmp.Or(saveErr, ctx.Err())
	}
	if err := cmp.Or(saveErr, readErr); err != nil {
		return pass.Clip(err.Error()), nil
	}
	return "", nil
}

func endAttempt(j *job.Job, driver provider.Node, outcome job.Outcome, noLog string) {
	attempt := j.Current()
	if job.HasTag(driver, provider.TagStarted) {
		attempt.Started = cmp.Or(attempt.Started, j.ReadAt)
	}
	// The bounds keep a machine whose clock is wrong from moving the deadline.
	if at := job.TimeTag(driver, provider.TagStarted); !at.Before(attempt.Created) && at.Before(attempt.Started) {
		attempt.Started = at
	}
	if at := job.TimeTag(driver, provider.TagExited); !at.Before(attempt.Created) && !at.After(j.ReadAt) {
		attempt.Exited = at
	}
	attempt.NoLog = noLog
	j.EndAttempt(outcome)
}

// awaitHeadsFate returns the outcome of a failed attempt whose head turns out to have been lost, or nil. A command can
// fail of that before the head's own state shows it.
func (r *runner) awaitHeadsFate(ctx context.Context, head string) *job.Outcome {
	began := r.Clock.Now()
	for head != "" {
		cluster := r.cluster()
		// An answer that arrives a little later may still have been given before.
		if lost := lostHead(head, cluster); lost != nil || cluster.AnsweredAt.Sub(began) > lastWordFor/2 {
			return lost
		}
		if r.Clock.Since(began) >= headCheckFor || ctx.Err() != nil {
			break
		}
		pause.On(ctx, r.Clock, lastWordFor/10)
	}
	for _, node := range r.cluster().Heads {
		if node.ID == head && node.Fault != nil && node.Fault.Kind == provider.MachineLost {
			return &job.Outcome{Reason: job.HeadLost, Message: "the head " + head + " was lost: " + node.Fault.Message}
		}
	}
	return nil
}
