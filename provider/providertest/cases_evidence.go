package providertest

import (
	"bytes"

	"github.com/podscale/podscale/provider"
)

func (c *fixture) evidenceKeeper() provider.EvidenceKeeper {
	keeper, ok := c.Provider.(provider.EvidenceKeeper)
	if !ok {
		c.Skip("the provider is no EvidenceKeeper")
	}
	return keeper
}

var evidenceCases = map[string]func(*fixture){
	"EvidenceOutlastsABootstrapAndGoesWithTheCluster": func(c *fixture) {
		keeper := c.evidenceKeeper()
		expect := func(want []byte) {
			c.Helper()
			got, err := keeper.ReadEvidence(c.ctx)
			c.must(err)
			if !bytes.Equal(got, want) {
				c.Errorf("got %d bytes of evidence that differ from the %d expected", len(got), len(want))
			}
		}
		c.bootstrap(provider.BootstrapOptions{})
		expect(nil)
		largest := bytes.Repeat([]byte{0xff}, provider.MaxEvidence)
		for _, evidence := range [][]byte{largest, []byte("second")} {
			c.must(keeper.WriteEvidence(c.ctx, evidence))
			c.bootstrap(provider.BootstrapOptions{})
			expect(evidence)
		}
		_, err := c.Teardown(c.ctx, provider.TeardownOptions{})
		c.must(err)
		expect(nil)
		c.wantError(keeper.WriteEvidence(c.ctx, largest), provider.ErrNotFound, "a write after the teardown")
	},
	"AnUnknownNodeHasNoLastOutput": func(c *fixture) {
		keeper := c.evidenceKeeper()
		c.bootstrap(provider.BootstrapOptions{})
		_, err := keeper.ReadEvidence(c.ctx)
		c.must(err)
		_, err = keeper.LastOutput(c.ctx, "no-such-node", 10)
		c.wantError(err, provider.ErrNotFound, "the last output of an unknown node")
	},
}
