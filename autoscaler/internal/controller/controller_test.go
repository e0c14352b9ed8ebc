package controller

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/provider"
)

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
		passtest.Equal(t, "the error", stop(), record.ErrTakenDown)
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
		dead := provider.Node{ID: "dead", State: provider.Exited, Tags: map[string]string{provider.TagNodeType: "w"}}
		f.backend.others.Store(&[]provider.Node{dead})
		status, planned, err := Preview(t.Context(), f.config, f.request(2), report.Status{})
		must(t, err)
		passtest.Equal(t, "losses", len(status.Losses), 1)
		passtest.Equal(t, "log entries", len(f.log.AllEntries()), 0)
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
	got := w.Run(request, planInput{}).Input.Demand
	passtest.Equal(t, "with no answer from the head", got, plan.Demand{Floors: []plan.Floor{ofRequest}})
	w.Snapshot = &framework.Snapshot{Demand: plan.Demand{Known: true, Floors: floors}}
	got = w.Run(request, planInput{}).Input.Demand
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
		term := newTerm(ctx, right{}, nil)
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
