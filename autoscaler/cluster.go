// Package autoscaler brings a cluster up and down, takes scale calls, and runs the loop that sizes it.
//
// It works through any [provider.Provider]. To open a cluster by its file or name, with the provider's
// plugin loaded, use the module's root package.
package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sirupsen/logrus"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/framework/dask"
	"github.com/podscale/podscale/autoscaler/internal/framework/ray"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// Options describes a cluster to [New].
type Options struct {
	// File is the cluster's file. Only Up, Check, Validate and Render need one: the other calls work from the record.
	File *config.Cluster
	// Name names the cluster if there is no File.
	Name string
	// Log receives progress and decisions. If nil, logrus' standard logger does.
	Log *logrus.Logger
}

// Cluster is a handle on one cluster. Its calls are safe for concurrent use.
type Cluster struct {
	provider   provider.Provider
	name       string
	file       *config.Cluster
	log        *logrus.Logger
	frameworks map[config.Framework]framework.Framework
}

// New returns a handle on the cluster that p is bound to.
func New(p provider.Provider, options Options) *Cluster {
	c := &Cluster{
		provider: p, name: options.Name, file: options.File, log: cmp.Or(options.Log, logrus.StandardLogger()),
		frameworks: map[config.Framework]framework.Framework{config.Ray: ray.Framework{}, config.Dask: dask.Framework{}},
	}
	if c.file != nil {
		c.name = c.file.Name
	}
	return c
}

// Name is the cluster's name.
func (c *Cluster) Name() string { return c.name }

// Provider gives access to the provider's own calls.
func (c *Cluster) Provider() provider.Provider { return c.provider }

// Close closes the provider. The cluster keeps running.
func (c *Cluster) Close() error { return c.provider.Close() }

// File is the cluster's file, or nil if it was opened by name.
func (c *Cluster) File() *config.Cluster { return c.file }

// Check checks the text of the cluster's file offline, and returns its warnings. Mistakes come as [config.Problems].
func (c *Cluster) Check(ctx context.Context) ([]config.Problem, error) {
	if err := c.needFile(); err != nil {
		return nil, err
	}
	d, err := c.define(ctx, c.file, provider.Files{})
	if err != nil {
		return nil, err
	}
	return d.warnings, nil
}

// Validate is Check, and also checks that the file's mounts can be read and that all of it can be stored.
func (c *Cluster) Validate(ctx context.Context) ([]config.Problem, error) {
	d, err := c.defineFile(ctx)
	if err != nil {
		return nil, err
	}
	_, err = d.spec("")
	return d.warnings, err
}

// RenderOptions adjusts [Cluster.Render].
type RenderOptions struct {
	// AutoscalerImage includes what [UpOptions.Detach] adds.
	AutoscalerImage string
}

// Render returns the objects that Up would make, with one sample node per type. It works offline.
func (c *Cluster) Render(ctx context.Context, options RenderOptions) ([]byte, error) {
	d, err := c.defineFile(ctx)
	if err != nil {
		return nil, err
	}
	spec, err := d.spec(options.AutoscalerImage)
	if err != nil {
		return nil, err
	}
	return c.provider.Render(ctx, spec)
}

// Diagnose checks the connection, and the rights that the cluster's file needs.
func (c *Cluster) Diagnose(ctx context.Context) (provider.Diagnosis, error) {
	var spec provider.Spec
	if c.file != nil {
		d, err := c.defineFile(ctx)
		if err == nil {
			spec, err = d.spec(c.file.AutoscalerImage)
		}
		if err != nil {
			return provider.Diagnosis{}, err
		}
	}
	return c.provider.Diagnose(ctx, spec)
}

// Head returns the cluster's head, or [provider.ErrNotFound].
func (c *Cluster) Head(ctx context.Context) (provider.Node, error) {
	nodes, err := c.provider.List(ctx, provider.Filter{Tags: map[string]string{provider.TagRole: string(provider.Head)}})
	if err != nil {
		return provider.Node{}, err
	}
	if head := currentHead(nodes); head != nil {
		return *head, nil
	}
	if _, err := record.Read(ctx, c.provider); errors.Is(err, provider.ErrNotFound) {
		return provider.Node{}, err
	}
	return provider.Node{}, provider.Errorf(provider.ErrNotFound, "cluster %s has no head", c.name)
}

// currentHead is the oldest that lives, should there ever be two.
func currentHead(nodes []provider.Node) *provider.Node {
	var heads []*provider.Node
	for i := range nodes {
		if nodes[i].Alive() && nodes[i].Role() == provider.Head {
			heads = append(heads, &nodes[i])
		}
	}
	if len(heads) == 0 {
		return nil
	}
	return slices.MinFunc(heads, func(a, b *provider.Node) int { return a.Created.Compare(b.Created) })
}
