package importer

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"

	doc "github.com/podscale/podscale/internal/document"
)

// checkKind reports a manifest whose kind is missing or misspelled, and returns false for it.
func (im *importer) checkKind(object *yaml.Node) bool {
	key, kind := doc.Key(object, "kind"), doc.Text(object, "kind")
	report := im.fail
	if im.options.Stored { // An earlier podscale skipped such a document, and its cluster must still be scaled.
		report = im.warn
	}
	switch meant := meantKind(object); {
	case kind != "" && meant == "":
		return true
	case kind != "":
		report(key, "unknown kind %q; did you mean %s?", kind, meant)
	case misspelledKindKey(object) != nil:
		report(misspelledKindKey(object), "unknown key; did you mean kind?")
	case hasAnyKey(object, "apiVersion", "spec", "metadata"):
		advice := "add one, as kubectl also needs"
		if meant != "" {
			advice = "add `kind: " + meant + "`"
		}
		report(cmp.Or(key, &yaml.Node{Line: object.Line}), "this manifest has no kind; %s", advice)
	default:
		return true
	}
	return false
}

// checkKindsWithoutCluster is [importer.checkKind] for a file in which no cluster was found, perhaps for that reason.
func (im *importer) checkKindsWithoutCluster(documents []*yaml.Node) bool {
	valid := true
	for _, object := range documents {
		isManifest := hasAnyKey(object, "apiVersion", "spec", "kind", "items")
		isLaunchFile := hasAnyKey(object, "cluster_name", "provider", typesKey)
		isBarePod := doc.Text(object, "kind") == "" && doc.Get(object, "spec", "containers") != nil
		if isManifest && !isLaunchFile && !isBarePod && !im.checkKind(object) {
			valid = false
		}
	}
	return valid
}

func hasAnyKey(node *yaml.Node, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return doc.Get(node, key) != nil })
}

// misspelledKindKey returns a key such as Kind, or nil.
func misspelledKindKey(object *yaml.Node) *yaml.Node {
	for key := range doc.Entries(object) {
		if key.Value != "kind" && strings.Contains(doc.Suggest(key.Value, []string{"kind"}), "did you mean") {
			return key
		}
	}
	return nil
}

// meantKind returns the kind that podscale reads, and that an object should have in place of its own, or "". In the
// spelling it allows only for letter case, width and punctuation, because many real kinds differ by a few letters.
func meantKind(object *yaml.Node) string {
	kind := doc.Text(object, "kind")
	plain := lettersOf(kind)
	ownKinds := []string{"RayCluster", "RayService", "DaskCluster", "DaskWorkerGroup", "DaskAutoscaler", "Pod", "List"}
	for _, known := range slices.Concat(manifestKinds, ownKinds, slices.Collect(maps.Keys(policyGroups))) {
		if kind == known {
			return ""
		}
		if strings.EqualFold(plain, known) {
			return known
		}
	}
	if kind == "" || apiGroup(object) == "ray.io" || apiGroup(object) == "kubernetes.dask.org" {
		return kindOfSpec(doc.Get(object, "spec"))
	}
	return ""
}

// lettersOf returns a kind's letters in their usual width, without anything else.
func lettersOf(kind string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return r
		}
		return -1
	}, norm.NFKC.String(kind))
}

// kindOfSpec tells the operators' kinds apart by the keys of their spec. It returns "" for any other.
func kindOfSpec(spec *yaml.Node) string {
	switch {
	case hasAnyKey(spec, "headGroupSpec"):
		return "RayCluster"
	case hasAnyKey(spec, "rayClusterConfig"):
		return "RayService"
	case hasAnyKey(spec, "scheduler"):
		return "DaskCluster"
	case hasAnyKey(spec, "cluster") && hasAnyKey(spec, "worker"):
		return "DaskWorkerGroup"
	case hasAnyKey(spec, "cluster") && hasAnyKey(spec, "minimum", "maximum"):
		return "DaskAutoscaler"
	}
	return ""
}
