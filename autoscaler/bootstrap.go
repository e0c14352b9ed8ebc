package autoscaler

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
)

// bootstrap is the first half of Up: it makes the cluster's objects, and stores its file in the record.
func (c *Cluster) bootstrap(ctx context.Context, options UpOptions) (record.Record, []provider.Change, error) {
	cluster, err := c.loadForUp(ctx, options)
	if err != nil {
		return record.Record{}, nil, err
	}
	for {
		attempt := &upAttempt{Cluster: c, options: options, change: rand.Text()}
		r, err := attempt.run(ctx, cluster)
		if err != nil && attempt.wasOvertaken(ctx) {
			if !attempt.hasWritten() {
				continue // It has only waited for the other, so it can still come after it.
			}
			err = provider.Errorf(provider.ErrConflict,
				"another `up` or `down` has changed cluster %s while this one ran, and has the last word", c.name)
		}
		changes := attempt.reportedChanges()
		if options.Changes != nil && attempt.bootstrapped {
			options.Changes(changes)
		}
		return r, changes, err
	}
}

// loadForUp loads the cluster's file, logs its warnings, and refuses a file too large to store or a missing image.
func (c *Cluster) loadForUp(ctx context.Context, options UpOptions) (*spec.Cluster, error) {
	if err := c.needFile(); err != nil {
		return nil, err
	}
	cluster, err := c.loader.FromFileOnline(ctx, c.file)
	if err != nil {
		return nil, err
	}
	for _, warning := range cluster.Warnings {
		c.log.Warn(warning)
	}
	image := cmp.Or(options.AutoscalerImage, cluster.File.AutoscalerImage)
	if options.Detach && image == "" {
		return nil, provider.Errorf(provider.ErrInvalid,
			"a detached autoscaler needs an image: build and push one with `make image IMAGE=REGISTRY/podscale:TAG`, "+
				"then name it with --autoscaler-image or the file's autoscaler_image")
	}
	_, err = cluster.BootstrapSpec(image)
	return cluster, err
}
