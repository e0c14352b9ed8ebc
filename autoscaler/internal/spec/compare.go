package spec

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/podscale/podscale/config"
)

// entry is what an archive says about one file, folder or symbolic link.
type entry struct {
	kind    byte
	mode    int64
	link    string
	content [sha256.Size]byte
}

// sameMounts reports whether a stored archive holds the same files as one that was just packed from a cluster's file.
//
// The first release read patterns in its own way, so it packed other empty folders. For example, it left out the
// folder .git for "**/.git/**", where rsync only empties it. No node is replaced over that. A folder that the user has
// made or removed is still a change, and so is any file in a folder that only one archive has.
func sameMounts(file *config.Cluster, storedArchive, packedArchive []byte) bool {
	stored, storedErr := readEntries(storedArchive)
	packed, packedErr := readEntries(packedArchive)
	if storedErr != nil || packedErr != nil {
		return false
	}
	maps.DeleteFunc(packed, func(name string, e entry) bool {
		_, inBoth := stored[name]
		return e.kind == tar.TypeDir && !inBoth && firstReleaseLeftOut(file.MountExcludes, name)
	})
	maps.DeleteFunc(stored, func(name string, e entry) bool {
		_, inBoth := packed[name]
		return e.kind == tar.TypeDir && !inBoth && isLocalFolder(file, name)
	})
	return maps.Equal(stored, packed)
}

// readEntries returns the entries of an archive by name.
func readEntries(archive []byte) (map[string]entry, error) {
	stream, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	entries := map[string]entry{}
	in := tar.NewReader(stream)
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if err != nil {
			return nil, err
		}
		digest := sha256.New()
		if _, err := io.Copy(digest, in); err != nil {
			return nil, err
		}
		entries[header.Name] = entry{header.Typeflag, header.Mode, header.Linkname, [sha256.Size]byte(digest.Sum(nil))}
	}
}

// isLocalFolder reports whether a name in the archive is that of a folder on this machine.
func isLocalFolder(file *config.Cluster, name string) bool {
	first, rest, _ := strings.Cut(name, "/")
	index, err := strconv.Atoi(first)
	if err != nil || index < 0 || index >= len(file.FileMounts) {
		return false
	}
	info, err := os.Stat(filepath.Join(file.LocalPath(file.FileMounts[index]), rest))
	return err == nil && info.IsDir()
}

// firstReleaseLeftOut reports whether the first release left out a name in the archive, or a folder above it.
func firstReleaseLeftOut(patterns []string, name string) bool {
	_, name, _ = strings.Cut(name, "/")
	for name = path.Clean(name); name != "."; name = path.Dir(name) {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return firstReleaseMatched(pattern, name) }) {
			return true
		}
	}
	return false
}

func firstReleaseMatched(pattern, name string) bool {
	pattern = strings.TrimPrefix(pattern, "**/")
	pattern = strings.TrimSuffix(pattern, "/**")
	pattern = strings.TrimSuffix(pattern, "/")
	pattern, anchored := strings.CutPrefix(pattern, "/")
	for {
		matched, _ := path.Match(pattern, name) // That release refused a pattern that is malformed for path.Match.
		_, rest, hasFolder := strings.Cut(name, "/")
		if matched || anchored || !hasFolder {
			return matched
		}
		name = rest
	}
}
