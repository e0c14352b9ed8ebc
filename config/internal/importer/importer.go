// Package importer converts every supported format of cluster file to podscale's own.
//
// It edits the trees that it is given. A key that it moves or renames keeps its line and column, so that later
// messages point at what the user wrote. It leaves most invalid values in place, for package config to report.
package importer

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

const (
	typesKey = "available_node_types"
	// maxProblems is the number of mistakes and warnings after which no more are collected.
	maxProblems = 1000
)

// Options adjusts an import.
type Options struct {
	// Name overrides the cluster's name, and selects one cluster from a file that has several. It comes from the
	// command line, or is the name under which the file was stored.
	Name string
	// Stored says that a cluster has been started from the file already, perhaps by an earlier podscale.
	Stored bool
	// BeforeQueues leaves the labels for queues and schedulers without effect.
	BeforeQueues bool
	// FileName is the file's base name with no extension. It is the cluster's name if a manifest has none.
	FileName string
	// ForRay keeps the keys that only Ray's cluster launcher uses.
	ForRay bool
	// Operated says that the manifest is a live object, whose operator honours what podscale would have to add.
	Operated bool
}

type importer struct {
	origins  doc.Origins
	options  Options
	problems []doc.Problem
}

// Import detects the format of a file's documents, and returns them as one tree in podscale's format. The tree is nil
// if the documents hold no cluster.
func Import(documents []*yaml.Node, origins doc.Origins, options Options) (*yaml.Node, []doc.Problem) {
	im := &importer{origins: origins, options: options}
	root := im.convert(flattenLists(documents))
	return root, im.problems
}

// flattenLists replaces each Kubernetes List, such as `kubectl get -o yaml` prints, with its items.
func flattenLists(documents []*yaml.Node) []*yaml.Node {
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

// convert calls the converter for the documents' format.
func (im *importer) convert(documents []*yaml.Node) *yaml.Node {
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
		clusters = []*yaml.Node{im.chooseByName(clusters, "clusters")}
		if clusters[0] == nil {
			return nil
		}
	}
	switch {
	case len(clusters) == 1 && doc.Text(clusters[0], "kind") == "RayCluster":
		return im.addManifests(im.convertRayCluster(clusters[0], others), others)
	case len(clusters) == 1:
		root, unused := im.convertDaskCluster(clusters[0], others)
		return im.addManifests(root, unused)
	case len(documents) == 0:
		im.fail(&yaml.Node{}, "is empty (`podscale init` writes a starter)")
		return nil
	}
	if root, found := im.convertServiceFile(documents); found {
		return root
	}
	if root, found := im.convertJobFile(documents); found {
		return root
	}
	if !im.checkKindsWithoutCluster(documents) {
		return nil
	}
	first := documents[0]
	kind := doc.Text(first, "kind")
	switch {
	case first.Kind != yaml.MappingNode:
		im.fail(first, "is not a cluster file: expected a map with keys such as cluster_name")
	case kind != "" && kind != "Pod":
		im.fail(doc.Key(first, "kind"), "podscale cannot run a %s; it reads its own and Ray's cluster files, "+
			"a Dask worker Pod, a RayCluster, a RayJob, a RayService, a DaskCluster and a DaskJob", kind)
	case len(documents) > 1:
		im.fail(&yaml.Node{Line: documents[1].Line},
			"a second document begins here, and a file of this form has only one")
	case kind == "Pod" || doc.Get(first, "spec", "containers") != nil:
		return im.convertDaskPod(first)
	default:
		return im.convertLaunchFile(first)
	}
	return nil
}

// chooseByName returns the only one of some manifests, or the one that the options name. Otherwise it reports a
// mistake, and returns nil.
func (im *importer) chooseByName(manifests []*yaml.Node, plural string) *yaml.Node {
	for _, manifest := range manifests {
		isNamed := im.options.Name != "" && doc.Text(manifest, "metadata", "name") == im.options.Name
		if isNamed || len(manifests) == 1 {
			return manifest
		}
	}
	im.fail(doc.Key(manifests[1], "kind"), "the file holds %d %s; choose one with --name", len(manifests), plural)
	return nil
}

