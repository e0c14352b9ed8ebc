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
	"github.com/podscale/podscale/autoscaler/internal/parts"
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

// New returns a handle on the cluster that p is bound to.
func New(p provider.Provider, options Options) *Cluster {
	name := options.Name
	if options.File != nil {
		name = options.File.Name
	}
	loader, ownClock := parts.For(p, name)
	return &Cluster{
		provider: p,
		name:     name,
		file:     options.File,
		log:      cmp.Or(options.Log, logrus.StandardLogger()),
		loader:   loader,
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
