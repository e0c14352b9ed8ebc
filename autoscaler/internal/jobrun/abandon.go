package jobrun

import (
	"context"
	"errors"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/job"
	"github.com/podscale/podscale/autoscaler/internal/joblog"
	"github.com/podscale/podscale/provider"
)

// Abandon ends a job that no autoscaler will finish, and removes its driver. It keeps the driver's log, and its own
// outcome if it has exited already. A job that has ended stays as it is.
func Abandon(
	ctx context.Context, p job.Provider, clock clock.Clock, ref provider.JobRef, why job.Outcome,
) (job.Job, error) {
	j, err := job.Read(ctx, p, ref)
	if err != nil || j.Outcome != nil {
		return j, err
	}
	number := len(j.Attempts)
	var driver provider.Node
	var noLog string
	outcome := why
	if attempt := j.Current(); attempt != nil {
		driver, err = p.GetDriver(ctx, j.DriverRef(number))
		if err != nil && !errors.Is(err, provider.ErrNotFound) {
			return j, err
		}
		if driver.Tags[provider.TagInstance] == attempt.Instance && driver.State == provider.Exited {
			outcome = job.OutcomeOf(driver)
		}
		log, err := joblog.NewKeeper(ctx, p, clock, j.DriverRef(number))
		if err == nil {
			noLog, err = storeLog(ctx, log, driver.ID == "")
		}
		if err != nil { // The result matters more than the log.
			noLog = err.Error()
		}
	}
	j, err = job.Update(ctx, p, ref, func(j *job.Job) {
		switch {
		case j.Current() != nil && len(j.Attempts) == number:
			endAttempt(j, driver, outcome, noLog)
		case j.Current() != nil:
			j.EndAttempt(why)
		}
		if j.Outcome == nil {
			j.End(why)
		}
	})
	if err == nil && len(j.Attempts) > 0 {
		err = p.DeleteDriver(ctx, j.DriverRef(len(j.Attempts)), false)
	}
	return j, err
}
