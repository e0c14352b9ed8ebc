package head

import (
	"testing"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// actions records what a keeper asks for.
type actions struct {
	launching bool
	asked     []string
}

func (a *actions) IsLaunching(provider.Node) bool { return a.launching }
func (a *actions) IsLaunchingHead() bool          { return a.launching }

func (a *actions) Launch(_ *pass.Pass, t *spec.NodeType, _ int) {
	a.asked = append(a.asked, "launch "+t.Name)
}

func (a *actions) Terminate(_ *pass.Pass, removals []plan.Removal) {
	for _, removal := range removals {
		a.asked = append(a.asked, "remove "+removal.IDs[0]+": "+string(removal.Cause))
	}
}

// scene is a cluster with one ready head, named h, that a test case changes.
type scene struct {
	*passtest.World
	actions
	replace string
}

func newScene(t *testing.T) *scene {
	s := &scene{World: passtest.NewWorld(t, passtest.WithFramework)}
	s.Nodes = []provider.Node{s.Node("h", "head")}
	return s
}

func (s *scene) head() *provider.Node { return &s.Nodes[0] }

func (s *scene) setState(state provider.State) {
	s.head().State = state
	s.head().Ready = false
}

// run tracks the nodes, and then runs the step that makeStep returns.
func (s *scene) run(makeStep func(*tracker.Nodes) pass.Step) *pass.Pass {
	nodes := tracker.NewNodes(s.Backoffs)
	setRecord := passtest.StepFunc(func(p *pass.Pass) { p.Record.ReplaceHead = s.replace })
	return s.Run(setRecord, nodes, tracker.NewLosses(nodes, s.Backoffs), makeStep(nodes))
}

func (s *scene) keeper(nodes *tracker.Nodes) pass.Step {
	return Keeper{Nodes: nodes, Launcher: &s.actions, Terminator: &s.actions}
}

func TestTheKeeperKeepsExactlyOneHead(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(*scene)
		want    []string
	}{
		"a ready head":          {func(*scene) {}, nil},
		"a head that is slow":   {func(s *scene) { s.setState(provider.Running) }, nil},
		"no head":               {func(s *scene) { s.Nodes = nil }, []string{"launch head"}},
		"a launch in flight":    {func(s *scene) { s.Nodes, s.launching = nil, true }, nil},
		"a terminating head":    {func(s *scene) { s.setState(provider.Terminating) }, []string{"launch head"}},
		"--restart-head":        {func(s *scene) { s.replace = "h" }, []string{"remove h: outdated"}},
		"a changed, ready head": {func(s *scene) { s.head().Tags[spec.TagRevision] = "old" }, nil},
		"a head that has exited": {
			func(s *scene) { s.setState(provider.Exited) },
			[]string{"remove h: failed", "launch head"},
		},
		"a second head": {
			func(s *scene) { s.Nodes = append(s.Nodes, s.Node("second", "head")) },
			[]string{"remove second: surplus"},
		},
		"a second head that someone else made": {
			func(s *scene) {
				s.Nodes = append(s.Nodes, s.Node("x", "head", map[string]string{spec.TagRevision: ""}))
			},
			nil,
		},
		"a changed head that never started": {
			func(s *scene) {
				s.setState(provider.Pending)
				s.head().Tags[spec.TagRevision] = "old"
			},
			[]string{"remove h: outdated"},
		},
		"a head whose image is missing": {
			func(s *scene) {
				s.setState(provider.Pending)
				s.head().Fault = &provider.Fault{Kind: provider.ImagePull}
			},
			[]string{"remove h: failed"},
		},
	} {
		s := newScene(t)
		test.arrange(s)
		p := s.run(s.keeper)
		passtest.Equal(t, name, s.asked, test.want)
		passtest.Equal(t, name+": work is left", p.WorkLeft, test.want != nil)
	}
}

func TestANewHeadWaitsForItsBackoff(t *testing.T) {
	s := newScene(t)
	s.Nodes = nil
	until := s.Now.Add(time.Minute)
	s.Backoffs["head"] = plan.Backoff{Strikes: 1, Until: until}
	passtest.Equal(t, "the wake time", s.run(s.keeper).Wake, until)
	passtest.Equal(t, "during the back-off", s.asked, nil)
	s.Step(time.Minute)
	s.run(s.keeper)
	passtest.Equal(t, "after it", s.asked, []string{"launch head"})
}

func TestWorkersWaitOnlyIfTheyCouldJoinTheWrongHeadOrGiveUp(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(*scene)
		wait    bool
	}{
		"a starting head":        {func(*scene) {}, false},
		"no head":                {func(s *scene) { s.Nodes = nil }, true},
		"a head to be replaced":  {func(s *scene) { s.replace = "h" }, true},
		"a head with a fault":    {func(s *scene) { s.head().Fault = &provider.Fault{Kind: provider.Gated} }, true},
		"an old head":            {func(s *scene) { s.Nodes = append(s.Nodes, s.Node("old", "head")) }, true},
		"workers that give up":   {func(s *scene) { s.Spec.Type("w").Start.NeedsReadyHead = true }, true},
		"plain pods and no head": {func(s *scene) { s.Spec.Framework, s.Nodes = nil, nil }, false},
		"a ready head, and workers that give up": {func(s *scene) {
			s.Spec.Type("w").Start.NeedsReadyHead = true
			s.head().Ready = true
		}, false},
	} {
		s := newScene(t)
		s.setState(provider.Pending)
		test.arrange(s)
		p := s.run(func(nodes *tracker.Nodes) pass.Step { return Gate{Nodes: nodes} })
		passtest.Equal(t, name, p.Input.AwaitHead, test.wait)
		passtest.Equal(t, name+": workers are tied to the head", p.HeadToJoin == "h", len(s.Nodes) > 0)
	}
}

func TestAHeadThatMayHaveStartedIsRemovedOnlyOnAFreshList(t *testing.T) {
	s := newScene(t)
	s.setState(provider.Pending)
	s.head().Tags[spec.TagRevision] = "earlier"
	p := s.run(func(nodes *tracker.Nodes) pass.Step {
		return passtest.StepFunc(func(p *pass.Pass) {
			p.NodesMayLag = true
			s.keeper(nodes).Run(p)
		})
	})
	passtest.Equal(t, "on a list that may lag", s.asked, nil)
	passtest.Equal(t, "a fresh list is asked for", p.CatchUp, true)
	s.run(s.keeper)
	passtest.Equal(t, "on a fresh one", s.asked, []string{"remove h: outdated"})
}
