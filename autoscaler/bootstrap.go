package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"maps"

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
	before, err := c.recordBeforeUp(ctx, cluster, options)
	if err != nil {
		return record.Record{}, nil, err
	}
	cluster, err = c.loader.KeepStoredArchive(ctx, c.file, cluster, before.Files)
	if err != nil {
		return record.Record{}, nil, err
	}
	image := autoscalerImage(cluster, before, options)
	leaderStays := before.AutoscalerImage == "" || image == before.AutoscalerImage
	if before.File != "" && leaderStays {
		if err := c.checkLeaderProtects(ctx); err != nil {
			return record.Record{}, nil, err
		}
	}
	if before.File != "" && !options.RestartHead {
		if err := c.checkHeadIsProtected(ctx, cluster, options.DryRun); err != nil {
			return record.Record{}, nil, err
		}
	}
	whole, err := cluster.BootstrapSpec(image)
	if err != nil {
		return record.Record{}, nil, err
	}
	changes, err := c.provider.Bootstrap(ctx, whole, provider.BootstrapOptions{DryRun: options.DryRun})
	// The first change is the record's. The provider leaves an existing record alone, and storeFile changes it.
	edited := before.File != string(cluster.File.Text) || before.Files != cluster.Files
	if edited && len(changes) > 0 && changes[0].Action == provider.Unchanged {
		changes[0].Action = provider.Changed
	}
	if options.Changes != nil {
		options.Changes(changes)
	}
	if err != nil || options.DryRun {
		return before, changes, err
	}
	after, err := c.storeFile(ctx, cluster, image, options.RestartHead)
	if err == nil && before.Files != (provider.Files{}) && before.Files != after.Files {
		// The provider keeps the old file mounts while the record names them, so only now can it remove them.
		_, err = c.provider.Bootstrap(ctx, whole, provider.BootstrapOptions{})
	}
	return after, changes, err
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

// recordBeforeUp returns the present record, if there is one, and refuses a change that cannot be made to it.
func (c *Cluster) recordBeforeUp(ctx context.Context, cluster *spec.Cluster, options UpOptions) (record.Record, error) {
	r, err := record.Read(ctx, c.provider)
	switch {
	case errors.Is(err, provider.ErrNotFound):
		return r, nil
	case err != nil:
		return r, err
	case r.Closing:
		return r, provider.Errorf(provider.ErrConflict,
			"cluster %s is being taken down; finish that with `podscale down`, then try again", c.name)
	}
	old, _ := c.loader.ParseRecord(r) // Up must be able to replace a stored file that no longer parses.
	if old != nil && old.Framework != cluster.File.Framework && !options.RestartHead {
		return r, provider.Errorf(provider.ErrInvalid,
			"cluster %s runs %s, and the file says %s; pass --restart-head to end what runs on it",
			c.name, old.Framework, cluster.File.Framework)
	}
	return r, nil
}

// autoscalerImage returns the image of the autoscaler that is to run inside the cluster, or "" for none.
func autoscalerImage(cluster *spec.Cluster, before record.Record, options UpOptions) string {
	switch {
	case options.Autoscale && before.AutoscalerImage != "": // A plain `up` leaves a detached autoscaler in place.
		return cmp.Or(options.AutoscalerImage, before.AutoscalerImage)
	case options.Detach:
		return cmp.Or(options.AutoscalerImage, cluster.File.AutoscalerImage)
	}
	return ""
}

// storeFile writes the file into the record, and drops the pins of types that are no longer worker types.
func (c *Cluster) storeFile(
	ctx context.Context, cluster *spec.Cluster, image string, restartHead bool,
) (record.Record, error) {
	var outdatedHead string
	if restartHead {
		var err error
		outdatedHead, err = c.headToReplace(ctx, cluster)
		if err != nil {
			return record.Record{}, err
		}
	}
	return record.Update(ctx, c.provider, func(r *record.Record) error {
		r.File = string(cluster.File.Text)
		r.Files = cluster.Files
		r.AutoscalerImage = image
		r.ReplaceHead = cmp.Or(outdatedHead, r.ReplaceHead)
		maps.DeleteFunc(r.Pins, func(name string, _ record.Pin) bool {
			return cluster.Type(name) == nil || name == cluster.File.HeadType
		})
		return nil
	})
}

// headToReplace returns the id of the head if its template has changed, and else "".
func (c *Cluster) headToReplace(ctx context.Context, cluster *spec.Cluster) (string, error) {
	if err := cluster.Mode.CheckRestartHead(); err != nil {
		c.log.Warn(err)
		return "", nil
	}
	head, err := c.Head(ctx)
	switch {
	case errors.Is(err, provider.ErrNotFound):
		return "", nil
	case err != nil || !cluster.HeadChanged(head):
		return "", err
	}
	return head.ID, nil
}
