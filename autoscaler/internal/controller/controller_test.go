package controller

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/providertest"
)

// These tests run the whole controller on synctest's fake clock, where a sleep takes no time.
// Package autoscaler runs it against the real API server.

// backend is the provider in memory, with a quota that a test can fill.
type backend struct {
	provider.Provider
	full    atomic.Bool
	creates atomic.Int32
}

func (b *backend) Create(ctx context.Context, request provider.CreateRequest) ([]provider.Node, error) {
	b.creates.Add(1)
	if b.full.Load() {
		return nil, provider.ErrNoCapacity
	}
	return b.Provider.Create(ctx, request)
}

type fixture struct {
	t       *testing.T
	backend *backend
	config  Config
	passes  atomic.Int32
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withCluster runs a test on a cluster of plain pods that is up and has no autoscaler yet.
func withCluster(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		memory, err := new(providertest.Memory).Open(t.Context(), provider.Config{Cluster: "c"})
		must(t, err)
		first, err := record.New([]byte("idle_timeout_minutes: 10\n"+passtest.PlainPods), provider.Files{}, "")
		must(t, err)
		_, err = memory.Bootstrap(t.Context(), provider.Spec{Record: first}, provider.BootstrapOptions{})
		must(t, err)
		log, _ := logtest.NewNullLogger()
		f := &fixture{t: t, backend: &backend{Provider: memory}}
		loader := passtest.Loader(f.backend, nil)
		f.config = Config{Loader: loader, Holder: "autoscaler/x", Log: log, Clock: clock.RealClock{}}
		f.config.Hooks.PassFinished = func(*pass.Pass) { f.passes.Add(1) }
		test(t, f)
	})
}

// start runs a controller until it has nothing to do. stop ends it, and returns its error.
func (f *fixture) start() (stop func() error) {
	ctx, cancel := context.WithCancel(f.t.Context())
	ended := make(chan error, 1)
	go func() { ended <- New(f.config).Run(ctx) }()
	synctest.Wait()
	return func() error {
		cancel()
		return <-ended
	}
}

func (f *fixture) update(change func(*record.Record)) record.Record {
	r, err := record.Update(f.t.Context(), f.backend, func(r *record.Record) error {
		change(r)
		return nil
	})
	must(f.t, err)
	synctest.Wait()
	return r
}

func (f *fixture) request(cpus int) record.Record {
	return f.update(func(r *record.Record) {
		r.Request = []record.Bundle{{Resources: map[string]float64{"CPU": 1}, Count: cpus}}
	})
}

func (f *fixture) workersAfter(span time.Duration) int {
	time.Sleep(span)
	synctest.Wait()
	nodes, err := f.backend.List(f.t.Context(), provider.Filter{Tags: map[string]string{provider.TagRole: "worker"}})
	must(f.t, err)
	return len(nodes)
}

func TestTheControllerWakesForARecordAndATimeoutAndOtherwiseSleeps(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.start()
		f.request(3)
		passtest.Equal(t, "workers at once", f.workersAfter(0), 3)
		f.request(1)
		passes := f.passes.Load()
		passtest.Equal(t, "workers before their idle timeout", f.workersAfter(10*time.Minute-time.Second), 3)
		passtest.Equal(t, "passes meanwhile", f.passes.Load()-passes, 0)
		passtest.Equal(t, "workers after it", f.workersAfter(time.Second), 1)
	})
}

func TestABackoffOutlastsItsLeaderButNotAChangeOfTheRecord(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		stop := f.start()
		f.backend.full.Store(true)
		f.request(1)
		passtest.Equal(t, "the first leader's end", stop(), context.Canceled)
		f.backend.full.Store(false)
		f.start()
		passtest.Equal(t, "workers during the back-off", f.workersAfter(4*time.Second), 0)
		f.request(2)
		passtest.Equal(t, "workers after a new request", f.workersAfter(0), 2)
	})
}

func TestTheControllerStopsWhenTheClusterIsTakenDown(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		stop := f.start()
		f.update(func(r *record.Record) { r.Closing = true })
		passtest.Equal(t, "the error", stop(), ErrTakenDown)
	})
}

func TestNothingIsLaunchedFromARecordThatDoesNotLoad(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.start()
		f.update(func(r *record.Record) { r.File = "no_such_key: 1" })
		f.request(2)
		passtest.Equal(t, "workers", f.workersAfter(time.Minute), 0)
		stored, _, err := report.Read(t.Context(), f.backend)
		must(t, err)
		passtest.Equal(t, "the reason", stored.Reasons[0].Code, "bad-record")
	})
}

