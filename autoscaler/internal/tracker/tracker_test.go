package tracker

import (
	"fmt"
	"testing"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

type fixture struct {
	*passtest.World
	nodes  *Nodes
	losses *Losses
}

func newFixture(t *testing.T, file string) fixture {
	w := passtest.NewWorld(t, file)
	nodes := NewNodes(w.Backoffs)
	return fixture{w, nodes, NewLosses(nodes, w.Backoffs)}
}

func (f fixture) pass() *pass.Pass { return f.Run(f.nodes, f.losses) }

func (f fixture) lossCodes() []string {
	var codes []string
	for _, loss := range f.losses.Recent() {
		codes = append(codes, loss.Node+" "+loss.Code)
	}
	return codes
}

func TestAWorkersTimeToJoinRunsOnlyOnAMachineAndWithAHead(t *testing.T) {
	f := newFixture(t, passtest.WithFramework)
	f.Nodes = []provider.Node{f.Node("a", "w")}
	f.Nodes[0].Machine = ""
	waitedAfterAMinute := func() time.Duration {
		f.Step(time.Minute)
		return f.Now.Sub(f.pass().Input.Nodes[0].Since)
	}
	passtest.Equal(t, "new nodes", len(f.pass().NewNodes), 1)
	passtest.Equal(t, "new nodes in the next pass", len(f.pass().NewNodes), 0)
	passtest.Equal(t, "the wait for a machine", waitedAfterAMinute(), time.Minute)
	f.Nodes[0].Machine = "machine"
	passtest.Equal(t, "the wait once it is placed", waitedAfterAMinute(), 0)
	passtest.Equal(t, "the wait with no head", waitedAfterAMinute(), 0)
	f.Join()
	passtest.Equal(t, "the wait with a head", waitedAfterAMinute(), time.Minute)
	f.Join("a")
	passtest.Equal(t, "the wait of a member", waitedAfterAMinute(), 0)
	passtest.Equal(t, "its handles", f.nodes.State("a").Handles, []string{"process-a"})
}

func TestWithNoFrameworkANodeIsPendingUntilReadyAndThenIdleForItsAge(t *testing.T) {
	f := newFixture(t, passtest.PlainPods)
	f.Nodes = []provider.Node{f.Node("a", "w")}
	f.Nodes[0].Ready = false
	passtest.Equal(t, "its state", f.pass().Input.Nodes[0].State, provider.Pending)
	f.Nodes[0].Ready = true
	f.Step(time.Hour)
	oneCPU := plan.Resources{"CPU": 1}
	want := &plan.Member{Total: oneCPU, Available: oneCPU, IdleFor: time.Hour}
	passtest.Equal(t, "the member", f.pass().Input.Nodes[0].Member, want)
	f.Nodes[0].Ready = false
	passtest.Equal(t, "its state once it has been ready", f.pass().Input.Nodes[0].State, provider.Running)
}

func TestAJoinEndsOnlyAnEarlierFailureToStart(t *testing.T) {
	past, future := passtest.Start.Add(-time.Second), passtest.Start.Add(time.Second)
	for name, test := range map[string]struct {
		backoff plan.Backoff
		kept    bool
	}{
		"an earlier failure":         {plan.Backoff{Code: plan.NeverJoined, Last: past, Until: past}, false},
		"a disruption":               {plan.Backoff{Code: plan.Deleted, Last: past, Until: past}, true},
		"a back-off that still runs": {plan.Backoff{Code: plan.Quota, Last: past, Until: future}, true},
		"a failure after its launch": {plan.Backoff{Code: plan.Quota, Last: passtest.Start, Until: past}, true},
	} {
		f := newFixture(t, passtest.WithFramework)
		f.Backoffs["w"] = test.backoff
		f.Nodes = []provider.Node{f.Node("a", "w")}
		f.Join("a")
		f.pass()
		_, kept := f.Backoffs["w"]
		passtest.Equal(t, name+" is kept", kept, test.kept)
	}
}

func TestLossesAreRecordedOnceAndAnnouncedTogether(t *testing.T) {
	f := newFixture(t, passtest.PlainPods)
	f.Nodes = []provider.Node{f.Node("a", "w"), f.Node("b", "w")}
	f.pass()
	f.Step(time.Second)
	f.Nodes[0].State = provider.Exited
	f.Nodes[1].State = provider.Exited
	passtest.Equal(t, "notices", passtest.Messages(f.pass()), []string{"node a exited by itself (and 1 more like it)"})
	passtest.Equal(t, "notices in the next pass", passtest.Messages(f.pass()), nil)
	f.Nodes = nil
	f.pass()
	passtest.Equal(t, "losses", f.lossCodes(), []string{"a exited", "b exited"})
	passtest.Equal(t, "failures of the type", f.Backoffs["w"].Strikes, 1)
	passtest.Equal(t, "the state of a node that is gone", f.nodes.State("a") == nil, true)
}

func TestANodeThatWasExpectedToGoIsNoLoss(t *testing.T) {
	f := newFixture(t, passtest.PlainPods)
	f.Nodes = []provider.Node{
		f.Node("terminating-when-first-seen", "w"),
		f.Node("removed", "w"),
		f.Node("placeholder", "w", map[string]string{provider.TagUnmade: "true"}),
		f.Node("orphan", "w", map[string]string{spec.TagHead: "old-head"}),
		f.Node("manual", "w", map[string]string{spec.TagRevision: ""}),
	}
	f.Nodes[0].State = provider.Terminating
	f.pass()
	f.nodes.State("removed").Phase = plan.Leaving
	f.Nodes = nil
	f.pass()
	passtest.Equal(t, "losses", f.lossCodes(), []string{"manual deleted"})
	passtest.Equal(t, "back-offs, which a manual node does not cause", len(f.Backoffs), 0)
}

func TestTheFinalStateGivesTheReasonBeforeOrAfterThePass(t *testing.T) {
	for _, arrivesFirst := range []bool{true, false} {
		f := newFixture(t, passtest.PlainPods)
		node := f.Node("a", "w")
		f.Nodes = []provider.Node{node}
		f.pass()
		f.Nodes = nil
		if !arrivesFirst {
			f.pass()
		}
		node.Fault = &provider.Fault{Kind: provider.Preempted, Message: "spot"}
		f.losses.RecordFinalState(&pass.Pass{}, node)
		f.pass()
		passtest.Equal(t, "losses", f.lossCodes(), []string{"a preempted"})
		passtest.Equal(t, "the back-off's message", f.Backoffs["w"].Message, "node a was preempted: spot")
	}
}

func TestOnlyTheLatestLossesAreKept(t *testing.T) {
	f := newFixture(t, passtest.PlainPods)
	f.losses.Restore([]Loss{{Node: "0"}})
	for i := range maxLosses + 1 {
		f.Nodes = append(f.Nodes, f.Node(fmt.Sprint(i), "w"))
		f.Nodes[i].State = provider.Exited
	}
	passtest.Equal(t, "notices", passtest.Messages(f.pass()), []string{"node 1 exited by itself (and 19 more like it)"})
	passtest.Equal(t, "losses", len(f.losses.Recent()), maxLosses)
	passtest.Equal(t, "the oldest", f.losses.Recent()[0].Node, "1")
}

func TestALaunchFailureIsAnnouncedOncePerBackoff(t *testing.T) {
	backoffs := Backoffs{}
	p := &pass.Pass{Now: passtest.Start}
	reason := plan.Reason{Type: "w", Code: plan.Quota, Message: "full"}
	for range 2 {
		backoffs.RecordLaunchFailure(p, reason, p.Now.Add(-time.Second))
	}
	passtest.Equal(t, "notices", passtest.Messages(p), []string{"type w backs off until 12:00:05 UTC: full"})
}

func TestTheCurrentHeadIsTheOldestThatLives(t *testing.T) {
	w := passtest.NewWorld(t, passtest.PlainPods)
	nodes := []provider.Node{w.Node("a", "w"), w.Node("dead", "head"), w.Node("new", "head"), w.Node("old", "head")}
	nodes[1].State = provider.Exited
	nodes[2].Created = w.Now.Add(time.Second)
	passtest.Equal(t, "the head", CurrentHead(nodes).ID, "old")
	passtest.Equal(t, "the head among none", CurrentHead(nodes[:2]), nil)
}

func TestAnExitCodeAfterADeletionIsNoCrash(t *testing.T) {
	w := passtest.NewWorld(t, passtest.WithFramework)
	nodes := NewNodes(w.Backoffs)
	losses := NewLosses(nodes, w.Backoffs)
	w.Nodes = []provider.Node{w.Node("h", "head")}
	w.Run(nodes, losses)
	w.Nodes[0].State = provider.Terminating
	w.Run(nodes, losses)
	w.Nodes[0].Fault = &provider.Fault{Kind: provider.Crash, Message: "exited with code 1"}
	losses.RecordFinalState(&pass.Pass{}, w.Nodes[0])
	passtest.Equal(t, "the loss", losses.Recent()[0].Code, "deleted")
}
