package actuate

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	testclock "k8s.io/utils/clock/testing"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// recorder is a provider that records its calls, and fails them with the errors that it is given, in turn.
type recorder struct {
	provider.NodeProvider
	errs       []error
	requests   []provider.CreateRequest
	terminated []string
}

func (r *recorder) nextError() error {
	if len(r.errs) == 0 {
		return nil
	}
	err := r.errs[0]
	r.errs = r.errs[1:]
	return err
}

func (r *recorder) Create(_ context.Context, request provider.CreateRequest) ([]provider.Node, error) {
	r.requests = append(r.requests, request)
	if err := r.nextError(); err != nil {
		return nil, err
	}
	return make([]provider.Node, request.Count), nil
}

func (r *recorder) Terminate(_ context.Context, ids ...string) error {
	r.terminated = append(r.terminated, ids...)
	return r.nextError()
}

// instantClock steps itself by the length of each sleep.
type instantClock struct{ *testclock.FakeClock }

func (c instantClock) After(span time.Duration) <-chan time.Time {
	fired := c.FakeClock.After(span)
	c.Step(span)
	return fired
}

type fixture struct {
	*passtest.World
	provider *recorder
	clock    instantClock
	nodes    *tracker.Nodes
	launcher *Launcher
}

func newFixture(t *testing.T, file string) fixture {
	f := fixture{World: passtest.NewWorld(t, file), provider: &recorder{}}
	f.clock = instantClock{testclock.NewFakeClock(f.Now)}
	f.nodes = tracker.NewNodes(f.Backoffs)
	f.launcher = NewLauncher(f.provider, f.clock, f.Backoffs)
	return f
}

func (f fixture) launch(workers int) *pass.Pass {
	return f.Run(f.nodes, passtest.Planned(plan.Plan{Launches: map[string]int{"w": workers}}), f.launcher)
}

// requestInFlight returns the tag that the nodes of the only launch in flight carry.
func (f fixture) requestInFlight() map[string]string {
	for id := range f.launcher.inFlight {
		return map[string]string{provider.TagRequest: id}
	}
	return nil
}

func countLaunching(p *pass.Pass) int {
	count := 0
	for _, node := range p.Input.Nodes {
		if node.Phase == plan.Launching {
			count++
		}
	}
	return count
}

func TestALaunchAsksForWholeSlicesWithTheirRevisionAndHead(t *testing.T) {
	f := newFixture(t, passtest.WithFramework)
	tieToHead := passtest.StepFunc(func(p *pass.Pass) { p.HeadToJoin = "h" })
	p := f.Run(tieToHead, passtest.Planned(plan.Plan{Launches: map[string]int{"slice": 2}}), f.launcher)
	passtest.Equal(t, "notices", passtest.Messages(p), []string{"launching 2 of type slice"})
	passtest.Equal(t, "launches in flight", p.LaunchesInFlight, 1)
	passtest.Equal(t, "the nodes are listed again", f.Finish(t.Context(), p).NodesChanged, true)
	passtest.Equal(t, "hosts", f.provider.requests[0].Count, 4)
	wantTags := map[string]string{spec.TagRevision: f.Spec.Type("slice").Revision, spec.TagHead: "h"}
	passtest.Equal(t, "tags", f.provider.requests[0].Tags, wantTags)
	passtest.Equal(t, "launches in flight afterwards", f.Run(f.launcher).LaunchesInFlight, 0)
}

func TestAFailedLaunchBacksItsTypeOff(t *testing.T) {
	for code, err := range map[plan.Code]error{
		plan.Quota:        provider.ErrNoCapacity,
		plan.LaunchFailed: errors.New("no"),
	} {
		f := newFixture(t, passtest.PlainPods)
		f.provider.errs = []error{err}
		f.Finish(t.Context(), f.launch(1))
		passtest.Equal(t, "the code", f.Backoffs["w"].Code, code)
		passtest.Equal(t, "the end of the back-off", f.Backoffs["w"].Until, f.Now.Add(5*time.Second))
	}
}

func TestARequestInDoubtIsRepeatedWithItsIdAndStaysInDoubt(t *testing.T) {
	f := newFixture(t, passtest.PlainPods)
	f.provider.errs = []error{provider.ErrIndeterminate, provider.ErrUnavailable, provider.ErrUnavailable, nil}
	request := provider.CreateRequest{ID: "one", Count: 1}
	_, err := createWithRetry(t.Context(), f.provider, f.clock, request)
	passtest.Equal(t, "the error", err, provider.ErrIndeterminate)
	passtest.Equal(t, "requests", f.provider.requests, []provider.CreateRequest{request, request, request})
	passtest.Equal(t, "the time taken", f.clock.Since(f.Now), 2*pass.RetryPause)
}

