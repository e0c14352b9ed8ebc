package config

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/document"
)

// Converted returns the file in today's form, which loads with none of the warnings about translation.
// Anchors are written out, and comments are not kept.
func (c *Cluster) Converted() ([]byte, error) {
	root := document.Clone(c.root)
	document.Take(root, "cluster_name")
	root.Content = slices.Concat(document.Map("cluster_name", c.Name).Content, root.Content)
	unfold(root)
	return document.Marshal(root)
}

// unfold writes maps as blocks, so that a file that came as JSON reads as YAML.
func unfold(node *yaml.Node) {
	if node.Kind == yaml.MappingNode || slices.ContainsFunc(node.Content, func(item *yaml.Node) bool { return item.Kind == yaml.MappingNode }) {
		node.Style &^= yaml.FlowStyle
	}
	for _, child := range node.Content {
		unfold(child)
	}
}
