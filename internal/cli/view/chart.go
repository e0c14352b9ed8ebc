package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/podscale/podscale/autoscaler"
)

const maxSamples = 120

// History holds recent samples of a cluster's demand and worker counts. Each sample is one column of the chart.
type History struct{ demand, wanted, running []int }

// Add appends a sample, and drops the oldest if the history is full.
func (h *History) Add(s autoscaler.Status) {
	var demand, wanted, running int
	for _, d := range s.Demand {
		demand += d.Count
	}
	for _, t := range s.Types {
		wanted += t.Wanted
		running += t.Running
	}
	h.demand = last(append(h.demand, demand), maxSamples)
	h.wanted = last(append(h.wanted, wanted), maxSamples)
	h.running = last(append(h.running, running), maxSamples)
}

func last(values []int, n int) []int { return values[max(0, len(values)-n):] }

// Chart draws three sparklines: demand, wanted workers and running workers. The last two use the same scale.
func (v View) Chart(h History) string {
	if len(h.demand) == 0 {
		return ""
	}
	const margin = len("running ") + len(" 100000")
	columns := max(v.Width-margin, 1)
	demand, wanted, running := last(h.demand, columns), last(h.wanted, columns), last(h.running, columns)
	workers := max(slices.Max(wanted), slices.Max(running))
	return sparkline("demand", demand, slices.Max(demand)) +
		sparkline("wanted", wanted, workers) +
		sparkline("running", running, workers)
}

// sparkline draws one bar for each value, followed by the last value. top is the value of a full bar.
func sparkline(label string, values []int, top int) string {
	top = max(top, 1)
	bars := []rune("_▁▂▃▄▅▆▇█")
	var line strings.Builder
	for _, value := range values {
		// Round up, so that only zero is drawn as empty.
		height := (value*(len(bars)-1) + top - 1) / top
		line.WriteRune(bars[height])
	}
	return fmt.Sprintf("%-8s%s %d\n", label, &line, values[len(values)-1])
}
