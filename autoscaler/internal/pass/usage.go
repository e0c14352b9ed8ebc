package pass

import "time"

// Usage says what uses a cluster, or since when nothing has. It is part of the stored status, so that the deadlines
// outlast an autoscaler. Its times are by the back end's clock.
type Usage struct {
	UsedBy []string `json:"usedBy,omitempty"`
	// Unknown says why the autoscaler cannot tell whether the cluster is idle.
	Unknown string `json:"unknown,omitempty"`
	// Mark stays the same for as long as nothing uses the cluster, and MarkedAt is when it was first seen.
	// Both are empty while the cluster is in use.
	Mark     string    `json:"mark,omitempty"`
	MarkedAt time.Time `json:"markedAt,omitzero"`

	// IdleMinutes is the file's down_after_idle_minutes, and LifetimeEnds is from its max_lifetime_minutes.
	IdleMinutes  float64   `json:"idleMinutes,omitempty"`
	LifetimeEnds time.Time `json:"lifetimeEnds,omitzero"`
}

// IdleSince is zero unless the cluster is known to be idle.
func (u Usage) IdleSince() time.Time {
	if u.Unknown != "" {
		return time.Time{}
	}
	return u.MarkedAt
}

// IdleEnds returns when the cluster goes if it stays idle. It is zero if it is not idle, or has no idle time.
func (u Usage) IdleEnds() time.Time {
	if u.IdleSince().IsZero() || u.IdleMinutes == 0 {
		return time.Time{}
	}
	return u.MarkedAt.Add(time.Duration(u.IdleMinutes * float64(time.Minute)))
}
