package compat

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/podscale/podscale/test/sandbox"
)

const module = "github.com/podscale/podscale"

// notPublic matches the packages that promise no compatibility, by their path within the module.
var notPublic = regexp.MustCompile(`^/(test|examples|cmd)(/|$)|/internal(/|$)`)

// `make lint` runs this test by its name.
func TestGoAPI(t *testing.T) {
	release := sandbox.ReleaseSource(t)
	apidiff := sandbox.APIDiff(t)
	packages := slices.DeleteFunc(lines(output(t, goCommand(release, "list", "-find", "./..."))), func(p string) bool {
		return notPublic.MatchString(strings.TrimPrefix(p, module))
	})
	if !slices.Contains(packages, module+"/provider") {
		t.Fatalf("the release's public packages lack provider, so the test itself is broken: %v", packages)
	}
	for _, pkg := range packages {
		released := filepath.Join(t.TempDir(), "released")
		output(t, commandIn(release, apidiff, "-w", released, pkg))
		// apidiff exits with 0 even if it finds incompatible changes.
		changes := output(t, commandIn(sandbox.Root(), apidiff, "-incompatible", released, pkg))
		if changes != "" {
			t.Errorf("%s is incompatible with the last release:\n%s", pkg, changes)
		}
	}
}
