package spec

import (
	"context"
	"errors"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/abandon"
	"github.com/podscale/podscale/provider"
)

// KeepStoredArchive returns a cluster, which was loaded from file, with the archive that is already stored in place
// of its own, if both hold the same files. Otherwise it returns the cluster as it is.
//
// Revisions include the digest of the compressed archive, and gzip's output differs between versions of Go.
// Without this, `up` from another build of podscale would replace every node.
func (l Loader) KeepStoredArchive(
	ctx context.Context, file *config.Cluster, cluster *Cluster, stored provider.Files,
) (*Cluster, error) {
	reader, canRead := l.Provider.(provider.ArchiveReader)
	if !canRead || stored == cluster.Files || stored.Size == 0 || cluster.Files.Size == 0 {
		return cluster, nil
	}
	archive, err := reader.ReadArchive(ctx, stored)
	if errors.Is(err, provider.ErrUnsupported) || errors.Is(err, provider.ErrNotFound) {
		return cluster, nil
	}
	if err != nil {
		return nil, err
	}
	same, err := abandon.Call(ctx, "comparing the file mounts", func() (bool, error) {
		return identify(archive) == stored && sameMounts(file, archive, cluster.archive), nil
	})
	if err != nil {
		return nil, err
	}
	if !same {
		return cluster, nil
	}
	kept, err := l.load(ctx, file, stored)
	if err != nil {
		return nil, err
	}
	kept.archive = archive
	return kept.Mode.complete(ctx, l, kept)
}
