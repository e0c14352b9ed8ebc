package autoscaler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/internal/holder"
	"github.com/podscale/podscale/provider"
)

// slowHead is how long a head may start before that is worth a word.
const slowHead = 30 * time.Second

// These bound the stored status.
const (
	maxMessage = 600
	maxEntries = 100
)

func clip(message string) string {
	if message = strings.ReplaceAll(message, "\n", "; "); len(message) > maxMessage {
		return strings.ToValidUTF8(message[:maxMessage], "") + "…"
	}
	return message
}

// status describes one pass. quiet says that the pass found nothing to do.
func (l *loop) status(input plan.Input, planned plan.Plan, quiet bool) Status {
	status := Status{Cluster: l.name, Generation: l.record.Generation, Leader: l.holder, Autoscaling: holder.IsAutoscaler(l.holder), Losses: slices.Clone(l.losses)}
	if err := cmp.Or(l.recordErr, l.nodesErr); err != nil {
		return l.blindStatus(status, err)
	}
	status.Framework, status.Demand = string(l.definition.Framework), demandOf(input.Demand)
	status.Head, status.Reasons = l.headStatus(input)
	status.Types = l.typeStatuses(input, planned)
	if head := currentHead(l.nodes); head != nil && head.Tags[provider.TagNotice] != "" {
		status.Reasons = append(status.Reasons, Reason{Code: codeNotice, Message: clip(head.Tags[provider.TagNotice])})
	}
	if l.terminateErr != nil && len(planned.Terminations)+len(planned.Drains)+l.removals > 0 {
		code := map[bool]string{true: codeDenied, false: string(plan.Failed)}[errors.Is(l.terminateErr, provider.ErrDenied)]
		status.Reasons = append(status.Reasons, Reason{Code: code, Message: clip(l.terminateErr.Error())})
	}
	for _, reason := range planned.Reasons[:min(len(planned.Reasons), maxEntries)] {
		if reason.Type != l.definition.HeadType || reason.Type == "" {
			status.Reasons = append(status.Reasons, Reason{Code: string(reason.Code), Type: reason.Type, Message: clip(reason.Message), Source: reason.Source})
		}
	}
	_, heldBack := status.reason(func(r Reason) bool { return r.Code == string(plan.AwaitingHead) && r.Type != l.definition.HeadType })
	_, headStuck := status.reason(func(r Reason) bool {
		return r.Type == l.definition.HeadType && r.Code != codeHeadChanged && r.Code != string(plan.AwaitingHead)
	})
	firstAnswerDue := l.head != nil && l.head.heard.IsZero() && l.head.err == nil
	status.Settled = quiet && len(l.launches)+l.removals == 0 && !firstAnswerDue && (!heldBack || headStuck)
	l.lastStatus = status
	return status
}

// blindStatus keeps the last counts, and says why there are no newer ones.
func (l *loop) blindStatus(status Status, err error) Status {
	status.Framework, status.Head, status.Types = l.lastStatus.Framework, l.lastStatus.Head, l.lastStatus.Types
	reason := Reason{Code: codeUnreachable, Message: clip("nothing is launched or removed until this is mended: " + err.Error())}
	if errors.Is(err, provider.ErrInvalid) {
		reason.Code = codeBadRecord
	} else if errors.Is(err, provider.ErrDenied) {
		reason.Code = codeDenied
	}
	status.Reasons = []Reason{reason}
	return status
}

func (l *loop) setback(nodeType string) *Setback {
	b := l.backoff[nodeType]
	if b.Strikes == 0 {
		return nil
	}
	return &Setback{Code: string(b.Code), Message: clip(b.Message), Count: b.Strikes, At: b.Last.UTC(), Until: b.Until.UTC()}
}

