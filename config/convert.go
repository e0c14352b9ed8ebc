package config

import (
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/config/internal/importer"
	"github.com/podscale/podscale/internal/document"
)

// Converted returns the file in today's form, which loads with none of the warnings about translation.
// Anchors are written out, and comments are not kept.
func (c *Cluster) Converted() ([]byte, error) { return document.Marshal(c.portable(c.root)) }

// portable copies a tree of the cluster's, so that it means the same wherever it is saved.
func (c *Cluster) portable(root *yaml.Node) *yaml.Node {
	root = document.Clone(root)
	for _, mount := range c.FileMounts {
		if found := c.LocalPath(mount); found != mount.Local && !strings.HasPrefix(mount.Local, "~") { // beside the file
			found, _ = filepath.Abs(found)
			document.Set(document.Get(root, "file_mounts"), mount.Remote, found)
		}
	}
	document.Take(root, "cluster_name")
	root.Content = slices.Concat(document.Map("cluster_name", c.Name).Content, root.Content)
	unfold(root)
	return root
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

// WithTypesOf returns the cluster with the node types of a live RayCluster, given as JSON.
func (c *Cluster) WithTypesOf(object []byte) (*Cluster, error) {
	documents, _ := document.Parse(object)
	if len(documents) != 1 {
		return nil, Problems{c.Problem([]string{"provider", "object"}, "the object cannot be read")}
	}
	// Its replicas are only where it stands now, as if Ray's autoscaler ran it.
	document.Set(document.Get(documents[0], "spec"), "enableInTreeAutoscaling", true)
	imported, _ := importer.Import(documents, document.NewOrigins(nil), importer.Options{})
	r := &reader{Cluster: &Cluster{Path: c.Path, Text: c.Text, Warnings: c.Warnings, root: document.Clone(c.root), origins: c.origins}}
	for _, key := range []string{"head_node_type", typesKey} {
		document.Set(r.root, key, document.Unplaced(document.Get(imported, key)))
	}
	r.read(c.Name)
	return r.Cluster, r.errors.Err()
}
