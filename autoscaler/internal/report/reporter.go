package report

import "github.com/podscale/podscale/autoscaler/internal/pass"

// Reporter is the last step of a pass. It builds the status and hands it on.
type Reporter struct {
	builder Builder
	publish func(Status)
	// last is the latest status whose counts were current.
	last Status
}

// NewReporter returns the step, which calls publish with each status.
func NewReporter(builder Builder, publish func(Status)) *Reporter {
	return &Reporter{builder: builder, publish: publish}
}

// Run implements [pass.Step].
func (r *Reporter) Run(p *pass.Pass) {
	if p.Now.Before(p.HoldStatusUntil) {
		p.WakeAt(p.HoldStatusUntil)
		return
	}
	status, changesAt := r.builder.Build(p)
	p.WakeAt(changesAt)
	r.last = status
	r.publish(status)
}

// Last returns the latest status whose counts were current. It has no conditions before the first.
func (r *Reporter) Last() Status { return r.last }

// ReportFailure takes the place of all steps in a pass that could not read the record or the nodes.
func (r *Reporter) ReportFailure(p *pass.Pass, err error) {
	r.publish(r.builder.staleStatus(p, r.last, err))
}
