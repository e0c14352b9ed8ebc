package follow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/controller"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/provider"
)

const leader = "call/other"

// storedStatus is a provider on which another process leads, and has stored one status.
type storedStatus struct {
	provider.Provider
	status report.Status
}

func (s storedStatus) Leader(context.Context) (string, error)     { return leader, nil }
func (s storedStatus) ReadStatus(context.Context) ([]byte, error) { return json.Marshal(s.status) }

// await waits for up to ten seconds of synctest's fake clock. The status has no conditions, as an older leader's.
func await(t *testing.T, status report.Status, goal Goal) (last report.Status, err error) {
	synctest.Test(t, func(t *testing.T) {
		log, _ := logtest.NewNullLogger()
		config := controller.Config{Log: log, Clock: clock.RealClock{}}
		config.Provider = storedStatus{status: status}
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		f := Watch(ctx, config)
		defer f.Stop()
		last, err = f.Until(ctx, 1, goal)
	})
	return last, err
}

func outcome(t *testing.T, status report.Status, goal Goal) string {
	switch _, err := await(t, status, goal); {
	case err == nil:
		return "returns"
	case errors.Is(err, context.DeadlineExceeded):
		return "waits"
	}
	return "fails"
}

func settled(workers report.Type, reasons ...report.Reason) report.Status {
	workers.Name = "w"
	return report.Status{
		Cluster: "c", Leader: leader, Generation: 1, Settled: true, Types: []report.Type{workers}, Reasons: reasons,
	}
}

var (
	usable  = Usable(passtest.Start)
	resized = Resized([]string{"w"})
)

