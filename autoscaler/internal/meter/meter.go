// Package meter estimates what a cluster has cost, from the file's prices and the time for which its nodes have run.
package meter

import (
	"time"

	"github.com/podscale/podscale/autoscaler/internal/cost"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/provider"
)

// checkpoint is how often a reading is renewed although the price is the same. That bounds what the next leader cannot
// know of a node that has gone before it looks.
const checkpoint = time.Minute

// Meter is the step that keeps the cost up to date. Its zero value is ready.
type Meter struct {
	reading *cost.Reading
	// isOwn says that this process has made the reading, and so has seen every change since.
	isOwn bool
}

// Restore carries on from the reading in an earlier leader's status, which may be nil.
func (m *Meter) Restore(reading *cost.Reading) { *m = Meter{reading: reading} }

// Reading returns the latest reading, or nil.
func (m *Meter) Reading() *cost.Reading { return m.reading }

// Run implements [pass.Step].
func (m *Meter) Run(p *pass.Pass) {
	if !p.Spec.HasPrices() {
		*m = Meter{}
		return
	}
	charges := chargesOf(p)
	var perHour, idlePerHour float64
	for _, c := range charges {
		perHour += c.price
		if c.isIdle {
			idlePerHour += c.price
		}
	}
	perHour, idlePerHour = cost.Round(perHour), cost.Round(idlePerHour)

	// A reading is renewed only now and then, because each new one is a write of the status.
	next := m.reading
	switch {
	case !m.isOwn, next.PerHour > 0 && p.Now.Sub(next.At) > 2*checkpoint:
		next = afterGap(next, charges, p.Now)
	case next.PerHour != perHour, next.IdlePerHour != idlePerHour, perHour > 0 && p.Now.Sub(next.At) >= checkpoint:
		next = next.Until(p.Now)
	}
	if next != m.reading {
		next.PerHour, next.IdlePerHour = perHour, idlePerHour
	}
	*m = Meter{reading: next, isOwn: true}
	p.Cost = next
	if perHour > 0 {
		p.WakeAt(next.At.Add(checkpoint))
	}
}

// charge is a node that costs something now.
type charge struct {
	price   float64
	created time.Time
	isIdle  bool
	idleFor time.Duration
}

// chargesOf lists the priced nodes that are alive, apart from those that wait for a queue or for a machine.
func chargesOf(p *pass.Pass) (charges []charge) {
	prices := map[string]float64{}
	for _, t := range p.Spec.Types {
		if t.HourlyPrice != nil {
			prices[t.Name] = *t.HourlyPrice
		}
	}
	for i, node := range p.Nodes {
		// A node with no fault counts at once, since a call that has launched it may not stay to see it placed.
		waits := node.Machine == "" && node.Fault != nil || node.InQueue()
		price := prices[node.Type()] + p.Input.Nodes[i].Surcharge
		if price == 0 || !node.Alive() || waits {
			continue
		}
		c := charge{price: price, created: node.Created}
		switch member := p.Input.Nodes[i].Member; {
		case p.Spec.Framework == nil: // Nothing tells whether a plain pod is in use.
		case node.Role() == provider.Head:
			c.isIdle = p.Usage != nil && !p.Usage.IdleSince().IsZero()
			if c.isIdle {
				c.idleFor = p.Now.Sub(p.Usage.IdleSince())
			}
		case member != nil && !member.Busy:
			c.isIdle, c.idleFor = true, member.IdleFor
		}
		charges = append(charges, c)
	}
	return charges
}

// afterGap carries a reading, which may be nil, over a time in which nobody has watched. It charges the nodes that are
// there now, each from its creation at the earliest.
func afterGap(last *cost.Reading, charges []charge, now time.Time) *cost.Reading {
	var next cost.Reading
	if last != nil {
		next = *last
	}
	for _, c := range charges {
		span := max(min(now.Sub(next.At), now.Sub(c.created)), 0)
		next.Total += c.price * span.Hours()
		next.Idle += c.price * max(min(span, c.idleFor), 0).Hours()
	}
	next.At = now.UTC()
	return &next
}
