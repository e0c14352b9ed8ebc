package podshape

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

// report collects the problems of one node_config, or of the provider block.
type report struct {
	nodeType string
	problems []provider.Problem
}

func at(path []string, more ...string) []string { return slices.Concat(path, more) }

func (r *report) fail(path []string, format string, args ...any) {
	r.problems = append(r.problems, provider.Problem{NodeType: r.nodeType, Path: path, Message: fmt.Sprintf(format, args...)})
}

func (r *report) warn(path []string, format string, args ...any) {
	r.fail(path, format, args...)
	r.problems[len(r.problems)-1].Warning = true
}

func (r *report) take(problems []document.Problem) {
	for _, problem := range problems {
		r.fail(problem.Path, "%s", problem.Message)
	}
}

// invalid takes the complaints of one of Kubernetes' own validators.
func (r *report) invalid(path []string, value string, complaints []string) {
	if len(complaints) > 0 {
		rule, _, _ := strings.Cut(complaints[0], " (e.g. ")
		r.fail(path, "%q is not allowed: %s", value, rule)
	}
}

func (r *report) failed() bool {
	return slices.ContainsFunc(r.problems, func(p provider.Problem) bool { return !p.Warning })
}

func (r *report) parse(text []byte) *yaml.Node {
	documents, problems := document.Parse(text)
	r.take(problems)
	if len(documents) == 0 {
		return nil
	}
	return documents[0]
}

// Err joins the problems that are not warnings into one [provider.ErrInvalid], or returns nil.
func Err(problems []provider.Problem) error {
	var lines []string
	for _, problem := range problems {
		place := []string{"provider"}
		if problem.NodeType != "" {
			place = []string{"available_node_types", problem.NodeType, "node_config"}
		}
		if !problem.Warning {
			lines = append(lines, strings.Join(at(place, problem.Path...), ".")+": "+problem.Message)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return provider.Errorf(provider.ErrInvalid, "%s", strings.Join(lines, "\n"))
}
