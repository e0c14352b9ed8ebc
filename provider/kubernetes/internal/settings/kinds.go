package settings

import (
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/podscale/podscale/internal/document"
)

// checkManifestKind reports a manifest whose kind is missing, or is one of Kubernetes' own in the wrong letter case.
// It returns false for such a one.
func checkManifestKind(r *report, path []string, manifest *yaml.Node) bool {
	given := schema.FromAPIVersionAndKind(document.Text(manifest, "apiVersion"), document.Text(manifest, "kind"))
	if given.Kind == "" {
		for key := range document.Entries(manifest) {
			if key.Value != "kind" && strings.EqualFold(key.Value, "kind") {
				r.fail(at(path, key.Value), "unknown key; did you mean kind?")
				return false
			}
		}
		r.fail(at(path, "kind"), "missing; an object needs apiVersion, kind and metadata.name")
		return false
	}
	for group, kinds := range builtinKinds() {
		inGroup := given.Version == "" || given.Group == group
		for _, known := range kinds {
			if inGroup && known != given.Kind && strings.EqualFold(known, given.Kind) {
				r.fail(at(path, "kind"), "unknown kind %q; did you mean %s?", given.Kind, known)
				return false
			}
		}
	}
	return true
}
