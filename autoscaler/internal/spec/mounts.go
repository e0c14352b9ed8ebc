package spec

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/archive"
	"github.com/podscale/podscale/provider"
)

const maxPackedMounts = 16 << 20

var errMountsTooLarge = errors.New(
	"the mounts are past the limit of 16 MiB packed; put large files in the image, or on a volume")

type boundedBuffer struct{ bytes.Buffer }

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if b.Len()+len(data) > maxPackedMounts {
		return 0, errMountsTooLarge
	}
	return b.Buffer.Write(data)
}

// packMounts packs each mount into one archive, in a folder named by the mount's index.
// The archive's digest is part of every node's revision, so the same files must always give the same tar stream.
// [Loader.KeepStoredArchive] deals with differences in its compression.
func packMounts(file *config.Cluster) ([]byte, provider.Files, error) {
	if len(file.FileMounts) == 0 {
		return nil, provider.Files{}, nil
	}
	adjustHeader := func(header *tar.Header) (keep bool) {
		header.ModTime = time.Unix(1e9, 0)
		_, name, _ := strings.Cut(header.Name, "/")
		matches := func(pattern string) bool { return excludes(pattern, name) }
		return name == "" || !slices.ContainsFunc(file.MountExcludes, matches)
	}
	var packed boundedBuffer
	var problems config.Problems
	compressed := gzip.NewWriter(&packed)
	out := tar.NewWriter(compressed)
	for i, mount := range file.FileMounts {
		err := archive.Pack(out, file.LocalPath(mount), strconv.Itoa(i), adjustHeader)
		if err == nil && i == len(file.FileMounts)-1 {
			err = cmp.Or(out.Close(), compressed.Close())
		}
		key := []string{"file_mounts", mount.Remote}
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			problems = append(problems, file.Problem(key, "%s cannot be read: %v", cause.Path, cause.Err))
		} else if err != nil {
			return nil, provider.Files{}, append(problems, file.Problem(key, "%v", err))
		}
	}
	return packed.Bytes(), identify(packed.Bytes()), problems.Err()
}

func identify(archive []byte) provider.Files {
	digest := sha256.Sum256(archive)
	return provider.Files{Digest: hex.EncodeToString(digest[:6]), Size: len(archive)}
}

// excludes reports whether a pattern of rsync_exclude matches a file's name within its mount.
// As in rsync, a pattern matches the end of the name, unless it begins with a slash.
//
// It differs from rsync in the cases that testdata/excludes.json marks. Those must stay as they are: packing other
// files would change the archive's digest, and an upgrade would then replace running nodes.
func excludes(pattern, name string) bool {
	pattern = strings.TrimPrefix(pattern, "**/")
	pattern = strings.TrimSuffix(pattern, "/**")
	pattern = strings.TrimSuffix(pattern, "/")
	pattern, anchored := strings.CutPrefix(pattern, "/")
	for {
		matched, _ := path.Match(pattern, name) // The file's loader has refused a malformed pattern.
		_, rest, hasFolder := strings.Cut(name, "/")
		if matched || anchored || !hasFolder {
			return matched
		}
		name = rest
	}
}
