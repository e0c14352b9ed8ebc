package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/provider"
)

// overdueAfter is how long past its grace period a terminating pod still counts as draining.
// After that it is stuck, as on a finalizer, and no call should wait for it.
const overdueAfter = 5 * time.Second

// countStopping counts, by type, the workers whose pods are in their grace period, and says when the first is overdue.
func countStopping(nodes []provider.Node, now time.Time) (counts map[string]int, changesAt time.Time) {
	type worker struct{ nodeType, id string }
	seen := map[worker]bool{}
	counts = map[string]int{}
	for _, node := range nodes {
		if node.State != provider.Terminating || node.Role() != provider.Worker {
			continue
		}
		if !node.Deadline.IsZero() {
			overdueAt := node.Deadline.Add(overdueAfter)
			if !now.Before(overdueAt) {
				continue
			}
			changesAt = pass.Earliest(changesAt, overdueAt)
		}
		if w := (worker{node.Type(), cmp.Or(node.Tags[provider.TagSlice], node.ID)}); !seen[w] {
			seen[w] = true
			counts[w.nodeType]++
		}
	}
	return counts, changesAt
}

// describeTypes lists the file's worker types, and then the types that have left the file but still have workers.
func describeTypes(p *pass.Pass, stopping map[string]int) []Type {
	types := []Type{}
	remaining := maps.Clone(p.Plan.Tallies)
	add := func(name string, least, most int) {
		tally := remaining[name]
		delete(remaining, name)
		if name == p.Spec.File.HeadType {
			return
		}
		_, pinned := p.Record.Pins[name]
		types = append(types, Type{
			Name:     name,
			Min:      least,
			Max:      min(most, p.Input.MaxWorkers),
			Pinned:   pinned,
			Wanted:   tally.Wanted,
			Pending:  tally.Pending,
			Running:  tally.Running,
			Idle:     tally.Idle,
			Draining: tally.Draining + stopping[name],
			Setback:  setbackOf(p.Input.Backoff[name]),
		})
	}
	for _, t := range p.Input.Types {
		add(t.Name, t.Min, t.Max)
	}
	for _, name := range slices.Sorted(maps.Keys(remaining)) {
		if *remaining[name] != (plan.Tally{}) && len(types) < len(p.Input.Types)+maxEntries {
			add(name, 0, 0)
		}
	}
	return types
}

func setbackOf(backoff plan.Backoff) *Setback {
	if backoff.Strikes == 0 {
		return nil
	}
	return &Setback{
		Code:    string(backoff.Code),
		Message: pass.Clip(backoff.Message),
		Count:   backoff.Strikes,
		At:      backoff.Last.UTC(),
		Until:   backoff.Until.UTC(),
	}
}

// Backoffs returns the back-offs that a status shows, by type, for the next leader to carry on with.
func (s Status) Backoffs() map[string]plan.Backoff {
	backoffs := map[string]plan.Backoff{}
	add := func(name string, setback *Setback) {
		if setback != nil {
			backoffs[name] = plan.Backoff{
				Code:    plan.Code(setback.Code),
				Message: setback.Message,
				Strikes: setback.Count,
				Last:    setback.At,
				Until:   setback.Until,
			}
		}
	}
	for _, t := range s.Types {
		add(t.Name, t.Setback)
	}
	if s.Head != nil {
		add(s.Head.Type, s.Head.Setback)
	}
	return backoffs
}
