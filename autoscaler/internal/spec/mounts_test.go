package spec

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/config"
)

const plainFile = "cluster_name: c\nframework: none\navailable_node_types: {w: {node_config: {image: busybox}}}\n"

// pack packs the mounts of a file in a folder that writeProject made.
func pack(t *testing.T, folder, keys string) (*config.Cluster, []byte) {
	t.Helper()
	file, err := config.Parse(filepath.Join(folder, "c.yaml"), []byte(plainFile+keys), config.Options{})
	must(t, err)
	archive, _, err := packMounts(t.Context(), file)
	must(t, err)
	return file, archive
}

func TestMountsHoldWhatRsyncWouldCopy(t *testing.T) {
	folder := writeProject(t)
	must(t, os.WriteFile(folder+"/project/.gitignore", []byte("/.git/**\n"), 0o644))
	_, archive := pack(t, folder, `
file_mounts: {/a: project, /b: project/run.log, /c: project/main.py}
rsync_exclude: [project, "*.[!p]*g"]
rsync_filter: [.gitignore]`)
	entries, err := readEntries(archive)
	must(t, err)
	want := []string{"0", "0/.git", "0/.gitignore", "0/main.py", "1", "1.left-out", "2"}
	if got := slices.Sorted(maps.Keys(entries)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFilterFileThatCannotBeReadIsAMistake(t *testing.T) {
	folder := writeProject(t)
	file, _ := pack(t, folder, "file_mounts: {/a: project}\nrsync_filter: [.gitignore]")
	must(t, os.Symlink(".gitignore", folder+"/project/.gitignore")) // Not even root can read a link to itself.
	_, _, err := packMounts(t.Context(), file)
	if err == nil || !strings.Contains(err.Error(), ".gitignore cannot be read") {
		t.Errorf("got %v", err)
	}
}

func TestAStoredArchiveIsKeptUnlessTheUserChangedSomething(t *testing.T) {
	unchanged := func(string) error { return nil }
	// before makes the archive that the first release packed for the patterns in now.
	for name, test := range map[string]struct {
		before, now string
		change      func(project string) error
		same        bool
	}{
		"a folder that rsync only empties": {".git", `"**/.git/**"`, unchanged, true},
		"an empty folder that was missed":  {"", `"[!x]mpty"`, unchanged, true},
		"a file that was missed":           {"", `"[!x]un.log"`, unchanged, false},
		"a new folder":                     {"", "", func(p string) error { return os.Mkdir(p+"new", 0o755) }, false},
		"a removed folder":                 {"", "", func(p string) error { return os.Remove(p + "empty") }, false},
		"a new mode":                       {"", "", func(p string) error { return os.Chmod(p+"empty", 0o500) }, false},
		"new content": {"", "", func(p string) error {
			return os.WriteFile(p+"run.log", []byte("left OUT\n"), 0o644)
		}, false},
	} {
		folder := writeProject(t)
		must(t, os.Mkdir(folder+"/project/empty", 0o755))
		_, stored := pack(t, folder, "file_mounts: {/a: project}\nrsync_exclude: ["+test.before+"]")
		must(t, test.change(folder+"/project/"))
		file, packed := pack(t, folder, "file_mounts: {/a: project}\nrsync_exclude: ["+test.now+"]")
		if got := sameMounts(file, stored, packed); got != test.same {
			t.Errorf("%s: got %v, want %v", name, got, test.same)
		}
	}
}

func TestABadPatternIsRefusedWithItsLineButAStoredFileStillOpens(t *testing.T) {
	for keys, want := range map[string]string{
		"rsync_exclude:\n- a\n- '[[:letter:]]'": "c.yaml:6:3: rsync_exclude.1: ",
		"rsync_filter:\n- ../.gitignore":        "c.yaml:5:3: rsync_filter.0: ",
		"rsync_filter: .gitignore":              "c.yaml:4:",
	} {
		_, err := config.Parse("c.yaml", []byte(plainFile+keys), config.Options{})
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", keys, err, want)
		}
		_, err = Loader{Name: "c"}.ParseRecord(record.Record{File: plainFile + keys})
		must(t, err)
	}
}

func TestTheLimitsCountAllMountsTogetherButNothingThatIsLeftOut(t *testing.T) {
	folder := t.TempDir()
	must(t, os.MkdirAll(folder+"/data/empty", 0o755))
	must(t, os.Symlink("..", folder+"/data/loop"))
	must(t, os.WriteFile(folder+"/data/sparse", nil, 0o644))
	must(t, os.Truncate(folder+"/data/sparse", 1<<30))
	const once, twice = "file_mounts: {/a: data}", "file_mounts: {/a: data, /b: data}"
	for _, test := range []struct {
		keys   string
		limits mountLimits
		want   string
	}{
		{once, mountLimits{entries: 4, gibibytes: 1}, "<nil>"},
		{twice, mountLimits{entries: 7, gibibytes: 2}, "file_mounts./b: the mounts are past the limit of 7 files"},
		{twice, mountLimits{entries: 8, gibibytes: 1}, "file_mounts./b: the mounts are past the limit of 1 GiB"},
		{twice + "\nrsync_exclude: [sparse]", mountLimits{entries: 6}, "<nil>"},
	} {
		file, err := config.Parse(folder+"/c.yaml", []byte(plainFile+test.keys), config.Options{})
		must(t, err)
		if got := fmt.Sprint(test.limits.check(t.Context(), file)); !strings.Contains(got, test.want) {
			t.Errorf("%s within %v: got %s, want %s", test.keys, test.limits, got, test.want)
		}
	}
}
