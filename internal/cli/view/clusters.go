package view

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/podscale/podscale/autoscaler"
)

// Clusters returns the header and the rows of a [Table] of clusters. A cell is empty if its value is not known.
func Clusters(clusters []autoscaler.Summary, withNamespace bool) (header []string, rows [][]string) {
	// New columns go last, since scripts pick the others by their position.
	header = []string{"NAME", "AGE", "NODES", "GPUS", "AUTOSCALER", "IDLE", "CPUS", "MEMORY", "OWNER"}
	anyPriced := slices.ContainsFunc(clusters, func(c autoscaler.Summary) bool { return c.Cost != nil })
	if anyPriced {
		header = append(header, "PRICE/H", "EST-COST", "IDLE-COST")
	}
	if withNamespace {
		header = slices.Insert(header, 0, "NAMESPACE")
	}
	for _, c := range clusters {
		state := "none"
		if c.Autoscaling {
			state = "running"
		}
		// Nodes with no size, or a provider that reports none, must not look as if they cost nothing.
		cpus, memory := fmt.Sprint(c.CPUs), formatMemory(c.MemoryBytes)
		if c.Nodes > 0 && c.CPUs == 0 && c.MemoryBytes == 0 {
			cpus, memory = "", ""
		}
		row := []string{
			c.Name, Age(c.Created), strconv.Itoa(c.Nodes), fmt.Sprint(c.GPUs), state,
			idleTime(c.Usage), cpus, memory, c.Owner,
		}
		if anyPriced {
			row = append(row, costCells(c.Cost)...)
		}
		if withNamespace {
			row = slices.Insert(row, 0, c.Namespace)
		}
		rows = append(rows, row)
	}
	return header, rows
}

func idleTime(usage *autoscaler.Usage) string {
	switch {
	case usage == nil:
		return ""
	case len(usage.UsedBy) > 0:
		return "in use"
	case usage.IdleSince.IsZero():
		return ""
	}
	return Age(usage.IdleSince)
}

// formatMemory formats a size in Kubernetes' binary units, with at most one decimal.
func formatMemory(bytes int64) string {
	size, unit := float64(bytes), ""
	for _, larger := range []string{"Ki", "Mi", "Gi", "Ti", "Pi"} {
		if size >= 1024 {
			size, unit = size/1024, larger
		}
	}
	return fmt.Sprint(math.Round(size*10)/10) + unit
}
