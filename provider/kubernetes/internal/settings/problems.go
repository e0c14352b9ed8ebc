package settings

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

// report collects the problems of the provider block, or of one node type's node_config.
type report struct {
	nodeType string // empty for the provider block
	problems []provider.Problem
}

// at returns a copy of a path with more keys at its end.
func at(path []string, more ...string) []string { return slices.Concat(path, more) }

func (r *report) fail(path []string, format string, args ...any) {
	r.problems = append(r.problems, provider.Problem{
		NodeType: r.nodeType,
		Path:     path,
		Message:  fmt.Sprintf(format, args...),
	})
}

func (r *report) warn(path []string, format string, args ...any) {
	r.fail(path, format, args...)
	r.problems[len(r.problems)-1].Warning = true
}

func (r *report) failAll(problems []document.Problem) {
	for _, problem := range problems {
		r.fail(problem.Path, "%s", problem.Message)
	}
}

// validator has the form of the functions in Kubernetes' validation package. It returns the rules that a value breaks.
type validator func(value string) []string

// validate reports the first rule that a value breaks, without the examples that Kubernetes appends to it.
func (r *report) validate(path []string, value string, check validator) {
	if broken := check(value); len(broken) > 0 {
		rule, _, _ := strings.Cut(broken[0], " (e.g. ")
		r.fail(path, "%q is not allowed: %s", value, rule)
	}
}

// parse returns the first YAML document of a text, or nil if there is none.
func (r *report) parse(text []byte) *yaml.Node {
	documents, problems := document.Parse(text)
	r.failAll(problems)
	if len(documents) == 0 {
		return nil
	}
	return documents[0]
}

// decode stores the node at a path in target, and reports unknown keys, values of the wrong type and doubtful units.
func (r *report) decode(path []string, node *yaml.Node, target any) {
	r.failAll(document.Decode(node, target, path...))
	checkUnits(r, path, node, reflect.TypeOf(target))
}

// Err joins the problems that are not warnings into one [provider.ErrInvalid]. It returns nil if there are none.
func Err(problems []provider.Problem) error {
	var lines []string
	for _, problem := range problems {
		if problem.Warning {
			continue
		}
		root := []string{"provider"}
		if problem.NodeType != "" {
			root = []string{"available_node_types", problem.NodeType, "node_config"}
		}
		if problem.Part != "" {
			root = []string{problem.Part}
		}
		lines = append(lines, strings.Join(at(root, problem.Path...), ".")+": "+problem.Message)
	}
	if len(lines) == 0 {
		return nil
	}
	return provider.Errorf(provider.ErrInvalid, "%s", strings.Join(lines, "\n"))
}
