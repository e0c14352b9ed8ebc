package jobpack

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/podscale/podscale/internal/archive"
	"github.com/podscale/podscale/provider"
)

// The limits of a work folder.
const (
	maxPacked   = 16 << 20
	maxUnpacked = 256 << 20
	maxFiles    = 20_000
)

// workdir packs one work folder.
type workdir struct {
	path string
	// packedSize returns the size of the archive so far.
	packedSize func() int
	warnings   []string
	// files are those that the folder holds, without the ignored ones.
	files []file
}

type file struct {
	name string
	size int64
}

// pack adds the folder to an archive, and returns a digest of each file by its path.
func (w *workdir) pack(ctx context.Context, out *tar.Writer) (map[string]string, error) {
	if info, err := os.Stat(w.path); err != nil || !info.IsDir() {
		return nil, provider.Errorf(provider.ErrInvalid, "the work folder %s: %w", w.path,
			cmp.Or(errors.Unwrap(err), errors.New("it is not a folder")))
	}
	if err := w.measure(ctx); err != nil {
		return nil, err
	}
	// The content passes through a pipe, so that each file is read once for both its digest and the archive.
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		plain := tar.NewWriter(writer)
		writer.CloseWithError(cmp.Or(w.walk(ctx, plain, func(*tar.Header) bool { return true }, nil), plain.Close()))
	}()
	digests := map[string]string{}
	for entries := tar.NewReader(reader); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return digests, nil
		}
		digest := sha256.New()
		if err == nil {
			err = out.WriteHeader(header)
		}
		if err == nil {
			_, err = io.Copy(io.MultiWriter(out, digest, w), entries)
		}
		if err != nil {
			return nil, err
		}
		if header.Typeflag != tar.TypeDir {
			name := strings.TrimPrefix(header.Name, "work/")
			digests[name] = header.Linkname + hex.EncodeToString(digest.Sum(nil)[:8])
		}
	}
}

// Write stops the packing as soon as the archive is too large.
func (w *workdir) Write(data []byte) (int, error) {
	if w.packedSize() > maxPacked {
		return 0, w.tooLarge(fmt.Sprintf("%d MiB packed", maxPacked>>20))
	}
	return len(data), nil
}

// measure lists the files, and refuses a folder that is past the limits without reading any file's content.
func (w *workdir) measure(ctx context.Context) error {
	var total int64
	walking, stop := context.WithCancel(ctx)
	defer stop()
	count := func(header *tar.Header) bool {
		if header.Typeflag != tar.TypeDir {
			w.files = append(w.files, file{name: strings.TrimPrefix(header.Name, "work/"), size: header.Size})
			total += header.Size
		}
		if len(w.files) > maxFiles {
			stop()
		}
		return header.Typeflag == tar.TypeDir
	}
	warn := func(message string) { w.warnings = append(w.warnings, message) }
	err := w.walk(walking, tar.NewWriter(io.Discard), count, warn)
	switch {
	case len(w.files) > maxFiles:
		return provider.Errorf(provider.ErrInvalid, "the work folder %s is past the limit of %d files, such as %s; %s",
			w.path, maxFiles, w.files[maxFiles].name, advice)
	case total > maxUnpacked:
		return w.tooLarge(fmt.Sprintf("%d MiB before packing", maxUnpacked>>20))
	}
	return err
}

// walk adds those entries to an archive that are not ignored, and that wanted accepts. warn may be nil.
func (w *workdir) walk(ctx context.Context, out *tar.Writer, wanted func(*tar.Header) bool, warn func(string)) error {
	ignored, ignoreErr := newIgnoreRules(w.path)
	err := archive.Pack(ctx, out, w.path, "work", func(header *tar.Header) bool {
		header.ModTime = time.Unix(1e9, 0)
		_, name, _ := strings.Cut(header.Name, "/")
		if ignoreErr != nil || ignored.match(name, header.Typeflag == tar.TypeDir) {
			return false
		}
		if header.Typeflag == tar.TypeDir {
			header.Mode |= 0o700
			ignoreErr = ignored.enter(name)
		}
		target := path.Join(path.Dir(name), header.Linkname)
		if header.Typeflag == tar.TypeSymlink && (path.IsAbs(header.Linkname) || !filepath.IsLocal(target)) {
			if warn != nil {
				warn("the link " + name + " leads out of the work folder, so it is left out")
			}
			return false
		}
		return wanted(header)
	})
	if err := cmp.Or(ignoreErr, err); err != nil && ctx.Err() == nil {
		return provider.Errorf(provider.ErrInvalid, "reading the work folder: %w", err)
	}
	return ctx.Err()
}

const advice = "list what the job does not need in .gitignore, and put data on a volume"

func (w *workdir) tooLarge(limit string) error {
	const listed = 5
	slices.SortFunc(w.files, func(a, b file) int { return cmp.Compare(b.size, a.size) })
	var largest []string
	for _, f := range w.files[:min(listed, len(w.files))] {
		largest = append(largest, fmt.Sprintf("%s (%.1f MiB)", f.name, float64(f.size)/(1<<20)))
	}
	return provider.Errorf(provider.ErrInvalid,
		"the work folder %s is past the limit of %s; its largest files are %s; %s",
		w.path, limit, strings.Join(largest, ", "), advice)
}