func TestALaunchThatWasCutOffIsRepeatedUnlessItIsAbandoned(t *testing.T) {
	for wantRequests, abandon := range map[int]bool{2: false, 1: true} {
		f := newFixture(t, passtest.PlainPods)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		f.Finish(ended, f.launch(1))
		if abandon {
			f.launcher.Abandon()
		}
		p := &pass.Pass{Now: f.Now}
		f.launcher.Resume(p)
		f.Finish(t.Context(), p)
		passtest.Equal(t, "requests", len(f.provider.requests), wantRequests)
		passtest.Equal(t, "the last id", f.provider.requests[wantRequests-1].ID, f.provider.requests[0].ID)
		passtest.Equal(t, "launches in flight", len(f.launcher.inFlight), 0)
	}
}

func TestThePlannerSeesEachPodOfALaunchExactlyOnce(t *testing.T) {
	f := newFixture(t, passtest.PlainPods)
	step := PodLaunches{Launcher: f.launcher}
	launched := f.launch(3)
	passtest.Equal(t, "with none listed", countLaunching(f.Run(f.nodes, step)), 3)
	f.Nodes = []provider.Node{f.Node("a", "w", f.requestInFlight()), f.Node("older", "w")}
	passtest.Equal(t, "with one listed", countLaunching(f.Run(f.nodes, step)), 3)
	f.Finish(t.Context(), launched)
	passtest.Equal(t, "once it is done", countLaunching(f.Run(f.nodes, step)), 0)
}

func TestAnOperatorsUntaggedPodsAreAdoptedAndCountTowardsALaunch(t *testing.T) {
	f := newFixture(t, passtest.WithFramework)
	step := OperatorLaunches{Launcher: f.launcher}
	untagged := map[string]string{spec.TagRevision: ""}
	ofOtherGroup := map[string]string{provider.TagNodeType: "other"}
	f.Nodes = []provider.Node{f.Node("member", "w", untagged), f.Node("stranger", "w", untagged, ofOtherGroup)}
	f.Join("member")
	f.launch(3)
	f.Nodes = append(f.Nodes, f.Node("new", "w", untagged))
	p := f.Run(f.nodes, step)
	passtest.Equal(t, "nodes of the launch", countLaunching(p), 3)
	passtest.Equal(t, "the member's revision", p.Input.Nodes[0].Revision, f.Spec.Type("w").Revision)
	passtest.Equal(t, "the member is manual", p.Input.Nodes[0].Manual, false)
	passtest.Equal(t, "a pod of an unknown type is manual", p.Input.Nodes[1].Manual, true)
}

const fivePerMinute = "launch_rate: {count: 5, seconds: 60}\n"

func TestTheBudgetCountsLaunchesFromTheirEndAndNodesThatOthersMade(t *testing.T) {
	f := newFixture(t, fivePerMinute+passtest.PlainPods)
	run := func() *pass.Pass { return f.Run(f.nodes, PodLaunches{f.launcher}, Budget{f.launcher}) }
	f.Nodes = []provider.Node{f.Node("made-by-another", "w")}
	passtest.Equal(t, "with another's node", run().Input.LaunchBudget, 4)
	launched := f.launch(3)
	f.Nodes = append(f.Nodes, f.Node("own", "w", f.requestInFlight()))
	passtest.Equal(t, "with a launch in flight", run().Input.LaunchBudget, 1)
	f.Step(30 * time.Second)
	f.Finish(t.Context(), launched)
	passtest.Equal(t, "the wake time", run().Wake, passtest.Start.Add(time.Minute))
	f.Step(59 * time.Second)
	passtest.Equal(t, "just before the launch leaves the window", run().Input.LaunchBudget, 2)
	f.Step(time.Second)
	passtest.Equal(t, "after it", run().Input.LaunchBudget, 5)

	f = newFixture(t, passtest.PlainPods)
	passtest.Equal(t, "with no rate", run().Input.LaunchBudget, math.MaxInt)
}

func TestAManualLaunchWaitsForTheRate(t *testing.T) {
	f := newFixture(t, fivePerMinute+passtest.PlainPods)
	existing := []provider.Node{f.Node("a", "w")}
	launch := ManualLaunch{Spec: f.Spec, Type: f.Spec.Type("w"), Workers: 11, Existing: existing}
	nodes, err := launch.Create(t.Context(), f.provider, f.clock)
	passtest.Equal(t, "the error", err, nil)
	passtest.Equal(t, "nodes", len(nodes), 11)
	var counts []int
	for _, request := range f.provider.requests {
		counts = append(counts, request.Count)
	}
	passtest.Equal(t, "requests", counts, []int{4, 5, 2})
	passtest.Equal(t, "the time taken", f.clock.Since(f.Now), 2*time.Minute)
}
