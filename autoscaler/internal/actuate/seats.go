package actuate

import (
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// launchWorkers gives new workers the vacant seats of the head's gang first. It holds back those for which a seat is
// about to be free, since they could wait for ever for the quota that the gang keeps for that seat.
func (l *Launcher) launchWorkers(p *pass.Pass, t *spec.NodeType, workers int) {
	seated := min(workers, p.Gang.Vacant[t.Name])
	if seated > 0 && l.isFillingSeats(t) {
		return // The pass after that launch knows how many are left.
	}
	if seated > 0 {
		tags := map[string]string{provider.TagGang: p.Gang.Name, provider.TagGangSize: p.Gang.Size}
		l.launchTagged(p, t, seated, tags)
	}
	if rest := workers - max(seated, 0) - p.Gang.Leaving[t.Name]; rest > 0 {
		l.Launch(p, t, rest)
	}
}

func (l *Launcher) isFillingSeats(t *spec.NodeType) bool {
	for _, launch := range l.inFlight {
		if launch.request.Template.Type == t.Name && launch.request.Tags[provider.TagGang] != "" {
			return true
		}
	}
	return false
}
