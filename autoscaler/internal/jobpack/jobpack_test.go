package jobpack

import (
	"archive/tar"
	"crypto/rand"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/podscale/podscale/autoscaler/internal/framework/ray"
	"github.com/podscale/podscale/config"
)

func write(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func packedNames(t *testing.T, folder string) []string {
	w := &workdir{path: folder, packedSize: func() int { return 0 }}
	digests, err := w.pack(t.Context(), tar.NewWriter(io.Discard))
	if err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(maps.Keys(digests))
}

func TestAWorkFolderHoldsWhatGitWouldAdd(t *testing.T) {
	files := map[string]string{
		".gitignore": "\ufeff# comment\r\n*.log\r\n!keep.log\r\nbuild/\r\n/top\r\nwork/anchored\r\n",
		"work/.gitignore": "data/*\n!data/small.csv\n**/cache\nout/**\n!out/README\n" +
			"\\#odd\ntrailing  \n*.py[cod]\na/**/z\n",
		"work/sub/.gitignore":  "!*.log\n/local\n",
		"work/only/.gitignore": "*\n!*/\n!*.py\n",
	}
	for name := range strings.FieldsSeq(`a.log keep.log build/x sub/build top anchored data/big.csv data/small.csv
		cache/x sub/cache/y out/README out/x #odd trailing m.py m.pyc a/z a/b/c/z a/y sub/b.log sub/local
		sub/deep/local local only/a/b.py only/a/key.pem`) {
		files["work/"+name] = ""
	}
	top := write(t, files)
	git := func(folder string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), "git", append([]string{"-C", folder}, args...)...)
		cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	git(top, "init")
	for _, folder := range []string{top, top + "/work", top + "/work/sub"} {
		want := strings.Fields(git(folder, "ls-files", "--others", "--exclude-standard"))
		if diff := cmp.Diff(want, packedNames(t, folder)); diff != "" {
			t.Errorf("%s (-git +podscale):\n%s", folder, diff)
		}
	}
	if diff := cmp.Diff([]string{"x"}, packedNames(t, top+"/work/build")); diff != "" {
		t.Errorf("a folder that is itself ignored:\n%s", diff)
	}
}

func TestAFolderThatPacksTooLargeIsRefusedWithItsLargestFiles(t *testing.T) {
	noise := make([]byte, maxPacked+1<<20)
	_, _ = rand.Read(noise)
	folder := write(t, map[string]string{"a.py": "pass", "data/model.bin": string(noise)})
	_, err := Pack(t.Context(), "id", config.Job{Workdir: folder}, nil)
	const want = "16 MiB packed; its largest files are data/model.bin (17.0 MiB), a.py"
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}

func TestPathsInRequirementsStartAtTheWorkFolder(t *testing.T) {
	const text = "\ufeffnumpy>=1 # fast\r\n\r\n-r more.txt\n--find-links=wheels\n./lib[x]\ndist/a-1.whl\n-e .\n" +
		"b @ https://host/b.whl#sha256=1\n-f https://host/\n/in/image.whl\nc==1 \\\n  --hash=sha256:2\n--no-index"
	folder := write(t, map[string]string{"r.txt": text})
	got, err := readRequirements(config.Job{Workdir: folder, PipFile: folder + "/r.txt"})
	const at = "${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/"
	want := []string{
		"numpy>=1", "-r " + at + "more.txt", "--find-links=" + at + "wheels", at + "./lib[x]", at + "dist/a-1.whl",
		"-e " + at + ".", "b @ https://host/b.whl#sha256=1", "-f https://host/", "/in/image.whl",
		"c==1    --hash=sha256:2", "--no-index",
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
	if _, err := readRequirements(config.Job{PipFile: folder + "/r.txt"}); err == nil {
		t.Error("a path is accepted without a work folder")
	}
}

func TestAValueThatRayWouldChangeIsRefusedWithoutBeingQuoted(t *testing.T) {
	_, err := Pack(t.Context(), "id", config.Job{Env: map[string]string{"KEY": "se${CRET}"}}, ray.Framework{})
	if err == nil || !strings.Contains(err.Error(), "KEY") || strings.Contains(err.Error(), "CRET") {
		t.Errorf("got %v", err)
	}
}
