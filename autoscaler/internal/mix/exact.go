package mix

// fewWays is the most ways to fill a host that are all tried. The greedy rule is worst for hosts that hold few bundles.
const fewWays = 48

// fillExactly is [solver.fillHost] for a host that can be filled in only a few ways, and reports whether it is one.
func (s *solver) fillExactly(items []Item, host int, shapes, counts []int, values []float64) (_ []Item, done bool) {
	if len(shapes) < 2 {
		return items, false
	}
	ways := 1
	for _, shape := range shapes[:len(shapes)-1] { // The last shape takes whatever room is left.
		ways *= 1 + s.Shapes[shape].Fits(s.free, min(counts[shape], fewWays))
		if ways > fewWays {
			return items, false
		}
	}
	s.work += ways + len(shapes)
	current, best := make([]int, len(shapes)), make([]int, len(shapes))
	bestValue := 0.0
	var try func(i int, value float64)
	try = func(i int, value float64) {
		if i == len(shapes) {
			if isLess(bestValue, value) {
				bestValue = value
				copy(best, current)
			}
			return
		}
		shape := s.Shapes[shapes[i]]
		for n := shape.Fits(s.free, counts[shapes[i]]); n >= 0; n-- {
			current[i] = n
			shape.Take(s.free, n)
			try(i+1, value+values[shapes[i]]*float64(n))
			shape.Take(s.free, -n)
			if i == len(shapes)-1 {
				break
			}
		}
	}
	try(0, 0)
	for i, n := range best {
		if n > 0 {
			s.Shapes[shapes[i]].Take(s.free, n)
			counts[shapes[i]] -= n
			items = addItem(items, Item{host, shapes[i], n})
		}
	}
	return items, true
}
