package autoscaler

import (
	"context"
	"errors"

	"github.com/podscale/podscale/autoscaler/internal/controller"
	"github.com/podscale/podscale/autoscaler/internal/follow"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/provider"
)

// Observer hears what an autoscaler does. Each function may be nil, and none may block.
type Observer struct {
	// Started is called once the cluster's record has been read, whether or not this autoscaler leads.
	Started func()
	// Leading is called when this autoscaler takes the cluster's lock, and when it gives it up.
	Leading func(bool)
	// Alive is called every few seconds, whether or not this autoscaler leads, unless it or its plugin is stuck.
	// It is still called while the back end cannot be reached.
	Alive func()
	// Status is called with each new status while this autoscaler leads.
	Status func(Status)
	// Decision is called for each launch, removal, loss and back-off.
	Decision func(provider.Notice)
}

// Run autoscales the cluster until ctx ends or the cluster is taken down; neither is an error.
// While another autoscaler leads, it stands by. It takes the cluster down at the file's idle time or lifetime.
// Otherwise the cluster keeps running when it returns.
func (c *Cluster) Run(ctx context.Context, observer Observer) error {
	if leader, err := c.provider.Leader(ctx); err == nil && leader != "" {
		c.log.Infof("standing by: %s holds the lock of cluster %s", leader, c.name)
	}
	return c.endOfRun(ctx, observer, follow.Run(ctx, c.leaderConfig(holder.Autoscaler, observer)))
}

// endOfRun turns the reason why an autoscaler stopped into the result of its call.
func (c *Cluster) endOfRun(ctx context.Context, observer Observer, err error) error {
	if errors.Is(err, record.ErrTakenDown) {
		_, err = c.finishEnding(ctx, observer)
		if err == nil {
			c.log.Infof("cluster %s was taken down", c.name)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return c.withEnding(ctx, err)
}

func (c *Cluster) controllerConfig(holderName string) controller.Config {
	return controller.Config{Loader: c.loader, Holder: holderName, Log: c.log, Clock: c.clock, Evidence: c.evidence}
}

// leaderConfig describes a controller that competes for the lock in a role: as an autoscaler, or as a call.
func (c *Cluster) leaderConfig(role string, observer Observer) controller.Config {
	config := c.controllerConfig(holder.New(role))
	config.Hooks = controller.Hooks{
		Started:      observer.Started,
		Leading:      observer.Leading,
		Alive:        observer.Alive,
		Decision:     observer.Decision,
		PassFinished: c.passFinished,
	}
	if observer.Status != nil {
		config.Hooks.Status = func(status report.Status) { observer.Status(publicStatus(status)) }
	}
	return config
}

// await waits for a status that reflects a record and that done accepts.
// If no autoscaler runs, it reconciles the cluster for as long as it waits.
func (c *Cluster) await(ctx context.Context, r record.Record, done follow.Goal) (report.Status, error) {
	f := follow.LeadOrWatch(r.Fenced(ctx), c.leaderConfig(holder.Call, Observer{}))
	defer f.Stop()
	status, err := f.Until(ctx, r.Generation, done)
	return status, c.withEnding(ctx, err)
}

// checkStillHolds fails if the status that ended a call's wait answers a later call, which has undone this one.
// isUndone is given the record as it is now.
func (c *Cluster) checkStillHolds(
	ctx context.Context, stored record.Record, status report.Status, what string, isUndone func(record.Record) bool,
) error {
	if status.Generation == stored.Generation {
		return nil
	}
	now, err := record.Read(stored.Fenced(ctx), c.provider)
	switch {
	case err != nil:
		return err
	case now.Closing:
		return record.ErrTakenDown
	case isUndone(now):
		return provider.Errorf(provider.ErrConflict,
			"another command has changed %s of cluster %s while this one waited", what, c.name)
	}
	return nil
}

// retryFailures makes the leader try again what has failed, for a call that asks for what the record says already.
// Without a new generation, the call would be answered with the failure of an earlier one.
func (c *Cluster) retryFailures(ctx context.Context, r *record.Record, types []string) error {
	stored, err := report.ReadStored(ctx, c.provider)
	if err == nil && stored.Generation == r.Generation && stored.HasFailure(types) {
		r.Generation++
	}
	return err
}
