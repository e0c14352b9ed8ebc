package config

import "github.com/podscale/podscale/internal/form"

const (
	pricesKey   = "prices"
	maxPriceKey = "max_price_per_hour"
	// highestPrice is enough for any currency, and keeps every sum of prices finite.
	highestPrice = 1e12
)

// Prices are those of one CPU, one GiB of memory and one GPU for an hour. Each is nil if the file leaves it out.
type Prices struct {
	CPU, MemoryGiB, GPU *float64
}

func (r *reader) readPrices(f form.File) {
	r.MaxPricePerHour = f.MaxPrice
	r.checkPrice([]string{maxPriceKey}, f.MaxPrice)
	if f.MaxPrice != nil && *f.MaxPrice == 0 {
		r.fail([]string{maxPriceKey}, "must be above 0; leave the key out for no limit")
	}
	if f.Prices == nil {
		return
	}
	r.Prices = (*Prices)(f.Prices)
	if *r.Prices == (Prices{}) {
		r.fail([]string{pricesKey}, "needs at least one of cpu, memory_gib and gpu")
	}
	r.checkPrice([]string{pricesKey, "cpu"}, f.Prices.CPU)
	r.checkPrice([]string{pricesKey, "memory_gib"}, f.Prices.MemoryGiB)
	r.checkPrice([]string{pricesKey, "gpu"}, f.Prices.GPU)
}

func (r *reader) checkPrice(path []string, price *float64) {
	r.checkAtLeast(path, valueOr(price, 0), 0)
	if valueOr(price, 0) > highestPrice {
		r.fail(path, "is past the limit of %v", highestPrice)
	}
}

// readCostKeys sets a type's price and its spare workers.
func (r *reader) readCostKeys(t *NodeType, given form.NodeType) {
	t.Price = given.Price
	t.SpareWorkers = given.SpareWorkers
	r.checkPrice(typePath(t.Name, "price"), t.Price)
	path := typePath(t.Name, "spare_workers")
	r.checkAtLeast(path, float64(t.SpareWorkers), 0)
	switch {
	case t.SpareWorkers <= 0:
	case t.Name == r.HeadType:
		r.fail(path, "is for workers, and this is the head's type")
	case t.SpareWorkers > t.MaxWorkers:
		r.fail(path, "%d is above this type's max_workers of %d", t.SpareWorkers, t.MaxWorkers)
	}
}
