package autoscaler

import (
	"context"
	"errors"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/provider"
)

// DiffOptions adjusts [Cluster.Diff].
type DiffOptions struct {
	// RestartHead is as in [UpOptions].
	RestartHead bool
}

// Diff is what [Cluster.Up] would change.
type Diff struct {
	// Differs says whether Up would change anything. Nodes alone may be listed without it, since the outdated nodes of
	// an earlier Up stay for a while.
	Differs bool `json:"differs"`
	// File is a unified diff from the stored file to the new one.
	File string `json:"file,omitempty"`
	// Mounts has the mounted files that would be created, changed or deleted.
	Mounts []MountChange `json:"mounts,omitempty"`
	// Objects has the objects that would be created, changed or deleted.
	Objects []provider.Change `json:"objects,omitempty"`
	// Nodes has the nodes that do not match the new file, the head first.
	Nodes []NodeChange `json:"nodes,omitempty"`
}

// MountChange is what would happen to one mounted file.
type MountChange struct {
	// Path is the path on each node.
	Path   string          `json:"path"`
	Action provider.Action `json:"action"`
}

// Diff returns what Up with [UpOptions.Autoscale] would change, which leaves a detached autoscaler in place.
// It writes nothing, and the cluster need not be up. It fails wherever a dry run of Up would.
func (c *Cluster) Diff(ctx context.Context, options DiffOptions) (Diff, error) {
	if err := c.needFile(); err != nil {
		return Diff{}, err
	}
	cluster, err := c.loader.FromFileOnline(ctx, c.file)
	if err != nil {
		return Diff{}, err
	}
	before, err := record.Read(ctx, c.provider)
	if err != nil && !errors.Is(err, provider.ErrNotFound) {
		return Diff{}, err
	}
	cluster, err = c.loader.KeepStoredArchive(ctx, c.file, cluster, before.Files)
	if err != nil {
		return Diff{}, err
	}
	// A cluster that comes from a source is compared with what its own autoscaler would make of the file.
	request := upRequest{source: before.Notes.Source}
	request.UpOptions = UpOptions{DryRun: true, Autoscale: request.source == "", RestartHead: options.RestartHead}
	before, changes, err := c.bootstrapLoaded(ctx, cluster, request)
	if err != nil {
		return Diff{}, err
	}

	diff := Diff{
		File: udiff.Unified("cluster "+c.name, c.file.Path, before.File, string(c.file.Text)),
		Objects: slices.DeleteFunc(changes, func(change provider.Change) bool {
			return change.Action == provider.Unchanged || change.Action == provider.Foreign
		}),
	}
	mounts, err := c.loader.ChangedMounts(ctx, before, cluster)
	if err != nil {
		return Diff{}, err
	}
	for _, mount := range mounts {
		diff.Mounts = append(diff.Mounts, MountChange(mount))
	}
	diff.Differs = diff.File != "" || len(diff.Mounts) > 0 || len(diff.Objects) > 0
	if before.Generation == 0 {
		return diff, nil
	}

	nodes, err := c.provider.List(before.Fenced(ctx), provider.Filter{})
	if err != nil {
		return Diff{}, err
	}
	var restartsHead bool
	diff.Nodes, restartsHead = nodeChanges(cluster, nodes, options.RestartHead)
	diff.Differs = diff.Differs || restartsHead
	return diff, nil
}
