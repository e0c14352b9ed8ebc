package desired

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/podscale/podscale/provider"
)

func TestTheModeDecidesTheObjectAndHowNodesAreSelected(t *testing.T) {
	for block, want := range map[string]struct {
		object       provider.ObjectRef
		headSelector map[string]string
		listing      NodeListing
	}{
		"{}": {
			headSelector: map[string]string{"podscale.io/cluster": "train", "podscale.io/role": "head"},
			listing:      NodeListing{Selector: "podscale.io/cluster,podscale.io/role in (head,worker)"},
		},
		withRayCluster: {
			object:       provider.ObjectRef{Kind: "rayclusters.ray.io", Name: "ray"},
			headSelector: map[string]string{"ray.io/cluster": "ray", "ray.io/node-type": "head"},
			listing: NodeListing{
				Selector:    "ray.io/cluster,ray.io/node-type in (head,worker)",
				ObjectLabel: "ray.io/cluster",
			},
		},
	} {
		inspection, err := builder.Inspect(t.Context(), specOf(block))
		if err != nil || inspection.Object != want.object {
			t.Errorf("%s: the inspection has the object %v, and the error %v", block, inspection.Object, err)
		}
		state := build(t, specOf(block))
		if got := state.headService().Spec.Selector; !maps.Equal(got, want.headSelector) {
			t.Errorf("%s: the head's Service selects %v", block, got)
		}
		if got := state.Mode.NodeListing(); got != want.listing {
			t.Errorf("%s: the listing is %+v", block, got)
		}
	}
}

func TestASpecsOwnSettingsWinOverTheDefaultOnes(t *testing.T) {
	b := Builder{Cluster: "train", Namespace: "ml", DefaultSettings: []byte("object: {kind: RayCluster}")}
	if got := b.DefaultMode(); got != ModeFor("train", "train") {
		t.Errorf("the default mode is %#v", got)
	}
	if state, err := b.Build(specOf("{}")); err != nil || state.Mode != ModeFor("train", "") {
		t.Errorf("got %+v, %v", state, err)
	}
}

func TestOnlyARayClusterRefusesPodsThatDependOnTheirName(t *testing.T) {
	spec := specOf("{}")
	spec.Templates[1].Config = []byte("{image: ray, env: {NAME: '${RAY_POD_NAME}'}}")
	build(t, spec)

	spec.Settings = []byte(withRayCluster)
	_, err := builder.Build(spec)
	if !errors.Is(err, provider.ErrInvalid) || !strings.Contains(err.Error(), "the operator names the pods") {
		t.Errorf("got %v", err)
	}
}