// report records a problem at a key. It does nothing if the key is nil, so that callers can pass the result of a
// lookup without checking whether the key was there.
func (im *importer) report(key *yaml.Node, warning bool, format string, args ...any) {
	// Mistakes have room of their own, so that no number of warnings can hide one.
	room := maxProblems
	if !warning {
		room *= 2
	}
	if key != nil && len(im.problems) < room {
		im.problems = append(im.problems, doc.Problem{
			Path:    im.origins.Of(key),
			Line:    key.Line,
			Column:  key.Column,
			Message: fmt.Sprintf(format, args...),
			Warning: warning,
		})
	}
}

// warn records a warning at a key, unless the key is nil.
func (im *importer) warn(key *yaml.Node, format string, args ...any) {
	im.report(key, true, format, args...)
}

// fail records a mistake at a key, unless the key is nil.
func (im *importer) fail(key *yaml.Node, format string, args ...any) {
	im.report(key, false, format, args...)
}

// refuse records, unless the key is nil, that a valid key asks for something that podscale cannot honour.
func (im *importer) refuse(key *yaml.Node, format string, args ...any) {
	count := len(im.problems)
	im.fail(key, format, args...)
	if len(im.problems) > count {
		im.problems[count].Unsupported = true
	}
}

// drop removes keys from a map, and warns that each has no effect for the given reason.
func (im *importer) drop(node *yaml.Node, reason string, keys ...string) {
	for _, name := range keys {
		key, _ := doc.Take(node, name)
		im.warn(key, "has no effect: %s", reason)
	}
}

// reportUnused reports every key that is left in a map of a manifest after the supported ones were taken out. New
// operator versions add keys, so an unknown key is only a warning, unless it looks like a misspelled supported one.
func (im *importer) reportUnused(node *yaml.Node, supported ...string) {
	for key := range doc.Entries(node) {
		if hint := doc.Suggest(key.Value, supported); strings.Contains(hint, "did you mean") {
			im.fail(key, "unknown key%s", hint)
		} else {
			im.warn(key, "has no effect: podscale runs this as plain pods, with no operator")
		}
	}
}

// setFrom sets a key, and gives it the position of the user's key that it was translated from, if there is one.
func setFrom(node *yaml.Node, name string, value any, from *yaml.Node) {
	key := doc.Set(node, name, value)
	if from != nil {
		key.Line, key.Column = from.Line, from.Column
	}
}

// move removes a key from one map and, unless its value is null, sets it in another under a new name. It returns the
// old key, or nil if that was absent.
func move(from *yaml.Node, oldName string, to *yaml.Node, newName string) (key *yaml.Node) {
	key, value := doc.Take(from, oldName)
	if !doc.IsNull(value) {
		setFrom(to, newName, value, key)
	}
	return key
}

// takeNumber removes a key whose value must be a number that is not negative. It returns the number, or fallback if
// there is no valid one, and the key, which is nil if it was absent.
func (im *importer) takeNumber(node *yaml.Node, name string, fallback float64) (float64, *yaml.Node) {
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

// takeMap removes a required key whose value must be a map. If there is none, it reports a mistake at parentKey, and
// returns a nil key and an empty map.
func (im *importer) takeMap(parent, parentKey *yaml.Node, name string) (key, value *yaml.Node) {
	key, value = doc.Take(parent, name)
	if value != nil && value.Kind == yaml.MappingNode {
		return key, value
	}
	im.fail(parentKey, "needs a map under %s", name)
	return nil, doc.Map()
}

func setDefault(node *yaml.Node, key string, value any) {
	if doc.IsNull(doc.Get(node, key)) {
		doc.Set(node, key, value)
	}
}

// setDefaultFrom is [setFrom] for a key that must not replace one that is there.
func setDefaultFrom(node *yaml.Node, key string, value any, from *yaml.Node) {
	if doc.IsNull(doc.Get(node, key)) {
		setFrom(node, key, value, from)
	}
}

func appendTo(node *yaml.Node, key string, items ...*yaml.Node) {
	doc.Set(node, key, append(doc.Items(doc.Get(node, key)), items...))
}
