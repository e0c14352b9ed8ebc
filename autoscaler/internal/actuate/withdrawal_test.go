package actuate

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/provider"
)

// binder is a provider that knows which nodes have got a machine since they were listed.
type binder struct {
	*recorder
	bound []string
}

func (b binder) TerminateUnplaced(_ context.Context, ids ...string) ([]string, error) {
	for _, id := range ids {
		if !slices.Contains(b.bound, id) {
			b.terminated = append(b.terminated, id)
		}
	}
	return b.bound, nil
}

// newWithdrawalFixture has a head that answers, and the pending workers a and b, which have machines.
func newWithdrawalFixture(t *testing.T) *removalFixture {
	f := newRemovalFixture(t, passtest.WithFramework)
	f.Nodes[0].State = provider.Pending
	f.Nodes[1].State = provider.Pending
	f.Nodes = append(f.Nodes, f.Node("head", "head"))
	f.Join()
	return &f
}

// withdraw plans to remove one worker, and runs the calls that follow to their end.
func (f *removalFixture) withdraw(t *testing.T, urgency plan.Urgency, ids ...string) {
	removal := plan.Removal{Type: "w", IDs: ids, Unjoined: ids, Cause: plan.Surplus, Urgency: urgency}
	p := f.carryOut(plan.Plan{Terminations: []plan.Removal{removal}})
	for len(p.Tasks) > 0 {
		p = f.Finish(t.Context(), p)
	}
}

func TestWhenAWorkerThatHasNotJoinedIsDeleted(t *testing.T) {
	type change func(*removalFixture)
	answer := func(verdict framework.Verdict) change {
		return func(f *removalFixture) { f.Framework.Verdicts = map[string]framework.Verdict{"a": verdict} }
	}
	canUnbind := func(bound ...string) change {
		return func(f *removalFixture) { f.terminator.provider = binder{f.provider, bound} }
	}
	joining, oldHead := answer(framework.Joining), answer(framework.Unbarrable)
	failing := func(f *removalFixture) { f.Framework.Err = errors.New("no answer") }
	noHead := func(f *removalFixture) { f.Snapshot = nil }
	oldPod := func(f *removalFixture) { delete(f.Nodes[0].Tags, provider.TagWithdrawable) }
	unplaced := func(f *removalFixture) { f.Nodes[0].Machine = "" }
	wasJoining := func(f *removalFixture) {
		joining(f)
		f.withdraw(t, plan.Optional, "a")
	}
	stuck := func(f *removalFixture) { f.Nodes[0].Fault = &provider.Fault{Kind: provider.Crash} }
	for name, c := range map[string]struct {
		urgency plan.Urgency
		changes []change
		deleted bool
	}{
		"barred":                                {plan.Optional, nil, true},
		"joining":                               {plan.Optional, []change{joining}, false},
		"joining, though listed as unplaced":    {plan.Optional, []change{joining, unplaced, canUnbind()}, false},
		"the call fails":                        {plan.Optional, []change{failing}, false},
		"no head":                               {plan.Optional, []change{noHead}, false},
		"no head, no machine":                   {plan.Optional, []change{noHead, unplaced, canUnbind()}, true},
		"no head, no machine, an old provider":  {plan.Optional, []change{noHead, unplaced}, false},
		"an old head":                           {plan.Optional, []change{oldHead}, false},
		"an old head, stuck":                    {plan.Optional, []change{oldHead, stuck}, true},
		"an old head, no machine":               {plan.Optional, []change{oldHead, unplaced, canUnbind()}, true},
		"an old head, a machine not yet listed": {plan.Optional, []change{oldHead, unplaced, canUnbind("a")}, false},
		"an old pod":                            {plan.Optional, []change{oldPod}, false},
		"an old pod and provider, no machine":   {plan.Optional, []change{oldPod, unplaced}, true},
		"overdue":                               {plan.Overdue, nil, true},
		"overdue, joining":                      {plan.Overdue, []change{joining}, false},
		"overdue, the call fails":               {plan.Overdue, []change{failing}, false},
		"overdue, no head":                      {plan.Overdue, []change{noHead}, true},
		"overdue, was joining, no head":         {plan.Overdue, []change{wasJoining, noHead}, false},
		"overdue, an old head":                  {plan.Overdue, []change{oldHead}, true},
		"forced, joining":                       {plan.Forced, []change{joining}, true},
		"forced, the call fails":                {plan.Forced, []change{failing}, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newWithdrawalFixture(t)
			for _, apply := range c.changes {
				apply(f)
			}
			f.withdraw(t, c.urgency, "a")
			want, phase := []string{"a"}, plan.Leaving
			if !c.deleted {
				want, phase = nil, plan.Steady
			}
			passtest.Equal(t, "terminated", f.provider.terminated, want)
			passtest.Equal(t, "the phase", f.nodes.State("a").Phase, phase)
			passtest.Equal(t, "removals in flight", f.carryOut(plan.Plan{}).RemovalsInFlight, 0)
		})
	}
}

