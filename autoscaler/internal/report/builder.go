package report

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/provider"
)

// maxEntries bounds each list in the stored status.
const maxEntries = 100

const untilMended = "nothing is launched or removed until this is mended: "

// Builder makes the status of a pass. It only reads.
type Builder struct {
	Cluster string
	// Leader is the name under which this process holds the lock, or that of whoever does.
	Leader string
	Nodes  *tracker.Nodes
	Losses *tracker.Losses
}

// Build returns the status after all other steps of a pass, and when the passing of time alone would change it.
func (b Builder) Build(p *pass.Pass) (status Status, changesAt time.Time) {
	status = b.header(p)
	status.Framework = string(p.Spec.File.Framework)
	status.Demand = demandOf(p.Input.Demand)
	status.Usage = p.Usage
	status.Serve = p.Serve
	status.Cost = p.Cost

	head := describeHead(p, b.Nodes)
	status.Head = head.status
	status.Reasons = slices.Concat(head.reasons, otherReasons(p), serveReasons(p.Serve))
	if p.Halted != "" {
		// The other reasons would promise what is not going to happen.
		status.Reasons = []Reason{{Code: codeUnprotected, Message: untilMended + p.Halted}}
	}

	stopping, stoppingChangesAt := countStopping(p.Nodes, p.Now)
	status.Types = describeTypes(p, stopping)

	status.Settled = isSettled(p, head.stuck)
	status.Conditions = deriveConditions(status)
	return status, pass.Earliest(head.changesAt, stoppingChangesAt)
}

// staleStatus is for a pass that could not read the record or the nodes. It keeps the last counts, and says why.
func (b Builder) staleStatus(p *pass.Pass, last Status, err error) Status {
	status := b.header(p)
	status.Framework = last.Framework
	status.Head = last.Head
	status.Types = last.Types
	status.Serve = last.Serve
	status.Cost = p.Cost
	status.Usage = cmp.Or(p.Usage, last.Usage)
	code := codeUnreachable
	switch {
	case errors.Is(err, provider.ErrInvalid):
		code = codeBadRecord
	case errors.Is(err, provider.ErrDenied):
		code = codeDenied
	}
	message := untilMended + err.Error()
	status.Reasons = []Reason{{Code: code, Message: pass.Clip(message)}}
	status.Conditions = deriveConditions(status)
	return status
}

func (b Builder) header(p *pass.Pass) Status {
	return Status{
		Cluster:     b.Cluster,
		Generation:  p.Record.Generation,
		Leader:      b.Leader,
		Autoscaling: holder.IsAutoscaler(b.Leader),
		RunsJobs:    holder.IsAutoscaler(b.Leader),
		Losses:      b.Losses.Recent(),
	}
}

// otherReasons returns all reasons but the head's.
func otherReasons(p *pass.Pass) []Reason {
	var reasons []Reason
	if p.Head != nil && p.Head.Tags[provider.TagNotice] != "" {
		reasons = append(reasons, Reason{Code: codeNotice, Message: pass.Clip(p.Head.Tags[provider.TagNotice])})
	}
	removing := len(p.Plan.Terminations)+len(p.Plan.Drains)+p.RemovalsInFlight > 0
	if p.TerminateErr != nil && removing {
		code := string(plan.Failed)
		if errors.Is(p.TerminateErr, provider.ErrDenied) {
			code = codeDenied
		}
		reasons = append(reasons, Reason{Code: code, Message: pass.Clip(p.TerminateErr.Error())})
	}
	if p.CertificateErr != nil {
		code := string(plan.Failed)
		if errors.Is(p.CertificateErr, provider.ErrDenied) || errors.Is(p.CertificateErr, provider.ErrNotFound) {
			code = codeDenied
		}
		message := "new nodes cannot start, since they get no certificate: " + p.CertificateErr.Error()
		reasons = append(reasons, Reason{Code: code, Message: pass.Clip(message)})
	}
	for _, reason := range p.Plan.Reasons[:min(len(p.Plan.Reasons), maxEntries)] {
		if reason.Type == "" || reason.Type != p.Spec.File.HeadType {
			reasons = append(reasons, Reason{
				Code:    string(reason.Code),
				Type:    reason.Type,
				Message: pass.Clip(reason.Message),
				Source:  reason.Source,
				passing: reason.Passing,
			})
		}
	}
	return reasons
}

// isSettled reports whether nothing is left to do at this moment.
func isSettled(p *pass.Pass, headStuck bool) bool {
	if p.WorkLeft || p.LaunchesInFlight > 0 || p.RemovalsInFlight > 0 {
		return false
	}
	if c := p.Contact; c != nil && c.LastResponse.IsZero() && c.Err == nil {
		return false // The head's first answer is on its way, and may bring demand.
	}
	// Workers that wait for the head are about to be launched, unless the head cannot start.
	return !p.Plan.AwaitsHead || headStuck
}

func demandOf(demand plan.Demand) []Demand {
	var all []Demand
	add := func(source string, requests []plan.Request) {
		for _, request := range requests {
			all = append(all, Demand{Source: source, Shape: pass.Clip(plan.Describe(request)), Count: request.Count})
		}
	}
	add(plan.SourceWaiting, demand.Waiting)
	for _, gang := range demand.Gangs {
		shape := pass.Clip(plan.DescribeGroup(gang))
		all = append(all, Demand{Source: plan.SourceGangs, Shape: shape, Count: gang.Count})
	}
	for _, floor := range demand.Floors {
		add(floor.Source, floor.Requests)
	}
	slices.SortFunc(all, func(a, b Demand) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Shape, b.Shape))
	})
	return all[:min(len(all), maxEntries)]
}
