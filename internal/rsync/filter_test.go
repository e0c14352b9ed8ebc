package rsync_test

import (
	"encoding/json"
	"flag"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/podscale/podscale/internal/rsync"
	"github.com/podscale/podscale/test/sandbox"
)

var (
	rounds = flag.Int("rounds", 150, "how many random sets of patterns to compare with rsync")
	must   = sandbox.Must
)

// testCase is a folder with some patterns. A name that ends with a slash is a folder.
type testCase struct {
	Exclude, Filter []string
	// Source names the single file to copy. Without it, the folder's contents are copied.
	Source string
	// Files holds the text of the filter files.
	Files   map[string]string
	LeftOut []string `json:"left_out"`
	Kept    []string
}

// sharedCases is the content of testdata/cases.json, which the Python tests read too.
type sharedCases struct {
	Cases           []testCase
	RefusedExcludes []string `json:"refused_excludes"`
	RefusedFilters  []string `json:"refused_filters"`
	RandomTree      []string `json:"random_tree"`
	RandomParts     []string `json:"random_parts"`
}

func readShared(t *testing.T) (shared sharedCases) {
	text, err := os.ReadFile("testdata/cases.json")
	must(t, err)
	must(t, json.Unmarshal(text, &shared))
	return shared
}

func writeTree(t *testing.T, names []string) (folder string) {
	folder = t.TempDir() + "/source/"
	for _, name := range names {
		must(t, os.MkdirAll(filepath.Dir(folder+name), 0o755))
		if !strings.HasSuffix(name, "/") {
			must(t, os.WriteFile(folder+name, nil, 0o644))
		}
	}
	return folder
}

// copiedByRsync lists what rsync would copy, with the arguments that Ray gives it.
func copiedByRsync(t *testing.T, folder string, test testCase) []string {
	args := []string{"-a8", "--dry-run", "--out-format=%n"}
	for _, pattern := range test.Exclude {
		args = append(args, "--exclude", pattern)
	}
	for _, name := range test.Filter {
		args = append(args, "--filter", "dir-merge,- "+name)
	}
	listed, err := exec.Command(sandbox.Rsync(t), append(args, folder+test.Source, folder+"../absent/")...).Output()
	must(t, err)
	names := strings.Split(string(listed), "\n")
	return slices.DeleteFunc(names, func(name string) bool { return name == "" || name == "./" })
}

func keptByFilter(t *testing.T, folder string, test testCase) []string {
	source := folder + test.Source
	filter, err := rsync.NewFilter(source, test.Exclude, test.Filter)
	must(t, err)
	names := []string{}
	must(t, filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		excluded, err := filter.Excludes(strings.TrimPrefix(path, source), entry.IsDir())
		name := strings.TrimPrefix(path, folder)
		switch {
		case excluded && entry.IsDir():
			return filepath.SkipDir
		case excluded || name == "":
		case entry.IsDir():
			names = append(names, name+"/")
		default:
			names = append(names, name)
		}
		return err
	}))
	return names
}

// compare writes a case's filter files, checks that the filter keeps what rsync copies, and returns those names.
func compare(t *testing.T, folder string, test testCase) []string {
	for name, text := range test.Files {
		must(t, os.WriteFile(folder+name, []byte(text), 0o644))
	}
	want, got := copiedByRsync(t, folder, test), keptByFilter(t, folder, test)
	slices.Sort(want)
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("with %q and %q (-rsync +podscale):\n%s", test.Exclude, test.Files, diff)
	}
	return got
}

func TestAFilterKeepsWhatRsyncCopies(t *testing.T) {
	for _, test := range readShared(t).Cases {
		names := slices.Concat(test.LeftOut, test.Kept)
		kept := compare(t, writeTree(t, names), test)
		for _, name := range names {
			if got := slices.Contains(kept, name); got != slices.Contains(test.Kept, name) {
				t.Errorf("with %q and %q, keeping %q is %v", test.Exclude, test.Files, name, got)
			}
		}
	}
}

func TestRandomPatternsMeanWhatTheyDoToRsync(t *testing.T) {
	shared := readShared(t)
	folder := writeTree(t, shared.RandomTree)
	chance := rand.New(rand.NewPCG(1, 1))
	pick := func(items ...string) string { return items[chance.IntN(len(items))] }
	pattern := func() (text string) {
		for range 1 + chance.IntN(4) {
			text += pick(shared.RandomParts...)
		}
		return text
	}
	for range *rounds {
		test := testCase{Filter: []string{".f"}, Files: map[string]string{".f": pattern(), "a/.f": pattern()}}
		for range chance.IntN(4) {
			if text := pick("", "", "- ", "+ ") + pattern(); rsync.CheckExclude(text) == nil {
				test.Exclude = append(test.Exclude, text)
			}
		}
		compare(t, folder, test)
	}
}

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	shared := readShared(t)
	for _, pattern := range shared.RefusedExcludes {
		if rsync.CheckExclude(pattern) == nil {
			t.Errorf("the pattern %q is accepted", pattern)
		}
	}
	for _, name := range shared.RefusedFilters {
		if rsync.CheckFilterFile(name) == nil {
			t.Errorf("the filter file %q is accepted", name)
		}
	}
}
