// Package importer rewrites every form of cluster file that people have as today's.
//
// It edits the tree that it is given, and keeps the keys' places, so that a later complaint points into the user's file.
// What it cannot make sense of it leaves for the loader to report.
package importer

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

const (
	typesKey = "available_node_types"
	// mostProblems bounds the work on a file that is nothing but mistakes.
	mostProblems = 1000
)

// Options adjusts an import.
type Options struct {
	// Name comes from the command line, or from the record.
	Name string
	// FileName names the cluster of a form that has no name of its own.
	FileName string
	// ForRay keeps what only Ray's own launcher has a use for.
	ForRay bool
}

type importer struct {
	origins  doc.Origins
	options  Options
	problems []doc.Problem
}

// Import tells the form from the documents' content. It returns nil if they hold no cluster.
func Import(documents []*yaml.Node, origins doc.Origins, options Options) (*yaml.Node, []doc.Problem) {
	im := &importer{origins: origins, options: options}
	root := im.choose(flatten(documents))
	return root, im.problems
}

func flatten(documents []*yaml.Node) []*yaml.Node {
	var flat []*yaml.Node
	for _, document := range documents {
		if strings.HasSuffix(doc.Text(document, "kind"), "List") {
			flat = append(flat, doc.Items(doc.Get(document, "items"))...)
		} else {
			flat = append(flat, document)
		}
	}
	return flat
}

func (im *importer) choose(documents []*yaml.Node) *yaml.Node {
	var clusters, others []*yaml.Node
	for _, document := range documents {
		kind := doc.Text(document, "kind")
		if kind == "RayCluster" || kind == "DaskCluster" {
			clusters = append(clusters, document)
		} else {
			others = append(others, document)
		}
	}
	if len(clusters) > 1 {
		named := slices.IndexFunc(clusters, func(c *yaml.Node) bool { return doc.Text(c, "metadata", "name") == im.options.Name })
		if named < 0 || im.options.Name == "" {
			im.fail(doc.Key(clusters[1], "kind"), "the file holds %d clusters; choose one with --name", len(clusters))
			return nil
		}
		clusters = clusters[named : named+1]
	}
	switch {
	case len(clusters) == 1 && doc.Text(clusters[0], "kind") == "RayCluster":
		return im.withManifests(im.rayCluster(clusters[0]), others)
	case len(clusters) == 1:
		return im.withManifests(im.daskCluster(clusters[0], &others), others)
	case len(documents) == 0:
		im.fail(&yaml.Node{}, "is empty (`podscale init` writes a starter)")
		return nil
	}
	first, kind := documents[0], doc.Text(documents[0], "kind")
	switch {
	case first.Kind != yaml.MappingNode:
		im.fail(first, "is not a cluster file: expected a map with keys such as cluster_name")
	case kind != "" && kind != "Pod":
		im.fail(doc.Key(first, "kind"), "podscale cannot run a %s; it reads its own and Ray's cluster files, a Dask worker Pod, a RayCluster and a DaskCluster", kind)
	case len(documents) > 1:
		im.fail(&yaml.Node{Line: documents[1].Line}, "a second document begins here, and a file of this form has only one")
	case kind == "Pod" || doc.Get(first, "spec", "containers") != nil:
		return im.daskPod(first)
	default:
		return im.launchFile(first)
	}
	return nil
}

func (im *importer) report(key *yaml.Node, warning bool, format string, args ...any) {
	if key != nil && len(im.problems) < mostProblems {
		im.problems = append(im.problems, doc.Problem{
			Path: im.origins.Of(key), Line: key.Line, Column: key.Column, Message: fmt.Sprintf(format, args...), Warning: warning,
		})
	}
}

// warn and fail say nothing of a key that is nil.
func (im *importer) warn(key *yaml.Node, format string, args ...any) {
	im.report(key, true, format, args...)
}

func (im *importer) fail(key *yaml.Node, format string, args ...any) {
	im.report(key, false, format, args...)
}

// drop removes keys that have no effect, for one reason.
func (im *importer) drop(node *yaml.Node, reason string, keys ...string) {
	for _, name := range keys {
		key, _ := doc.Take(node, name)
		im.warn(key, "has no effect: %s", reason)
	}
}

// dropRest accounts for all that is left of a part of a manifest. Operators gain keys, so one that is unknown
// is only a mistake if it is nearly one that was looked for.
func (im *importer) dropRest(node *yaml.Node, lookedFor ...string) {
	for key := range doc.Entries(node) {
		if hint := doc.Suggest(key.Value, lookedFor); strings.Contains(hint, "did you mean") {
			im.fail(key, "unknown key%s", hint)
		} else {
			im.warn(key, "has no effect: podscale runs this as plain pods, with no operator")
		}
	}
}

// put sets a key of the result, and links it to the user's key that it comes from.
func put(node *yaml.Node, name string, value any, from *yaml.Node) {
	if key := doc.Set(node, name, value); from != nil {
		key.Line, key.Column = from.Line, from.Column
	}
}

// move carries a value over under another name, if it is there.
func move(from *yaml.Node, oldName string, to *yaml.Node, newName string) (key *yaml.Node) {
	key, value := doc.Take(from, oldName)
	if !doc.IsNull(value) {
		put(to, newName, value, key)
	}
	return key
}

// number takes a numeric key out of a manifest.
func (im *importer) number(node *yaml.Node, name string, fallback float64) (float64, *yaml.Node) {
	key, value := doc.Take(node, name)
	number, ok := doc.Number(value)
	if !ok || number < 0 {
		if !doc.IsNull(value) {
			im.fail(key, "expected a number that is not negative")
		}
		return fallback, key
	}
	return number, key
}

// section takes a part out of a manifest that must be there.
func (im *importer) section(parent, parentKey *yaml.Node, name string) (key, value *yaml.Node) {
	if key, value = doc.Take(parent, name); value != nil && value.Kind == yaml.MappingNode {
		return key, value
	}
	if parentKey != nil {
		im.fail(parentKey, "needs a map under %s", name)
	}
	return nil, doc.Map()
}

func setDefault(node *yaml.Node, key string, value any) {
	if doc.IsNull(doc.Get(node, key)) {
		doc.Set(node, key, value)
	}
}

func appendTo(node *yaml.Node, key string, items ...*yaml.Node) {
	doc.Set(node, key, append(doc.Items(doc.Get(node, key)), items...))
}
