package autoscaler

import (
	"fmt"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/provider"
)

// maxLosses bounds those that the status keeps.
const maxLosses = 20

// casualty is a node that is of no more use, and why.
type casualty struct {
	*memory
	plan.Reason
}

// lastWords is why a node that is no longer listed went, as far as its last state tells.
func lastWords(node provider.Node) plan.Reason {
	trouble, _ := plan.NodeFailure(&plan.Node{ID: node.ID, Type: node.Type(), State: provider.Terminating, Fault: node.Fault}, nil, false, time.Time{})
	return *trouble
}

// mourn keeps each casualty's reason, once, and holds it against the node's type.
func (l *loop) mourn(casualties []casualty, now time.Time) {
	counts := map[[2]string]int{}
	var firsts []plan.Reason
	for _, c := range casualties {
		// One that was already going when it was first seen may have been removed by an earlier autoscaler.
		if c.accounted || c.step != plan.Steady || c.Code == plan.Deleted && !c.seenAlive {
			continue
		}
		if c.accounted = true; slices.ContainsFunc(l.losses, func(loss Loss) bool { return loss.Node == c.last.ID }) {
			continue
		}
		l.losses = append(l.losses, Loss{Node: c.last.ID, Type: c.Type, Code: string(c.Code), Message: clip(c.Message), At: now.UTC().Truncate(time.Second)})
		l.losses = l.losses[max(0, len(l.losses)-maxLosses):]
		if c.last.Tags[tagRevision] != "" {
			l.backoff[c.Type] = l.backoff[c.Type].After(c.Reason, c.firstSeen, now)
		}
		key := [2]string{c.Type, string(c.Code)}
		if counts[key]++; counts[key] == 1 {
			firsts = append(firsts, c.Reason)
		}
	}
	for _, first := range firsts {
		if others := counts[[2]string{first.Type, string(first.Code)}] - 1; others > 0 {
			first.Message += fmt.Sprintf(" (and %d more like it)", others)
		}
		l.announce(provider.Notice{Reason: "NodeLost", Message: first.Message, Warning: true})
	}
}

// explainLoss takes the last state of a node that is gone. It may come before or after the list that lacks the node.
func (l *loop) explainLoss(node provider.Node) {
	if m := l.memories[node.ID]; m != nil {
		m.last = node
		l.nodesStale.Store(true)
	}
	words := lastWords(node)
	for i, loss := range l.losses {
		if loss.Node != node.ID || loss.Code != string(plan.Deleted) {
			continue
		}
		if b := l.backoff[loss.Type]; b.Message == loss.Message {
			b.Code, b.Message = words.Code, words.Message
			l.backoff[loss.Type] = b
		}
		l.losses[i].Code, l.losses[i].Message = string(words.Code), clip(words.Message)
	}
}

// setBack holds a failure to launch against a type.
func (l *loop) setBack(reason plan.Reason, began time.Time) {
	before := l.backoff[reason.Type]
	if l.backoff[reason.Type] = before.After(reason, began, time.Now()); l.backoff[reason.Type] != before {
		l.announce(provider.Notice{Reason: "BackingOff", Warning: true, Message: l.describeBackoff(reason.Type)})
	}
}

func (l *loop) describeBackoff(nodeType string) string {
	b := l.backoff[nodeType]
	return fmt.Sprintf("type %s backs off until %s: %s", nodeType, plan.FormatTime(b.Until), b.Message)
}

// refusedLaunch reports whether a code is one whose back-offs the loop logs itself.
func refusedLaunch(code plan.Code) bool { return code == plan.Quota || code == plan.LaunchFailed }

// logRecalled tells of the refused launches that an earlier leader announced, and that still hold a type up.
func (l *loop) logRecalled() {
	for name, b := range l.backoff {
		if refusedLaunch(b.Code) && time.Now().Before(b.Until) {
			l.log.Warn(l.describeBackoff(name))
		}
	}
}

// recall carries on from the status that an earlier leader stored.
func (l *loop) recall(stored Status) {
	l.losses = slices.Clone(stored.Losses)
	if stored.Generation != l.record.Generation {
		return
	}
	restore := func(name string, s *Setback) {
		if s != nil {
			l.backoff[name] = plan.Backoff{Code: plan.Code(s.Code), Message: s.Message, Strikes: s.Count, Last: s.At, Until: s.Until}
		}
	}
	for _, t := range stored.Types {
		restore(t.Name, t.Setback)
	}
	if stored.Head != nil {
		restore(stored.Head.Type, stored.Head.Setback)
	}
}
