package report

import (
	"errors"
	"testing"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// fixture is a cluster with a ready head, named h, and no workers.
type fixture struct {
	*passtest.World
	nodes     *tracker.Nodes
	reporter  *Reporter
	published []Status
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{World: passtest.NewWorld(t, passtest.WithFramework)}
	f.Nodes = []provider.Node{f.Node("h", "head")}
	f.Join("h")
	f.nodes = tracker.NewNodes(f.Backoffs)
	losses := tracker.NewLosses(f.nodes, f.Backoffs)
	builder := Builder{Cluster: "c", Leader: "autoscaler/x", Nodes: f.nodes, Losses: losses}
	f.reporter = NewReporter(builder, func(status Status) { f.published = append(f.published, status) })
	return f
}

// report runs the planner and then the reporter. adjust stands in for the steps between them.
func (f *fixture) report(adjust func(*pass.Pass)) *pass.Pass {
	planner := passtest.StepFunc(func(p *pass.Pass) { p.Plan = plan.Make(p.Input) })
	return f.Run(f.nodes, planner, passtest.StepFunc(adjust), f.reporter)
}

func (f *fixture) last() Status { return f.published[len(f.published)-1] }

func (f *fixture) codes() []string {
	var codes []string
	for _, reason := range f.last().Reasons {
		codes = append(codes, reason.Code)
	}
	return codes
}

func asItIs(*pass.Pass) {}

func TestAStatusIsSettledOnlyWithNothingLeftOrInFlight(t *testing.T) {
	awaitHead := func(p *pass.Pass) { p.Plan.AwaitsHead = true }
	for name, test := range map[string]struct {
		adjust  func(*pass.Pass)
		settled bool
	}{
		"nothing to do":       {asItIs, true},
		"work left":           {func(p *pass.Pass) { p.WorkLeft = true }, false},
		"a launch":            {func(p *pass.Pass) { p.LaunchesInFlight = 1 }, false},
		"a removal":           {func(p *pass.Pass) { p.RemovalsInFlight = 1 }, false},
		"no first answer yet": {func(p *pass.Pass) { p.Contact = &pass.Contact{} }, false},
		"workers that wait":   {awaitHead, false},
		"workers that wait for a head that does not answer": {func(p *pass.Pass) {
			awaitHead(p)
			p.Contact.Err = errors.New("away")
			p.Input.Demand.Known = false
		}, true},
	} {
		f := newFixture(t)
		f.report(test.adjust)
		passtest.Equal(t, name, f.last().Settled, test.settled)
	}
}

func TestTheHeadsReasonNamesWhatIsWrong(t *testing.T) {
	for code, arrange := range map[string]func(*fixture){
		"image-pull": func(f *fixture) {
			f.Nodes[0].Ready = false
			f.Nodes[0].Fault = &provider.Fault{Kind: provider.ImagePull}
		},
		"unreachable":  func(f *fixture) { f.Snapshot.Demand.Known = false },
		"head-changed": func(f *fixture) { f.Nodes[0].Tags[spec.TagRevision] = "old" },
		"notice":       func(f *fixture) { f.Nodes[0].Tags[provider.TagNotice] = "replicas were reverted" },
		"quota": func(f *fixture) {
			f.Nodes = nil
			f.Backoffs["head"] = plan.Backoff{Code: plan.Quota, Strikes: 1, Until: f.Now.Add(time.Second)}
		},
		"retrying": func(f *fixture) {
			f.Nodes = nil
			f.Backoffs["head"] = plan.Backoff{Code: plan.Quota, Strikes: 1, Until: f.Now}
		},
	} {
		f := newFixture(t)
		arrange(f)
		f.report(asItIs)
		passtest.Equal(t, "codes", f.codes(), []string{code})
	}
}

func TestASlowHeadIsMentionedAfterHalfAMinute(t *testing.T) {
	f := newFixture(t)
	f.Nodes[0].Ready = false
	passtest.Equal(t, "the wake time", f.report(asItIs).Wake, f.Now.Add(slowHead))
	passtest.Equal(t, "codes at first", f.codes(), nil)
	f.Step(slowHead)
	f.report(asItIs)
	passtest.Equal(t, "codes later", f.codes(), []string{"awaiting-head"})
}

func TestATerminatingSliceCountsAsOneDrainingWorkerUntilItIsOverdue(t *testing.T) {
	f := newFixture(t)
	for _, id := range []string{"a", "b"} {
		host := f.Node(id, "slice", map[string]string{provider.TagSlice: "s"})
		host.State = provider.Terminating
		host.Deadline = f.Now.Add(time.Minute)
		f.Nodes = append(f.Nodes, host)
	}
	passtest.Equal(t, "the wake time", f.report(asItIs).Wake, f.Now.Add(time.Minute+overdueAfter))
	passtest.Equal(t, "the type", f.last().Types[1], Type{Name: "slice", Max: 2, Draining: 1})
	f.Step(time.Minute + overdueAfter)
	f.report(asItIs)
	passtest.Equal(t, "draining once overdue", f.last().Types[1].Draining, 0)
}

func TestAStatusThatIsHeldIsNotPublished(t *testing.T) {
	f := newFixture(t)
	until := f.Now.Add(time.Second)
	passtest.Equal(t, "the wake time", f.report(func(p *pass.Pass) { p.HoldStatusUntil = until }).Wake, until)
	passtest.Equal(t, "statuses", len(f.published), 0)
}

func TestAPassThatCannotReadKeepsTheLastCountsAndSaysWhy(t *testing.T) {
	for code, err := range map[string]error{
		"unreachable": provider.ErrUnavailable,
		"denied":      provider.ErrDenied,
		"bad-record":  provider.ErrInvalid,
	} {
		f := newFixture(t)
		f.report(asItIs)
		f.reporter.ReportFailure(&pass.Pass{}, err)
		passtest.Equal(t, "codes", f.codes(), []string{code})
		passtest.Equal(t, "types", f.last().Types, f.published[0].Types)
		passtest.Equal(t, "settled", f.last().Settled, false)
		passtest.Equal(t, code+" blocks", f.last().Conditions.Blocked != "", code != "unreachable")
	}
}

func TestBackoffsSurviveInTheStatus(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"head", "w"} {
		until := f.Now.Add(time.Hour)
		f.Backoffs[name] = plan.Backoff{Code: plan.Quota, Message: name, Strikes: 2, Last: f.Now, Until: until}
	}
	f.report(asItIs)
	passtest.Equal(t, "back-offs", f.last().Backoffs(), f.Backoffs)
}