func (l *loop) headStatus(input plan.Input) (*HeadStatus, []Reason) {
	t, head := l.definition.nodeType(l.definition.HeadType), currentHead(l.nodes)
	if t == nil {
		return nil, nil
	}
	status := &HeadStatus{Type: t.Name, Setback: l.setback(t.Name)}
	var reasons []Reason
	explain := func(code, format string, args ...any) {
		reasons = append(reasons, Reason{Code: code, Type: t.Name, Message: clip(fmt.Sprintf(format, args...))})
	}
	if head != nil {
		joined := l.memories[head.ID].wasMember || l.definition.framework == nil || len(t.start.Resources) == 0
		status.ID, status.State = head.ID, head.State
		status.Ready = head.Ready && input.Demand.Known && joined && head.ID != l.record.ReplaceHead
	}
	switch b := l.backoff[t.Name]; {
	case status.Ready:
	case head != nil && head.Fault != nil:
		explain(string(head.Fault.Kind), "the head %s is not starting (%s): %s", head.ID, head.Fault.Kind, head.Fault.Message)
	case l.head != nil && l.head.err != nil:
		explain(codeUnreachable, "the head does not answer, so no worker is removed: %v", l.head.err)
	case l.head != nil && !l.head.heard.IsZero() && !input.Demand.Known:
		explain(codeUnreachable, "the head has not answered since %s, so no worker is removed", plan.FormatTime(l.head.heard))
	case input.Now.Before(b.Until):
		explain(string(b.Code), "there is no head; backing off until %s: %s", plan.FormatTime(b.Until), b.Message)
	case b.Strikes > 0:
		explain(string(plan.Retrying), "the head is being replaced: %s", b.Message)
	case head != nil && head.ID != l.record.ReplaceHead && !l.notYet(l.memories[head.ID].firstSeen.Add(slowHead), input.Now):
		explain(string(plan.AwaitingHead), "the head %s is still not ready, so no worker can join; `podscale logs` shows what it is doing", head.ID)
	}
	if head != nil && head.ID != l.record.ReplaceHead && l.definition.headChanged(*head) {
		explain(codeHeadChanged, "the head runs an earlier template; `podscale up --restart-head` replaces it, and ends what runs on the cluster")
	}
	return status, reasons
}

func (l *loop) typeStatuses(input plan.Input, planned plan.Plan) []TypeStatus {
	// A pod that is still in its grace period counts as draining. One that overstays is not waited for.
	stopping := map[string]map[string]bool{}
	for _, node := range l.nodes {
		if node.State == provider.Terminating && node.Role() == provider.Worker && (node.Deadline.IsZero() || l.notYet(node.Deadline.Add(5*time.Second), input.Now)) {
			if stopping[node.Type()] == nil {
				stopping[node.Type()] = map[string]bool{}
			}
			stopping[node.Type()][cmp.Or(node.Tags[provider.TagSlice], node.ID)] = true
		}
	}
	statuses, rest := []TypeStatus{}, maps.Clone(planned.Tallies)
	add := func(name string, least, most int) {
		t := rest[name]
		_, pinned := l.record.Pins[name]
		if delete(rest, name); name != l.definition.HeadType {
			statuses = append(statuses, TypeStatus{
				Name: name, Min: least, Max: min(most, input.MaxWorkers), Pinned: pinned, Setback: l.setback(name),
				Wanted: t.Wanted, Pending: t.Pending, Running: t.Running, Idle: t.Idle, Draining: t.Draining + len(stopping[name]),
			})
		}
	}
	for _, t := range input.Types {
		add(t.Name, t.Min, t.Max)
	}
	for _, name := range slices.Sorted(maps.Keys(rest)) { // types that have left the file
		if *rest[name] != (plan.Tally{}) && len(statuses) < len(input.Types)+maxEntries {
			add(name, 0, 0)
		}
	}
	return statuses
}

func demandOf(demand plan.Demand) []Demand {
	var all []Demand
	add := func(source string, requests []plan.Request) {
		for _, request := range requests {
			all = append(all, Demand{Source: source, Shape: clip(plan.Describe(request)), Count: request.Count})
		}
	}
	add(plan.SourceWaiting, demand.Waiting)
	for _, gang := range demand.Gangs {
		all = append(all, Demand{Source: plan.SourceGangs, Shape: clip(plan.DescribeGroup(gang)), Count: gang.Count})
	}
	for _, floor := range demand.Floors {
		add(floor.Source, floor.Requests)
	}
	slices.SortFunc(all, func(a, b Demand) int { return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Shape, b.Shape)) })
	return all[:min(len(all), maxEntries)]
}
