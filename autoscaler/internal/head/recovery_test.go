package head

import (
	"testing"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

func TestNoWorkerIsRemovedWhileANewHeadTakesThemOver(t *testing.T) {
	made := time.Unix(1e9, 0)
	cluster := &spec.Cluster{
		File:  &config.Cluster{HeadType: "h"},
		Types: []*spec.NodeType{{NodeType: config.NodeType{Name: "h", StartTimeout: time.Hour}}},
	}
	for name, c := range map[string]struct {
		store                 string
		worker, answered, now time.Duration // since the head was made
		held                  bool
	}{
		"just after its first answer":       {"s", -time.Minute, time.Minute, 89 * time.Second, true},
		"once it has had its time":          {"s", -time.Minute, time.Minute, 90 * time.Second, false},
		"the first head":                    {"s", time.Second, time.Minute, time.Minute, false},
		"a head that has long been running": {"s", -time.Minute, 2 * time.Hour, 2 * time.Hour, false},
		"a head without a store":            {"", -time.Minute, time.Minute, time.Minute, false},
	} {
		head := provider.Node{Created: made, Tags: map[string]string{spec.TagStore: c.store}}
		tied := map[string]string{spec.TagHead: c.store}
		worker := provider.Node{State: provider.Running, Created: made.Add(c.worker), Tags: tied}
		p := &pass.Pass{Now: made.Add(c.now), Spec: cluster, Head: &head, Nodes: []provider.Node{head, worker}}
		p.Plan.Drains = []plan.Removal{{}}
		p.Plan.Terminations = []plan.Removal{{Urgency: plan.Forced}, {Urgency: plan.Overdue}, {Urgency: plan.Optional}}
		p.RecoveringUntil = recoveringUntil(p, made.Add(c.answered))
		HoldRemovals{}.Run(p)
		want := 4
		if c.held {
			want = 1
		}
		if got := len(p.Plan.Drains) + len(p.Plan.Terminations); got != want {
			t.Errorf("%s: %d removals are left, want %d", name, got, want)
		}
	}
}