// The outcomes are those of the first release, whose waits matched the codes themselves.
func TestEachWaitAgainstEachReason(t *testing.T) {
	type outcomes struct {
		// up is with a worker missing, scale with one too many, and wait with the right number.
		up, scale, wait string
		// request is the outcome of a wait if the reason is about the stored request.
		request string
		// warns says that a call which does not wait asks for an autoscaler.
		warns bool
	}
	heldUp := outcomes{"returns", "returns", "returns", "waits", true}
	inProgress := outcomes{"waits", "returns", "returns", "waits", true}
	beyondLimits := outcomes{"returns", "returns", "returns", "fails", false}
	blocked := outcomes{"fails", "fails", "fails", "fails", true}
	for code, want := range map[string]outcomes{
		"paced": inProgress, "retrying": inProgress, "starting": inProgress,
		"at-maximum": beyondLimits, "fits-no-type": beyondLimits,
		"denied": blocked, "bad-record": blocked, "unprotected": blocked,
		"busy":          {"returns", "waits", "waits", "waits", true},
		"drain-refused": {"returns", "waits", "returns", "waits", true},
		"head-changed":  {"returns", "returns", "returns", "waits", false},

		"quota": heldUp, "launch-failed": heldUp, "awaiting-head": heldUp, "failed": heldUp, "notice": heldUp,
		"exited": heldUp, "deleted": heldUp, "never-joined": heldUp, "left": heldUp, "unreachable": heldUp,
		"unschedulable": heldUp, "gated": heldUp, "image-pull": heldUp, "crash": heldUp, "oom": heldUp,
		"creating": heldUp, "machine-lost": heldUp,
		"evicted": heldUp, "preempted": heldUp, "a fault of another provider": heldUp,
	} {
		reason := report.Reason{Code: code, Type: "w", Message: "why"}
		ofRequest := report.Reason{Code: code, Message: "why", Source: report.RequestSource}
		right := report.Type{Max: 1, Wanted: 1, Running: 1}
		last, _ := await(t, settled(right, reason), HandedOver)
		got := outcomes{
			up:      outcome(t, settled(report.Type{Min: 1, Max: 1, Wanted: 1}, reason), usable),
			scale:   outcome(t, settled(report.Type{Running: 1}, reason), resized),
			wait:    outcome(t, settled(right, reason), Converged),
			request: outcome(t, settled(right, ofRequest), Converged),
			warns:   last.Conditions.NeedsAutoscaler,
		}
		passtest.Equal(t, code, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestEachWaitAgainstEachStateOfTheWorkersAndTheHead(t *testing.T) {
	workers := func(w report.Type) func(*report.Status) {
		return func(s *report.Status) { s.Types = settled(w).Types }
	}
	headFailed := func(code string, count int, until time.Duration) func(*report.Status) {
		setback := &report.Setback{Code: code, Count: count, Until: passtest.Start.Add(until)}
		return func(s *report.Status) { s.Head = &report.Head{Setback: setback} }
	}
	autoscalerAtWork := func(s *report.Status) {
		s.Settled = false
		s.Autoscaling = true
	}
	refused := func(count int) func(*report.Status) {
		return workers(report.Type{Min: 1, Wanted: 1, Setback: &report.Setback{Code: "launch-failed", Count: count}})
	}
	for name, test := range map[string]struct {
		change func(*report.Status)
		// want has the outcomes of up, scale and wait.
		want string
	}{
		"all is well":           {func(*report.Status) {}, "returns returns returns"},
		"an earlier generation": {func(s *report.Status) { s.Generation = 0 }, "waits waits waits"},
		"an earlier leader's":   {func(s *report.Status) { s.Leader = "call/gone" }, "waits waits waits"},
		"a call at work":        {func(s *report.Status) { s.Settled = false }, "waits waits waits"},
		"an autoscaler at work": {autoscalerAtWork, "returns waits waits"},
		"below the minimum":     {workers(report.Type{Min: 1, Wanted: 1}), "waits waits waits"},
		"below the demand":      {workers(report.Type{Wanted: 1}), "returns returns waits"},
		"a pending worker":      {workers(report.Type{Pending: 1}), "returns returns waits"},
		"a draining worker":     {workers(report.Type{Draining: 1}), "returns waits waits"},
		"one refused launch":    {refused(1), "waits waits waits"},
		"two refused launches":  {refused(2), "waits fails waits"},
		"a starting head":       {func(s *report.Status) { s.Head = &report.Head{} }, "waits returns waits"},
		"a failed head":         {headFailed("image-pull", 1, time.Second), "fails returns waits"},
		"an old head failure":   {headFailed("image-pull", 1, -time.Second), "waits returns waits"},
		"a head evicted once":   {headFailed("evicted", 1, time.Second), "waits returns waits"},
		"a head evicted twice":  {headFailed("evicted", 2, time.Second), "fails returns waits"},
	} {
		status := settled(report.Type{})
		test.change(&status)
		got := outcome(t, status, usable) + " " + outcome(t, status, resized) + " " + outcome(t, status, Converged)
		passtest.Equal(t, name, got, test.want)
	}
}

func TestAWaitReadsTheLeadersConditionsAndNotItsReasons(t *testing.T) {
	status := settled(report.Type{}, report.Reason{Code: "a newer leader's", Source: report.RequestSource})
	status.Conditions = &report.Conditions{Converged: true}
	passtest.Equal(t, "the outcome", outcome(t, status, Converged), "returns")
}

func TestATimeoutNamesWhatIsMissing(t *testing.T) {
	status := settled(report.Type{Wanted: 2, Pending: 2}, report.Reason{Type: "w", Message: "no machine"})
	status.Head = &report.Head{ID: "h", State: provider.Running}
	_, err := await(t, status, Converged)
	const want = "timed out: head h is starting; w: 0 running of 2 wanted, 2 pending; w: no machine"
	passtest.Equal(t, "the error", err.Error(), want)
}

func TestProgressLogsOnlyWhatIsNewAndAtMostOnceAPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, hook := logtest.NewNullLogger()
		p := newProgress(controller.Config{Log: log, Clock: clock.RealClock{}})
		show := func(statuses ...report.Status) {
			for _, status := range statuses {
				p.show(status)
			}
			time.Sleep(progressPeriod)
			synctest.Wait()
		}
		quota := func(message string) report.Reason { return report.Reason{Code: "quota", Type: "w", Message: message} }
		show(settled(report.Type{}))
		show(settled(report.Type{Wanted: 1}), settled(report.Type{Wanted: 2}, quota("2 refused")))
		show(settled(report.Type{Wanted: 2}, quota("1 refused")))
		show(settled(report.Type{}))
		var lines []string
		for _, entry := range hook.AllEntries() {
			lines = append(lines, entry.Level.String()+" "+entry.Message)
		}
		passtest.Equal(t, "lines", lines, []string{
			"info w: 0 running of 2 wanted", "warning w: 2 refused", "info w: 0 running of 0 wanted",
		})
	})
}

func TestACompanionFailsUpOnlyIfItCannotStartThisTime(t *testing.T) {
	failedJob := func(name string) provider.Companion {
		return provider.Companion{Condition: provider.CompanionFailed, Kind: "Job", Object: name}
	}
	unchanged := []provider.Change{{Kind: "Job", Name: "old", Action: provider.Unchanged}}
	for name, test := range map[string]struct {
		state provider.Companion
		want  bool
	}{
		"starting":           {provider.Companion{Condition: provider.CompanionStarting}, false},
		"never started":      {provider.Companion{Condition: provider.CompanionFailing}, true},
		"crashed earlier":    {provider.Companion{Condition: provider.CompanionFailing, Restarts: 2}, false},
		"crashed again":      {provider.Companion{Condition: provider.CompanionFailing, Restarts: 3}, true},
		"an old job, failed": {failedJob("old"), false},
		"a new job, failed":  {failedJob("new"), true},
	} {
		passtest.Equal(t, name, cannotStart(test.state, 2, unchanged), test.want)
	}
}
