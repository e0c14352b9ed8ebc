package document

import (
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// nameOrPercentage matches the text that Kubernetes may accept in place of a number. A port's name needs a letter.
var nameOrPercentage = regexp.MustCompile(`[A-Za-z]|^\d+%$|^$`)

// isIntOrString reports whether a type is the one in which Kubernetes keeps a port's number or name, or a count or a
// percentage.
func isIntOrString(t reflect.Type) bool { return t.Name() == "IntOrString" }

// intOrString returns the number or the text for such a field, and reports whether the field can hold it. Digits in
// quotes are a number, since Kubernetes accepts them neither as a name nor as a percentage.
func intOrString(node *yaml.Node) (value any, ok bool) {
	value = Plain(node)
	if text, isText := value.(string); isText {
		number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
		if err != nil {
			return text, nameOrPercentage.MatchString(text)
		}
		return number, true
	}
	number, isNumber := Number(node)
	return value, isNumber && isExactInteger(number) && math.Abs(number) <= math.MaxInt32
}
