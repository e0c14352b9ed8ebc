package autoscaler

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

var errMountsTooLarge = errors.New("the mounts are past the limit of 16 MiB packed; put large files in the image, or on a volume")

type boundedBuffer struct{ bytes.Buffer }

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if b.Len()+len(data) > maxPackedMounts {
		return 0, errMountsTooLarge
	}
	return b.Buffer.Write(data)
}

// packMounts packs each mount under its index. The same content gives the same bytes, so that nodes are replaced only for a change.
func packMounts(file *config.Cluster) ([]byte, provider.Files, error) {
	if len(file.FileMounts) == 0 {
		return nil, provider.Files{}, nil
	}
	var packed boundedBuffer
	var problems config.Problems
	compressed := gzip.NewWriter(&packed)
	out := tar.NewWriter(compressed)
	for i, mount := range file.FileMounts {
		err := archive.Pack(out, file.LocalPath(mount), strconv.Itoa(i), func(header *tar.Header) bool {
			header.ModTime = time.Unix(1e9, 0)
			_, inside, _ := strings.Cut(header.Name, "/")
			return inside == "" || !slices.ContainsFunc(file.MountExcludes, func(pattern string) bool { return excludes(pattern, inside) })
		})
		if err == nil && i == len(file.FileMounts)-1 {
			err = cmp.Or(out.Close(), compressed.Close())
		}
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			problems = append(problems, file.Problem([]string{"file_mounts", mount.Remote}, "%s cannot be read: %v", cause.Path, cause.Err))
		} else if err != nil {
			return nil, provider.Files{}, append(problems, file.Problem([]string{"file_mounts", mount.Remote}, "%v", err))
		}
	}
	digest := sha256.Sum256(packed.Bytes())
	return packed.Bytes(), provider.Files{Digest: hex.EncodeToString(digest[:6]), Size: packed.Len()}, problems.Err()
}

// excludes follows rsync: a pattern matches the end of a path, unless it begins with a slash.
func excludes(pattern, name string) bool {
	pattern = strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(pattern, "**/"), "/**"), "/")
	pattern, anchored := strings.CutPrefix(pattern, "/")
	for more := true; more; _, name, more = strings.Cut(name, "/") {
		if matched, _ := path.Match(pattern, name); matched || anchored {
			return matched
		}
	}
	return false
}
