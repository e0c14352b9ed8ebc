package config_test

import (
	"strings"
	"testing"

	"github.com/podscale/podscale/config"
)

func TestANameThatWillNotBeFoundAgainGetsAWarning(t *testing.T) {
	daskGroup := func(name string) string { return strings.Replace(daskManifests, "name: big", "name: "+name, 1) }
	daskCluster := func(name string) string { return strings.ReplaceAll(daskManifests, " lab\n", " "+name+"\n") }
	rayGroup := func(name string) string {
		return strings.Replace(manifest{}.String(), "groupName: g", "groupName: "+name, 1)
	}
	own := func(name string) string {
		return "cluster_name: " + name + "\nframework: none\navailable_node_types: {w: {}}"
	}
	for _, test := range []struct {
		file      func(name string) string
		good, bad string
		line      int
		want      string
	}{
		{daskGroup, strings.Repeat("g", 63), strings.Repeat("g", 64), 18, "metadata.name: the pods of the group"},
		{daskGroup, "Big_one", "big one", 18, `metadata.name: the pods of the group "big one" get no label`},
		{daskCluster, strings.Repeat("c", 55), strings.Repeat("c", 56), 3, "metadata.name: the pods of the group"},
		{rayGroup, "a.b", "a b", 7, `spec.workerGroupSpecs.0.groupName: its pods have "a-b" in the label`},
		{own, "caf\u00e9", "cafe\u0301", 1, `cluster_name: the name "cafe\u0301" stores its letters`},
	} {
		for name, wanted := range map[string]bool{test.good: false, test.bad: true} {
			cluster, err := config.Parse("c.yaml", []byte(test.file(name)), config.Options{})
			if err != nil {
				t.Fatal(err)
			}
			if _, found := problemOn(cluster.Warnings, test.line, test.want); found != wanted {
				t.Errorf("%q: want the warning %q: %v; got %v", name, test.want, wanted, cluster.Warnings)
			}
		}
	}
}

func TestAManifestThatIsNamedAfterItsFileSaysSo(t *testing.T) {
	text := strings.Replace(manifest{}.String(), "name: k,", "", 1)
	for name, wanted := range map[string]bool{"": true, "given": false} {
		cluster, err := config.Parse("c.yaml", []byte(text), config.Options{Name: name})
		if err != nil {
			t.Fatal(err)
		}
		const want = `kind: this RayCluster has no metadata.name, so it is named "c"`
		if _, found := problemOn(cluster.Warnings, 1, want); found != wanted {
			t.Errorf("with the name %q got %v", name, cluster.Warnings)
		}
	}
}
