package spec

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/podscale/podscale/config"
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

// mountLimits bounds all of a file's mounts together, before they are packed.
type mountLimits struct {
	entries   int
	gibibytes int64
}

// unpackedLimits follows from the limit on the archive, since gzip shrinks nothing by much more than 1,000 times.
var unpackedLimits = mountLimits{entries: 500_000, gibibytes: 16}

// check refuses mounts that are past the limits, without reading any file's content. It leaves other errors to the
// packing.
func (l mountLimits) check(ctx context.Context, file *config.Cluster) error {
	const advice = "leave some out with rsync_exclude, or put them in the image or on a volume"
	entries, room := 0, l.gibibytes<<30
	var exceeded error
	for i, mount := range file.FileMounts {
		walk, stop := context.WithCancel(ctx)
		_ = packMount(walk, tar.NewWriter(io.Discard), file, i, func(header *tar.Header) bool {
			entries++
			room -= header.Size
			switch {
			case entries > l.entries:
				exceeded = fmt.Errorf("the mounts are past the limit of %d files and folders", l.entries)
				stop()
			case room < 0:
				exceeded = fmt.Errorf("the mounts are past the limit of %d GiB before packing", l.gibibytes)
				stop()
			}
			return header.Typeflag == tar.TypeDir
		})
		stop()
		if exceeded != nil {
			return config.Problems{file.Problem([]string{"file_mounts", mount.Remote}, "%v; %s", exceeded, advice)}
		}
	}
	return ctx.Err()
}
