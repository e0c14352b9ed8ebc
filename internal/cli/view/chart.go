package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/podscale/podscale/autoscaler"
)

const longestHistory = 120

// History is the recent course of a cluster's demand and workers, one sample a column.
type History struct{ demand, wanted, running []int }

// Add appends a sample.
func (h *History) Add(s autoscaler.Status) {
	var demand, wanted, running int
	for _, d := range s.Demand {
		demand += d.Count
	}
	for _, t := range s.Types {
		wanted, running = wanted+t.Wanted, running+t.Running
	}
	h.demand, h.wanted, h.running = last(append(h.demand, demand), longestHistory), last(append(h.wanted, wanted), longestHistory), last(append(h.running, running), longestHistory)
}

func last(values []int, n int) []int { return values[max(0, len(values)-n):] }

// Chart draws the demand above the workers that are wanted and those that run. The last two share a scale.
func (v View) Chart(h History) string {
	if len(h.demand) == 0 {
		return ""
	}
	const margin = len("running ") + len(" 100000")
	columns := max(v.Width-margin, 1)
	demand, wanted, running := last(h.demand, columns), last(h.wanted, columns), last(h.running, columns)
	workers := max(slices.Max(wanted), slices.Max(running))
	return spark("demand", demand, slices.Max(demand)) + spark("wanted", wanted, workers) + spark("running", running, workers)
}

func spark(label string, values []int, top int) string {
	bars := []rune("_▁▂▃▄▅▆▇█")
	var line strings.Builder
	for _, value := range values {
		line.WriteRune(bars[(value*(len(bars)-1)+max(top, 1)-1)/max(top, 1)])
	}
	return fmt.Sprintf("%-8s%s %d\n", label, &line, values[len(values)-1])
}
