package spec

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/abandon"
	"github.com/podscale/podscale/provider"
)

// MountChange is a path on the nodes that differs between two sets of file mounts.
type MountChange struct {
	Path   string
	Action provider.Action
}

// ChangedMounts compares the mounted files of a record, which may be empty, with those of a cluster that was loaded
// from its file. If the stored ones cannot be read, each of the cluster's mounts counts as changed as a whole.
func (l Loader) ChangedMounts(ctx context.Context, r record.Record, cluster *Cluster) ([]MountChange, error) {
	var oldMounts []config.FileMount
	if old, _ := l.ParseRecord(r); old != nil {
		oldMounts = old.FileMounts
	}
	oldArchive := cluster.archive
	if r.Files != cluster.Files {
		var err error
		oldArchive, err = l.readArchive(ctx, r.Files)
		if err != nil {
			return nil, err
		}
	}
	return abandon.Call(ctx, "comparing the file mounts", func() ([]MountChange, error) {
		before, beforeErr := entriesOnNodes(oldArchive, oldMounts)
		after, err := entriesOnNodes(cluster.archive, cluster.File.FileMounts)
		if beforeErr == nil {
			return compareEntries(before, after), err
		}
		var changes []MountChange
		for _, mount := range cluster.File.FileMounts {
			changes = append(changes, MountChange{Path: mount.Remote, Action: provider.Changed})
		}
		return changes, err
	})
}

// readArchive returns nil if there is no such archive, or if the provider cannot return it.
func (l Loader) readArchive(ctx context.Context, files provider.Files) ([]byte, error) {
	reader, canRead := l.Provider.(provider.ArchiveReader)
	if !canRead || files.Size == 0 {
		return nil, nil
	}
	archive, err := reader.ReadArchive(ctx, files)
	if errors.Is(err, provider.ErrUnsupported) || errors.Is(err, provider.ErrNotFound) {
		return nil, nil
	}
	return archive, err
}

// entriesOnNodes returns the entries of an archive of mounts by their paths on the nodes.
func entriesOnNodes(archive []byte, mounts []config.FileMount) (map[string]entry, error) {
	if len(mounts) == 0 {
		return nil, nil
	}
	packed, err := readEntries(archive)
	entries := map[string]entry{}
	// The order is fixed, so that mounts which overlap compare the same way each time.
	for _, name := range slices.Sorted(maps.Keys(packed)) {
		first, rest, _ := strings.Cut(name, "/")
		if index, err := strconv.Atoi(first); err == nil && index >= 0 && index < len(mounts) {
			entries[path.Join(mounts[index].Remote, rest)] = packed[name]
		}
	}
	return entries, err
}

// compareEntries returns the differences in order. It leaves out a folder that comes or goes with files in it.
func compareEntries(before, after map[string]entry) []MountChange {
	actions := map[string]provider.Action{}
	for name, now := range after {
		switch old, existed := before[name]; {
		case !existed:
			actions[name] = provider.Created
		case old != now:
			actions[name] = provider.Changed
		}
	}
	for name := range before {
		if _, stays := after[name]; !stays {
			actions[name] = provider.Deleted
		}
	}
	implied := map[MountChange]bool{}
	for name, action := range actions {
		implied[MountChange{path.Dir(name), action}] = action != provider.Changed
	}
	var changes []MountChange
	for _, name := range slices.Sorted(maps.Keys(actions)) {
		if change := (MountChange{name, actions[name]}); !implied[change] {
			changes = append(changes, change)
		}
	}
	return changes
}
