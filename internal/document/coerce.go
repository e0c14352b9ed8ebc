package document

import (
	"encoding/json"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// CoerceTo converts a tree that holds part of a value of type t, such as a patch, to plain Go values. Like [Plain],
// it keeps nulls and unknown keys. Like [Decode], it converts each scalar to the type of its field, so that 1.10
// stays "1.10" where t has a string.
func CoerceTo(node *yaml.Node, t reflect.Type) any {
	if t != nil && isIntOrString(t) {
		value, _ := intOrString(node)
		return value
	}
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
	if node.Kind == yaml.ScalarNode {
		value := reflect.New(t).Elem()
		if ok := setScalar(node, value); ok {
			return value.Interface()
		}
	}
	return Plain(node)
}
