package autoscaler

import (
	"context"
	"errors"

	"github.com/podscale/podscale/autoscaler/internal/controller"
	"github.com/podscale/podscale/autoscaler/internal/follow"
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
	// Status is called with each new status while this autoscaler leads.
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
	return c.endOfRun(ctx, follow.Run(ctx, c.leaderConfig(holder.Autoscaler, observer)))
}

// endOfRun turns the reason why an autoscaler stopped into the result of its call.
func (c *Cluster) endOfRun(ctx context.Context, err error) error {
	if errors.Is(err, controller.ErrTakenDown) {
		c.log.Infof("cluster %s was taken down", c.name)
		return nil
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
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
		Decision:     observer.Decision,
		PassFinished: c.passFinished,
	}
	if observer.Status != nil {
		config.Hooks.Status = func(status report.Status) { observer.Status(publicStatus(status)) }
	}
	return config
}

// await waits for a status that reflects a generation of the record and that done accepts.
// If no autoscaler runs, it reconciles the cluster for as long as it waits.
func (c *Cluster) await(ctx context.Context, generation int, done follow.Goal) (report.Status, error) {
	f := follow.LeadOrWatch(ctx, c.leaderConfig(holder.Call, Observer{}))
	defer f.Stop()
	return f.Until(ctx, generation, done)
}
