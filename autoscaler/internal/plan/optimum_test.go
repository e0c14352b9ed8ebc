package plan

import (
	"fmt"
	"slices"
	"testing"

	"github.com/podscale/podscale/test/costcases"
)

func TestPlansCostLittleMoreThanTheOptimumAndStand(t *testing.T) {
	for _, catalogue := range costcases.Catalogues {
		var excess costcases.Excess
		for i, c := range costcases.Load(t, catalogue) {
			in := Input{MaxWorkers: 1000, LaunchBudget: 1000, Demand: noDemand, Now: noon}
			for j, entry := range c.Types {
				nodeType := newType(fmt.Sprint(j), entry.Resources(), costs(entry[3]), between(0, 1000))
				in.Types = append(in.Types, nodeType)
			}
			for _, entry := range c.Demand {
				request := Request{Resources: entry.Resources(), Count: int(entry[3])}
				in.Demand.Waiting = append(in.Demand.Waiting, request)
			}
			p := Make(in)
			after := launched(in, p)
			if again := summary(Make(after)); again != "" || len(p.Reasons) > 0 {
				t.Errorf("%s %d: after %q (%v) it wants %q", catalogue, i, summary(p), p.Reasons, again)
			}
			excess.Add(c, priceOf(after))
		}
		t.Log(catalogue, excess)
		// A price below the optimum would mean that the nodes cannot hold the demand.
		if excess.Mean() >= 1 || slices.Max(excess) >= 10 || slices.Min(excess) < -0.1 {
			t.Errorf("%s: the mean, the 95th percentile and the worst are %v, and the best is %.1f%%",
				catalogue, excess, slices.Min(excess))
		}
	}
}
