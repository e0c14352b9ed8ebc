// Package cost defines how a cluster's estimated cost is stored, and carries a stored figure forward in time.
package cost

import (
	"math"
	"time"
)

// Reading is a cluster's price and its cost so far at one time. Its JSON is a stored format.
// The methods accept a nil reading, which is that of a cluster with no prices, and then return nil.
type Reading struct {
	At time.Time `json:"at,omitzero"`
	// PerHour holds from At on, and IdlePerHour is the part of it that idle nodes cost.
	PerHour     float64 `json:"perHour"`
	IdlePerHour float64 `json:"idlePerHour,omitempty"`
	// Total is the cost until At, and Idle is the part of it that idle nodes have cost.
	Total float64 `json:"total"`
	Idle  float64 `json:"idle,omitempty"`
}

// Until returns the reading at a later time, given that the price has stayed the same.
func (r *Reading) Until(now time.Time) *Reading {
	if r == nil {
		return nil
	}
	later := *r
	if hours := now.Sub(r.At).Hours(); hours > 0 { // The reading may be from a machine whose clock is ahead.
		later.Total += r.PerHour * hours
		later.Idle += r.IdlePerHour * hours
	}
	later.At = now.UTC()
	return &later
}

// Since returns the cost that was added to an earlier reading, with its mean price. If there is none, it returns the
// whole cost, with its mean over a span.
func (r *Reading) Since(earlier *Reading, span time.Duration) *Reading {
	if r == nil {
		return nil
	}
	added := Reading{PerHour: r.PerHour, Total: r.Total, Idle: r.Idle}
	if earlier != nil {
		span = r.At.Sub(earlier.At)
		added.Total = max(r.Total-earlier.Total, 0)
		added.Idle = min(max(r.Idle-earlier.Idle, 0), added.Total)
	}
	if span > 0 {
		added.PerHour = added.Total / span.Hours()
	}
	return &added
}

// Round rounds an amount to millionths, so that floating-point error does not show in it.
func Round(amount float64) float64 { return math.Round(amount*1e6) / 1e6 }
