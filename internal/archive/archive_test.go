package archive

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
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
