// Package document reads YAML strictly and says where each mistake is. The host and the plugin share it.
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

// The limits of one text.
const (
	MaxBytes = 1 << 20
	maxDepth = 100
	// maxProblems bounds the work on a text that is nothing but mistakes.
	maxProblems = 200
	// maxValues bounds the values, with those that aliases add, and maxAliasedBytes the text of those.
	maxValues       = 200_000
	maxAliasedBytes = 8 << 20
)

// Problem is a mistake in a document, or a warning about it.
type Problem struct {
	Path         []string
	Line, Column int // 0 if only the path is known
	Message      string
	Warning      bool
}

// At makes a problem at a node's place.
func At(node *yaml.Node, path []string, format string, args ...any) Problem {
	return Problem{Path: slices.Clone(path), Line: node.Line, Column: node.Column, Message: fmt.Sprintf(format, args...)}
}

// Parse returns the documents of a YAML stream that are not empty, with aliases and merge keys resolved.
// If it returns none, the problems say why.
func Parse(text []byte) ([]*yaml.Node, []Problem) {
	var documents []*yaml.Node
	var r resolver
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, r.problems[:min(len(r.problems), maxProblems)]
		} else if err != nil {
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
			problem.Line, problem.Message = index+1, "not valid YAML: this line is indented with a tab; use spaces"
			break
		}
	}
	return problem
}

var tooDeep = fmt.Sprintf("nested more than the limit of %d levels", maxDepth)

type resolver struct {
	values, aliasedBytes int
	problems             []Problem
	fatal                *Problem
}

// resolve returns node as a plain tree. Under an alias it copies, so that no node has two parents.
func (r *resolver) resolve(node *yaml.Node, path []string, alias *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		if alias == nil {
			alias = node
		}
		node = node.Alias
	}
	if alias != nil {
		duplicate := *node
		duplicate.Content, node = slices.Clone(node.Content), &duplicate
		r.aliasedBytes += len(node.Value)
	}
	switch r.values++; {
	case r.fatal != nil:
	case len(path) > maxDepth:
		r.fatal = new(At(node, nil, "%s", tooDeep))
	case r.values > maxValues && alias == nil:
		r.fatal = new(At(node, nil, "is past the limit of %d values", maxValues))
	case r.values > maxValues || r.aliasedBytes > maxAliasedBytes:
		r.fatal = new(At(alias, nil, "aliases expand past the limit of %d values or %d MiB", maxValues, maxAliasedBytes>>20))
	case node.Kind == yaml.MappingNode:
		node.Content = r.entries(node, path, alias)
	case node.Kind == yaml.SequenceNode:
		for index, item := range node.Content {
			node.Content[index] = r.resolve(item, append(path, strconv.Itoa(index)), alias)
		}
	}
	node.Anchor, node.HeadComment, node.LineComment, node.FootComment = "", "", "", ""
	return node
}

func (r *resolver) entries(mapping *yaml.Node, path []string, alias *yaml.Node) []*yaml.Node {
	var own, merged []*yaml.Node
	seen := map[string]*yaml.Node{}
	for key, value := range Entries(mapping) {
		key = r.resolve(key, append(path, "?"), alias)
		here := append(path, key.Value) //nolint:gocritic // a stack: At copies it
		value = r.resolve(value, here, alias)
		switch first := seen[key.Value]; {
		case r.fatal != nil:
			return nil
		case len(r.problems) > maxProblems:
		case key.Kind != yaml.ScalarNode:
			r.problems = append(r.problems, At(key, path, "a key must be plain text; is this a template that was not filled in?"))
		case key.ShortTag() == "!!merge":
			merged = append(merged, r.mergedEntries(value, here)...)
		case first != nil:
			r.problems = append(r.problems, At(key, here, "duplicate key; it is also on line %d", first.Line))
		default:
			seen[key.Value], own = key, append(own, key, value)
		}
	}
	for key, value := range Entries(&yaml.Node{Kind: yaml.MappingNode, Content: merged}) {
		if seen[key.Value] == nil {
			seen[key.Value], own = key, append(own, key, value)
		}
	}
	return own
}

func (r *resolver) mergedEntries(value *yaml.Node, path []string) []*yaml.Node {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	var entries []*yaml.Node
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			r.problems = append(r.problems, At(source, path, "only maps can be merged"))
			continue
		}
		entries = append(entries, source.Content...)
	}
	return entries
}
