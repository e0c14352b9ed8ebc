package apply

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// contains reports whether live has every value that wanted has. It may have more fields, such as defaults, but its
// lists must be of the same length, unless the wanted list is empty.
func contains(live, wanted any) bool {
	switch wanted := wanted.(type) {
	case map[string]any:
		liveFields, _ := live.(map[string]any)
		for key, value := range wanted {
			// Go's API types always write these two fields, so a zero in them means that the server picks the value.
			unset := (key == "targetPort" || key == "apiGroup") && isZero(value)
			if !unset && !contains(liveFields[key], value) {
				return false
			}
		}
		return true
	case []any:
		liveItems, _ := live.([]any)
		for i := range wanted {
			if len(liveItems) != len(wanted) || !contains(liveItems[i], wanted[i]) {
				return false
			}
		}
		return true
	}
	return wanted == nil || live == nil && isZero(wanted) || live == wanted
}

func isZero(value any) bool { return value == nil || reflect.ValueOf(value).IsZero() }

// Equivalent reports whether two versions of an object are equal, apart from the status and the API server's
// bookkeeping.
func Equivalent(a, b *unstructured.Unstructured) bool {
	return reflect.DeepEqual(withoutServerFields(a), withoutServerFields(b))
}

func withoutServerFields(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	object.SetManagedFields(nil)
	object.SetResourceVersion("")
	delete(object.Object, "status")
	return object
}

// Fingerprint returns a hash of the objects that are not CreateOnly, or "" if there are none.
// Fingerprints are stored on the record and compared across releases, so the result must never change.
func Fingerprint(objects ...[]*Object) string {
	var texts []string
	for _, object := range slices.Concat(objects...) {
		if !object.CreateOnly {
			text, _ := object.MarshalJSON()
			texts = append(texts, string(text))
		}
	}
	if len(texts) == 0 {
		return ""
	}
	return names.Hash(texts...)
}
