package simulation

import (
	"slices"
	"time"

	"github.com/podscale/podscale/provider"
)

// fault names a kind of fault.
type fault string

// These faults strike single requests and watch events.
const (
	slowRequest    fault = "request delayed"
	slowAnswer     fault = "answer delayed"
	lostAnswer     fault = "answer lost"
	refusedRequest fault = "request refused"
	staleWatch     fault = "watch stalled"
	cutWatch       fault = "watch cut"
	pauseAtRequest fault = "paused between requests"
	crashAtRequest fault = "killed between requests"
	// lateWrite is the window that no check can close: a write that was allowed, and arrives much later.
	lateWrite fault = "write arrived late"
)

// greatestRates bounds the probability of each. A run draws its own rates, and leaves some of the faults out, since a
// storm with everything at once gives podscale no chance to act.
var greatestRates = []struct {
	fault fault
	rate  float64
}{
	{slowRequest, 0.25},
	{slowAnswer, 0.15},
	{lostAnswer, 0.15},
	{refusedRequest, 0.15},
	{staleWatch, 0.2},
	{cutWatch, 0.1},
	{pauseAtRequest, 0.02},
	{crashAtRequest, 0.004},
	{lateWrite, 0.02},
}

// stormFaults strike at random times. Each returns whom it has hit, or "". They run under the world's mutex.
var stormFaults = []struct {
	fault  fault
	weight int
	strike func(*storm, dice) string
}{
	{"paused", 6, onProcess((*process).pause)},
	{"killed", 2, onProcess((*process).crash)},
	{"interrupted", 2, onProcess(func(p *process, _ dice) { p.interrupt() })},
	{"plugin killed", 2, onProcess(func(p *process, _ dice) { p.client.restart() })},
	{"clock set", 3, onProcess((*process).setClock)},
	{"stuck", 1, (*storm).wedgeAutoscaler},
	{"outage", 1, func(s *storm, d dice) string {
		s.outageUntil = time.Now().Add(d.between(time.Second, 14*time.Second))
		return "the API server"
	}},
	{"quota moved", 2, func(s *storm, d dice) string {
		s.cluster.quota = pick(d, 2, 5, unlimited, unlimited, unlimited)
		return "the namespace"
	}},
	{"pod evicted", 4, onPod(func(c *cluster, p *pod) {
		p.Fault = &provider.Fault{Kind: provider.Evicted}
		c.deletePod(p)
	})},
	{"pod crashed", 2, onPod((*cluster).crashPod)},
	{"status deleted", 1, func(s *storm, _ dice) string {
		if s.cluster.status == nil {
			return ""
		}
		s.cluster.status = nil
		return "the cluster"
	}},
	{"lock deleted", 1, func(s *storm, _ dice) string {
		if s.cluster.lock.Version == "" {
			return ""
		}
		s.cluster.lock = provider.Lock{}
		return "the cluster"
	}},
}

// onProcess makes a fault that strikes a process. It prefers the leader, which has the most to get wrong.
func onProcess(strike func(*process, dice)) func(*storm, dice) string {
	return func(s *storm, d dice) string {
		running := slices.DeleteFunc(slices.Clone(s.processes), func(p *process) bool { return p.dead })
		if leader := s.cluster.lockedBy; leader != nil && !leader.dead && d.IntN(2) == 0 {
			running = []*process{leader}
		}
		if len(running) == 0 {
			return ""
		}
		p := pick(d, running...)
		strike(p, d)
		return p.name
	}
}

func onPod(strike func(*cluster, *pod)) func(*storm, dice) string {
	return func(s *storm, d dice) string {
		alive := s.cluster.podsWhere(func(p *pod) bool { return p.Alive() })
		if len(alive) == 0 {
			return ""
		}
		p := pick(d, alive...)
		strike(s.cluster, p)
		return p.ID
	}
}

// wedgeAutoscaler makes the leading autoscaler hang for good in one kind of call, or in its log. It leaves the last
// autoscaler alone, so that one can always take over.
func (s *storm) wedgeAutoscaler(d dice) string {
	p := s.cluster.lockedBy
	if p == nil || p.dead || !p.mayWedge || p.wedgedIn != "" {
		return ""
	}
	p.wedgedIn = pick(d, "log", "log", "List", "Create", "Terminate", "CatchUp", "Inspect")
	return p.name + " in " + p.wedgedIn
}
