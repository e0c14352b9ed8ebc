package install

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func busyboxLayer(ctx context.Context) (v1.Layer, error) {
	applets, err := run(ctx, "/", "busybox", "--list")
	if err != nil {
		return nil, err
	}
	l := newLayer()
	l.program(ctx, "busybox")
	for _, applet := range strings.Fields(applets) {
		if applet != "busybox" {
			l.add(&tar.Header{Name: "/bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}, nil)
		}
	}
	l.add(&tar.Header{Name: "/usr/bin/env", Typeflag: tar.TypeSymlink, Linkname: "/bin/env"}, nil)
	const users = "root:x:0:0::/root:/bin/sh\nray:x:1000:0::/home/ray:/bin/bash\n"
	l.add(&tar.Header{Name: "/etc/passwd", Mode: 0o644}, []byte(users))
	return l.finish()
}

func pythonLayer(ctx context.Context, prefix string) (v1.Layer, error) {
	l := newLayer()
	// Python's extensions load more of the C library than bash does.
	for _, library := range l.program(ctx, "bash") {
		if filepath.Base(library) != "libc.so.6" {
			continue
		}
		for _, part := range []string{
			"libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1", "libresolv.so.2",
		} {
			path := filepath.Join(filepath.Dir(library), part)
			l.executable(path, path)
		}
	}
	l.fail(filepath.WalkDir(prefix, func(path string, entry fs.DirEntry, err error) error {
		// Headers and pandas' own tests are thousands of files, which every start would unpack for nothing.
		if path == filepath.Join(prefix, "include") || strings.HasSuffix(path, "/site-packages/pandas/tests") {
			return filepath.SkipDir
		}
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		// Python uses a compiled file only if its source has kept its modification time.
		modified := info.ModTime().Truncate(time.Second)
		header := &tar.Header{Name: path, Mode: int64(info.Mode().Perm() | 0o444), ModTime: modified}
		var content []byte
		if entry.Type() == fs.ModeSymlink {
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = os.Readlink(path)
		} else {
			content, err = os.ReadFile(path)
		}
		l.add(header, content)
		return err
	}))
	return l.finish()
}

// layer builds an image layer. It is uncompressed, because it is imported at every start and never sent anywhere.
type layer struct {
	buffer bytes.Buffer
	writer *tar.Writer
	dirs   map[string]bool
	err    error
}

func newLayer() *layer {
	l := &layer{dirs: map[string]bool{"/": true}}
	l.writer = tar.NewWriter(&l.buffer)
	// Every layer lists these folders, because a layer that only had files in them would reset their modes.
	l.add(&tar.Header{Name: "/tmp", Typeflag: tar.TypeDir, Mode: 0o1777}, nil)
	l.add(&tar.Header{Name: "/root", Typeflag: tar.TypeDir, Mode: 0o755}, nil)
	l.add(&tar.Header{Name: "/home/ray", Typeflag: tar.TypeDir, Mode: 0o755, Uid: 1000}, nil)
	return l
}

func (l *layer) fail(err error) { l.err = errors.Join(l.err, err) }

func (l *layer) add(header *tar.Header, content []byte) {
	if parent := filepath.Dir(header.Name); !l.dirs[parent] {
		l.add(&tar.Header{Name: parent, Typeflag: tar.TypeDir, Mode: 0o755}, nil)
	}
	l.dirs[header.Name] = true
	header.Name = strings.TrimPrefix(header.Name, "/")
	header.Size = int64(len(content))
	l.fail(l.writer.WriteHeader(header))
	_, err := l.writer.Write(content)
	l.fail(err)
}

func (l *layer) executable(name, source string) {
	content, err := os.ReadFile(source)
	l.fail(err)
	l.add(&tar.Header{Name: name, Mode: 0o755}, content)
}

// program adds one of this machine's programs with the libraries that it needs, and returns those libraries.
func (l *layer) program(ctx context.Context, name string) []string {
	path, err := exec.LookPath(name)
	l.fail(err)
	l.executable("/bin/"+name, path)
	linked, _ := run(ctx, "/", "ldd", path) // fails for a static program, which needs nothing
	libraries := regexp.MustCompile(`/\S+`).FindAllString(linked, -1)
	for _, library := range libraries {
		l.executable(library, library)
	}
	return libraries
}

func (l *layer) finish() (v1.Layer, error) {
	l.fail(l.writer.Close())
	return static.NewLayer(l.buffer.Bytes(), types.DockerUncompressedLayer), l.err
}
