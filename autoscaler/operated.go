package autoscaler

import (
	"context"
	"errors"
	"fmt"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// operated reports whether an operator makes the nodes, from a custom object.
func (d *definition) operated() bool { return d.object.Name != "" }

func (c *Cluster) defineFileWithObject(ctx context.Context) (*definition, error) {
	d, err := c.defineFile(ctx)
	if err != nil {
		return nil, err
	}
	return c.withObjectsTypes(ctx, d)
}

// withObjectsTypes completes a definition from its object: all node types if it has none, and else their minimums.
func (c *Cluster) withObjectsTypes(ctx context.Context, d *definition) (*definition, error) {
	if !d.operated() {
		return d, nil
	}
	object, err := c.provider.GetObject(ctx, d.object)
	switch {
	case errors.Is(err, provider.ErrNotFound) && len(d.types) > 0: // it is yet to be made
		return d, nil
	case err != nil:
		return nil, fmt.Errorf("reading the node types of provider.object: %w", err)
	}
	file, err := d.WithTypesOf(object.Body)
	if len(d.types) > 0 && file != nil {
		return d.withMinimums(file), nil
	} else if err != nil {
		return nil, err
	}
	typed, err := c.define(ctx, file, d.files)
	if err != nil {
		return nil, err
	}
	typed.packed, typed.warnings = d.packed, d.warnings
	return typed.withMinimums(file), nil
}

func (d *definition) withMinimums(ofObject *config.Cluster) *definition {
	for _, group := range ofObject.NodeTypes {
		if t := d.nodeType(group.Name); t != nil {
			t.least = group.MinWorkers
		}
	}
	return d
}
