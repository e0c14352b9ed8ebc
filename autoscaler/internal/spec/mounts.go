package spec

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/archive"
	"github.com/podscale/podscale/internal/rsync"
	"github.com/podscale/podscale/provider"
)

// packMounts packs each mount into one archive, in a folder named by the mount's index.
// The archive's digest is part of every node's revision, so the same files must always give the same tar stream.
// [Loader.KeepStoredArchive] deals with differences in its compression, and with those of an older podscale.
func packMounts(ctx context.Context, file *config.Cluster) ([]byte, provider.Files, error) {
	if len(file.FileMounts) == 0 {
		return nil, provider.Files{}, nil
	}
	if err := unpackedLimits.check(ctx, file); err != nil {
		return nil, provider.Files{}, err
	}
	var packed boundedBuffer
	var problems config.Problems
	compressed := gzip.NewWriter(&packed)
	out := tar.NewWriter(compressed)
	for i, mount := range file.FileMounts {
		leftOut := true
		err := packMount(ctx, out, file, i, func(*tar.Header) bool {
			leftOut = false
			return true
		})
		if err == nil && leftOut {
			err = packStandIn(out, i)
		}
		if err == nil && i == len(file.FileMounts)-1 {
			err = cmp.Or(out.Close(), compressed.Close())
		}
		if ctx.Err() != nil {
			return nil, provider.Files{}, ctx.Err()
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

// packStandIn adds an empty file for a mount that is left out, and a mark that tells a node to skip it. The autoscaler
// may still be of the first release, whose nodes do not start unless the archive has something for every mount.
func packStandIn(out *tar.Writer, index int) error {
	for _, suffix := range []string{"", framework.LeftOutSuffix} {
		header := &tar.Header{Name: strconv.Itoa(index) + suffix, Mode: 0o644, ModTime: time.Unix(1e9, 0)}
		if err := out.WriteHeader(header); err != nil {
			return err
		}
	}
	return nil
}

// packMount adds the entries of one mount that rsync would copy, and that wanted accepts, to an archive.
func packMount(
	ctx context.Context, out *tar.Writer, file *config.Cluster, index int, wanted func(*tar.Header) bool,
) error {
	source := file.LocalPath(file.FileMounts[index])
	filter, filterErr := rsync.NewFilter(source, file.MountExcludes, file.MountFilters)
	packErr := archive.Pack(ctx, out, source, strconv.Itoa(index), func(header *tar.Header) (keep bool) {
		if filterErr != nil {
			return false
		}
		header.ModTime = time.Unix(1e9, 0)
		_, name, _ := strings.Cut(header.Name, "/")
		var excluded bool
		excluded, filterErr = filter.Excludes(name, header.Typeflag == tar.TypeDir)
		return filterErr == nil && !excluded && wanted(header)
	})
	return cmp.Or(filterErr, packErr)
}

// MeasureMount counts the files that a mount holds, symbolic links included, and adds up their sizes.
func MeasureMount(file *config.Cluster, index int) (files int, size int64, err error) {
	err = packMount(context.Background(), tar.NewWriter(io.Discard), file, index, func(header *tar.Header) bool {
		if header.Typeflag == tar.TypeDir {
			return true
		}
		files++
		size += header.Size
		return false // The content need not be read.
	})
	return files, size, err
}

func identify(archive []byte) provider.Files {
	digest := sha256.Sum256(archive)
	return provider.Files{Digest: hex.EncodeToString(digest[:6]), Size: len(archive)}
}
