package document

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Decode fills target, a pointer, from a tree, by the json names of its fields. It reports every mistake and
// fills in all the rest. A scalar where text is wanted is taken as typed. A *yaml.Node field gets its subtree.
func Decode(node *yaml.Node, target any, path ...string) []Problem {
	var d decoder
	d.decode(node, reflect.ValueOf(target).Elem(), slices.Clone(path))
	return d.problems
}

var (
	curlyQuoted = regexp.MustCompile(`^[“‘„].*[”’“]$`)
	// hugeExponent matches a quantity that would take minutes to work out.
	hugeExponent = regexp.MustCompile(`^[-+0-9.]+[eE][-+]?0*[1-9]\d{2,}$`)
	fieldCache   sync.Map
)

type decoder struct{ problems []Problem }

func (d *decoder) decode(node *yaml.Node, target reflect.Value, path []string) {
	if IsNull(node) || len(d.problems) >= maxProblems {
		return
	}
	if node.Kind == yaml.ScalarNode && node.Style == 0 && curlyQuoted.MatchString(node.Value) {
		d.problems = append(d.problems, At(node, path, "has curly quotes, as a word processor makes them; use straight ones"))
		return
	}
	if target.Type() == reflect.TypeFor[*yaml.Node]() {
		target.Set(reflect.ValueOf(node))
		return
	}
	if custom, ok := target.Addr().Interface().(json.Unmarshaler); ok {
		d.custom(node, custom, path)
		return
	}
	switch kind := target.Kind(); {
	case target.Type() == reflect.TypeFor[[]byte]() && node.Kind == yaml.ScalarNode:
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(node.Value), ""))
		if target.SetBytes(data); err != nil {
			d.problems = append(d.problems, At(node, path, "expected base64"))
		}
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.decode(node, target.Elem(), path)
	case kind == reflect.Interface:
		target.Set(reflect.ValueOf(Plain(node)))
	case kind == reflect.Struct && node.Kind == yaml.MappingNode:
		d.fields(node, target, path)
	case kind == reflect.Map && node.Kind == yaml.MappingNode:
		target.Set(reflect.MakeMap(target.Type()))
		for key, value := range Entries(node) {
			item := reflect.New(target.Type().Elem()).Elem()
			d.decode(value, item, append(path, key.Value))
			target.SetMapIndex(reflect.ValueOf(key.Value).Convert(target.Type().Key()), item)
		}
	case kind == reflect.Slice && node.Kind == yaml.SequenceNode:
		target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
		for index, item := range node.Content {
			if IsNull(item) && item.Value == "" && target.Type().Elem().Kind() != reflect.String {
				d.problems = append(d.problems, At(item, append(path, strconv.Itoa(index)), "this entry is empty; is there a stray '-'?"))
			}
			d.decode(item, target.Index(index), append(path, strconv.Itoa(index)))
		}
	case node.Kind != yaml.ScalarNode || !setScalar(node, target):
		d.problems = append(d.problems, At(node, path, "expected %s, found %s", wanted(target), found(node)))
	}
}

func (d *decoder) custom(node *yaml.Node, target json.Unmarshaler, path []string) {
	encoded, err := json.Marshal(Plain(node))
	if hugeExponent.MatchString(strings.TrimSpace(node.Value)) {
		err = strconv.ErrRange
	} else if err == nil {
		err = target.UnmarshalJSON(encoded)
	}
	switch {
	case err == nil:
	case reflect.TypeOf(target).Elem().Name() == "Quantity":
		d.problems = append(d.problems, At(node, path, "expected a quantity such as 2, 500m or 4Gi, found %s", found(node)))
	default:
		d.problems = append(d.problems, At(node, path, "%v", err))
	}
}

func (d *decoder) fields(node *yaml.Node, target reflect.Value, path []string) {
	fields := Fields(target.Type())
	for key, value := range Entries(node) {
		if field, known := fields[key.Value]; known {
			d.decode(value, target.FieldByIndex(field.Index), append(path, key.Value))
			continue
		}
		if len(d.problems) >= maxProblems {
			return
		}
		d.problems = append(d.problems, At(key, append(path, key.Value), "unknown key%s", Suggest(key.Value, slices.Collect(maps.Keys(fields)))))
	}
}

// Fields returns a struct's fields by their json names, with those of embedded structs that have no name.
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

func setScalar(node *yaml.Node, target reflect.Value) bool {
	switch {
	case target.Kind() == reflect.String:
		target.SetString(node.Value)
		return true
	case target.Kind() == reflect.Bool:
		truth, err := strconv.ParseBool(node.Value) // also in quotes
		target.SetBool(truth)
		return err == nil && len(node.Value) > 1 || node.Decode(target.Addr().Interface()) == nil
	}
	number, ok := Number(node)
	switch {
	case ok && target.CanFloat():
		target.SetFloat(number)
	case ok && target.CanInt() && number == math.Trunc(number) && math.Abs(number) <= 1<<53 && !target.OverflowInt(int64(number)):
		target.SetInt(int64(number))
	default:
		return false
	}
	return true
}

// Number reads a scalar as a finite number. Quotes around it do no harm.
func Number(node *yaml.Node) (float64, bool) {
	var number float64
	if IsNull(node) {
		return 0, false
	}
	err := node.Decode(&number)
	if err != nil {
		number, err = strconv.ParseFloat(node.Value, 64)
	}
	return number, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}

// Plain turns a tree into the values that encoding/json would give, with whole numbers as int64.
func Plain(node *yaml.Node) any {
	switch {
	case IsNull(node):
		return nil
	case node.Kind == yaml.MappingNode:
		entries := map[string]any{}
		for key, value := range Entries(node) {
			entries[key.Value] = Plain(value)
		}
		return entries
	case node.Kind == yaml.SequenceNode:
		items := []any{}
		for _, item := range node.Content {
			items = append(items, Plain(item))
		}
		return items
	}
	var whole int64
	var truth bool
	switch number, finite := Number(node); {
	case node.ShortTag() == "!!int" && node.Decode(&whole) == nil:
		return whole
	case node.ShortTag() == "!!float" && finite:
		return number
	case node.ShortTag() == "!!bool" && node.Decode(&truth) == nil:
		return truth
	}
	return node.Value
}

func wanted(target reflect.Value) string {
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

func found(node *yaml.Node) string {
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
