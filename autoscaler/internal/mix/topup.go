package mix

import "slices"

// TopUp puts bundles into the room that some loads have left, by first fit, and takes them off counts. It returns the
// new loads, without those that hold nothing.
func (p *Problem) TopUp(loads []Load, counts []int) []Load {
	var result []Load
	for _, load := range loads {
		for load.Workers > 0 {
			more := p.firstFit(load, counts)
			added := Load{Kind: load.Kind, Workers: repeats(more, counts, load.Workers), Items: more}
			added.Subtract(counts)
			load.Workers -= added.Workers
			added.Items = slices.Concat(load.Items, more)
			if len(added.Items) > 0 {
				result = append(result, added)
			}
		}
	}
	return result
}

// firstFit returns the further bundles that one worker of a load has room for.
func (p *Problem) firstFit(load Load, counts []int) (more []Item) {
	kind := &p.Kinds[load.Kind]
	var free []float64
	for host, resources := range kind.Hosts {
		free = append(free[:0], resources...)
		for _, item := range load.Items {
			if item.Host == host {
				p.Shapes[item.Shape].Take(free, item.Count)
			}
		}
		for shape, count := range counts {
			if count == 0 || kind.Uses[shape] == Never {
				continue
			}
			if n := p.Shapes[shape].Fits(free, count); n > 0 {
				p.Shapes[shape].Take(free, n)
				counts[shape] -= n
				more = append(more, Item{host, shape, n})
			}
		}
	}
	Load{Workers: -1, Items: more}.Subtract(counts)
	return more
}
