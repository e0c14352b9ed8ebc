package report

import (
	"fmt"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// slowHead is how long a head may take to start before the status mentions it.
const slowHead = 30 * time.Second

// headReport is the head's part of a status.
type headReport struct {
	// status is nil if the cluster's file has no head.
	status  *Head
	reasons []Reason
	// stuck says that the head is not ready for another reason than that it is still starting.
	stuck     bool
	changesAt time.Time
}

func describeHead(p *pass.Pass, nodes *tracker.Nodes) headReport {
	t := p.Spec.HeadType()
	if t == nil {
		return headReport{}
	}
	r := headReport{status: &Head{Type: t.Name, Setback: setbackOf(p.Input.Backoff[t.Name])}}
	head := p.Head
	staying := head != nil && head.ID != p.Record.ReplaceHead
	if head != nil {
		// A head with no resources, such as Dask's scheduler, is not among the framework's members.
		joined := nodes.State(head.ID).WasMember || p.Spec.Framework == nil || len(t.Start.Resources) == 0
		r.status.ID = head.ID
		r.status.State = head.State
		r.status.Ready = head.Ready && p.Input.Demand.Known && joined && staying && awaited(p) == ""
		r.status.NeedsToken = p.Contact != nil && p.Contact.LastSnapshot.NeedsToken
		r.status.TLS = framework.SpeaksTLS(*head)
	}
	if !r.status.Ready {
		if code, message := headObstacle(p, t.Name); code != "" {
			r.stuck = true
			r.explain(code, message)
		} else if staying && head.State == provider.Pending && head.Machine != "" {
			r.explainSlowCreation(head.Created, p.Now)
		} else if staying {
			r.explainSlowStart(nodes.State(head.ID).FirstSeen, p.Now, awaited(p))
		}
	}
	if staying && p.Spec.HeadChanged(*head) {
		r.explain(codeHeadChanged, "the head runs an earlier template; "+
			"`podscale up --restart-head` replaces it, and ends what runs on the cluster")
	}
	return r
}

// awaited names what a head that answers has yet to start before it can take a job, or returns "".
func awaited(p *pass.Pass) string {
	if p.Snapshot == nil || !p.Spec.HeadType().Start.TakesJobs {
		return ""
	}
	return p.Snapshot.Awaited
}

func (r *headReport) explain(code plan.Code, message string) {
	r.reasons = append(r.reasons, Reason{Code: string(code), Type: r.status.Type, Message: pass.Clip(message)})
}

// explainSlowCreation is for a head that has no process yet, and so no log to point to.
func (r *headReport) explainSlowCreation(created, now time.Time) {
	if slowAt := created.Add(plan.SlowCreation); now.Before(slowAt) {
		r.changesAt = slowAt
		return
	}
	r.explain(plan.AwaitingHead, "the head "+r.status.ID+" is still starting: "+plan.NotCreatedYet)
}

func (r *headReport) explainSlowStart(firstSeen, now time.Time, awaited string) {
	if slowAt := firstSeen.Add(slowHead); now.Before(slowAt) {
		r.changesAt = slowAt
		return
	}
	if awaited != "" {
		r.explain(plan.AwaitingHead, "the head "+r.status.ID+" cannot take a job, since "+awaited+" has not started; "+
			"`podscale logs` shows what it is doing")
		return
	}
	r.explain(plan.AwaitingHead, "the head "+r.status.ID+" is still not ready, so no worker can join; "+
		"`podscale logs` shows what it is doing")
}

// headObstacle says what keeps the head from being ready. The code is empty if it is only still starting.
func headObstacle(p *pass.Pass, headType string) (code plan.Code, message string) {
	head, contact, backoff := p.Head, p.Contact, p.Input.Backoff[headType]
	switch {
	case head != nil && head.Fault != nil && head.Fault.Kind == provider.MachineLost:
		return plan.Code(head.Fault.Kind), fmt.Sprintf("the head %s is out of reach: %s; it is replaced "+
			"once Kubernetes evicts it, by default after 5 minutes", head.ID, head.Fault.Message)
	case head != nil && head.InQueue():
		what := "the head " + head.ID
		if p.Gang.Name != "" {
			what = fmt.Sprintf("the gang of %s nodes with %s", p.Gang.Size, what)
		}
		return plan.Code(head.Fault.Kind), fmt.Sprintf("%s is %s: %s", what, head.Fault.Kind, head.Fault.Message)
	case head != nil && head.Fault != nil:
		kind := head.Fault.Kind
		return plan.Code(kind), fmt.Sprintf("the head %s is not starting (%s): %s", head.ID, kind, head.Fault.Message)
	case p.AwaitedHead != "":
		return plan.AwaitingHead, "the next head starts once " + p.AwaitedHead + " has stopped, since two must not " +
			"share a store; if its machine is gone for good, delete that pod with --force"
	case contact != nil && contact.Err != nil:
		return codeUnreachable, fmt.Sprintf("the head does not answer, so no worker is removed: %v", contact.Err)
	case contact != nil && !contact.LastResponse.IsZero() && !p.Input.Demand.Known:
		since := plan.FormatTime(contact.LastResponse)
		return codeUnreachable, fmt.Sprintf("the head has not answered since %s, so no worker is removed", since)
	case p.Now.Before(backoff.Until):
		until := plan.FormatTime(backoff.Until)
		return backoff.Code, fmt.Sprintf("there is no head; backing off until %s: %s", until, backoff.Message)
	case backoff.Strikes > 0:
		return plan.Retrying, "the head is being replaced: " + backoff.Message
	}
	return "", ""
}
