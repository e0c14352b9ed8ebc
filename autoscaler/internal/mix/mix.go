// Package mix chooses the cheapest mix of workers that holds some bundles of resources. It is pure and deterministic.
//
// The exact problem is too slow to solve in every pass. So each shape of bundle gets a value, and workers are filled
// greedily with the most value for their cost. The values are then corrected by what each shape has paid, and at the
// end a few workers at a time are packed anew. A fixed amount of work bounds all of that, and no clock.
package mix

import "math"

// tolerance keeps floating-point error from deciding whether something fits, or which of two costs is lower.
const tolerance = 1e-9

// Problem is some bundles, and the workers that could hold them.
type Problem struct {
	Shapes []Shape
	// Counts has the number of bundles of each shape.
	Counts []int
	// Among equal kinds, the first is chosen.
	Kinds []Kind
	// Room and Budget limit the number and the total Price of the workers that are not Owned.
	Room   int
	Budget float64
}

// Shape is what one bundle needs.
type Shape []Need

// Need is an amount of the resource at one position of a vector.
type Need struct {
	Index  int
	Amount float64
}

// Kind is a type of worker.
type Kind struct {
	// Hosts has the resources of each of a worker's hosts.
	Hosts [][]float64
	// Cost is what is minimised, and is above 0. Price only counts against the budget.
	Cost, Price float64
	Max         int
	// Owned says that these workers exist already, so that they are used before any other.
	Owned bool
	// Uses has an entry for each shape.
	Uses []Use
}

// Use says whether a kind may hold a shape.
type Use uint8

// The uses.
const (
	Never  Use = iota
	Filler     // only in room that is left beside bundles of a Reason
	Reason     // a worker may be added for it
)

// Load is a number of workers of one kind that hold the same bundles.
type Load struct {
	Kind, Workers int
	Items         []Item
}

// Item is a number of bundles of one shape on one host.
type Item struct {
	Host, Shape, Count int
}

// Fits returns how many bundles, up to limit, a vector of free resources has room for.
func (s Shape) Fits(free []float64, limit int) int {
	for _, need := range s {
		if free[need.Index] < need.Amount*(1-tolerance) {
			return 0
		}
		limit = min(limit, int(min(free[need.Index]/need.Amount+tolerance, math.MaxInt32)))
	}
	return limit
}

// Take subtracts a number of bundles from a vector of free resources.
func (s Shape) Take(free []float64, bundles int) {
	for _, need := range s {
		free[need.Index] -= need.Amount * float64(bundles)
	}
}

// Value returns the least cost of one bundle of a shape, on a worker that holds as many of them as it can. It is 0 if
// no kind holds it.
func (p *Problem) Value(shape int) float64 {
	least := 0.0
	for _, kind := range p.Kinds {
		held := 0
		for _, host := range kind.Hosts {
			held += p.Shapes[shape].Fits(host, math.MaxInt32)
		}
		if held > 0 && kind.Uses[shape] != Never && (least == 0 || kind.Cost/float64(held) < least) {
			least = kind.Cost / float64(held)
		}
	}
	return least
}

// Subtract takes a load's bundles off some counts.
func (l Load) Subtract(counts []int) {
	for _, item := range l.Items {
		counts[item.Shape] -= item.Count * l.Workers
	}
}

// repeats returns how many workers, up to limit, some counts have bundles for, if each holds the same items.
func repeats(items []Item, counts []int, limit int) int {
	for i, item := range items {
		total := item.Count
		for _, other := range items[:i] {
			if other.Shape == item.Shape {
				total += other.Count
			}
		}
		limit = min(limit, counts[item.Shape]/total)
	}
	return limit
}

func isLess(a, b float64) bool { return a < b*(1-tolerance) }

func isAboutEqual(a, b float64) bool { return !isLess(a, b) && !isLess(b, a) }
