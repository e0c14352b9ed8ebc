package actuate

import (
	"errors"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/provider"
)

type removalFixture struct {
	fixture
	drainer    *Drainer
	terminator *Terminator
}

// newRemovalFixture has the workers a and b.
func newRemovalFixture(t *testing.T, file string) removalFixture {
	f := newFixture(t, file)
	f.Nodes = []provider.Node{f.Node("a", "w"), f.Node("b", "w")}
	f.Join("a", "b")
	log, _ := logtest.NewNullLogger()
	return removalFixture{f, NewDrainer(f.nodes), NewTerminator(f.provider, f.nodes, f.Backoffs, log)}
}

func removals(cause plan.Code, ids ...string) []plan.Removal {
	var all []plan.Removal
	for _, id := range ids {
		all = append(all, plan.Removal{Type: "w", IDs: []string{id}, Cause: cause})
	}
	return all
}

func (f removalFixture) carryOut(planned plan.Plan) *pass.Pass {
	return f.Run(f.nodes, passtest.Planned(planned), f.drainer, f.terminator)
}

func TestOnlyAWorkerWhoseDrainIsAcceptedIsMarkedDrained(t *testing.T) {
	f := newRemovalFixture(t, passtest.WithFramework)
	f.Framework.Refusals = map[string]string{"process-b": "it has a task"}
	p := f.carryOut(plan.Plan{Drains: removals(plan.Idle, "a", "b")})
	passtest.Equal(t, "removals in flight", p.RemovalsInFlight, 1)
	passtest.Equal(t, "a's step meanwhile", f.nodes.State("a").Phase, plan.Draining)
	f.Finish(t.Context(), p)
	passtest.Equal(t, "a's step", f.nodes.State("a").Phase, plan.Drained)
	passtest.Equal(t, "b's step", f.nodes.State("b").Phase, plan.Steady)
	passtest.Equal(t, "b's refusal", f.nodes.State("b").Drain.Refusal, "it has a task")
	passtest.Equal(t, "terminated", f.provider.terminated, nil)

	p = f.carryOut(plan.Plan{Terminations: removals(plan.DrainAccepted, "a")})
	passtest.Equal(t, "notices", passtest.Messages(p), []string{"removing 1 of type w (idle)"})
	f.Finish(t.Context(), p)
	passtest.Equal(t, "terminated", f.provider.terminated, []string{"a"})
	passtest.Equal(t, "removals in flight at the end", f.carryOut(plan.Plan{}).RemovalsInFlight, 0)
}

func TestADrainThatKeepsFailingIsRetriedEverMoreSlowly(t *testing.T) {
	f := newRemovalFixture(t, passtest.WithFramework)
	f.Framework.Err = errors.New("no answer")
	for i, seconds := range []time.Duration{2, 4, 8, 15, 15} {
		p := f.carryOut(plan.Plan{Drains: removals(plan.Idle, "a")})
		passtest.Equal(t, "the status is held", p.HoldStatusUntil.After(f.Now), i > 0)
		f.Finish(t.Context(), p)
		passtest.Equal(t, "the step", f.nodes.State("a").Phase, plan.Steady)
		passtest.Equal(t, "the delay", f.nodes.State("a").Drain.RetryAt.Sub(f.Now), seconds*time.Second)
	}
	passtest.Equal(t, "the hold afterwards", f.carryOut(plan.Plan{}).HoldStatusUntil, time.Time{})
}

func TestAPendingNodeGoesOnlyAfterAWholeSecondUnneeded(t *testing.T) {
	f := newRemovalFixture(t, passtest.WithFramework)
	unneeded := plan.Plan{Terminations: removals(plan.Unneeded, "a")}
	passtest.Equal(t, "the wake time", f.carryOut(unneeded).Wake, f.Now.Add(time.Second))
	f.Step(900 * time.Millisecond)
	f.carryOut(plan.Plan{}) // The demand is back for a moment.
	f.Step(100 * time.Millisecond)
	passtest.Equal(t, "tasks after the demand was back", len(f.carryOut(unneeded).Tasks), 0)
	f.Step(time.Second)
	f.Finish(t.Context(), f.carryOut(unneeded))
	passtest.Equal(t, "terminated", f.provider.terminated, []string{"a"})
}

func TestWithNoFrameworkNodesAreTerminatedAtOnce(t *testing.T) {
	f := newRemovalFixture(t, passtest.PlainPods)
	planned := plan.Plan{Terminations: removals(plan.Unneeded, "a"), Drains: removals(plan.Idle, "b")}
	f.Finish(t.Context(), f.carryOut(planned))
	passtest.Equal(t, "terminated", f.provider.terminated, []string{"a", "b"})
	passtest.Equal(t, "drained", f.Framework.Drained, nil)
}

func TestAFailedTerminationIsReportedAndRetriedAfterAPause(t *testing.T) {
	f := newRemovalFixture(t, passtest.WithFramework)
	f.provider.errs = []error{provider.ErrDenied}
	planned := plan.Plan{Terminations: removals(plan.Failed, "a")}
	f.Finish(t.Context(), f.carryOut(planned))
	p := f.carryOut(planned)
	passtest.Equal(t, "the error", p.TerminateErr, provider.ErrDenied)
	passtest.Equal(t, "the step", f.nodes.State("a").Phase, plan.Steady)
	passtest.Equal(t, "tasks during the pause", len(p.Tasks), 0)
	passtest.Equal(t, "the wake time", p.Wake, f.Now.Add(terminatePause))
	f.Step(terminatePause)
	f.Finish(t.Context(), f.carryOut(planned))
	passtest.Equal(t, "attempts", f.provider.terminated, []string{"a", "a"})
	passtest.Equal(t, "the error afterwards", f.carryOut(plan.Plan{}).TerminateErr, nil)
}

func TestRemovingAStalledWorkerBacksItsTypeOff(t *testing.T) {
	f := newRemovalFixture(t, passtest.WithFramework)
	f.Nodes[0].Fault = &provider.Fault{Kind: provider.Gated, Message: "held by a queue"}
	p := f.carryOut(plan.Plan{Terminations: removals(plan.Stalled, "a")})
	passtest.Equal(t, "notices", passtest.Messages(p), []string{
		"type w backs off until 12:00:05 UTC: its nodes stayed gated: held by a queue",
		"removing 1 of type w (stalled)",
	})
}
