package spec

import (
	"archive/tar"
	"context"
	"io"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/archive"
	"github.com/podscale/podscale/internal/rsync"
)

// checkExcludes warns of each item of rsync_exclude that looks like a mistake and matches nothing in any mount, since
// the files that it was meant for are then uploaded.
func checkExcludes(ctx context.Context, file *config.Cluster) []config.Problem {
	if len(file.MountExcludes) == 0 || len(file.FileMounts) == 0 {
		return nil
	}
	var listings []rsync.Listing
	for _, mount := range file.FileMounts {
		listings = append(listings, listMount(ctx, file, mount))
	}
	var warnings []config.Problem
	for i, item := range file.MountExcludes {
		if advice := rsync.Advise(item, listings); advice != "" {
			warning := file.Problem([]string{"rsync_exclude", strconv.Itoa(i)}, "%s", advice)
			warning.Warning = true
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// listMount lists the names in a mount that patterns are matched with. It ignores errors, which [packMounts] reports.
func listMount(ctx context.Context, file *config.Cluster, mount config.FileMount) rsync.Listing {
	source := file.LocalPath(mount)
	absolute, _ := filepath.Abs(source)
	absolute = filepath.ToSlash(absolute)
	listing := rsync.Listing{
		Folders: []string{absolute, path.Clean(mount.Local), path.Clean(mount.Remote), path.Base(absolute)},
	}
	filter, err := rsync.NewFilter(source, file.MountExcludes, file.MountFilters)
	if err != nil {
		return listing
	}
	_ = archive.Pack(ctx, tar.NewWriter(io.Discard), source, "mount", func(header *tar.Header) bool {
		_, name, _ := strings.Cut(header.Name, "/")
		entry := rsync.Entry{Name: name, IsFolder: header.Typeflag == tar.TypeDir}
		entry.Excluded, _ = filter.Excludes(name, entry.IsFolder)
		if name == "" && !entry.IsFolder { // A single file is matched by its own name.
			entry.Name = filepath.Base(source)
			for i, folder := range listing.Folders {
				listing.Folders[i] = path.Dir(folder)
			}
		}
		if entry.Name != "" {
			listing.Entries = append(listing.Entries, entry)
		}
		return entry.IsFolder && !entry.Excluded // No content need be read.
	})
	return listing
}
