package autoscaler

import (
	"context"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// CreateNodes makes workers of a type outside the autoscaler's control: they count as supply, but it never
// removes or replaces them. The type comes from the cluster's file if there is one, so that rights on nodes
// alone are enough. It returns the nodes that were made, also beside an error.
func (c *Cluster) CreateNodes(ctx context.Context, nodeType string, workers int, tags map[string]string) ([]provider.Node, error) {
	d, err := c.defineFileOrRecord(ctx)
	if err != nil {
		return nil, err
	}
	t := d.nodeType(nodeType)
	if t == nil {
		return nil, noSuchType(d.Cluster, nodeType)
	}
	if err := provider.CheckUserTags(tags); err != nil {
		return nil, err
	}
	existing, err := c.provider.List(ctx, provider.Filter{})
	if err != nil {
		return nil, err
	}
	if workers < 0 || workers > (provider.MaxNodes-len(existing))/t.Hosts {
		return nil, provider.Errorf(provider.ErrInvalid, "cannot add %d workers to %d nodes: the limit is %d nodes in a cluster", workers, len(existing), provider.MaxNodes)
	}
	var pace pacer
	for _, node := range existing {
		pace.notice(node, time.Now())
	}
	var made []provider.Node
	for left := workers; left > 0; {
		now := left
		if d.LaunchRate != nil {
			budget, next := pace.budget(*d.LaunchRate, time.Now())
			if now = min(left, budget/t.Hosts); now == 0 {
				if !pause.For(ctx, time.Until(next)) {
					return made, ctx.Err()
				}
				continue
			}
		}
		nodes, err := createSurely(ctx, c.provider, d.createRequest(t, now*t.Hosts, tags))
		if made, left = append(made, nodes...), left-now; err != nil {
			return made, err
		}
		pace.spend(len(nodes), time.Now())
	}
	return made, nil
}

func (c *Cluster) defineFileOrRecord(ctx context.Context) (*definition, error) {
	if c.file != nil && len(c.file.FileMounts) == 0 { // mounts exist only as `up` stored them
		return c.defineFileWithObject(ctx)
	}
	r, err := record.Read(ctx, c.provider)
	if err != nil {
		return nil, err
	}
	return c.defineRecord(ctx, r)
}
