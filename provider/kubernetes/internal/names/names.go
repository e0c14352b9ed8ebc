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

// Labels and annotations beside the contract's tags.
const (
	// LabelComponent says what an object that is no node is for.
	LabelComponent = provider.ReservedPrefix + "component"
	// LabelNode ties a node's own objects to it.
	LabelNode = provider.ReservedPrefix + "node"
	// LabelHost is a node's index in its slice.
	LabelHost = provider.ReservedPrefix + "host"
	// LabelCompanion names the companion that an object or a pod is of.
	LabelCompanion = provider.ReservedPrefix + "companion"
	// LabelNamespace tells apart, on an object that is in no namespace, the clusters of one name.
	LabelNamespace = provider.ReservedPrefix + "namespace"
	// AnnotationTemplate digests a pod template that podscale wrote.
	AnnotationTemplate = provider.ReservedPrefix + "template"
	// AnnotationRun digests what a Job does. It runs once for each value.
	AnnotationRun = provider.ReservedPrefix + "run"
	// AnnotationMain names a pod's main container.
	AnnotationMain = provider.ReservedPrefix + "main-container"
)

const (
	maxLabel = 63
	maxBase  = 40
	hashSize = 10
)

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)

// Hash digests its parts into a few lower-case letters and digits.
func Hash(parts ...string) string {
	digest := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(digest, "%d:%s", len(part), part)
	}
	return strings.ToLower(base32.HexEncoding.EncodeToString(digest.Sum(nil))[:hashSize])
}

// hashed joins what is legal of a text to a hash, in at most size characters that begin with a letter.
func hashed(text, hash string, size int) string {
	stem := strings.Trim(notAlphanumeric.ReplaceAllString(strings.ToLower(text), "-"), "-")
	if stem == "" || stem[0] < 'a' {
		stem = "x" + stem
	}
	return strings.TrimRight(stem[:min(len(stem), size-hashSize-1)], "-") + "-" + hash
}

// LabelValue is the text itself if that is a legal label value, and else one that stands for it.
func LabelValue(text string) string {
	if len(validation.IsValidLabelValue(text)) == 0 {
		return text
	}
	return hashed(text, Hash(text), maxLabel)
}

// Cluster names one cluster's objects.
type Cluster string

// Base is the cluster's name as a short DNS label.
func (c Cluster) Base() string {
	if name := string(c); len(name) <= maxBase && len(validation.IsDNS1035Label(name)) == 0 {
		return name
	}
	return hashed(string(c), Hash(string(c)), maxBase)
}

// Own names one of podscale's own objects, such as the "record".
func (c Cluster) Own(component string) string { return "podscale-" + c.Base() + "-" + component }

// Head names the head's Service.
func (c Cluster) Head() string { return c.Base() + "-head" }

// Companion names a companion's objects. It leaves room for the index that a Job adds to its pods' host names.
func (c Cluster) Companion(name string) string {
	const longest = maxLabel - 7
	if plain := c.Base() + "-" + strings.ReplaceAll(name, "_", "-"); len(plain) <= longest {
		return plain
	}
	return hashed(c.Base()+"-"+name, Hash(string(c), name), longest)
}

// Node names the pod at an index of a request. That it is always the same makes a create idempotent.
func (c Cluster) Node(nodeType, request string, index int) string {
	return hashed(string(c)+"-"+nodeType, Hash(string(c), request, strconv.Itoa(index)), maxLabel)
}

// Selector selects all that the cluster owns.
func (c Cluster) Selector() string { return provider.TagCluster + "=" + LabelValue(string(c)) }

// NodeRoles selects the pods that are nodes.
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
