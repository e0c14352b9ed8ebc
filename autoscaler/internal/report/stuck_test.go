package report

import (
	"strings"
	"testing"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// addPendingWorker adds a worker that has a machine and no process, as the one worker that its type must have.
func (f *fixture) addPendingWorker() *provider.Node {
	node := f.Node("a", "w")
	node.State = provider.Pending
	node.Ready = false
	f.Nodes = append(f.Nodes, node)
	return &f.Nodes[len(f.Nodes)-1]
}

// upWaits runs a pass, and reports whether `up` would go on waiting for a worker of type w.
func (f *fixture) upWaits() bool {
	minimum := passtest.StepFunc(func(p *pass.Pass) {
		for i := range p.Input.Types {
			if p.Input.Types[i].Name == "w" {
				p.Input.Types[i].Min = 1
			}
		}
		p.Plan = plan.Make(p.Input)
	})
	f.Run(f.nodes, minimum, f.reporter)
	return len(f.last().Conditions.Starting) > 0
}

func TestUpWaitsOutAFaultThatMayPassAndNoOtherOne(t *testing.T) {
	f := newFixture(t)
	worker := f.addPendingWorker()
	worker.Fault = &provider.Fault{Kind: provider.Creating, Message: "FailedMount", Retrying: true}
	passtest.Equal(t, "up waits at first", f.upWaits(), true)
	passtest.Equal(t, "codes", f.codes(), []string{"creating"})
	f.Step(time.Minute)
	passtest.Equal(t, "up waits a minute later", f.upWaits(), false)

	worker.Fault = &provider.Fault{Kind: provider.ImagePull, Retrying: true}
	passtest.Equal(t, "up waits for the next kind of fault", f.upWaits(), true)
	worker.Fault = &provider.Fault{Kind: "of a later plugin"}
	passtest.Equal(t, "up waits for a fault that is not retried", f.upWaits(), false)
}

func TestAContainerThatIsNotCreatedIsMentionedAndWaitedFor(t *testing.T) {
	f := newFixture(t)
	f.addPendingWorker()
	f.Nodes[0].State = provider.Pending
	f.Nodes[0].Ready = false
	f.upWaits()
	passtest.Equal(t, "codes at first", f.codes(), nil)
	f.Step(5 * time.Minute)
	passtest.Equal(t, "up waits", f.upWaits(), true)
	passtest.Equal(t, "codes later", f.codes(), []string{"awaiting-head", "starting"})
	for _, reason := range f.last().Reasons {
		if !strings.Contains(reason.Message, "not created yet") || strings.Contains(reason.Message, "podscale logs") {
			t.Errorf("got %q", reason.Message)
		}
	}
}

func TestAHeadIsGivenUpOnlyAfterItsPullsHaveKeptFailing(t *testing.T) {
	f := newFixture(t)
	losses := tracker.NewLosses(f.nodes, f.Backoffs)
	head := &f.Nodes[0]
	head.State = provider.Pending
	head.Ready = false
	failure := &provider.Fault{Kind: provider.ImagePull, Retrying: true}
	after := func(span time.Duration, fault *provider.Fault) *pass.Pass {
		f.Step(span)
		head.Fault = fault
		return f.Run(f.nodes, losses)
	}
	after(0, failure)
	after(time.Second, nil)
	// The first image has come, and this is the first failure of the next one.
	wake := after(5*time.Minute, failure).Wake
	passtest.Equal(t, "the wake time", wake, f.Now.Add(plan.PullTimeout))
	after(time.Minute, nil) // The kubelet tries again.
	after(time.Second, failure)
	passtest.Equal(t, "losses so far", len(losses.Recent()), 0)
	after(wake.Sub(f.Now), failure)
	passtest.Equal(t, "losses in the end", len(losses.Recent()), 1)
}
