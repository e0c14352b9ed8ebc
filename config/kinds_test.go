package config_test

import (
	"strings"
	"testing"

	"github.com/podscale/podscale/config"
)

func TestAMissingOrMisspelledKindIsNamedAsTheCause(t *testing.T) {
	const (
		configMap = "{kind: ConfigMap, metadata: {name: a}}\n---\n"
		pod       = "spec: {containers: [{image: dask}]}"
	)
	ray := func(line string) string { return strings.Replace(manifest{}.String(), "kind: RayCluster", line, 1) }
	dask := func(kind, line string) string { return strings.Replace(daskManifests, "kind: "+kind, line, 1) }
	for _, test := range []struct{ text, want string }{
		{ray("kind: raycluster"), `1:1: kind: unknown kind "raycluster"; did you mean RayCluster?`},
		{configMap + ray("kind: Ray-Cluster"), `3:1: kind: unknown kind "Ray-Cluster"; did you mean RayCluster?`},
		{ray("apiVersion: ray.io/v1\nkind: Cluster"), `2:1: kind: unknown kind "Cluster"; did you mean RayCluster?`},
		{ray("Kind: RayCluster"), "1:1: Kind: unknown key; did you mean kind?"},
		{ray("kind:"), "1:1: kind: this manifest has no kind; add `kind: RayCluster`"},
		{configMap + ray("apiVersion: ray.io/v1"), "3: this manifest has no kind; add `kind: RayCluster`"},
		{dask("DaskCluster", "apiVersion: a/v1"), "1: this manifest has no kind; add `kind: DaskCluster`"},
		{dask("DaskWorkerGroup", "apiVersion: a/v1"), "16: this manifest has no kind; add `kind: DaskWorkerGroup`"},
		{dask("DaskAutoscaler", "apiVersion: a/v1"), "26: this manifest has no kind; add `kind: DaskAutoscaler`"},
		{manifest{after: "---\nspec: {}"}.String(), "11: this manifest has no kind; add one, as kubectl also needs"},
		{"kind: pod\n" + pod, `1:1: kind: unknown kind "pod"; did you mean Pod?`},
		{"kind: list\nitems: []", `1:1: kind: unknown kind "list"; did you mean List?`},
	} {
		_, err := config.Parse("c.yaml", []byte(test.text), config.Options{})
		if err == nil || err.Error() != "c.yaml:"+test.want {
			t.Errorf("%s\ngot  %v\nwant c.yaml:%s", test.text, err, test.want)
		}
	}
}

func TestADocumentWithABadKindDoesNotStopARunningCluster(t *testing.T) {
	for _, document := range []string{"apiVersion: v1", "kind: configmap", "Kind: ConfigMap"} {
		text := manifest{after: "---\n" + document}.String()
		if _, err := config.Parse("c.yaml", []byte(text), config.Options{Stored: true}); err != nil {
			t.Errorf("%s: %v", document, err)
		}
	}
}
