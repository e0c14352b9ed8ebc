package spec

import (
	"testing"

	"github.com/podscale/podscale/config"
)

func TestProtectionsAreFoundWhereverTheImporterFindsThem(t *testing.T) {
	const guarded, policy = "{kind: RayCluster, spec: {authOptions: {}}}", "{kind: NetworkPolicy}"
	const open = "{kind: RayCluster, metadata: {name: c}}"
	for text, want := range map[string]Protections{
		guarded + "\n---\n" + open: {},
		guarded:                    {Token: true},
		"{kind: List, items: [" + guarded + ", " + policy + "]}":    {Token: true, NetworkPolicy: true},
		"{kind: DaskCluster}\n---\n" + policy:                       {NetworkPolicy: true},
		"{kind: RayCluster, spec: {authOptions: {mode: disabled}}}": {},
		"{kind: RayCluster, spec: {authOptions: null}}":             {},
		"provider: {manifests: [" + policy + "]}":                   {},
	} {
		file := &config.Cluster{Name: "c", Framework: config.Ray, Text: []byte(text)}
		if got := ProtectionsOf(file); got != want {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}