func TestAWorkerThatIsLeftToJoinIsNotBarred(t *testing.T) {
	f := newWithdrawalFixture(t)
	delete(f.Nodes[0].Tags, provider.TagWithdrawable)
	f.withdraw(t, plan.Optional, "a")
	passtest.Equal(t, "barred while it may stay", f.Framework.Withdrawn, nil)
	f.withdraw(t, plan.Forced, "a")
	passtest.Equal(t, "barred once it must go", f.Framework.Withdrawn, []string{"a"})
}

func TestAnOverdueWorkerThatNeverFinishesJoiningGoesAfterAMinute(t *testing.T) {
	f := newWithdrawalFixture(t)
	f.Framework.Verdicts = map[string]framework.Verdict{"a": framework.Joining}
	for range 2 {
		f.withdraw(t, plan.Overdue, "a")
		passtest.Equal(t, "terminated early", f.provider.terminated, nil)
		f.Step(30 * time.Second)
	}
	f.withdraw(t, plan.Overdue, "a")
	passtest.Equal(t, "terminated", f.provider.terminated, []string{"a"})
}

func TestABarredNodeCountsAsDrainedUntilItIsDeleted(t *testing.T) {
	f := newWithdrawalFixture(t)
	f.Framework.Verdicts = map[string]framework.Verdict{"b": framework.Joining}
	f.withdraw(t, plan.Optional, "a", "b")
	passtest.Equal(t, "terminated of a slice with a joining host", f.provider.terminated, nil)
	passtest.Equal(t, "the barred host", f.nodes.State("a").Phase, plan.Drained)
	passtest.Equal(t, "the joining host", f.nodes.State("b").Phase, plan.Steady)

	f = newWithdrawalFixture(t)
	f.provider.errs = []error{provider.ErrUnavailable}
	f.withdraw(t, plan.Optional, "a")
	passtest.Equal(t, "a node whose deletion failed", f.nodes.State("a").Phase, plan.Drained)
}

func TestEachNewHeadBarsTheWorkersThatAreStillTerminating(t *testing.T) {
	f := newWithdrawalFixture(t)
	f.Nodes[0].State = provider.Terminating
	for _, head := range []string{"first", "first", "second"} {
		f.Nodes[2] = f.Node(head, "head")
		f.Finish(t.Context(), f.carryOut(plan.Plan{}))
	}
	passtest.Equal(t, "bars", f.Framework.Withdrawn, []string{"a", "a"})
}

func TestWithNoFrameworkAPendingWorkerNeedsNoBar(t *testing.T) {
	for file, want := range map[string]bool{passtest.WithFramework: true, passtest.PlainPods: false} {
		f := newRemovalFixture(t, file)
		delete(f.Nodes[0].Tags, provider.TagWithdrawable)
		passtest.Equal(t, "it must be left to join", f.Run(f.nodes).Input.Nodes[0].Unbarrable, want)
	}
}

func TestASliceWithNoMachinesStaysWhileNoHeadCanBarIt(t *testing.T) {
	f := newWithdrawalFixture(t)
	f.Snapshot = nil
	f.Nodes[0].Machine, f.Nodes[1].Machine = "", ""
	f.terminator.provider = binder{f.provider, []string{"b"}}
	f.withdraw(t, plan.Optional, "a", "b")
	passtest.Equal(t, "terminated", f.provider.terminated, nil)
}
