package document

import (
	"math"
	"reflect"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// Number reads a scalar as a finite number, whether or not it is in quotes.
func Number(node *yaml.Node) (float64, bool) {
	if IsNull(node) {
		return 0, false
	}
	var number float64
	err := node.Decode(&number)
	if err != nil {
		number, err = strconv.ParseFloat(node.Value, 64)
	}
	return number, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
}

// Plain converts a tree to the values that encoding/json decodes into an `any`, except that integers are int64.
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
	return plainScalar(node)
}

// plainScalar returns a scalar as an int64, a finite float64 or a bool if it is one, and otherwise as a string.
func plainScalar(node *yaml.Node) any {
	switch node.ShortTag() {
	case "!!int":
		var integer int64
		if err := node.Decode(&integer); err == nil {
			return integer
		}
	case "!!float":
		if number, finite := Number(node); finite {
			return number
		}
	case "!!bool":
		var boolean bool
		if err := node.Decode(&boolean); err == nil {
			return boolean
		}
	}
	return node.Value
}

// setScalar stores a scalar in target, and reports whether it is valid for target's type.
func setScalar(node *yaml.Node, target reflect.Value) bool {
	switch target.Kind() {
	case reflect.String:
		target.SetString(node.Value)
		return true
	case reflect.Bool:
		return setBool(node, target)
	}
	number, ok := Number(node)
	switch {
	case ok && target.CanFloat():
		target.SetFloat(number)
	case ok && target.CanInt() && isExactInteger(number) && !target.OverflowInt(int64(number)):
		target.SetInt(int64(number))
	default:
		return false
	}
	return true
}

// setBool accepts true and false, with or without quotes, and YAML 1.1's other spellings, such as yes and off.
func setBool(node *yaml.Node, target reflect.Value) bool {
	boolean, err := strconv.ParseBool(node.Value)
	target.SetBool(boolean)
	// ParseBool also accepts 0, 1, t and f, which are not booleans in YAML.
	if err == nil && len(node.Value) > 1 {
		return true
	}
	return node.Decode(target.Addr().Interface()) == nil
}

// isExactInteger reports whether a number is whole, and small enough that a float64 has not rounded it.
func isExactInteger(number float64) bool {
	return number == math.Trunc(number) && math.Abs(number) <= 1<<53
}
