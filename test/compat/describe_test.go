package compat

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/podscale/podscale/test/sandbox"
)

// describeGo compiles the checkout's describe program against a source tree, and returns its facts about a subject.
func describeGo(t *testing.T, source, subject string) []string {
	t.Helper()
	const dir = "test/compat/describe"
	files, err := filepath.Glob(filepath.Join(sandbox.Root(), dir, "*.go"))
	must(t, err)
	// The program imports an internal package, so it must appear to be inside the tree.
	replacements := map[string]string{}
	for _, file := range files {
		replacements[filepath.Join(source, dir, filepath.Base(file))] = file
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replacements})
	must(t, err)
	overlayFile := filepath.Join(t.TempDir(), "overlay.json")
	must(t, os.WriteFile(overlayFile, overlay, 0o600))
	return lines(output(t, goCommand(source, "run", "-overlay", overlayFile, "./"+dir, subject)))
}

func TestCommandsAndFlags(t *testing.T) {
	released := describeGo(t, sandbox.ReleaseSource(t), "commands")
	current := describeGo(t, sandbox.Root(), "commands")
	keepsFacts(t, released, current, "podscale down --yes has the shorthand -y")
}

// This test covers the fields that real output has only at times. The tests in test/e2e check real output.
func TestJSONFields(t *testing.T) {
	released := describeGo(t, sandbox.ReleaseSource(t), "json")
	current := describeGo(t, sandbox.Root(), "json")
	keepsFacts(t, released, current, "Status.types[].setback.until is a time")
}

// describePython returns the facts about the Python package in a source tree. It only imports the package.
func describePython(t *testing.T, source string) []string {
	t.Helper()
	cmd := exec.Command(sandbox.Interpreter(t, "python"), "-B", "describe_python.py")
	cmd.Env = []string{
		"PYTHONPATH=" + filepath.Join(source, "plugin", "python"),
		"HOME=" + t.TempDir(),
		"RAY_USAGE_STATS_ENABLED=0",
	}
	return lines(output(t, cmd))
}

func TestPythonAPI(t *testing.T) {
	released := describePython(t, sandbox.ReleaseSource(t))
	current := describePython(t, sandbox.Root())
	keepsFacts(t, released, current, "podscale.Cluster.scale(wait) defaults to False")
}
