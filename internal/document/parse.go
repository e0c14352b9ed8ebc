// Package document parses, edits and strictly decodes YAML trees, and reports the line and column of each mistake.
// Both the podscale command and the Kubernetes plugin use it.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// These limits bound the time and memory that one input can take.
const (
	// MaxBytes is the size of the largest input. The caller that reads the input must enforce it.
	MaxBytes = 1 << 20
	maxDepth = 100
	// maxProblems is the number of mistakes after which no more are collected.
	maxProblems = 200
	// maxValues limits the number of nodes, including the copies made for aliases.
	maxValues = 200_000
	// maxAliasedBytes limits the total text of the copies made for aliases.
	maxAliasedBytes = 8 << 20
)

// Problem is a mistake in a document, or a warning about it.
type Problem struct {
	Path         []string
	Line, Column int // 0 if only the path is known
	Message      string
	Warning      bool
	// Unsupported marks a mistake in a key that is valid, but that podscale cannot honour.
	Unsupported bool
}

// At returns a problem at a node's line and column. It copies path.
func At(node *yaml.Node, path []string, format string, args ...any) Problem {
	return Problem{
		Path:    slices.Clone(path),
		Line:    node.Line,
		Column:  node.Column,
		Message: fmt.Sprintf(format, args...),
	}
}

// Parse returns the documents of a YAML stream that are not empty, with aliases and merge keys resolved.
// After a syntax error, or if the input exceeds a limit, it returns no documents and that one problem.
func Parse(text []byte) ([]*yaml.Node, []Problem) {
	var documents []*yaml.Node
	var r resolver
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, r.problems[:min(len(r.problems), maxProblems)]
		}
		if err != nil {
			return nil, []Problem{syntaxProblem(err, text)}
		}
		root := r.resolve(document.Content[0], nil, nil)
		if r.fatal != nil {
			return nil, []Problem{*r.fatal}
		}
		if !IsNull(root) {
			documents = append(documents, root)
		}
	}
}

var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(?s)(.*)$`)

// syntaxProblem converts an error of the YAML library to a problem. The library's message does not always mention a
// tab in the indentation, so syntaxProblem looks for one on the reported line and the next.
func syntaxProblem(err error, text []byte) Problem {
	problem := Problem{Message: err.Error()}
	if match := syntaxError.FindStringSubmatch(err.Error()); match != nil {
		problem.Line, _ = strconv.Atoi(match[1])
		problem.Message = "not valid YAML: " + match[2]
	}
	if strings.Contains(problem.Message, "exceeded max depth") {
		problem.Message = tooDeep
	}
	for index, line := range bytes.Split(text, []byte("\n")) {
		indent := line[:len(line)-len(bytes.TrimLeft(line, " \t"))]
		if bytes.ContainsRune(indent, '\t') && index+1 >= problem.Line && index+1 <= problem.Line+1 {
			problem.Line = index + 1
			problem.Message = "not valid YAML: this line is indented with a tab; use spaces"
			break
		}
	}
	return problem
}

var tooDeep = fmt.Sprintf("nested more than the limit of %d levels", maxDepth)

// resolver expands aliases and merge keys, finds duplicate keys, and enforces the limits on depth and size.
type resolver struct {
	values, aliasedBytes int
	problems             []Problem
	// fatal is set once a limit is exceeded, which ends the parse.
	fatal *Problem
}

func (r *resolver) fail(node *yaml.Node, path []string, format string, args ...any) {
	r.problems = append(r.problems, At(node, path, format, args...))
}

// resolve returns node as a tree with no aliases, anchors or comments. alias is the outermost alias being expanded,
// or nil. Nodes under an alias are copied, so that a later edit changes only one place in the tree.
func (r *resolver) resolve(node *yaml.Node, path []string, alias *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		if alias == nil {
			alias = node
		}
		node = node.Alias
	}
	if alias != nil {
		duplicate := *node
		duplicate.Content = slices.Clone(node.Content)
		node = &duplicate
		r.aliasedBytes += len(node.Value)
	}
	r.values++
	switch {
	case r.fatal != nil:
	case len(path) > maxDepth:
		r.fatal = new(At(node, nil, "%s", tooDeep))
	case r.values > maxValues && alias == nil:
		r.fatal = new(At(node, nil, "is past the limit of %d values", maxValues))
	case r.values > maxValues || r.aliasedBytes > maxAliasedBytes:
		const format = "aliases expand past the limit of %d values or %d MiB"
		r.fatal = new(At(alias, nil, format, maxValues, maxAliasedBytes>>20))
	case node.Kind == yaml.MappingNode:
		node.Content = r.resolveEntries(node, path, alias)
	case node.Kind == yaml.SequenceNode:
		for index, item := range node.Content {
			node.Content[index] = r.resolve(item, append(path, strconv.Itoa(index)), alias)
		}
	}
	node.Anchor, node.HeadComment, node.LineComment, node.FootComment = "", "", "", ""
	return node
}

// resolveEntries returns a map's keys and values, followed by those from merge keys (<<) that it does not override.
func (r *resolver) resolveEntries(mapping *yaml.Node, path []string, alias *yaml.Node) []*yaml.Node {
	var own, merged []*yaml.Node
	seen := map[string]*yaml.Node{}
	for key, value := range Entries(mapping) {
		key = r.resolve(key, append(path, "?"), alias)
		here := append(path, key.Value) //nolint:gocritic // Sharing path's array is safe, because At copies it.
		value = r.resolve(value, here, alias)
		switch first := seen[key.Value]; {
		case r.fatal != nil:
			return nil
		case len(r.problems) > maxProblems:
		case key.Kind != yaml.ScalarNode:
			r.fail(key, path, "a key must be plain text; is this a template that was not filled in?")
		case key.ShortTag() == "!!merge":
			merged = append(merged, r.mergedEntries(value, here)...)
		case first != nil:
			r.fail(key, here, "duplicate key; it is also on line %d", first.Line)
		default:
			seen[key.Value] = key
			own = append(own, key, value)
		}
	}
	for key, value := range Entries(&yaml.Node{Kind: yaml.MappingNode, Content: merged}) {
		if seen[key.Value] == nil {
			seen[key.Value] = key
			own = append(own, key, value)
		}
	}
	return own
}

// mergedEntries returns the keys and values that a merge key adds. Its value is a map or a list of maps.
func (r *resolver) mergedEntries(value *yaml.Node, path []string) []*yaml.Node {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	var entries []*yaml.Node
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			r.fail(source, path, "only maps can be merged")
			continue
		}
		entries = append(entries, source.Content...)
	}
	return entries
}
