package autoscaler

import (
	"time"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/report"
)

// codeNotEnding is the code of the reason for a cluster that should end by itself, and has no autoscaler to end it.
const codeNotEnding = "not-ending"

// Usage says what uses a cluster or since when nothing has, and when the cluster will end by itself.
type Usage struct {
	// UsedBy names what keeps the cluster from being idle, such as a driver or a client.
	UsedBy []string `json:"usedBy,omitempty"`
	// Unknown says why the autoscaler cannot tell whether the cluster is idle. It then does not count as idle.
	Unknown string `json:"unknown,omitempty"`
	// IdleSince is zero unless the cluster is idle.
	IdleSince time.Time `json:"idleSince,omitzero"`
	// IdleMinutes is the file's down_after_idle_minutes, and IdleEnds is when they are over if the cluster stays idle.
	IdleMinutes float64   `json:"idleMinutes,omitempty"`
	IdleEnds    time.Time `json:"idleEnds,omitzero"`
	// LifetimeEnds is when the file's max_lifetime_minutes are over.
	LifetimeEnds time.Time `json:"lifetimeEnds,omitzero"`
}

// publicUsage returns nil unless an autoscaler keeps the usage current.
func publicUsage(s report.Status) *Usage {
	if s.Usage == nil || !s.Autoscaling {
		return nil
	}
	return &Usage{
		UsedBy:       s.Usage.UsedBy,
		Unknown:      s.Usage.Unknown,
		IdleSince:    s.Usage.IdleSince().Truncate(time.Second),
		IdleMinutes:  s.Usage.IdleMinutes,
		IdleEnds:     s.Usage.IdleEnds().Truncate(time.Second),
		LifetimeEnds: s.Usage.LifetimeEnds,
	}
}

// addNotEnding tells a user who counts on the cluster's ending by itself that it will not.
func (c *Cluster) addNotEnding(r record.Record, status *Status) {
	if status.Autoscaling || r.Closing {
		return
	}
	if file, _ := c.loader.ParseRecord(r); file != nil && file.EndsByItself() {
		status.Reasons = append(status.Reasons, Reason{
			Code:    codeNotEnding,
			Message: "no autoscaler is running, so the cluster does not end by itself; `podscale up -d` starts one",
		})
	}
}
