package config

import (
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/config/internal/importer"
	"github.com/podscale/podscale/internal/document"
)

// Converted returns the file in podscale's own format. The result loads without warnings about translated keys.
// Aliases are expanded, and comments are dropped.
func (c *Cluster) Converted() ([]byte, error) { return document.Marshal(c.portableCopy(c.root)) }

// portableCopy copies a tree of this cluster's file, and makes the copy independent of the file's name and folder:
// it spells out cluster_name, and gives an absolute path to each mount that was found next to the file, and to
// the job's files.
func (c *Cluster) portableCopy(root *yaml.Node) *yaml.Node {
	root = document.Clone(root)
	for _, mount := range c.FileMounts {
		if resolved := c.LocalPath(mount); resolved != mount.Local && !strings.HasPrefix(mount.Local, "~") {
			absolute, _ := filepath.Abs(resolved)
			document.Set(document.Get(root, "file_mounts"), mount.Remote, absolute)
		}
	}
	c.anchorJobPaths(root)
	document.Take(root, "cluster_name")
	root.Content = slices.Concat(document.Map("cluster_name", c.Name).Content, root.Content)
	useBlockStyle(root)
	return root
}

// useBlockStyle switches maps, and lists of maps, to block style, so that a JSON input is written as ordinary YAML.
func useBlockStyle(node *yaml.Node) {
	isMap := func(node *yaml.Node) bool { return node.Kind == yaml.MappingNode }
	if isMap(node) || slices.ContainsFunc(node.Content, isMap) {
		node.Style &^= yaml.FlowStyle
	}
	for _, child := range node.Content {
		useBlockStyle(child)
	}
}

// WithTypesOf returns a copy of the cluster whose node types come from a live RayCluster object, given as JSON.
// It is for a file that names the object in provider.object.
func (c *Cluster) WithTypesOf(object []byte) (*Cluster, error) {
	documents, _ := document.Parse(object)
	if len(documents) != 1 {
		return nil, Problems{c.Problem([]string{"provider", "object"}, "the object cannot be read")}
	}
	// A live object's replicas are its current size, not a minimum. The importer reads them that way if the object
	// has autoscaling enabled.
	document.Set(document.Get(documents[0], "spec"), "enableInTreeAutoscaling", true)
	// The importer's refusals do not count here, since the operator honours those fields.
	imported, _ := importer.Import(documents, document.NewOrigins(nil), importer.Options{Operated: true})
	r := &reader{Cluster: &Cluster{
		Path:     c.Path,
		Text:     c.Text,
		Warnings: c.Warnings,
		root:     document.Clone(c.root),
		origins:  c.origins,
	}}
	for _, key := range []string{"head_node_type", typesKey} {
		document.Set(r.root, key, document.Unplaced(document.Get(imported, key)))
	}
	r.read(c.Name)
	return r.Cluster, r.errors.Err()
}
