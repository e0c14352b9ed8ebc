package autoscaler

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/follow"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/provider"
)

// UpOptions adjusts [Cluster.Up].
// With neither Autoscale nor Detach, Up starts no autoscaler, and removes one that runs inside the cluster.
type UpOptions struct {
	// Autoscale goes on autoscaling in this process until ctx ends, unless another autoscaler does.
	Autoscale bool
	// Detach has the provider run the autoscaler inside the cluster: from AutoscalerImage, the file's image or that of
	// an earlier call, and otherwise from the programs of the podscale command, which must be installed.
	Detach          bool
	AutoscalerImage string
	// RestartHead replaces the head if its template has changed. That ends whatever runs on the cluster.
	RestartHead bool
	// DryRun has the back end validate every object, and writes nothing.
	DryRun bool
	// Timeout bounds the wait for the cluster to be ready. Zero is no bound.
	Timeout time.Duration

	// Changes is called with what was done to each object.
	Changes func([]provider.Change)
	// Ready is called when the cluster can be used. staying says whether Up will go on to autoscale it.
	Ready    func(status Status, staying bool)
	Observer Observer
}

// Up makes the cluster, or brings it in line with its file. It waits for the head, the minimum of workers and the
// companions. Workers that are held up do not fail it: the status says why they are missing.
func (c *Cluster) Up(ctx context.Context, options UpOptions) error {
	startup := ctx
	if options.Timeout > 0 {
		var cancel context.CancelFunc
		startup, cancel = context.WithTimeout(ctx, options.Timeout)
		defer cancel()
	}
	began := c.clock.Now()
	// A cluster that is up must not end as idle while it is being changed, and its idle time starts when it is ready.
	releaseOld := func() {}
	if !options.DryRun {
		releaseOld = c.useIfLimited(startup, "`podscale up`")
	}
	r, changes, err := c.bootstrap(startup, options)
	releaseOld()
	if err != nil || options.DryRun {
		return err
	}
	release := func() {}
	if c.file.DownAfterIdle > 0 {
		release = sync.OnceFunc(c.useIfLimited(r.Fenced(startup), "`podscale up`"))
		defer release()
	}
	companions := c.companionsOf(r)
	companions.AwaitServices(startup)

	detached := r.IsDetached()
	follower, ownName := c.followUp(r.Fenced(ctx), detached, options)
	defer follower.Stop()
	reported, err := follower.Until(startup, r.Generation, follow.Usable(began))
	if errors.Is(err, record.ErrTakenDown) { // Its lifetime may be shorter than its start.
		_, endErr := c.finishEnding(ctx, options.Observer)
		return errors.Join(c.withEnding(ctx, err), endErr)
	}
	if err != nil {
		return c.withHeadsLog(ctx, err, publicStatus(reported))
	}
	follower.FlushProgress()
	if detached { // Only now does it show which podscale the image holds.
		if err := c.checkLeaderProtects(startup); err != nil {
			return err
		}
	}
	states, err := companions.AwaitAll(startup, changes)
	if err != nil {
		return err
	}
	status := publicStatus(reported)
	status.Detached = detached
	status.setCompanions(states)
	c.addLogs(ctx, &status)

	anotherAutoscales := status.Autoscaling && status.Leader != ownName
	staying := holder.IsAutoscaler(ownName) && !anotherAutoscales
	if !staying { // An autoscaler follows the record, whoever wrote it last.
		isReplaced := func(now record.Record) bool {
			return now.File != r.File || now.Files != r.Files || now.AutoscalerImage != r.AutoscalerImage
		}
		if err := c.checkStillHolds(startup, r, reported, "the file or the autoscaler", isReplaced); err != nil {
			return err
		}
	}
	release()
	if c.file.EndsByItself() && !staying && !status.Autoscaling {
		c.log.Warn("the cluster ends by itself only while an autoscaler runs, and this call starts none")
	}
	if options.Ready != nil {
		options.Ready(status, staying)
	}
	if !staying {
		return nil
	}
	return c.endOfRun(ctx, options.Observer, follower.AwaitEnd())
}

// followUp starts to follow the cluster for Up. It also returns the name under which this process may lead, if any.
func (c *Cluster) followUp(ctx context.Context, detached bool, options UpOptions) (*follow.Follower, string) {
	if detached {
		// This process must not lead, so that Up shows whether the autoscaler inside the cluster works.
		return follow.Watch(ctx, c.controllerConfig("")), ""
	}
	role := holder.Call
	if options.Autoscale {
		role = holder.Autoscaler
	}
	config := c.leaderConfig(role, options.Observer)
	return follow.LeadOrWatch(ctx, config), config.Holder
}
