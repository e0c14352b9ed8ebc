package jobrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/job"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

const (
	// refusedFor is how long the back end may refuse a driver before the job fails. New rights take a moment to apply.
	refusedFor = 15 * time.Second
	// longestRetryPause bounds the pause before a retry, which starts at a second and doubles.
	longestRetryPause = time.Minute

	lastDriverStops = "the driver of the last attempt is stopping"
)

// startAttempt makes the next driver once the cluster is ready for it, and stores it as the job's current attempt.
// The driver is held until then, so one that is made twice, or late, runs nothing.
func (r *runner) startAttempt(ctx context.Context, j job.Job) error {
	if stop := j.Stop(); stop != nil {
		return r.end(ctx, j, *stop)
	}
	cluster := r.cluster()
	// One failure may be bad luck, or the loss that has ended the last attempt.
	if cluster.HeadFailure != "" && cluster.Failures > 1 {
		return r.failWithHead(ctx, j, cluster)
	}
	isNew := j.OwnsCluster && len(j.Attempts) == 0
	obstacle, err := r.obstacle(ctx, j, cluster, isNew)
	if failure, isFatal := errors.AsType[fatalError](err); isFatal {
		return r.end(ctx, j, job.Outcome{Reason: job.StartFailed, Message: pass.Clip(failure.Error())})
	}
	if err != nil {
		return errors.Join(err, r.wait(ctx, j, err.Error()))
	}
	// The queue admits a gang only once its driver exists. That is held, so it runs nothing too early.
	completesGang := j.OwnsCluster && cluster.Gang != "" && obstacle != lastDriverStops
	if obstacle != "" && !completesGang {
		return r.waitInQueue(ctx, j, obstacle, cluster.HeadQueued)
	}

	driver, err := r.createDriver(ctx, j, cluster)
	switch {
	case r.lasts(&r.refusedSince, errors.Is(err, provider.ErrDenied), refusedFor),
		errors.Is(err, provider.ErrInvalid), errors.Is(err, provider.ErrNotFound):
		return r.end(ctx, j, job.Outcome{Reason: job.StartFailed, Message: pass.Clip(err.Error())})
	case err != nil:
		return errors.Join(err, r.wait(ctx, j, err.Error()))
	case !driver.Alive() || !job.HasTag(driver, provider.TagHeld):
		return nil // Either someone has deleted it, or another autoscaler has got here first.
	case j.OwnsCluster && driver.Tags[provider.TagGang] != cluster.Gang:
		return r.Provider.DeleteDriver(ctx, j.DriverRef(len(j.Attempts)+1), true) // It was made for an earlier gang.
	case obstacle != "":
		return r.waitInQueue(ctx, j, obstacle, cluster.HeadQueued)
	}
	attempt := job.Attempt{Node: driver.ID, Instance: driver.Tags[provider.TagInstance]}
	if cluster.Spec.Framework != nil || driver.Tags[provider.TagGang] != "" {
		attempt.Head = cmp.Or(cluster.HeadToFollow, cluster.Head)
	}
	return r.update(ctx, j, func(j *job.Job) {
		attempt.Created = j.ReadAt
		j.Attempts = append(j.Attempts, attempt)
		j.Waiting = driverStarts
		j.SetQueued(driver.InQueue())
	})
}

func (r *runner) createDriver(ctx context.Context, j job.Job, cluster *Cluster) (provider.Node, error) {
	ref := j.DriverRef(len(j.Attempts) + 1)
	template, err := cluster.Spec.Driver(ref, j.Driver)
	if err != nil {
		return provider.Node{}, err
	}
	if j.OwnsCluster && cluster.Gang != "" {
		template.Tags = map[string]string{
			provider.TagQueue:    cluster.GangQueue,
			provider.TagGang:     cluster.Gang,
			provider.TagGangSize: cluster.GangSize,
		}
		template.Queue = cluster.GangQueue
	}
	return r.Provider.CreateDriver(ctx, ref, template)
}

// fatalError is an obstacle that will not go away.
type fatalError string

func (e fatalError) Error() string { return string(e) }

// obstacle says what the next attempt has to wait for, or returns "".
func (r *runner) obstacle(ctx context.Context, j job.Job, cluster *Cluster, isNew bool) (string, error) {
	if attempts := len(j.Attempts); attempts > 0 {
		// Two attempts must not run at once.
		last, err := r.removeDriver(ctx, j, attempts)
		if err != nil || last != "" {
			return lastDriverStops, err
		}
		if j.ReadAt.Sub(j.WaitingSince()) < min(time.Second<<min(attempts-1, 16), longestRetryPause) {
			return "pausing before the next attempt", nil
		}
	}
	switch {
	case cluster.NotReady != "":
		return cluster.NotReady, nil
	case !isNew:
		return "", nil
	case cluster.NoMinimum != "":
		return cluster.NoMinimum, nil
	}
	return r.awaitedCompanion(ctx, cluster)
}

// removeDriver deletes the driver of an attempt. It returns its id for as long as it may still run.
func (r *runner) removeDriver(ctx context.Context, j job.Job, attempt int) (string, error) {
	driver, err := r.Provider.GetDriver(ctx, j.DriverRef(attempt))
	// The queue would delete the next driver of a gang in which this one still has the seat.
	gang := driver.Tags[provider.TagGang]
	hasSeat := gang != "" && gang == r.cluster().Gang
	switch {
	case errors.Is(err, provider.ErrNotFound), err == nil && isStuck(driver, j.ReadAt) && !hasSeat:
		return "", nil
	case err == nil && driver.State != provider.Terminating:
		err = r.Provider.DeleteDriver(ctx, j.DriverRef(attempt), true)
	}
	return driver.ID, err
}

func (r *runner) awaitedCompanion(ctx context.Context, cluster *Cluster) (string, error) {
	states, err := r.Provider.Companions(ctx, cluster.Spec.NodeSpec().Settings)
	if errors.Is(err, provider.ErrUnsupported) {
		return "", nil
	}
	for _, state := range states {
		switch state.Condition {
		case provider.CompanionFailed:
			// Its own message may quote its log.
			return "", fatalError(fmt.Sprintf("companion %s has failed", state.Name))
		case provider.CompanionStarting, provider.CompanionFailing:
			return fmt.Sprintf("companion %s is %s", state.Name, state.Condition), nil
		}
	}
	return "", err
}

func (r *runner) failWithHead(ctx context.Context, j job.Job, cluster *Cluster) error {
	isHead := func(loss tracker.Loss) bool { return loss.Type == cluster.Spec.File.HeadType }
	for _, loss := range slices.Backward(cluster.Losses) {
		if isHead(loss) {
			r.keepHeadLog(ctx, loss.Node)
			break
		}
	}
	return r.end(ctx, j, job.Outcome{Reason: job.StartFailed, Message: "the head cannot start: " + cluster.HeadFailure})
}

// end ends a job that has no current attempt.
func (r *runner) end(ctx context.Context, j job.Job, outcome job.Outcome) error {
	return r.update(ctx, j, func(j *job.Job) { j.End(outcome) })
}
