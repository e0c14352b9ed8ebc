package ray

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework/ray/gcs"
	"github.com/podscale/podscale/internal/pause"
)

const (
	// reapPeriod is longer than a session lasts that only looks, as that of `status` does.
	reapPeriod = 6 * time.Second
	// reapAttempts is how often a process is told to exit. One that obeys gives no answer, just like one out of reach.
	reapAttempts = 3
	reapTimeout  = 5 * time.Second
	// clockSkew is how far the clock of the head's machine may be from the provider's.
	clockSkew = time.Minute
)

// reaper ends the processes of the actors that a head has taken over from an earlier one, once they are dead.
//
// In Ray 2.54 a GCS that has restarted marks such an actor as dead when it is killed, but no longer knows which raylet
// to tell. The process lives on and holds its resources, so its worker would never be idle.
type reaper struct {
	session *session
	// inherited has, by id, the actors that were alive at the first look, and dead those that are still to be told.
	inherited map[string]bool
	dead      []deadActor
}

type deadActor struct {
	*gcs.Actor
	attempts int
}

// run returns when ctx ends, or when none of the actors is left.
func (r *reaper) run(ctx context.Context) {
	for r.inherited == nil || len(r.inherited)+len(r.dead) > 0 {
		if !pause.For(ctx, reapPeriod) {
			return
		}
		if r.inherited == nil {
			r.lookFirst(ctx)
		} else {
			r.lookAgain(ctx)
		}
		for i := range r.dead {
			r.dead[i].attempts++
			r.kill(ctx, r.dead[i].Actor)
		}
		r.dead = slices.DeleteFunc(r.dead, func(actor deadActor) bool { return actor.attempts >= reapAttempts })
	}
}

func (r *reaper) list(ctx context.Context, filter *gcs.ActorsRequest_Filter) ([]*gcs.Actor, error) {
	request := &gcs.ActorsRequest{OfDeadJobs: true, Filter: filter}
	reply, err := gcs.NewActorInfoGcsServiceClient(r.session.conn).GetAllActorInfo(ctx, request)
	return reply.GetActors(), cmp.Or(err, failureOf(reply.GetOutcome()))
}

// lookFirst is the only look at all dead actors, of which the GCS keeps up to 100,000. A failure leaves it to be
// repeated.
func (r *reaper) lookFirst(ctx context.Context) {
	alive, aliveErr := r.list(ctx, &gcs.ActorsRequest_Filter{State: new(gcs.Actor_ALIVE)})
	dead, deadErr := r.list(ctx, &gcs.ActorsRequest_Filter{State: new(gcs.Actor_DEAD)})
	if aliveErr != nil || deadErr != nil {
		return
	}
	headMade := r.session.head.Created
	isOlder := func(actor *gcs.Actor) bool {
		return time.UnixMilli(int64(actor.StartMs)).Before(headMade.Add(clockSkew))
	}
	r.inherited = map[string]bool{}
	for _, actor := range alive {
		if isOlder(actor) {
			r.inherited[string(actor.Id)] = true
		}
	}
	for _, actor := range dead {
		if isOlder(actor) && time.UnixMilli(int64(actor.EndMs)).After(headMade.Add(-clockSkew)) {
			r.dead = append(r.dead, deadActor{Actor: actor})
		}
	}
}

// lookAgain asks about each inherited actor that is no longer alive. One that restarts gets a process that the present
// head knows.
func (r *reaper) lookAgain(ctx context.Context) {
	alive, err := r.list(ctx, &gcs.ActorsRequest_Filter{State: new(gcs.Actor_ALIVE)})
	if err != nil {
		return
	}
	isAlive := map[string]bool{}
	for _, actor := range alive {
		isAlive[string(actor.Id)] = true
	}
	for id := range r.inherited {
		if isAlive[id] {
			continue
		}
		found, err := r.list(ctx, &gcs.ActorsRequest_Filter{Id: []byte(id)})
		if err != nil {
			return
		}
		delete(r.inherited, id)
		if len(found) == 1 && found[0].State == gcs.Actor_DEAD {
			r.dead = append(r.dead, deadActor{Actor: found[0]})
		}
	}
}

// kill tells a dead actor's process to exit. Any other process that has its port by now refuses, since the id is
// not its own.
func (r *reaper) kill(ctx context.Context, actor *gcs.Actor) {
	raylets := r.session.state.Load().GetRaylets()
	i := slices.IndexFunc(raylets, func(raylet *gcs.Raylet) bool {
		return string(raylet.Id) == string(actor.GetAddress().GetRaylet()) && raylet.Status != gcs.Raylet_DEAD
	})
	if i < 0 || raylets[i].Instance == "" || raylets[i].Instance == r.session.head.ID {
		return
	}
	conn := r.session.open(raylets[i].Instance, int(actor.Address.Port))
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, reapTimeout)
	defer cancel()
	_, _ = gcs.NewCoreWorkerServiceClient(conn).KillActor(ctx, &gcs.KillRequest{Actor: actor.Id, Force: true})
}
