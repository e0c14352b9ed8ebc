package podshape

import (
	"strings"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/kueue"
)

// HasUnhashedLabels reports whether [Shaper.MissingLabels] could return a label for any node.
func (s *Shaper) HasUnhashedLabels() bool {
	for _, patch := range s.Settings.Patches {
		if !patch.ReplacesNodes() && document.Get(patch.Patch, "metadata", "labels") != nil {
			return true
		}
	}
	return false
}

// MissingLabels returns the labels that the patches with replace_nodes: false give to new nodes of a node's type, and
// that the node lacks. A label with another value stays, except for KubeRay's, which KubeRay too would overrule.
func (s *Shaper) MissingLabels(node provider.Node) map[string]string {
	missing := map[string]string{}
	for _, patch := range s.Settings.Patches {
		if patch.ReplacesNodes() || !patchSelects(patch, node.Type(), node.Role()) {
			continue
		}
		for key, value := range document.Entries(document.Get(patch.Patch, "metadata", "labels")) {
			name, wanted := key.Value, document.Text(value)
			delete(missing, name) // The last patch decides.
			// Kueue's labels count only when a pod is created.
			if document.IsNull(value) || strings.HasPrefix(name, "$") || strings.HasPrefix(name, kueue.Group) {
				continue
			}
			if present, has := node.Tags[name]; !has || present != wanted && strings.HasPrefix(name, "ray.io/") {
				missing[name] = wanted
			}
		}
	}
	return missing
}
