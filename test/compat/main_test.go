// Package compat checks that the checkout still offers everything that the last release did. It needs no Kubernetes.
//
// Most tests describe one public surface as a list of facts, once from the release's source and once from the
// checkout, and fail if one of the release's facts is missing. So additions pass, and there is no stored expectation
// that could be updated by mistake.
package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/podscale/podscale/test/sandbox"
)

var must = sandbox.Must

// programsDir receives the checkout's programs.
var programsDir string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "podscale-compat-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	programsDir = dir
	m.Run()
}

var buildPrograms = sync.OnceValues(func() ([]byte, error) {
	return goCommand(sandbox.Root(), "build", "-o", programsDir+"/", "./cmd/...").CombinedOutput()
})

// currentPrograms returns the folder that holds the checkout's podscale command and plugin.
func currentPrograms(t *testing.T) string {
	t.Helper()
	if log, err := buildPrograms(); err != nil {
		t.Fatalf("building the programs: %v\n%s", err, log)
	}
	return programsDir
}

// commandIn returns a command that runs in a source tree, with the Go settings of a release build.
func commandIn(source, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = source
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	return cmd
}

func goCommand(source string, args ...string) *exec.Cmd { return commandIn(source, "go", args...) }

// podscale returns a command that has no kubeconfig, so it can only work offline.
func podscale(t *testing.T, programs string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(programs, "podscale"), append([]string{"-n", "ml"}, args...)...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=/nowhere"}
	return cmd
}

// output runs a command that must succeed, and returns its standard output.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout)
}

func lines(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// keepsFacts fails the test if a fact about the release is not true of the checkout. The release's facts must include
// the example, which proves that the code that lists them works.
func keepsFacts(t *testing.T, released, current []string, example string) {
	t.Helper()
	if !slices.Contains(released, example) {
		t.Fatalf("the release's %d facts lack %q, so the test itself is broken", len(released), example)
	}
	isCurrent := map[string]bool{}
	for _, fact := range current {
		isCurrent[fact] = true
	}
	lost := slices.DeleteFunc(slices.Clone(released), func(fact string) bool { return isCurrent[fact] })
	slices.Sort(lost)
	if len(lost) > 0 {
		t.Errorf("true of the last release, but not of this checkout:\n%s", strings.Join(slices.Compact(lost), "\n"))
	}
}
