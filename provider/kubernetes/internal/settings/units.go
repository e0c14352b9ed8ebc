package settings

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/podscale/podscale/internal/document"
)

const (
	// leastBytes is the size below which memory or storage is of no use, so that its unit must be wrong.
	leastBytes = 1 << 20
	// tooManyCPUs is more than nearly any machine has, and a common number of thousandths.
	tooManyCPUs = 500
)

// bytesKey matches the keys of the quantities that count bytes, also with the prefix that they have in a quota.
var bytesKey = regexp.MustCompile(`(^|[./])(memory|storage|ephemeral-storage|hugepages-\w+)$|^size(Limit)?$`)

// checkUnits warns of each quantity in a tree whose unit seems to be missing or wrong. The tree holds a value of type
// t, which tells a quantity from a label or a variable of the same name.
func checkUnits(r *report, path []string, node *yaml.Node, t reflect.Type) {
	switch {
	case t == nil || t == reflect.TypeFor[yaml.Node](): // A subtree is checked when it is decoded.
	case t == reflect.TypeFor[resource.Quantity]():
		checkUnit(r, path, node)
	case t.Kind() == reflect.Pointer:
		checkUnits(r, path, node, t.Elem())
	case t.Kind() == reflect.Slice:
		for i, item := range document.Items(node) {
			checkUnits(r, at(path, strconv.Itoa(i)), item, t.Elem())
		}
	case t.Kind() == reflect.Map:
		for key, value := range document.Entries(node) {
			checkUnits(r, at(path, key.Value), value, t.Elem())
		}
	case t.Kind() == reflect.Struct:
		for key, value := range document.Entries(node) {
			checkUnits(r, at(path, key.Value), value, document.Fields(t)[key.Value].Type)
		}
	}
}

func checkUnit(r *report, path []string, node *yaml.Node) {
	var quantity resource.Quantity
	if len(document.Decode(node, &quantity)) > 0 || quantity.Sign() <= 0 {
		return
	}
	key, text := path[len(path)-1], strings.TrimSpace(node.Value)
	number := strings.TrimRight(text, "numkKMGTPEi")
	amount := quantity.AsApproximateFloat64()
	isQuota := slices.Contains(path, "hard")
	switch {
	case bytesKey.MatchString(key) && amount < leastBytes:
		r.warn(path, "%s means %s bytes; did you mean %sMi or %[3]sGi?",
			text, strconv.FormatFloat(quantity.AsFloat64Slow(), 'f', -1, 64), number)
	case key == "cpu" && amount >= tooManyCPUs && !isQuota:
		r.warn(path, "%s means %.0f whole CPUs; for thousandths of one, write %sm", text, amount, number)
	}
}
