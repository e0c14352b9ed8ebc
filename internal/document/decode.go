package document

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/quantity"
)

// Decode fills target, which must be a pointer, from a tree. It matches keys to fields by their json tags. It does
// not stop at a mistake: it returns the problems, each with a path that starts with path, and fills in the rest.
// A string field gets a scalar exactly as it was written, and a *yaml.Node field gets its subtree.
func Decode(node *yaml.Node, target any, path ...string) []Problem {
	var d decoder
	d.decode(node, reflect.ValueOf(target).Elem(), slices.Clone(path))
	return d.problems
}

var (
	curlyQuoted = regexp.MustCompile(`^[“‘„].*[”’“]$`)
	// fieldCache maps a struct's reflect.Type to the result of Fields.
	fieldCache sync.Map
)

type decoder struct{ problems []Problem }

func (d *decoder) fail(node *yaml.Node, path []string, format string, args ...any) {
	d.problems = append(d.problems, At(node, path, format, args...))
}

func (d *decoder) decode(node *yaml.Node, target reflect.Value, path []string) {
	if IsNull(node) || len(d.problems) >= maxProblems {
		return
	}
	if node.Kind == yaml.ScalarNode && node.Style == 0 && curlyQuoted.MatchString(node.Value) {
		d.fail(node, path, "has curly quotes, as a word processor makes them; use straight ones")
		return
	}
	if target.Type() == reflect.TypeFor[*yaml.Node]() {
		target.Set(reflect.ValueOf(node))
		return
	}
	if unmarshaler, ok := target.Addr().Interface().(json.Unmarshaler); ok {
		d.decodeJSON(node, unmarshaler, path)
		return
	}
	switch kind := target.Kind(); {
	case target.Type() == reflect.TypeFor[[]byte]() && node.Kind == yaml.ScalarNode:
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(node.Value), ""))
		target.SetBytes(data)
		if err != nil {
			d.fail(node, path, "expected base64")
		}
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.decode(node, target.Elem(), path)
	case kind == reflect.Interface:
		target.Set(reflect.ValueOf(Plain(node)))
	case kind == reflect.Struct && node.Kind == yaml.MappingNode:
		d.decodeStruct(node, target, path)
	case kind == reflect.Map && node.Kind == yaml.MappingNode:
		d.decodeMap(node, target, path)
	case kind == reflect.Slice && node.Kind == yaml.SequenceNode:
		d.decodeSlice(node, target, path)
	default:
		d.decodeScalar(node, target, path)
	}
}

func (d *decoder) decodeMap(node *yaml.Node, target reflect.Value, path []string) {
	target.Set(reflect.MakeMap(target.Type()))
	for key, value := range Entries(node) {
		item := reflect.New(target.Type().Elem()).Elem()
		d.decode(value, item, append(path, key.Value))
		target.SetMapIndex(reflect.ValueOf(key.Value).Convert(target.Type().Key()), item)
	}
}

func (d *decoder) decodeSlice(node *yaml.Node, target reflect.Value, path []string) {
	target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
	for index, item := range node.Content {
		if IsNull(item) && item.Value == "" && target.Type().Elem().Kind() != reflect.String {
			d.fail(item, append(path, strconv.Itoa(index)), "this entry is empty; is there a stray '-'?")
		}
		d.decode(item, target.Index(index), append(path, strconv.Itoa(index)))
	}
}

// decodeScalar also reports a map or a list in a place where the target's type does not allow one.
func (d *decoder) decodeScalar(node *yaml.Node, target reflect.Value, path []string) {
	if node.Kind == yaml.ScalarNode {
		if ok := setScalar(node, target); ok {
			return
		}
	}
	d.fail(node, path, "expected %s, found %s", describeType(target), describeNode(node))
}

// decodeJSON fills a type that has its own UnmarshalJSON, such as a Kubernetes quantity.
func (d *decoder) decodeJSON(node *yaml.Node, target json.Unmarshaler, path []string) {
	value := Plain(node)
	if isIntOrString(reflect.TypeOf(target).Elem()) {
		var ok bool
		value, ok = intOrString(node)
		if !ok {
			d.fail(node, path, "expected a whole number, a port's name or a percentage, found %s", describeNode(node))
			return
		}
	}
	encoded, err := json.Marshal(value)
	isQuantity := reflect.TypeOf(target).Elem().Name() == "Quantity"
	if isQuantity && quantity.PastLimit(node.Value) {
		err = quantity.ErrPastLimit
	} else if err == nil {
		err = target.UnmarshalJSON(encoded)
	}
	switch {
	case err == nil:
	case errors.Is(err, quantity.ErrPastLimit):
		d.fail(node, path, "expected a quantity such as 2, 500m or 4Gi, found %s; %v", describeNode(node), err)
	case isQuantity:
		d.fail(node, path, "expected a quantity such as 2, 500m or 4Gi, found %s", describeNode(node))
	default:
		d.fail(node, path, "%v", err)
	}
}

func (d *decoder) decodeStruct(node *yaml.Node, target reflect.Value, path []string) {
	fields := Fields(target.Type())
	for key, value := range Entries(node) {
		if field, known := fields[key.Value]; known {
			d.decode(value, target.FieldByIndex(field.Index), append(path, key.Value))
			continue
		}
		if len(d.problems) >= maxProblems {
			return
		}
		hint := Suggest(key.Value, slices.Collect(maps.Keys(fields)))
		d.fail(key, append(path, key.Value), "unknown key%s", hint)
	}
}

// Fields returns a struct's fields by their json names. As in encoding/json, the fields of an embedded struct with
// no json name count as the outer struct's own. The result is cached, so the caller must not change it.
func Fields(t reflect.Type) map[string]reflect.StructField {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.(map[string]reflect.StructField)
	}
	fields := map[string]reflect.StructField{}
	defer fieldCache.Store(t, fields)
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			for name, inner := range Fields(field.Type) {
				inner.Index = slices.Concat(field.Index, inner.Index)
				fields[name] = inner
			}
		case name != "" && name != "-":
			fields[name] = field
		}
	}
	return fields
}

// describeType names the kind of value that target accepts, for an error message.
func describeType(target reflect.Value) string {
	switch kind := target.Kind(); {
	case kind == reflect.String:
		return "text"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Slice:
		return "a list"
	case target.CanInt():
		return "a whole number"
	case target.CanFloat():
		return "a number"
	}
	return "a map"
}

// describeNode names or quotes a node's value, for an error message.
func describeNode(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "a map"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case len(node.Value) > 40:
		return "a long text"
	}
	return strconv.QuoteToASCII(node.Value)
}
