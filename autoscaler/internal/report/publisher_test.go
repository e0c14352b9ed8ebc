package report

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/provider"
)

// store records writes. The tests that write to it run on synctest's fake clock.
type store struct {
	provider.Store
	mu             sync.Mutex
	status         []byte
	writes, events int
	err            error
	hangs          bool
}

func (s *store) Leader(context.Context) (string, error)     { return "autoscaler/x", nil }
func (s *store) ReadStatus(context.Context) ([]byte, error) { return s.status, nil }

func (s *store) WriteStatus(ctx context.Context, status []byte) error {
	if s.hangs {
		<-ctx.Done()
		return ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes++
	if s.err == nil {
		s.status = status
	}
	return s.err
}

func (s *store) Announce(context.Context, provider.Notice) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events++
	return s.err
}

func (s *store) publisher(t *testing.T) *Publisher {
	log, _ := logtest.NewNullLogger()
	return StartPublisher(t.Context(), s, clock.RealClock{}, log)
}

func TestTheStatusIsWrittenAtMostOnceAPeriodAndAtTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &store{}
		p := s.publisher(t)
		for generation := range 25 {
			passtest.Equal(t, "a new status has changed", p.SetStatus(Status{Generation: generation}), true)
			passtest.Equal(t, "the same one has changed", p.SetStatus(Status{Generation: generation}), false)
			time.Sleep(StatusPeriod / 10)
		}
		p.Close()
		passtest.Equal(t, "writes in two and a half periods, and the last", s.writes, 4)
		want := Status{Generation: 24, ReportedAt: time.Now().UTC().Truncate(time.Second)}
		passtest.Equal(t, "the stored status", string(s.status), string(encode(want)))
	})
}

func TestAFailedWriteIsRepeatedButADeniedEventIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &store{err: provider.ErrDenied}
		p := s.publisher(t)
		defer p.Close()
		p.SetStatus(Status{})
		for range 2 * eventBacklog {
			p.AddEvent(provider.Notice{})
		}
		time.Sleep(StatusPeriod + time.Millisecond)
		s.mu.Lock()
		defer s.mu.Unlock()
		passtest.Equal(t, "writes", s.writes, 2)
		passtest.Equal(t, "events", s.events, 1)
	})
}

func TestABackEndThatHangsDelaysCloseOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := (&store{hangs: true}).publisher(t)
		p.SetStatus(Status{})
		began := time.Now()
		p.Close()
		passtest.Equal(t, "the time taken", time.Since(began), closeTimeout)
	})
}

func TestOnlyAnAutoscalerWritesJustToNameItself(t *testing.T) {
	stored := encode(Status{Leader: "autoscaler/old", Autoscaling: true, Settled: true, ReportedAt: passtest.Start})
	call := Status{Leader: "call/x", Settled: true, Conditions: &Conditions{}}
	passtest.Equal(t, "a call", needsWrite(call, stored), false)
	withNews := Status{Leader: "call/x", Settled: true, Generation: 1}
	passtest.Equal(t, "a call with news", needsWrite(withNews, stored), true)
	autoscaler := Status{Leader: "autoscaler/new", Autoscaling: true, Settled: true}
	passtest.Equal(t, "an autoscaler", needsWrite(autoscaler, stored), true)
}

func TestConditionsAreDerivedOnlyForAnOlderLeadersStatus(t *testing.T) {
	const reasons = `"settled": true, "reasons": [{"code": "denied", "message": "no right"}]`
	for text, blocked := range map[string]string{
		`{` + reasons + `}`:                   "no right",
		`{` + reasons + `, "conditions": {}}`: "",
		`damaged`:                             "",
	} {
		status, _, err := Read(t.Context(), &store{status: []byte(text)})
		passtest.Equal(t, "the error", err, nil)
		passtest.Equal(t, text, status.Conditions.Blocked, blocked)
	}
}
