package head

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// polled is a session whose poll task runs on synctest's fake clock.
type polled struct {
	*passtest.World
	session *Session
	results chan pass.Result
}

// withPolled runs a test with a session that has polled the head h once.
func withPolled(t *testing.T, test func(*testing.T, *polled)) {
	synctest.Test(t, func(t *testing.T) {
		s := &polled{World: passtest.NewWorld(t, passtest.WithFramework), results: make(chan pass.Result, 1000)}
		s.session = NewSession(nil, clock.RealClock{}, s.Backoffs)
		s.Nodes = []provider.Node{s.Node("h", "head")}
		s.Framework.Snapshot.Demand.Known = true
		s.startTasks(t.Context(), s.Run(s.session))
		test(t, s)
	})
}

func (s *polled) startTasks(ctx context.Context, p *pass.Pass) {
	for _, task := range p.Tasks {
		go task.Run(ctx, func(result pass.Result) { s.results <- result })
	}
	s.poll(0)
}

// poll lets the poll task run for a span, and applies its results.
func (s *polled) poll(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
	s.Step(span)
	for len(s.results) > 0 {
		result := <-s.results
		result(&pass.Pass{Now: s.Now})
	}
}

func TestASnapshotIsUsedOnlyWhileItIsRecentAndTheHeadAnswers(t *testing.T) {
	withPolled(t, func(t *testing.T, s *polled) {
		p := s.Run(s.session)
		passtest.Equal(t, "there is a snapshot", p.Snapshot != nil, true)
		passtest.Equal(t, "the wake time", p.Wake, s.Now.Add(snapshotLife))
		s.Step(snapshotLife)
		passtest.Equal(t, "an old snapshot", s.Run(s.session).Snapshot, nil)
		s.poll(pollPeriod)
		passtest.Equal(t, "there is a new snapshot", s.Run(s.session).Snapshot != nil, true)

		away := errors.New("away")
		s.Framework.Lock()
		s.Framework.Err = away
		s.Framework.Unlock()
		s.poll(pollPeriod)
		p = s.Run(s.session)
		passtest.Equal(t, "the snapshot after a failed poll", p.Snapshot, nil)
		passtest.Equal(t, "the error", p.Contact.Err, away)
	})
}

func TestANewHeadGetsANewSessionOnceReadyAndClearsTheWorkersBackoffs(t *testing.T) {
	withPolled(t, func(t *testing.T, s *polled) {
		s.Backoffs["w"] = plan.Backoff{Strikes: 1}
		s.Backoffs["head"] = plan.Backoff{Strikes: 1}
		s.Nodes = []provider.Node{s.Node("new", "head")}
		s.Nodes[0].Ready = false
		passtest.Equal(t, "there is contact before it is ready", s.Run(s.session).Contact != nil, false)
		passtest.Equal(t, "back-offs", s.Backoffs, map[string]plan.Backoff{"head": {Strikes: 1}})
		s.Nodes[0].Ready = true
		p := s.Run(s.session)
		passtest.Equal(t, "the old head's snapshot", p.Snapshot, nil)
		s.startTasks(t.Context(), p)
		passtest.Equal(t, "sessions opened", s.Framework.Connected, []string{"h", "new"})
		passtest.Equal(t, "sessions closed", s.Framework.Closed, 1)
	})
}

func TestTheFrameworkGetsEachReportOnce(t *testing.T) {
	withPolled(t, func(t *testing.T, s *polled) {
		nodes := tracker.NewNodes(s.Backoffs)
		s.Nodes = append(s.Nodes, s.Node("joined", "w"), s.Node("pending", "w"))
		s.Join("h", "joined")
		quota := plan.Backoff{Code: plan.Quota, Until: s.Now.Add(time.Hour)}
		s.Backoffs["w"] = quota
		s.Backoffs["slice"] = plan.Backoff{Code: plan.Deleted}
		for range 3 {
			s.Run(nodes, StatusSender{Session: s.session, Nodes: nodes})
			s.poll(2 * reportPeriod)
		}
		want := framework.Report{Pending: s.Nodes[2:], Backoff: map[string]plan.Backoff{"w": quota}}
		passtest.Equal(t, "reports", s.Framework.Reports, []framework.Report{want})
	})
}

func TestAWorkerThatTerminatesUndrainedIsEvacuatedOnce(t *testing.T) {
	withPolled(t, func(t *testing.T, s *polled) {
		nodes := tracker.NewNodes(s.Backoffs)
		log, _ := logtest.NewNullLogger()
		s.Nodes = append(s.Nodes, s.Node("preempted", "w"), s.Node("drained", "w"), s.Node("fine", "w"))
		s.Join("h", "preempted", "drained", "fine")
		s.Run(nodes)
		nodes.State("drained").Drain.Cause = plan.Idle
		s.Nodes[1].State = provider.Terminating
		s.Nodes[1].Deadline = s.Now.Add(time.Hour)
		s.Nodes[2].State = provider.Terminating
		for range 2 {
			s.Finish(t.Context(), s.Run(nodes, Evacuator{Session: s.session, Nodes: nodes, Log: log}))
		}
		passtest.Equal(t, "evacuated", s.Framework.Evacuated, []string{"process-preempted"})
		passtest.Equal(t, "the deadline", s.Framework.Deadline, s.Nodes[1].Deadline)
	})
}

func TestOnlyALargeClusterIsPolledMuchLessOftenAfterASlowAnswer(t *testing.T) {
	passtest.Equal(t, "a quick answer", pollDelay(time.Millisecond, 5000, nil), 100*time.Millisecond)
	passtest.Equal(t, "a slow, small answer", pollDelay(time.Second, 5, nil), 200*time.Millisecond)
	passtest.Equal(t, "a slow, large answer", pollDelay(100*time.Millisecond, 5000, nil), time.Second)
	passtest.Equal(t, "a very slow one", pollDelay(time.Minute, 5000, nil), 5*time.Second)
	passtest.Equal(t, "a failure", pollDelay(time.Minute, 0, errors.New("away")), 500*time.Millisecond)
}
