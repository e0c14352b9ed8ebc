package ray

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/framework/ray/gcs"
)

const (
	// internalPrefix starts the namespaces of Ray's own drivers, such as the dashboard's, which stay for good.
	internalPrefix = "_ray_internal_"
	// supervisorPrefix starts the name of the actor that runs a submitted job. It is there before the job's driver.
	supervisorPrefix = internalPrefix + "job_actor_"
	serveNamespace   = "serve"
)

// helperNamespaces hold the detached actors that Ray's libraries leave behind for their own bookkeeping.
var helperNamespaces = []string{
	"_dataset_stats_actor", "ActorLocationTracker", "AutoscalingCoordinator", "AutoscalingRequester",
	"_train_state_actor", "llm_batch_telemetry", "llm_serve_telemetry",
}

// liveStates is in the order in which an actor usually passes through them, so that asking for one after the other
// does not miss an actor that moves on meanwhile. One that has restarted is alive again.
var liveStates = []gcs.Actor_State{
	gcs.Actor_AWAITING_ARGUMENTS, gcs.Actor_STARTING, gcs.Actor_ALIVE, gcs.Actor_RESTARTING, gcs.Actor_ALIVE,
}

// Usage implements [framework.UsageReporter]. Tasks need no call, since each belongs to a driver or an actor.
func (s *session) Usage(ctx context.Context) (framework.Usage, error) {
	// The drivers come first: one that starts an actor and exits meanwhile is either seen, or changes the mark.
	request := &gcs.DriversRequest{SkipSubmissions: true, SkipAskingDrivers: true}
	drivers, err := gcs.NewJobInfoGcsServiceClient(s.conn).GetAllJobInfo(ctx, request)
	if err := cmp.Or(err, failureOf(drivers.GetOutcome())); err != nil {
		return framework.Usage{}, err
	}
	var actors []*gcs.Actor
	var actorsEver int64
	// Asking by state leaves out the dead, of which the GCS keeps up to 100,000.
	for _, state := range liveStates {
		request := &gcs.ActorsRequest{OfDeadJobs: true, Filter: &gcs.ActorsRequest_Filter{State: &state}}
		reply, err := gcs.NewActorInfoGcsServiceClient(s.conn).GetAllActorInfo(ctx, request)
		if err := cmp.Or(err, failureOf(reply.GetOutcome())); err != nil {
			return framework.Usage{}, err
		}
		actors = append(actors, reply.Actors...)
		actorsEver = reply.Total
	}
	return framework.Usage{
		Users: usersOf(drivers.Drivers, actors, s.state.Load()),
		Mark:  fmt.Sprint(len(drivers.Drivers), actorsEver),
	}, nil
}

func failureOf(outcome *gcs.Outcome) error {
	if outcome.GetCode() == 0 {
		return nil
	}
	return errors.New("asking Ray's GCS: " + outcome.Message)
}

// usersOf names what uses a cluster.
func usersOf(drivers []*gcs.Driver, actors []*gcs.Actor, state *gcs.State) []string {
	var users []string
	for _, driver := range drivers {
		if !driver.Dead && !strings.HasPrefix(driver.GetConfig().GetNamespace(), internalPrefix) {
			users = append(users, fmt.Sprintf("the driver of Ray job %x (pid %d)", driver.Id, driver.Pid))
		}
	}
	hasDriver := len(users) > 0
	for _, actor := range actors {
		submission, isSupervisor := strings.CutPrefix(actor.Name, supervisorPrefix)
		switch {
		case actor.State == gcs.Actor_DEAD || slices.Contains(helperNamespaces, actor.Namespace):
		case isSupervisor:
			users = append(users, "the submitted job "+submission)
		case actor.Namespace == serveNamespace:
			// Only Serve's controller knows of an application that has no replica, so the controller itself counts.
			users = append(users, "Ray Serve, until `serve shutdown`")
		case actor.Detached:
			users = append(users, "the detached actor "+cmp.Or(actor.Name, actor.ClassName))
		case !hasDriver: // Otherwise the driver stands for its actors.
			users = append(users, "an actor of class "+actor.ClassName)
		}
	}
	slices.Sort(users)
	users = slices.Compact(users)
	if len(state.GetWaiting())+len(state.GetGroups()) > 0 {
		users = append(users, "work that waits for resources")
	}
	asksForSome := func(floor *gcs.Floor) bool {
		return slices.ContainsFunc(floor.Bundles, func(b *gcs.CountedBundle) bool { return b.Count > 0 })
	}
	if slices.ContainsFunc(state.GetFloors(), asksForSome) {
		users = append(users, "a call of "+floorSource)
	}
	return users
}
