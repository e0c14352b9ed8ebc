package compat

import (
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/podscale/podscale/test/sandbox"
)

var rewriteRender = flag.String("rewrite-render", "",
	"write the golden render output anew, with the programs of the `release` or the checkout")

func TestRenderMatchesTheGoldenFiles(t *testing.T) {
	var programs string
	switch *rewriteRender {
	case "release":
		programs = sandbox.ReleasePrograms(t)
	case "checkout", "":
		programs = currentPrograms(t)
	default:
		t.Fatalf("-rewrite-render must be release or checkout, not %q", *rewriteRender)
	}
	dir := t.TempDir()
	writeMountedFiles(t, dir)
	variants := map[string][]string{
		"":          nil,
		"-detached": {"--autoscaler-image", "registry.example/podscale:1"},
	}
	for _, cluster := range []string{"ray", "dask", "mounts", "slice", "raycluster"} {
		file := cluster + ".yaml"
		must(t, os.WriteFile(filepath.Join(dir, file), read(t, filepath.Join("testdata", "render", file)), 0o600))
		for suffix, flags := range variants {
			t.Run(cluster+suffix, func(t *testing.T) {
				cmd := podscale(t, programs, append([]string{"render", file}, flags...)...)
				cmd.Dir = dir
				matchesGolden(t, filepath.Join("testdata", "render", cluster+suffix+".golden"), output(t, cmd))
			})
		}
	}
}

// writeMountedFiles creates what mounts.yaml mounts. The files' modes are part of the mounts' digest, and in a
// checkout they would depend on the umask.
func writeMountedFiles(t *testing.T, dir string) {
	for _, file := range []struct {
		path    string
		mode    fs.FileMode
		content string
	}{
		{"project", fs.ModeDir | 0o755, ""},
		{"project/lib", fs.ModeDir | 0o750, ""},
		{"project/lib/model.py", 0o644, "LAYERS = 3\n"},
		{"project/run.sh", 0o755, "#!/bin/sh\necho running\n"},
		{"project/debug.log", 0o644, "rsync_exclude leaves this out\n"},
		{"settings.ini", 0o600, "[train]\nepochs = 2\n"},
	} {
		path := filepath.Join(dir, file.path)
		if file.mode.IsDir() {
			must(t, os.Mkdir(path, 0o700))
		} else {
			must(t, os.WriteFile(path, []byte(file.content), 0o600))
		}
		must(t, os.Chmod(path, file.mode.Perm()))
	}
}

func matchesGolden(t *testing.T, golden, rendered string) {
	t.Helper()
	if *rewriteRender != "" {
		must(t, os.WriteFile(golden, []byte(rendered), 0o644))
	}
	if rendered == string(read(t, golden)) {
		return
	}
	diff := exec.Command("diff", "-u", golden, "-")
	diff.Stdin = strings.NewReader(rendered)
	changes, _ := diff.CombinedOutput()
	t.Errorf("the output differs from %s; CONTRIBUTING.md says when that file may change:\n%s", golden, changes)
}
