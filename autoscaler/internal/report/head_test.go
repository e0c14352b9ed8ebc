package report

import (
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
)

func TestAHeadThatAnswersIsReadyOnlyOnceItCanTakeAJob(t *testing.T) {
	f := newFixture(t)
	f.Spec.HeadType().Start.TakesJobs = true
	f.Snapshot.Awaited = "the dashboard"
	f.report(asItIs)
	f.Step(slowHead)
	f.report(asItIs)
	passtest.Equal(t, "ready", f.last().Conditions.HeadReady, false)
	if got := f.last().Reasons[0].Message; !strings.Contains(got, "since the dashboard has not started") {
		t.Errorf("the reason is %q", got)
	}

	f.Spec.HeadType().Start.TakesJobs = false
	f.report(asItIs)
	passtest.Equal(t, "ready with the dashboard off", f.last().Conditions.HeadReady, true)
}
