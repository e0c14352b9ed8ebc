package document

import (
	"slices"
	"strconv"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Origins maps the keys of a rewritten tree back to their paths in the text that the user wrote. It identifies a key
// by its line and column, so code that moves or renames a key must keep those.
type Origins struct {
	index func() map[position]*pathElement
}

type position struct{ line, column int }

func positionOf(node *yaml.Node) position { return position{node.Line, node.Column} }

// pathElement is the last key or list index of a path. It links to the elements before it.
type pathElement struct {
	parent *pathElement
	name   string
	// isLeaf says that the user wrote a plain value here, under which there can be no key.
	isLeaf bool
}

// NewOrigins returns the origins of the keys in text. It does not parse the text until the first lookup.
func NewOrigins(text []byte) Origins {
	return Origins{sync.OnceValue(func() map[position]*pathElement {
		index := map[position]*pathElement{}
		documents, _ := Parse(text)
		for _, root := range documents {
			indexKeys(index, root, nil)
		}
		return index
	})}
}

// indexKeys records the path of each key under node. A key that aliases repeat keeps its first path.
func indexKeys(index map[position]*pathElement, node *yaml.Node, parent *pathElement) {
	for key, value := range Entries(node) {
		isLeaf := value.Kind == yaml.ScalarNode && !IsNull(value)
		element := &pathElement{parent: parent, name: key.Value, isLeaf: isLeaf}
		if at := positionOf(key); index[at] == nil {
			index[at] = element
		}
		indexKeys(index, value, element)
	}
	for i, item := range Items(node) {
		if len(item.Content) > 0 {
			indexKeys(index, item, &pathElement{parent: parent, name: strconv.Itoa(i)})
		}
	}
}

// Of returns the path of a key in the user's text. It returns nil for a key that a rewrite added.
func (o Origins) Of(key *yaml.Node) []string {
	var path []string
	for element := o.index()[positionOf(key)]; element != nil; element = element.parent {
		path = append(path, element.name)
	}
	slices.Reverse(path)
	return path
}

// Locate translates a path in the rewritten tree to the path, line and column in the user's text, and returns them
// as a problem with no message. If the user did not write the whole path, the position is that of its deepest key
// that they did write.
func (o Origins) Locate(root *yaml.Node, path []string) Problem {
	problem := Problem{Path: path, Line: root.Line, Column: root.Column}
	node := root
	for i, name := range path {
		inMap := node != nil && node.Kind == yaml.MappingNode
		var key *yaml.Node
		node, key = child(node, name)
		if key == nil || key.Line == 0 {
			continue
		}
		problem.Line, problem.Column = key.Line, key.Column
		if origin, found := o.originOf(key, inMap); found {
			problem.Path = origin
			if !inMap || !o.index()[positionOf(key)].isLeaf {
				problem.Path = slices.Concat(origin, path[i+1:])
			}
		}
	}
	return problem
}

// originOf returns the path in the user's text of a map's key, or of a list's item that is a map. Such an item may
// have been a document of its own, whose path is empty.
func (o Origins) originOf(anchor *yaml.Node, isKey bool) (path []string, found bool) {
	if isKey {
		path = o.Of(anchor)
		return path, path != nil
	}
	for key := range Entries(anchor) {
		if path := o.Of(key); path != nil {
			return path[:len(path)-1], true
		}
	}
	return nil, false
}
