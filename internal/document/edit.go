package document

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Value makes a node of a string, a number, a slice of strings or nodes, or a node.
func Value(value any) *yaml.Node {
	switch value := value.(type) {
	case *yaml.Node:
		return value
	case []*yaml.Node:
		return &yaml.Node{Kind: yaml.SequenceNode, Content: value}
	}
	var node yaml.Node
	_ = node.Encode(value) // cannot fail for plain values
	return Unplaced(&node)
}

// Unplaced makes a tree forget its lines and columns, and returns it.
func Unplaced(node *yaml.Node) *yaml.Node {
	if node != nil {
		node.Line, node.Column = 0, 0
		for _, child := range node.Content {
			Unplaced(child)
		}
	}
	return node
}

// Map makes a map of keys and values in turn. A nil node is left out.
func Map(pairs ...any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for i := 0; i < len(pairs); i += 2 {
		Set(node, fmt.Sprint(pairs[i]), pairs[i+1])
	}
	return node
}

// Set puts a value under a key of a map, and returns the key's node. It does nothing to anything else, or with a nil node.
func Set(node *yaml.Node, key string, value any) *yaml.Node {
	keyNode := Value(key)
	if node == nil || node.Kind != yaml.MappingNode || Value(value) == nil {
		return keyNode
	}
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			node.Content[i+1] = Value(value)
			return node.Content[i]
		}
	}
	node.Content = append(node.Content, keyNode, Value(value))
	return keyNode
}

// Key returns the node of a map's key, or nil.
func Key(node *yaml.Node, key string) *yaml.Node {
	_, place := child(node, key)
	return place
}

// Take removes a key from a map, and returns its node and its value, or nils.
func Take(node *yaml.Node, name string) (key, value *yaml.Node) {
	for key, value := range Entries(node) {
		if key.Value == name {
			i := slices.Index(node.Content, key)
			node.Content = slices.Delete(node.Content, i, i+2)
			return key, value
		}
	}
	return nil, nil
}

// Ensure returns the map at a path, and makes what is missing of it.
func Ensure(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		if IsNull(Get(node, key)) {
			Set(node, key, Map())
		}
		node = Get(node, key)
	}
	return node
}

// Clone copies a tree, with its places.
func Clone(node *yaml.Node) *yaml.Node {
	if node == nil {
		return nil
	}
	clone := *node
	clone.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		clone.Content[i] = Clone(child)
	}
	return &clone
}

// Strings returns the texts of a list.
func Strings(node *yaml.Node) []string {
	var texts []string
	for _, item := range Items(node) {
		texts = append(texts, item.Value)
	}
	return texts
}
