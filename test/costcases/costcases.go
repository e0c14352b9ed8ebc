// Package costcases holds seeded random demands, each with the least price of nodes that hold it.
//
// optimum.py has written the files, with the arguments "1 200 aws" and "2 200 random".
package costcases

import (
	"embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

//go:embed *.jsonl
var files embed.FS

// Catalogues names the sets of cases. All of the first have the same twelve types, and each of the second has its own.
var Catalogues = []string{"aws", "random"}

// Case is some node types and a demand.
type Case struct {
	// Each entry of Types ends with a price, and each of Demand with a count.
	Types, Demand []Entry
	Optimum       float64
}

// Entry is a number of CPUs, of GiB and of GPUs, and one more number.
type Entry [4]float64

// Resources returns an entry's size under Ray's names, with no zeros.
func (e Entry) Resources() map[string]float64 {
	resources := map[string]float64{}
	for name, amount := range map[string]float64{"CPU": e[0], "memory": e[1] * (1 << 30), "GPU": e[2]} {
		if amount > 0 {
			resources[name] = amount
		}
	}
	return resources
}

// Load returns the cases of a catalogue.
func Load(t testing.TB, catalogue string) (cases []Case) {
	text, err := files.ReadFile(catalogue + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		var c Case
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	return cases
}

// Excess holds, for each case, by how many percent a price is above the optimum.
type Excess []float64

// Add takes the price of one case's nodes.
func (e *Excess) Add(c Case, price float64) { *e = append(*e, 100*(price/c.Optimum-1)) }

// Mean returns the mean over all cases.
func (e Excess) Mean() (mean float64) {
	for _, excess := range e {
		mean += excess / float64(len(e))
	}
	return mean
}

// String gives the mean, the 95th percentile and the worst, as cells of a table.
func (e Excess) String() string {
	sorted := slices.Sorted(slices.Values(e))
	return fmt.Sprintf("%.2f%% | %.1f%% | %.1f%%", e.Mean(), sorted[len(e)*95/100], sorted[len(e)-1])
}
