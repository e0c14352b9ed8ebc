// Package head keeps a cluster at exactly one head, and keeps the session with the framework that runs on it.
package head

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// snapshotLife is how long an answer is acted on. A head that is slower is not dead, but its work is unknown.
const snapshotLife = 15 * time.Second

// Session is the step that stays connected to the current head, and gives the pass that head's latest answer.
type Session struct {
	provider provider.Provider
	clock    clock.Clock
	backoffs tracker.Backoffs
	// current is nil until a head is ready.
	current *connection
}

// NewSession returns the step, not yet connected.
func NewSession(p provider.Provider, clock clock.Clock, backoffs tracker.Backoffs) *Session {
	return &Session{provider: p, clock: clock, backoffs: backoffs}
}

// Run implements [pass.Step].
func (s *Session) Run(p *pass.Pass) {
	if s.current != nil && (p.Head == nil || p.Head.ID != s.current.headID) {
		s.Close()
		// The workers may have failed only because the head died.
		s.backoffs.ClearWorkers(p.Spec.File.HeadType)
	}
	if s.current == nil && canConnect(p) {
		s.current = newConnection(p.Head.ID, p.Spec.Framework.Connect(s.provider, *p.Head), s.clock)
		p.Start(s.current.task(s.current.poll))
	}
	if s.current != nil {
		capacity := framework.Capacity{Types: p.Spec.PlanTypes(p.Record.Pins), MaxWorkers: p.Spec.File.MaxWorkers}
		s.current.capacity.Store(&capacity)
		setContact(p, s.current.contact)
	}
}

// Contact returns the state of the session, or nil if there is none.
func (s *Session) Contact() *pass.Contact {
	if s.current == nil {
		return nil
	}
	return new(s.current.contact)
}

// ContactWith is [Session.Contact], but returns nil unless the session is with a given head, which may be nil.
func (s *Session) ContactWith(head *provider.Node) *pass.Contact {
	if s.current == nil || head == nil || head.ID != s.current.headID {
		return nil
	}
	return s.Contact()
}

// Close ends the session. The next pass opens a new one.
func (s *Session) Close() {
	if s.current != nil {
		s.current.close()
		s.current = nil
	}
}

// AskOnce takes the place of the [Session] step in a single pass: it waits for one answer, and updates the pass's time.
// It then calls more, while the session is still open.
func AskOnce(
	ctx context.Context, p *pass.Pass, backend provider.Provider, clock clock.PassiveClock,
	more func(context.Context, *pass.Pass),
) {
	ctx, cancel := context.WithTimeout(ctx, shortCallTimeout)
	defer cancel()
	if !canConnect(p) {
		more(ctx, p)
		return
	}
	contact := pass.Contact{Session: p.Spec.Framework.Connect(backend, *p.Head)}
	defer contact.Session.Close()
	snapshot, err := contact.Session.Observe(ctx)
	p.Now = clock.Now()
	setSnapshot(&contact, snapshot, err, p.Now)
	setContact(p, contact)
	p.RecoveringUntil = time.Time{} // One answer does not tell since when the head has been answering.
	more(ctx, p)
}

func canConnect(p *pass.Pass) bool { return p.Head != nil && p.Head.Ready && p.Spec.Framework != nil }

// setContact also gives the pass the head's snapshot, if that is recent enough to act on.
func setContact(p *pass.Pass, contact pass.Contact) {
	p.Contact = &contact
	p.RecoveringUntil = recoveringUntil(p, contact.FirstResponse)
	expiry := contact.LastResponse.Add(snapshotLife)
	if contact.Err == nil && p.Now.Before(expiry) {
		p.Snapshot = &contact.LastSnapshot
		p.WakeAt(expiry)
	}
}
