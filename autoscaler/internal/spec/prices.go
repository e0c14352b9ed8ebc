package spec

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/price"
	"github.com/podscale/podscale/provider"
)

// tagPrice holds the price that a node's type had at its launch.
const tagPrice = provider.ReservedPrefix + "price"

// priceOf returns the price of one node of a type, or nil if it is not known. The file's prices go by the pod's size,
// since a head that offers no CPUs still takes some. They give no price to a type with an accelerator that they leave
// out, because it would look cheap.
func priceOf(file *config.Cluster, t config.NodeType, shape provider.Shape) *float64 {
	if t.Price != nil || file.Prices == nil {
		return t.Price
	}
	amount := func(name string) float64 { return cmp.Or(shape.Resources[name], t.Resources[name]) }
	for _, name := range plan.Accelerators {
		if amount(name) > 0 && (name != "GPU" || file.Prices.GPU == nil) {
			return nil
		}
	}
	var sum float64
	var hasSize bool
	for _, part := range []struct {
		price  *float64
		amount float64
	}{
		{file.Prices.CPU, amount("CPU")},
		{file.Prices.MemoryGiB, amount("memory") / (1 << 30)},
		{file.Prices.GPU, amount("GPU")},
	} {
		if part.price != nil && part.amount > 0 {
			sum += *part.price * part.amount
			hasSize = true
		}
	}
	if !hasSize {
		return nil
	}
	return &sum
}

// HasPrices reports whether any node type has a price.
func (c *Cluster) HasPrices() bool {
	return slices.ContainsFunc(c.Types, func(t *NodeType) bool { return t.HourlyPrice != nil })
}

// checkPrices reports the types that the estimates leave out, and refuses a cap that could not be kept.
func (c *Cluster) checkPrices() (problems []config.Problem) {
	file := c.File
	if !c.HasPrices() && file.Prices == nil && file.MaxPricePerHour == nil {
		return nil
	}
	advice := "give it a price"
	if file.Prices != nil {
		advice += ", since prices does not cover its size or its accelerators"
	}
	for _, t := range c.Types {
		if t.HourlyPrice != nil {
			continue
		}
		path := []string{"available_node_types", t.Name}
		if file.MaxPricePerHour != nil && t.MaxWorkers > 0 {
			problems = append(problems, file.Problem(path, "max_price_per_hour cannot limit this type; %s", advice))
			continue
		}
		warning := file.Problem(path, "the cluster's price leaves this type out; %s", advice)
		warning.Warning = true
		problems = append(problems, warning)
	}
	return append(problems, c.checkLeastPrice()...)
}

func (c *Cluster) checkLeastPrice() config.Problems {
	if excess := c.describeExcess(nil); excess != "" {
		return config.Problems{c.File.Problem([]string{"max_price_per_hour"}, "%s", excess)}
	}
	return nil
}

// Surcharge returns what a node costs above the present price of its type. A node that was made from an earlier
// template may be larger than its type is now, or its type may be gone, so it keeps the price that it was launched at.
func (c *Cluster) Surcharge(node provider.Node) float64 {
	if node.Tags[tagPrice] == "" {
		return 0
	}
	launchedAt, err := strconv.ParseFloat(node.Tags[tagPrice], 64)
	switch t := c.Type(node.Type()); {
	case err != nil, !(launchedAt > 0 && launchedAt < math.MaxInt64):
		return 0
	case t == nil || t.HourlyPrice == nil:
		return launchedAt
	case t.Revision != node.Tags[TagRevision]:
		return max(launchedAt-*t.HourlyPrice, 0)
	}
	return 0
}

// CheckPriceOfSizes refuses a change of the pins that raises the least price of the cluster to above its cap.
func (c *Cluster) CheckPriceOfSizes(before, after map[string]record.Pin) error {
	rises := leastPrice(c.uncappedTypes(after)) > leastPrice(c.uncappedTypes(before))
	if excess := c.describeExcess(after); excess != "" && rises {
		return provider.Errorf(provider.ErrInvalid, "%s; raise that in the file and run `podscale up` again", excess)
	}
	return nil
}

// describeExcess is empty unless the cluster's least price is above its cap.
func (c *Cluster) describeExcess(pins map[string]record.Pin) string {
	const tolerance = 1e-9
	limit, least := c.File.MaxPricePerHour, leastPrice(c.uncappedTypes(pins))
	if limit == nil || *limit <= 0 || least <= *limit*(1+tolerance) {
		return ""
	}
	return fmt.Sprintf("the nodes that must always run would cost %s an hour, above the max_price_per_hour of %s",
		price.Format(least), price.Format(*limit))
}

// leastPrice returns the price of the head and of each type's minimum.
func leastPrice(types []plan.Type) (sum float64) {
	for _, t := range types {
		workers := t.Min
		if t.Head {
			workers = 1
		}
		sum += t.WorkerPrice() * float64(workers)
	}
	return sum
}
