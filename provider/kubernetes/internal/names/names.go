// Package names derives legal Kubernetes names and label values from users' text.
// Stored objects are found by these names, so the results must never change.
package names

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podscale/podscale/provider"
)

// Labels and annotations that podscale uses in addition to the tags of package provider.
const (
	// LabelComponent says what an object that is not a node is for.
	LabelComponent = provider.ReservedPrefix + "component"
	// LabelNode names the node that a Service, Ingress or claim belongs to.
	LabelNode = provider.ReservedPrefix + "node"
	// LabelHost is a node's index in its slice.
	LabelHost = provider.ReservedPrefix + "host"
	// LabelCompanion names the companion that an object or a pod belongs to.
	LabelCompanion = provider.ReservedPrefix + "companion"
	// LabelNamespace is the cluster's namespace, on a cluster-scoped object. Clusters in different namespaces can have
	// the same name.
	LabelNamespace = provider.ReservedPrefix + "namespace"
	// AnnotationTemplate holds the hash of a pod template that podscale wrote.
	AnnotationTemplate = provider.ReservedPrefix + "template"
	// AnnotationRun holds a hash of what a Job does. The Job runs once for each value.
	AnnotationRun = provider.ReservedPrefix + "run"
	// AnnotationNotes holds [provider.Record.Notes], on the record.
	AnnotationNotes = provider.ReservedPrefix + "notes"
	// AnnotationMain names a pod's main container.
	AnnotationMain = provider.ReservedPrefix + "main-container"
)

// Values of [LabelComponent]. Package podshape has more: token, files, programs, autoscaler and companion.
const (
	ComponentRecord = "record"
	ComponentStatus = "status"
	ComponentLock   = "lock"
	ComponentHead   = "head"
	// ComponentEvidence is the Secret with the last output of the nodes that were lost.
	ComponentEvidence = "evidence"
	// ComponentSource is the cluster's file as `render -d` prints it, with the objects that bring it up.
	ComponentSource = "source"
	// ComponentEnding is the ConfigMap that says why a cluster has ended by itself. It has no cluster label.
	ComponentEnding = "ending"
	// ComponentManifest is an object that is written out in the cluster file.
	ComponentManifest = "file"
	// ComponentData is a volume or a claim that outlives the cluster.
	ComponentData = "data"
)

const (
	maxLabel = 63
	maxBase  = 40
	hashSize = 10
)

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)

// Hash returns a short hash of its parts, in lower-case letters and digits.
func Hash(parts ...string) string {
	digest := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(digest, "%d:%s", len(part), part)
	}
	return strings.ToLower(base32.HexEncoding.EncodeToString(digest.Sum(nil))[:hashSize])
}

// hashed returns a DNS label of at most size characters: the legal characters of a text, and then a hash.
func hashed(text, hash string, size int) string {
	stem := strings.Trim(notAlphanumeric.ReplaceAllString(strings.ToLower(text), "-"), "-")
	if stem == "" || stem[0] < 'a' {
		stem = "x" + stem
	}
	return strings.TrimRight(stem[:min(len(stem), size-hashSize-1)], "-") + "-" + hash
}

// LabelValue returns the text itself if that is a legal label value, and otherwise a legal value derived from it.
func LabelValue(text string) string {
	if len(validation.IsValidLabelValue(text)) == 0 {
		return text
	}
	return hashed(text, Hash(text), maxLabel)
}

// Cluster is a cluster's name. Its methods derive the names and selectors of the cluster's objects.
type Cluster string

// Base returns the cluster's name as a short DNS label.
func (c Cluster) Base() string {
	if name := string(c); len(name) <= maxBase && len(validation.IsDNS1035Label(name)) == 0 {
		return name
	}
	return hashed(string(c), Hash(string(c)), maxBase)
}

// Own returns the name of one of podscale's own objects, such as that of [ComponentRecord].
func (c Cluster) Own(component string) string { return "podscale-" + c.Base() + "-" + component }

// Head returns the name of the head's Service.
func (c Cluster) Head() string { return c.Base() + "-head" }

// Companion returns the name of a companion's objects. It leaves room for the index that a Job adds to its pods' host
// names.
func (c Cluster) Companion(name string) string {
	const longest = maxLabel - 7
	if plain := c.Base() + "-" + strings.ReplaceAll(name, "_", "-"); len(plain) <= longest {
		return plain
	}
	return hashed(c.Base()+"-"+name, Hash(string(c), name), longest)
}

// Node returns the name of the pod at an index of a create request. The name is deterministic, so repeating the
// request cannot create a second pod.
func (c Cluster) Node(nodeType, request string, index int) string {
	return hashed(string(c)+"-"+nodeType, Hash(string(c), request, strconv.Itoa(index)), maxLabel)
}

// Selector returns the label selector for everything that the cluster owns.
func (c Cluster) Selector() string { return provider.TagCluster + "=" + LabelValue(string(c)) }

// NodeRoles is the label selector for pods that are nodes.
const NodeRoles = provider.TagRole + " in (head,worker)"

// Owns reports whether an object with these labels is the cluster's.
func (c Cluster) Owns(labels map[string]string) bool {
	return c != "" && labels[provider.TagCluster] == LabelValue(string(c))
}

// HasNode reports whether a pod with these labels is one of the cluster's nodes.
func (c Cluster) HasNode(labels map[string]string) bool {
	role := provider.Role(labels[provider.TagRole])
	return c.Owns(labels) && (role == provider.Head || role == provider.Worker)
}
