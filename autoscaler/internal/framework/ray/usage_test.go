package ray

import (
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler/internal/framework/ray/gcs"
)

func TestWhatCountsAsUsingRay(t *testing.T) {
	driver := func(namespace string, dead bool) []*gcs.Driver {
		return []*gcs.Driver{{Id: []byte{1, 0}, Pid: 7, Dead: dead, Config: &gcs.Driver_Config{Namespace: namespace}}}
	}
	detached := func(namespace, name string) []*gcs.Actor {
		return []*gcs.Actor{{State: gcs.Actor_ALIVE, Detached: true, Namespace: namespace, Name: name, ClassName: "C"}}
	}
	floor := func(count int64) *gcs.State {
		return &gcs.State{Floors: []*gcs.Floor{{Bundles: []*gcs.CountedBundle{{Count: count}}}}}
	}
	for want, c := range map[string]struct {
		drivers []*gcs.Driver
		actors  []*gcs.Actor
		state   *gcs.State
	}{
		"the driver of Ray job 0100 (pid 7)": {driver("mine", false), []*gcs.Actor{{ClassName: "Its"}}, nil},
		"the detached actor keeper":          {driver("mine", true), detached("mine", "keeper"), nil},
		"the detached actor C":               {actors: detached("mine", "")},
		"an actor of class Child":            {actors: []*gcs.Actor{{ClassName: "Child"}, {ClassName: "Child"}}},
		"the submitted job raysubmit_1":      {actors: detached("any", "_ray_internal_job_actor_raysubmit_1")},
		"Ray Serve, until `serve shutdown`":  {actors: detached("serve", "SERVE_CONTROLLER_ACTOR")},
		"work that waits for resources":      {state: &gcs.State{Groups: []*gcs.PlacementGroup{{}}}},
		"a call of request_resources":        {state: floor(2)},
		"": {
			driver("_ray_internal_dashboard", false),
			append(detached("_dataset_stats_actor", "datasets_stats_actor"), &gcs.Actor{State: gcs.Actor_DEAD}),
			floor(0),
		},
	} {
		if got := strings.Join(usersOf(c.drivers, c.actors, c.state), "; "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
