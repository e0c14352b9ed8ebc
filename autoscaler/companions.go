package autoscaler

import (
	"context"

	"github.com/podscale/podscale/autoscaler/internal/follow"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// companionsOf returns the companions of a record's file. A file that does not parse has none, and the status
// reports that file with a reason of its own.
func (c *Cluster) companionsOf(r record.Record) follow.Companions {
	companions := follow.Companions{Provider: c.provider, Log: c.log, Clock: c.clock}
	if file, err := c.loader.ParseRecord(r); err == nil {
		companions.Settings = spec.WithoutTranslatedPatches(file) // Those are only for nodes.
	}
	return companions
}

// addCompanions asks the provider for their states, which the controller does not need and so does not store.
func (c *Cluster) addCompanions(ctx context.Context, r record.Record, status *Status) {
	states, err := c.companionsOf(r).States(ctx)
	if err != nil {
		message := pass.Clip("the companions cannot be seen: " + err.Error())
		status.Reasons = append(status.Reasons, Reason{Code: codeCompanion, Message: message})
	}
	status.setCompanions(states)
}

func (s *Status) setCompanions(states []provider.Companion) {
	s.Companions = states
	for _, state := range states {
		if state.Message != "" {
			s.Reasons = append(s.Reasons, Reason{Code: codeCompanion, Message: follow.DescribeCompanion(state)})
		}
	}
}
