package head

import (
	"maps"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
)

// maxReported bounds the pending nodes in one report.
const maxReported = 1000

// StatusSender is the step that tells the framework about pending nodes and failures, for its own status to show.
type StatusSender struct {
	Session *Session
	Nodes   *tracker.Nodes
}

// Run leaves the report with the session, which sends it after its next poll.
func (r StatusSender) Run(p *pass.Pass) {
	if r.Session.current == nil || !p.Input.Demand.Known {
		return
	}
	report := &framework.Report{Infeasible: p.Plan.Infeasible, Backoff: maps.Clone(p.Input.Backoff)}
	// A disruption whose wait is over holds nothing up, so it is not shown as a failure.
	maps.DeleteFunc(report.Backoff, func(_ string, backoff plan.Backoff) bool {
		return backoff.Code.IsDisruption() && !p.Now.Before(backoff.Until)
	})
	for _, node := range p.Nodes {
		if node.Alive() && !r.Nodes.State(node.ID).WasMember && len(report.Pending) < maxReported {
			report.Pending = append(report.Pending, node)
		}
	}
	r.Session.current.report.Store(report)
}
