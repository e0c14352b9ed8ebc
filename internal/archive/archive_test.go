package archive

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestUnpackWritesNothingOutsideItsDestination(t *testing.T) {
	link := func(name, target string) tar.Header {
		return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
	}
	for name, headers := range map[string][]tar.Header{
		"a parent":         {{Name: "out/../neighbour"}},
		"a sibling":        {{Name: "neighbour"}},
		"through a link":   {link("out/up", ".."), {Name: "out/up/neighbour"}},
		"a link in a link": {link("out/up", ".."), link("out/up/neighbour", "x")},
	} {
		var stream bytes.Buffer
		out := tar.NewWriter(&stream)
		for _, header := range append([]tar.Header{{Name: "out", Typeflag: tar.TypeDir}}, headers...) {
			if err := out.WriteHeader(&header); err != nil {
				t.Fatal(err)
			}
		}
		dir := t.TempDir()
		err := Unpack(&stream, "out", filepath.Join(dir, "copy"))
		if entries, _ := os.ReadDir(dir); err == nil || len(entries) != 1 {
			t.Errorf("%s: got %v, and the folder holds %v", name, err, entries)
		}
	}
}

func TestUnpackWritesIntoADeviceAndDoesNotReplaceIt(t *testing.T) {
	var stream bytes.Buffer
	out := tar.NewWriter(&stream)
	if err := out.WriteHeader(&tar.Header{Name: "file", Size: 1}); err != nil {
		t.Fatal(err)
	}
	_, _ = out.Write([]byte("x"))
	link := filepath.Join(t.TempDir(), "full")
	if err := errors.Join(out.Close(), os.Symlink("/dev/full", link)); err != nil {
		t.Fatal(err)
	}
	if err := Unpack(&stream, "file", link); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}

// cancelingWriter cancels a context at its first write, and counts the bytes.
type cancelingWriter struct {
	cancel  func()
	written int
}

func (w *cancelingWriter) Write(data []byte) (int, error) {
	w.cancel()
	w.written += len(data)
	return len(data), nil
}

func TestPackStopsInTheMiddleOfAFile(t *testing.T) {
	const size = 1 << 40
	file := filepath.Join(t.TempDir(), "sparse")
	if err := errors.Join(os.WriteFile(file, nil, 0o600), os.Truncate(file, size)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	out := &cancelingWriter{cancel: cancel}
	if err := Pack(ctx, tar.NewWriter(out), file, "sparse", nil); !errors.Is(err, ctx.Err()) || out.written >= size {
		t.Errorf("got %v after %d bytes", err, out.written)
	}
}
