package autoscaler

import (
	"slices"
	"time"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// pacer keeps launch_rate over a sliding window. A launch counts from when it ended,
// so that no observer sees more than the rate however long the creates took.
type pacer struct {
	spent []spending
	ours  map[string]bool
}

type spending struct {
	nodes int
	at    time.Time
}

func (p *pacer) spend(nodes int, at time.Time) { p.spent = append(p.spent, spending{nodes, at}) }

// own marks a request whose nodes are counted by spend.
func (p *pacer) own(request string) {
	if p.ours == nil || len(p.ours) > provider.MaxNodes {
		p.ours = map[string]bool{}
	}
	p.ours[request] = true
}

// notice counts a node that someone else made, such as an earlier autoscaler. Its time is cut to the second.
func (p *pacer) notice(node provider.Node, now time.Time) {
	if at := node.Created.Add(time.Second); !p.ours[node.Tags[provider.TagRequest]] {
		p.spend(1, now.Add(min(at.Sub(now), 0)))
	}
}

func (p *pacer) forget() { *p = pacer{} }

// budget is how many nodes may be created now, and when that next grows.
func (p *pacer) budget(rate config.LaunchRate, now time.Time) (nodes int, next time.Time) {
	p.spent = slices.DeleteFunc(p.spent, func(s spending) bool { return now.Sub(s.at) >= rate.Per })
	nodes = rate.Count
	for _, s := range p.spent {
		if nodes -= s.nodes; next.IsZero() || s.at.Add(rate.Per).Before(next) {
			next = s.at.Add(rate.Per)
		}
	}
	return max(nodes, 0), next
}
