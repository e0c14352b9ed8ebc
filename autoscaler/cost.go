package autoscaler

import "github.com/podscale/podscale/autoscaler/internal/cost"

// Cost is an estimate, from the file's prices and the time for which the head and the workers have run.
type Cost struct {
	// PerHour is the price of the nodes that there are now.
	PerHour float64 `json:"perHour"`
	// Total is the cost so far, and Idle is the part of it that was spent on idle nodes.
	Total float64 `json:"total"`
	Idle  float64 `json:"idle"`
}

func publicCost(reading *cost.Reading) *Cost {
	if reading == nil {
		return nil
	}
	return &Cost{PerHour: reading.PerHour, Total: cost.Round(reading.Total), Idle: cost.Round(reading.Idle)}
}
