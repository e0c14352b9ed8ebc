package autoscaler

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

const (
	// The head is asked every pollPeriod, and less often if its answers take long: they grow with the cluster.
	pollPeriod     = 100 * time.Millisecond
	pollRestFactor = 10
	longestPoll    = 5 * time.Second
	observeTimeout = time.Minute
	// snapshotLife is how long an answer is acted on. A slower head is not dead, but what it holds is not known.
	snapshotLife = 15 * time.Second
	lookTimeout  = 5 * time.Second
	// maxReported bounds the pending nodes that the framework is told of.
	maxReported = 1000
)

// headSession is the conversation with one head.
type headSession struct {
	id      string
	session framework.Session
	ctx     context.Context
	stop    context.CancelFunc
	report  atomic.Pointer[framework.Report]

	snapshot framework.Snapshot
	heard    time.Time // when it last answered
	err      error
}

// followHead keeps a session with the current head, from when that is ready.
func (l *loop) followHead() {
	head := currentHead(l.nodes)
	if l.head != nil && (head == nil || head.ID != l.head.id) {
		l.closeHead()
		// What befell the old head's workers says nothing of their types.
		maps.DeleteFunc(l.backoff, func(name string, _ plan.Backoff) bool { return name != l.definition.HeadType })
	}
	if l.head == nil && head != nil && head.Ready && l.definition.framework != nil {
		h := &headSession{id: head.ID, session: l.definition.framework.Connect(l.provider, *head)}
		h.ctx, h.stop = context.WithCancel(l.term)
		l.head = h
		l.work.Go(func() { l.poll(h) })
	}
}

func (l *loop) closeHead() {
	if l.head != nil {
		l.head.stop()
		l.head = nil
	}
}

func (h *headSession) observe(ctx context.Context, timeout time.Duration) (framework.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return h.session.Observe(ctx)
}

func (h *headSession) hear(snapshot framework.Snapshot, err error) {
	if h.snapshot, h.err = snapshot, err; err == nil {
		h.heard = time.Now()
	}
}

func (l *loop) poll(h *headSession) {
	defer h.session.Close()
	var reported *framework.Report
	var reportedAt time.Time
	for {
		began := time.Now()
		snapshot, err := h.observe(h.ctx, observeTimeout)
		delay := min(max(pollPeriod, pollRestFactor*time.Since(began)), longestPoll)
		l.post(func() { h.hear(snapshot, err) })
		if report := h.report.Load(); err == nil && time.Since(reportedAt) > time.Second && !reflect.DeepEqual(report, reported) {
			ctx, cancel := context.WithTimeout(h.ctx, lookTimeout)
			if reportedAt = time.Now(); h.session.Report(ctx, *report) == nil {
				reported = report
			}
			cancel()
		}
		if len(snapshot.Processes) < 100 { // then a slow answer is a busy head or a far one, not a large one
			delay = min(delay, 2*pollPeriod)
		}
		if err != nil {
			delay = retryPause / 2
		}
		if !pause.For(h.ctx, delay) {
			return
		}
	}
}

func (l *loop) askHeadOnce(ctx context.Context) {
	if head := currentHead(l.nodes); head != nil && head.Ready && l.definition.framework != nil {
		l.head = &headSession{id: head.ID, session: l.definition.framework.Connect(l.provider, *head)}
		defer l.head.session.Close()
		l.head.hear(l.head.observe(ctx, lookTimeout))
	}
}

func (l *loop) snapshot(now time.Time) (snapshot framework.Snapshot, fresh bool) {
	if l.head == nil || l.head.err != nil || now.Sub(l.head.heard) >= snapshotLife {
		return snapshot, false
	}
	l.wakeBy(l.head.heard.Add(snapshotLife))
	return l.head.snapshot, true
}

func (l *loop) reportToFramework(input plan.Input, planned plan.Plan) {
	if l.head == nil || !input.Demand.Known {
		return
	}
	report := &framework.Report{Infeasible: planned.Infeasible, Backoff: maps.Clone(l.backoff)}
	maps.DeleteFunc(report.Backoff, func(_ string, b plan.Backoff) bool { return b.Code.IsDisruption() && !input.Now.Before(b.Until) })
	for _, node := range l.nodes {
		if node.Alive() && !l.memories[node.ID].wasMember && len(report.Pending) < maxReported {
			report.Pending = append(report.Pending, node)
		}
	}
	l.head.report.Store(report)
}

// orphaned reports whether a worker was started for a head that is gone.
func (l *loop) orphaned(node provider.Node, head *provider.Node) bool {
	startedFor := node.Tags[tagHead]
	return startedFor != "" && (head == nil || head.ID != startedFor)
}

// mustAwaitHead lets workers start beside their head, unless they could join an old one or would give up on a slow one.
func (l *loop) mustAwaitHead(head *provider.Node) bool {
	d := l.definition
	switch {
	case d.framework == nil || d.operated():
		return false
	case head == nil || head.ID == l.record.ReplaceHead || l.memories[head.ID] != nil && l.memories[head.ID].step == plan.Leaving:
		return true
	case head.Ready:
		return false
	}
	return head.Fault != nil || slices.ContainsFunc(d.types, func(t *nodeType) bool { return t.start.NeedsReadyHead }) ||
		slices.ContainsFunc(l.nodes, func(n provider.Node) bool { return n.Role() == provider.Head && n.ID != head.ID })
}

// tendHead keeps exactly one head. Only its pod's state can end one: a slow answer is not a dead head.
func (l *loop) tendHead(now time.Time) (acted bool) {
	if l.definition.operated() {
		return false
	}
	current := currentHead(l.nodes)
	var removals []plan.Removal
	for _, node := range l.nodes {
		m := l.memories[node.ID]
		if node.Role() != provider.Head || node.State == provider.Terminating || m.step == plan.Leaving || l.launches[node.Tags[provider.TagRequest]] != nil {
			continue
		}
		var cause plan.Code
		switch {
		case node.ID == l.record.ReplaceHead:
			cause = plan.Outdated
		case node.Tags[tagRevision] == "":
		case node.State == provider.Exited, node.State == provider.Pending && m.accounted && !m.wasReady:
			cause = plan.Failed
		case node.ID != current.ID:
			cause = plan.Surplus
		case node.State == provider.Pending && !m.wasReady && l.definition.headChanged(node):
			cause = plan.Outdated // it never started, so a mended file need not wait for --restart-head
		}
		if m.wasReady = m.wasReady || node.Ready; cause != "" {
			removals = append(removals, plan.Removal{Type: node.Type(), IDs: []string{node.ID}, Cause: cause})
		}
	}
	l.terminate(removals, now)
	t := l.definition.nodeType(l.definition.HeadType)
	if t == nil || current != nil || l.launchingHead() || l.notYet(l.backoff[t.Name].Until, now) {
		return len(removals) > 0
	}
	l.launch(t, 1, now)
	return true
}

func (l *loop) launchingHead() bool {
	for _, launch := range l.launches {
		if launch.request.Template.Role == provider.Head {
			return true
		}
	}
	return false
}
