// Package autoscaler brings a cluster up and down, takes scale calls, and runs the controller that sizes it.
//
// It works through any [provider.Provider]. To open a cluster by its file or name, with the provider's
// plugin loaded, use the module's root package.
package autoscaler

import (
	"cmp"
	"context"
	"errors"

	"github.com/sirupsen/logrus"
	"k8s.io/utils/clock"

	"github.com/podscale/podscale/autoscaler/internal/evidence"
	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/framework/dask"
	"github.com/podscale/podscale/autoscaler/internal/framework/ray"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// Options describes a cluster to [New].
type Options struct {
	// File is the cluster's file. Only Up, Check, Validate and Render need one.
	// The other calls work from the record, which is the copy of the file that Up stores.
	File *config.Cluster
	// Name names the cluster if there is no File.
	Name string
	// Log receives progress and decisions. If nil, logrus' standard logger does.
	Log *logrus.Logger
}

// Cluster is a handle on one cluster. Its calls are safe for concurrent use.
type Cluster struct {
	provider provider.Provider
	name     string
	file     *config.Cluster
	log      *logrus.Logger
	loader   spec.Loader
	evidence *evidence.Archive
	clock    clock.WithDelayedExecution
	// passFinished lets tests wait for the controller.
	passFinished func(*pass.Pass)
}

// simulated is the provider of internal/simulation, which also stands in for the clock and for Ray.
type simulated interface {
	Simulation() (clock.WithDelayedExecution, framework.Framework)
}

// New returns a handle on the cluster that p is bound to.
func New(p provider.Provider, options Options) *Cluster {
	name := options.Name
	if options.File != nil {
		name = options.File.Name
	}
	frameworks := map[config.Framework]framework.Framework{config.Ray: ray.Framework{}, config.Dask: dask.Framework{}}
	var ownClock clock.WithDelayedExecution = clock.RealClock{}
	if model, ok := p.(simulated); ok {
		ownClock, frameworks[config.Ray] = model.Simulation()
	}
	return &Cluster{
		provider: p,
		name:     name,
		file:     options.File,
		log:      cmp.Or(options.Log, logrus.StandardLogger()),
		loader:   spec.Loader{Name: name, Provider: p, Frameworks: frameworks},
		evidence: evidence.NewArchive(p),
		clock:    ownClock,
	}
}

// Name is the cluster's name.
func (c *Cluster) Name() string { return c.name }

// Provider gives access to the provider's own calls.
func (c *Cluster) Provider() provider.Provider { return c.provider }

// Close closes the provider. The cluster keeps running.
func (c *Cluster) Close() error { return c.provider.Close() }

// File is the cluster's file, or nil if it was opened by name.
func (c *Cluster) File() *config.Cluster { return c.file }

// Head returns the cluster's head, or [provider.ErrNotFound].
func (c *Cluster) Head(ctx context.Context) (provider.Node, error) {
	heads := provider.Filter{Tags: map[string]string{provider.TagRole: string(provider.Head)}}
	nodes, err := c.provider.List(ctx, heads)
	if err != nil {
		return provider.Node{}, err
	}
	if head := tracker.CurrentHead(nodes); head != nil {
		return *head, nil
	}
	if _, err := record.Read(ctx, c.provider); errors.Is(err, provider.ErrNotFound) {
		return provider.Node{}, c.withEnding(ctx, err)
	}
	return provider.Node{}, provider.Errorf(provider.ErrNotFound, "cluster %s has no head", c.name)
}
