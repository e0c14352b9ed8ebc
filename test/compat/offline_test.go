package compat

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/podscale/podscale/test/sandbox"
)

// Only the paths are compared, because values such as a starter's image may change.
func TestJSONOfOfflineCommands(t *testing.T) {
	release := sandbox.ReleasePrograms(t)
	describe := func(programs string) []string {
		facts := slices.Concat(
			describeOutput(t, programs, "init", "init"),
			describeOutput(t, programs, "init for Dask", "init", "--framework", "dask"),
			describeOutput(t, programs, "convert", "convert", "testdata/render/ray.yaml"),
			describeOutput(t, programs, "convert to Ray", "convert", "--to", "ray", "testdata/render/ray.yaml"),
			describeOutput(t, programs, "render", "render", "testdata/render/ray.yaml"),
		)
		for i, fact := range facts {
			path, _, _ := strings.Cut(fact, " is ")
			facts[i] = listIndex.ReplaceAllString(path, "[]")
		}
		return facts
	}
	keepsFacts(t, describe(release), describe(currentPrograms(t)), "render: .items[].metadata.name")
}

var listIndex = regexp.MustCompile(`\[\d+\]`)
