package document

import (
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/quantity"
)

var (
	// amountKeys are the keys whose value is a quantity in Kubernetes' types.
	amountKeys = []string{"sizeLimit", "divisor", "averageValue"}
	// amountMapKeys are the keys whose value is a map of quantities.
	amountMapKeys = []string{"requests", "limits", "overhead", "hard", "capacity"}
)

// CheckAmounts finds the quantities that are past the limits in an object whose Go type is not known, such as a custom
// resource with a pod template. The API server or an operator would hang on them.
func CheckAmounts(node *yaml.Node, path ...string) (problems []Problem) {
	last := len(path) - 1
	isAmount := last >= 0 && slices.Contains(amountKeys, path[last]) ||
		last >= 1 && slices.Contains(amountMapKeys, path[last-1])
	if isAmount && quantity.PastLimit(node.Value) {
		return []Problem{At(node, path, "%v", quantity.ErrPastLimit)}
	}
	for key, value := range Entries(node) {
		problems = append(problems, CheckAmounts(value, append(path, key.Value)...)...)
	}
	for index, item := range Items(node) {
		problems = append(problems, CheckAmounts(item, append(path, strconv.Itoa(index))...)...)
	}
	return problems[:min(len(problems), maxProblems)]
}
