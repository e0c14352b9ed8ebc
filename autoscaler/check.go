package autoscaler

import (
	"context"

	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// Check checks the text of the cluster's file offline, and returns its warnings. Mistakes come as [config.Problems].
func (c *Cluster) Check(ctx context.Context) ([]config.Problem, error) {
	if err := c.needFile(); err != nil {
		return nil, err
	}
	cluster, err := c.loader.FromText(ctx, c.file)
	if err != nil {
		return nil, err
	}
	return cluster.Warnings, nil
}

// Validate is Check, and also checks that the file's mounts can be read and that all of it can be stored.
func (c *Cluster) Validate(ctx context.Context) ([]config.Problem, error) {
	cluster, err := c.loadFile(ctx)
	if err != nil {
		return nil, err
	}
	_, err = cluster.BootstrapSpec("")
	return cluster.Warnings, err
}

// RenderOptions adjusts [Cluster.Render].
type RenderOptions struct {
	// AutoscalerImage, if set, includes the objects that [UpOptions.Detach] adds.
	AutoscalerImage string
}

// Render returns the objects that Up would make, with one sample node per type. It works offline.
func (c *Cluster) Render(ctx context.Context, options RenderOptions) ([]byte, error) {
	whole, err := c.bootstrapSpec(ctx, options.AutoscalerImage)
	if err != nil {
		return nil, err
	}
	return c.provider.Render(ctx, whole)
}

// Diagnose checks the connection, and the rights that the cluster's file needs.
func (c *Cluster) Diagnose(ctx context.Context) (provider.Diagnosis, error) {
	if c.file == nil {
		return c.provider.Diagnose(ctx, provider.Spec{})
	}
	whole, err := c.bootstrapSpec(ctx, c.file.AutoscalerImage)
	if err != nil {
		return provider.Diagnosis{}, err
	}
	return c.provider.Diagnose(ctx, whole)
}

func (c *Cluster) needFile() error {
	if c.file == nil {
		return provider.Errorf(provider.ErrInvalid, "this needs a cluster file, and there is no file %q", c.name)
	}
	return nil
}

func (c *Cluster) loadFile(ctx context.Context) (*spec.Cluster, error) {
	if err := c.needFile(); err != nil {
		return nil, err
	}
	return c.loader.FromFile(ctx, c.file)
}

func (c *Cluster) bootstrapSpec(ctx context.Context, autoscalerImage string) (provider.Spec, error) {
	cluster, err := c.loadFile(ctx)
	if err != nil {
		return provider.Spec{}, err
	}
	return cluster.BootstrapSpec(autoscalerImage)
}
