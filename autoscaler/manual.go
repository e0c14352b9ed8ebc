package autoscaler

import (
	"context"
	"errors"

	"github.com/podscale/podscale/autoscaler/internal/actuate"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// CreateNodes makes workers of a type outside the autoscaler's control: they count as supply, but it never
// removes or replaces them. The type comes from the cluster's file if there is one, so that rights on nodes
// alone are enough. It returns the nodes that were made, even when it returns an error.
func (c *Cluster) CreateNodes(
	ctx context.Context, nodeType string, workers int, tags map[string]string,
) ([]provider.Node, error) {
	// Everything is for the cluster as it is now. With a file, nodes need no record, nor the right to read it.
	r, err := record.Read(ctx, c.provider)
	switch {
	case r.Closing:
		return nil, record.ErrTakenDown
	case errors.Is(err, provider.ErrUnavailable), err != nil && !c.hasOwnTypes():
		return nil, err
	}
	cluster, err := c.loadFileOrRecord(ctx, r)
	if err != nil {
		return nil, err
	}
	t := cluster.Type(nodeType)
	if t == nil {
		return nil, spec.NoSuchType(cluster.File, nodeType)
	}
	if err := provider.CheckUserTags(tags); err != nil {
		return nil, err
	}
	existing, err := c.provider.List(ctx, provider.Filter{})
	if err != nil {
		return nil, err
	}
	if workers < 0 || workers > (provider.MaxNodes-len(existing))/t.Hosts {
		return nil, provider.Errorf(provider.ErrInvalid,
			"cannot add %d workers to %d nodes: the limit is %d nodes in a cluster",
			workers, len(existing), provider.MaxNodes)
	}
	launch := actuate.ManualLaunch{Spec: cluster, Type: t, Workers: workers, Tags: tags, Existing: existing}
	if r.Incarnation == "" {
		return launch.Create(ctx, c.provider, c.clock)
	}
	return c.createUnlessTakenDown(ctx, r, launch)
}

// createUnlessTakenDown makes nodes for the cluster of a record. A Down may miss those that it makes after the record
// has been marked as closing, so it looks at the record again afterwards, and then removes them itself.
func (c *Cluster) createUnlessTakenDown(
	ctx context.Context, r record.Record, launch actuate.ManualLaunch,
) ([]provider.Node, error) {
	nodes, createErr := launch.Create(r.Fenced(ctx), c.provider, c.clock)
	now, err := record.Read(r.Fenced(ctx), c.provider)
	// If the record cannot be read, the nodes stay. It owns them, so they cannot outlast it for long.
	if !now.Closing && !errors.Is(err, provider.ErrNotFound) {
		return nodes, createErr
	}
	var ids []string
	for _, node := range nodes {
		ids = append(ids, node.ID)
	}
	return nil, errors.Join(record.ErrTakenDown, c.provider.Terminate(ctx, ids...))
}

// hasOwnTypes reports whether nodes can be made from the handle's file. They can mount only the archive that Up stored.
func (c *Cluster) hasOwnTypes() bool { return c.file != nil && len(c.file.FileMounts) == 0 }

func (c *Cluster) loadFileOrRecord(ctx context.Context, r record.Record) (*spec.Cluster, error) {
	if c.hasOwnTypes() {
		return c.loader.FromFileOnline(ctx, c.file)
	}
	return c.loader.FromRecord(ctx, r)
}
