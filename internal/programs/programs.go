// Package programs finds podscale's own programs, and packs them so that a Linux container of any image can run them.
package programs

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/podscale/podscale/provider"
)

const command = "podscale"

// Architectures are those for which a release carries the Linux programs.
var Architectures = []string{"amd64", "arm64"}

// ArchiveName is the name of the packed Linux programs that a release carries beside its own.
func ArchiveName(providerType, architecture string) string {
	return fmt.Sprintf("podscale-%s-linux-%s.tar.gz", providerType, architecture)
}

// Find returns the Linux programs for each architecture that this installation has. It looks in the folder of this
// program or, for a Go program that only calls podscale, in that of the podscale on PATH.
func Find(ctx context.Context, providerType string) ([]provider.Programs, error) {
	self, _ := os.Executable()
	for _, candidate := range []string{filepath.Join(folderOf(self), command), command} {
		if path, err := exec.LookPath(candidate); err == nil {
			return findIn(ctx, folderOf(path), providerType, runtime.GOOS)
		}
	}
	return nil, provider.Errorf(provider.ErrNotFound,
		"a detached autoscaler runs the podscale command, which is neither in %s nor on PATH; "+
			"install it, or name an autoscaler_image", folderOf(self))
}

func folderOf(program string) string {
	resolved, _ := filepath.EvalSymlinks(program)
	return filepath.Dir(cmp.Or(resolved, program))
}

func findIn(ctx context.Context, folder, providerType, system string) ([]provider.Programs, error) {
	var found []provider.Programs
	for _, architecture := range Architectures {
		var archive []byte
		var err error
		if system == "linux" && architecture == runtime.GOARCH {
			archive, err = Pack(ctx, folder, providerType)
		} else {
			archive, err = os.ReadFile(filepath.Join(folder, ArchiveName(providerType, architecture)))
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
		}
		if err != nil {
			return nil, fmt.Errorf("reading podscale's programs for the cluster: %w; or name an autoscaler_image", err)
		}
		found = append(found, provider.Programs{Architecture: architecture, Archive: archive})
	}
	if len(found) == 0 {
		return nil, provider.Errorf(provider.ErrNotFound, "this podscale came without its Linux programs; "+
			"install the archive or the wheel, run `make programs BIN=%s` in a checkout, or name an autoscaler_image",
			folder)
	}
	return found, nil
}

// file is one executable in an archive.
type file struct {
	name    string
	content []byte
}

// Pack returns the [provider.Programs.Archive] of the Linux programs in a folder.
// The same programs always give the same archive, so that clusters can share it.
func Pack(ctx context.Context, folder, providerType string) ([]byte, error) {
	var files []file
	for _, name := range []string{command, "podscale-provider-" + providerType} {
		needed, err := portable(ctx, filepath.Join(folder, name))
		if err != nil {
			return nil, err
		}
		files = append(files, needed...)
	}
	slices.SortFunc(files, func(a, b file) int { return cmp.Compare(a.name, b.name) })
	files = slices.CompactFunc(files, func(a, b file) bool { return a.name == b.name })

	// gzip reads members that follow each other as one stream, so each file can be compressed on a core of its own.
	members := make([][]byte, len(files))
	var compressing errgroup.Group
	for i, f := range files {
		compressing.Go(func() (err error) {
			members[i], err = compress(f, i == len(files)-1)
			return err
		})
	}
	err := compressing.Wait()
	return slices.Concat(members...), err
}

// compress returns a gzip member with one entry of a tar, and with the tar's end if it is the last.
func compress(f file, isLast bool) ([]byte, error) {
	var member bytes.Buffer
	compressed := gzip.NewWriter(&member)
	entries := tar.NewWriter(compressed)
	headerErr := entries.WriteHeader(&tar.Header{Name: f.name, Mode: 0o755, Size: int64(len(f.content))})
	_, contentErr := entries.Write(f.content)
	finish := entries.Flush
	if isLast {
		finish = entries.Close
	}
	err := errors.Join(headerErr, contentErr, finish(), compressed.Close())
	return member.Bytes(), err
}