func TestAPreviewPlansButChangesAndAnnouncesNothing(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.config.Hooks.Decision = func(notice provider.Notice) { t.Errorf("announced %v", notice) }
		status, planned, err := Preview(t.Context(), f.config, f.request(2), report.Status{})
		must(t, err)
		passtest.Equal(t, "launches", planned.Launches, map[string]int{"w": 2})
		passtest.Equal(t, "wanted", status.Types[0].Wanted, 2)
		synctest.Wait()
		passtest.Equal(t, "creates", f.backend.creates.Load(), 0)
		stored, err := f.backend.ReadStatus(t.Context())
		must(t, err)
		passtest.Equal(t, "the stored status", stored, nil)
	})
}

func TestTheRequestIsAFloorBesideTheFrameworksOwn(t *testing.T) {
	w := passtest.NewWorld(t, passtest.WithFramework)
	floors := append(make([]plan.Floor, 0, 2), plan.Floor{Source: "ray"})
	request := passtest.StepFunc(func(p *pass.Pass) { p.Record.Request = []record.Bundle{{Count: 2}} })
	ofRequest := plan.Floor{Source: report.RequestSource, Requests: []plan.Request{{Count: 2}}}
	got := w.Run(request, desiredState{}).Input.Demand
	passtest.Equal(t, "with no answer from the head", got, plan.Demand{Floors: []plan.Floor{ofRequest}})
	w.Snapshot = &framework.Snapshot{Demand: plan.Demand{Known: true, Floors: floors}}
	got = w.Run(request, desiredState{}).Input.Demand
	passtest.Equal(t, "with one", got, plan.Demand{Known: true, Floors: []plan.Floor{floors[0], ofRequest}})
	passtest.Equal(t, "the spare room of the snapshot's own list", floors[:2][1], plan.Floor{})
}

func TestNodeEventsWaitAfterALongPassButResultsDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newInbox()
		wait := func(lastPassTook time.Duration) time.Duration {
			began := time.Now()
			b.waitForWork(t.Context(), clock.RealClock{}, began.Add(time.Hour), lastPassTook)
			return time.Since(began)
		}
		passtest.Equal(t, "with nothing to do", wait(time.Millisecond), time.Hour)
		signal(b.nodesChanged)
		passtest.Equal(t, "with a node event", wait(50*time.Millisecond), 200*time.Millisecond)
		signal(b.nodesChanged)
		passtest.Equal(t, "with one after a very long pass", wait(time.Minute), time.Second)
		b.enqueue(func(*pass.Pass) {})
		passtest.Equal(t, "with a result", wait(time.Minute), 0)
	})
}

func TestOnlyAGracefulTaskOutlastsTheTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, endTerm := context.WithCancel(t.Context())
		term := newTerm(ctx, nil)
		began := time.Now()
		var lasted [2]time.Duration
		for i := range lasted {
			term.start(pass.Task{Graceful: i == 1, Run: func(ctx context.Context, _ func(pass.Result)) {
				<-ctx.Done()
				lasted[i] = time.Since(began)
			}}, nil)
		}
		endTerm()
		term.awaitTasks(clock.RealClock{})
		passtest.Equal(t, "how long each lasted", lasted, [2]time.Duration{0, gracePeriod})
	})
}

func TestTheRestorerAnnouncesEachChangeAndEachFailureOnce(t *testing.T) {
	r := &restorer{}
	messages := func(changes []provider.Change, err error) []string {
		return passtest.Messages(&pass.Pass{Actions: pass.Actions{Notices: r.takeOutcome(changes, err)}})
	}
	failed := []string{"cannot restore what has drifted: no right"}
	passtest.Equal(t, "a failure", messages(nil, errors.New("no right")), failed)
	passtest.Equal(t, "an outage", messages(nil, provider.ErrUnavailable), nil)
	passtest.Equal(t, "the same failure", messages(nil, errors.New("no right")), nil)
	changes := []provider.Change{
		{Kind: "Service", Name: "a", Action: provider.Created},
		{Kind: "Job", Name: "b", Action: provider.Changed},
	}
	passtest.Equal(t, "changes", messages(changes, nil), []string{
		"restored service/a, which someone had deleted", "restored job/b, which someone had changed",
	})
	passtest.Equal(t, "the failure after a success", messages(nil, errors.New("no right")), failed)
}
