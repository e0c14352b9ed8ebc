package document

import (
	"encoding/json"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// CoerceTo is [Plain] for a tree that stands for a part of a t, such as a patch: unlike [Decode] it
// keeps nulls and unknown keys, and like it, it takes a scalar as typed where t wants text.
func CoerceTo(node *yaml.Node, t reflect.Type) any {
	if IsNull(node) || t == nil || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return Plain(node)
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return CoerceTo(node, t.Elem())
	case kind == reflect.Slice && node.Kind == yaml.SequenceNode:
		items := []any{}
		for _, item := range node.Content {
			items = append(items, CoerceTo(item, t.Elem()))
		}
		return items
	case (kind == reflect.Map || kind == reflect.Struct) && node.Kind == yaml.MappingNode:
		entries := map[string]any{}
		for key, value := range Entries(node) {
			if kind == reflect.Map {
				entries[key.Value] = CoerceTo(value, t.Elem())
			} else {
				entries[key.Value] = CoerceTo(value, Fields(t)[key.Value].Type)
			}
		}
		return entries
	}
	if value := reflect.New(t).Elem(); node.Kind == yaml.ScalarNode && setScalar(node, value) {
		return value.Interface()
	}
	return Plain(node)
}
