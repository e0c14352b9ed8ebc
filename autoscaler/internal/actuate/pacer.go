package actuate

import (
	"math"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// Budget is the step that tells the planner how many nodes launch_rate allows now.
type Budget struct {
	Launcher *Launcher
}

// Run implements [pass.Step].
func (b Budget) Run(p *pass.Pass) {
	rate := p.Spec.File.LaunchRate
	if rate == nil {
		b.Launcher.pacer = pacer{}
		p.Input.LaunchBudget = math.MaxInt
		return
	}
	b.Launcher.pacer.expire(*rate, p.Now)
	budget, growsAt := b.Launcher.pacer.budget(*rate)
	for _, launch := range b.Launcher.inFlight {
		budget -= launch.request.Count
	}
	p.Input.LaunchBudget = max(budget, 0)
	p.WakeAt(growsAt)
}

// pacer keeps launch_rate over a sliding window. A token bucket would allow bursts above the rate.
// A launch counts from when it ended, so that no observer sees more than the rate, however long the creates took.
type pacer struct {
	recent []creation
	// ownRequests has the ids of the requests whose nodes are counted by record.
	ownRequests map[string]bool
}

type creation struct {
	nodes int
	at    time.Time
}

func (p *pacer) record(nodes int, at time.Time) { p.recent = append(p.recent, creation{nodes, at}) }

func (p *pacer) markOwn(request string) {
	if p.ownRequests == nil || len(p.ownRequests) > provider.MaxNodes {
		p.ownRequests = map[string]bool{}
	}
	p.ownRequests[request] = true
}

// recordExisting counts a node if someone else made it, such as an earlier autoscaler.
func (p *pacer) recordExisting(node provider.Node, now time.Time) {
	if p.ownRequests[node.Tags[provider.TagRequest]] {
		return
	}
	// Kubernetes rounds a creation time down to the second, so the node may be up to a second younger.
	age := now.Sub(node.Created.Add(time.Second))
	p.record(1, now.Add(-max(age, 0)))
}

// expire drops the creations that have left the window.
func (p *pacer) expire(rate config.LaunchRate, now time.Time) {
	p.recent = slices.DeleteFunc(p.recent, func(c creation) bool { return now.Sub(c.at) >= rate.Per })
}

// budget returns how many nodes may be created, and when that number next grows.
func (p *pacer) budget(rate config.LaunchRate) (nodes int, growsAt time.Time) {
	nodes = rate.Count
	for _, c := range p.recent {
		nodes -= c.nodes
		if expiry := c.at.Add(rate.Per); growsAt.IsZero() || expiry.Before(growsAt) {
			growsAt = expiry
		}
	}
	return max(nodes, 0), growsAt
}
