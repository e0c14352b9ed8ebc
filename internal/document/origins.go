package document

import (
	"slices"
	"strconv"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Origins finds where a key of a rewritten tree stood in the text that the user wrote.
// A rewrite keeps the link by keeping a key's line and column.
type Origins struct{ index func() map[[2]int]*step }

// step is the last key or index of a path.
type step struct {
	parent *step
	name   string
}

// NewOrigins reads the text again only if it is asked something.
func NewOrigins(text []byte) Origins {
	return Origins{sync.OnceValue(func() map[[2]int]*step {
		index := map[[2]int]*step{}
		documents, _ := Parse(text)
		for _, root := range documents {
			indexKeys(index, root, nil)
		}
		return index
	})}
}

func indexKeys(index map[[2]int]*step, node *yaml.Node, at *step) {
	for key, value := range Entries(node) {
		here := &step{at, key.Value}
		if place := [2]int{key.Line, key.Column}; index[place] == nil {
			index[place] = here
		}
		indexKeys(index, value, here)
	}
	for i, item := range Items(node) {
		if len(item.Content) > 0 {
			indexKeys(index, item, &step{at, strconv.Itoa(i)})
		}
	}
}

// Of returns the path of a key in the user's text, or nil for one that a rewrite made up.
func (o Origins) Of(key *yaml.Node) []string {
	var path []string
	for s := o.index()[[2]int{key.Line, key.Column}]; s != nil; s = s.parent {
		path = append(path, s.name)
	}
	slices.Reverse(path)
	return path
}

// Locate returns a problem at a path of the rewritten tree, or at as much of it as exists, in the user's own terms.
func (o Origins) Locate(root *yaml.Node, path []string) Problem {
	problem := Problem{Path: path, Line: root.Line, Column: root.Column}
	for i, name := range path {
		inMap := root != nil && root.Kind == yaml.MappingNode
		var place *yaml.Node
		if root, place = child(root, name); place == nil || place.Line == 0 {
			continue
		}
		problem.Line, problem.Column = place.Line, place.Column
		if origin := o.Of(place); inMap && origin != nil {
			problem.Path = slices.Concat(origin, path[i+1:])
		}
	}
	return problem
}
