package apply

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// contains reports whether live has all that desired has.
func contains(live, desired any) bool {
	switch desired := desired.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for key, value := range desired {
			// Go's types cannot leave these out, so a zero in them leaves the value to the server.
			if unset := (key == "targetPort" || key == "apiGroup") && isZero(value); !unset && !contains(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		for i := range desired {
			if len(items) != len(desired) || !contains(items[i], desired[i]) {
				return false
			}
		}
		return true
	}
	return desired == nil || live == nil && isZero(desired) || live == desired
}

func isZero(value any) bool { return value == nil || reflect.ValueOf(value).IsZero() }

// Alike compares two versions of an object, but for what changes without podscale's doing.
func Alike(a, b *unstructured.Unstructured) bool {
	a, b = a.DeepCopy(), b.DeepCopy()
	for _, version := range []*unstructured.Unstructured{a, b} {
		version.SetManagedFields(nil)
		version.SetResourceVersion("")
		delete(version.Object, "status")
	}
	return reflect.DeepEqual(a, b)
}
