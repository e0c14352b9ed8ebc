package evidence

import (
	"fmt"
	"testing"

	"github.com/sirupsen/logrus"

	"github.com/podscale/podscale/autoscaler/internal/actuate"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// withFailedWorkers returns a world in which some workers have exited, and the steps that remove them. Its provider
// keeps no evidence.
func withFailedWorkers(t *testing.T, count int) (*passtest.World, []pass.Step) {
	w := passtest.NewWorld(t, passtest.PlainPods)
	for i := range count {
		node := w.Node(fmt.Sprint("w", i), "w")
		node.State = provider.Exited
		w.Nodes = append(w.Nodes, node)
	}
	nodes := tracker.NewNodes(w.Backoffs)
	losses := tracker.NewLosses(nodes, w.Backoffs)
	return w, []pass.Step{
		nodes,
		losses,
		passtest.StepFunc(func(p *pass.Pass) { p.Plan = plan.Make(p.Input) }),
		NewCollector(NewArchive(nil), nodes, losses),
		passtest.StepFunc(func(p *pass.Pass) { p.Notices = nil }),
		actuate.NewTerminator(nil, nodes, w.Backoffs, logrus.New()),
	}
}

func TestARemovalWaitsUntilTheEvidenceHasBeenDealtWith(t *testing.T) {
	w, steps := withFailedWorkers(t, 1)
	first := w.Run(steps...)
	passtest.Equal(t, "at first", passtest.Messages(first), nil)
	passtest.Equal(t, "work is left", first.WorkLeft, true)
	w.Finish(t.Context(), first)
	passtest.Equal(t, "afterwards", passtest.Messages(w.Run(steps...)), []string{"removing 1 of type w (exited)"})
}

func TestASaveThatHangsHoldsOnlyAFewNodesAndOnlyForAWhile(t *testing.T) {
	w, steps := withFailedWorkers(t, 100)
	first := w.Run(steps...)
	passtest.Equal(t, "at first", passtest.Messages(first), []string{"removing 95 of type w (exited)"})
	passtest.Equal(t, "the next pass", first.Wake, w.Now.Add(longestHold))
	w.Step(longestHold)
	last := w.Run(steps...)
	passtest.Equal(t, "at last", passtest.Messages(last), []string{"removing 5 of type w (exited)"})
	passtest.Equal(t, "work is left", last.WorkLeft, false)
}
