package providertest

import (
	"context"

	"github.com/podscale/podscale/provider"
)

// LastOutput returns no lines, since these nodes run no process.
func (c *memoryCluster) LastOutput(ctx context.Context, id string, _ int) (provider.Output, error) {
	_, err := c.Get(ctx, id)
	return provider.Output{}, err
}

func (c *memoryCluster) ReadEvidence(context.Context) (evidence []byte, _ error) {
	_ = c.withStore(func(s *memoryStore) { evidence = s.evidence })
	return evidence, nil
}

func (c *memoryCluster) WriteEvidence(_ context.Context, evidence []byte) error {
	return c.withStore(func(s *memoryStore) { s.evidence = evidence })
}
