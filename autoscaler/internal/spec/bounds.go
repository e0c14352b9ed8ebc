package spec

import (
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/config"
)

// Bounds returns a type's minimum and maximum: those of its pin if it has one, and else those of the file.
// The file's maximum holds even if it was lowered after the pin was set.
func Bounds(t config.NodeType, pins map[string]record.Pin) record.Pin {
	pin, pinned := pins[t.Name]
	if !pinned {
		return record.Pin{Min: t.MinWorkers, Max: t.MaxWorkers}
	}
	return record.Pin{
		Min:   min(pin.Min, t.MaxWorkers),
		Max:   min(pin.Max, t.MaxWorkers),
		Force: pin.Force && pin.Max <= t.MaxWorkers,
	}
}

// PlanTypes returns the node types as the planner takes them, with the pins applied.
func (c *Cluster) PlanTypes(pins map[string]record.Pin) []plan.Type {
	types := c.uncappedTypes(pins)
	if limit := c.File.MaxPricePerHour; limit != nil {
		// A cap that was lowered after a scale call holds, as a lowered maximum does.
		for i := len(types) - 1; i >= 0; i-- {
			t := &types[i]
			if _, pinned := pins[t.Name]; pinned {
				budget := *limit - leastPrice(types) + t.WorkerPrice()*float64(t.Min)
				t.Min = max(min(t.Min, t.Affordable(budget)), c.Types[i].minReplicas)
			}
		}
	}
	return types
}

func (c *Cluster) uncappedTypes(pins map[string]record.Pin) []plan.Type {
	var types []plan.Type
	for _, t := range c.Types {
		bounds := Bounds(t.NodeType, pins)
		types = append(types, plan.Type{
			Name:            t.Name,
			Head:            t.Name == c.File.HeadType,
			Resources:       t.Start.Resources,
			SliceResource:   t.Start.SliceResource,
			Labels:          t.Start.Labels,
			Revision:        t.Revision,
			Min:             max(bounds.Min, t.minReplicas),
			Max:             max(bounds.Max, t.minReplicas),
			Capped:          bounds.Max < t.MaxWorkers,
			Force:           bounds.Force,
			Priority:        t.Priority,
			Price:           t.HourlyPrice,
			Spare:           t.SpareWorkers,
			Queued:          t.Admission.Queue != "",
			Hosts:           t.Hosts,
			IdleTimeout:     t.IdleTimeout,
			ScheduleTimeout: t.ScheduleTimeout,
			StartTimeout:    t.StartTimeout,
		})
	}
	return types
}
