package importer

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	doc "github.com/podscale/podscale/internal/document"
)

// These are the labels by which the Dask operator, and people's Services, policies and monitors, find Dask's pods.
const (
	daskClusterLabel   = "dask.org/cluster-name"
	daskComponentLabel = "dask.org/component"
	daskGroupLabel     = "dask.org/workergroup-name"
)

// daskAddressVariable tells Dask's workers and clients where the scheduler is.
const daskAddressVariable = "DASK_SCHEDULER_ADDRESS"

// istioInjection is the label, and the older annotation, that says whether Istio adds its sidecar to a pod.
const istioInjection = "sidecar.istio.io/inject"

// inheritMetadata gives a pod the cluster's labels and annotations, unless it has its own value for them.
func (c *daskConverter) inheritMetadata(pod *yaml.Node) {
	for section, entries := range doc.Entries(c.inherited) {
		for key, value := range doc.Entries(entries) {
			if !isToolsKey(key.Value) && doc.IsNull(doc.Get(pod, "metadata", section.Value, key.Value)) {
				setFrom(doc.Ensure(pod, "metadata", section.Value), key.Value, doc.Clone(value), key)
			}
		}
	}
}

// isToolsKey reports whether a key is in the domain of kubectl or of the operator's framework. The operator copies such
// labels, but they are no part of a pod's revision, so they come with the patch.
func isToolsKey(name string) bool {
	return strings.HasPrefix(name, "kopf.zalando.org") || strings.HasPrefix(name, "kubectl.kubernetes.io")
}

// operatorMetadata returns the labels and annotations that the operator gives a pod beyond those of
// [daskConverter.inheritMetadata]. The pod's own metadata wins over its group's, and that wins over the cluster's.
func (c *daskConverter) operatorMetadata(group, own *yaml.Node) *yaml.Node {
	metadata := doc.Map()
	add := func(section string, key, value *yaml.Node) {
		if doc.IsNull(doc.Get(own, section, key.Value)) && c.checkMetadataEntry(section, key, value) {
			setFrom(doc.Ensure(metadata, section), key.Value, doc.Text(value), key)
		}
	}
	for key, value := range doc.Entries(doc.Get(c.inherited, "labels")) {
		if isToolsKey(key.Value) {
			add("labels", key, value)
		}
	}
	for _, section := range []string{"labels", "annotations"} {
		entries := doc.Get(group, section)
		if !doc.IsNull(entries) && entries.Kind != yaml.MappingNode {
			c.refuseUnlessStored(doc.Key(group, section), "expected a map")
		}
		for key, value := range doc.Entries(entries) {
			add(section, key, value)
		}
	}
	// The pod has the operator's values for these already.
	doc.Take(doc.Get(metadata, "labels"), daskClusterLabel)
	doc.Take(doc.Get(metadata, "labels"), daskComponentLabel)
	return metadata
}

// checkMetadataEntry reports a label or annotation that Kubernetes would refuse, and returns false for it. In a patch,
// a key such as $patch would be a directive.
func (c *daskConverter) checkMetadataEntry(section string, key, value *yaml.Node) bool {
	var faults []string
	switch {
	case value.Kind != yaml.ScalarNode:
		faults = []string{"expected text"}
	case section == "labels":
		faults = slices.Concat(validation.IsQualifiedName(key.Value), validation.IsValidLabelValue(doc.Text(value)))
	default:
		faults = validation.IsQualifiedName(strings.ToLower(key.Value))
	}
	if len(faults) > 0 {
		c.refuseUnlessStored(key, "is not allowed: %s", faults[0])
	}
	return len(faults) == 0
}

// setDaskLabel sets a label to a name. podscale allows names that the operator does not, and those get no label.
func setDaskLabel(metadata *yaml.Node, label, name string) {
	if len(validation.IsValidLabelValue(name)) == 0 {
		doc.Set(doc.Ensure(metadata, "labels"), label, name)
	}
}

// checkGroupLabel warns, at the key that names a group, if [setDaskLabel] cannot give its pods that name.
func (c *daskConverter) checkGroupLabel(key *yaml.Node, name string) {
	if len(validation.IsValidLabelValue(name)) > 0 {
		c.warn(key, "the pods of the group %q get no label %s, so no selector finds them by it; %s",
			name, daskGroupLabel, labelValueRule)
	}
}

// addOperatorPatch gives a node type's pods what the operator would add to them, without replacing those that run.
func (c *daskConverter) addOperatorPatch(typeName string, metadata *yaml.Node, containers []*yaml.Node) {
	pod := doc.Get(c.types, typeName, "node_config")
	c.turnOffIstio(metadata, doc.Get(pod, "metadata"))
	patch := doc.Map("metadata", metadata)
	if len(containers) > 0 {
		doc.Set(doc.Ensure(patch, "spec"), "containers", containers)
	}
	// A patch adds to these lists, so another must first remove the ones that select by the old name.
	for _, key := range []string{"affinity", "topologySpreadConstraints"} {
		if renamed := doc.Clone(doc.Get(pod, "spec", key)); c.followName(renamed) {
			patchNewNodes(c.root, typeName, doc.Map("spec", doc.Map(key, doc.Value(nil))))
			doc.Set(doc.Ensure(patch, "spec"), key, renamed)
		}
	}
	patchNewNodes(c.root, typeName, patch)
}

// turnOffIstio keeps Istio's sidecar out of a pod, as the operator does, since workers talk on random ports. The
// operator overrules a manifest that asks for the sidecar. podscale does not, because the sidecar may be a protection.
func (c *daskConverter) turnOffIstio(added, existing *yaml.Node) {
	for _, section := range []string{"labels", "annotations"} {
		for _, metadata := range []*yaml.Node{added, existing} {
			entries := doc.Get(metadata, section)
			switch doc.Text(entries, istioInjection) {
			case "":
			case "false":
				doc.Set(doc.Ensure(added, "labels"), istioInjection, "false")
				return
			default:
				c.warn(doc.Key(entries, istioInjection), "translated as it is written, though the operator would "+
					"turn Istio's sidecar off; workers may not reach each other through it")
				return
			}
		}
	}
	doc.Set(doc.Ensure(added, "labels"), istioInjection, "false")
}

// sidecarEnv returns the patches for a worker's further containers. The operator gives its two variables to every
// container that does not set them, and podscale by itself only to the main one.
func (c *daskConverter) sidecarEnv(pod *yaml.Node) []*yaml.Node {
	var patches []*yaml.Node
	for i, container := range doc.Items(doc.Get(pod, "spec", "containers")) {
		name := doc.Text(container, "name")
		if i == 0 || name == "" || name == "main" { // In a patch, the last two stand for the main container.
			continue
		}
		podName := doc.Map("fieldRef", doc.Map("fieldPath", "metadata.name"))
		env := []*yaml.Node{doc.Map("name", "DASK_WORKER_NAME", "valueFrom", podName)}
		if c.hasService {
			env = append(env, doc.Map("name", daskAddressVariable, "value", c.schedulerAddress()))
		}
		for _, own := range doc.Items(doc.Get(container, "env")) {
			env = slices.DeleteFunc(env, func(added *yaml.Node) bool {
				return doc.Text(added, "name") == doc.Text(own, "name")
			})
		}
		if len(env) > 0 {
			patches = append(patches, doc.Map("name", name, "env", env))
		}
	}
	return patches
}

// followName makes the selectors in a tree select this cluster's pods, if the manifest's name was overridden.
// Otherwise a NetworkPolicy would protect none of them. It reports whether it changed any.
func (c *daskConverter) followName(node *yaml.Node) (changed bool) {
	if node == nil || c.clusterName() == c.manifestName() {
		return false
	}
	for label, suffix := range map[string]string{daskClusterLabel: "", daskGroupLabel: defaultGroupSuffix} {
		values := []*yaml.Node{doc.Get(node, label)}
		if doc.Text(node, "key") == label {
			values = doc.Items(doc.Get(node, "values"))
		}
		for _, value := range values {
			if value != nil && value.Value == c.manifestName()+suffix {
				value.SetString(c.clusterName() + suffix)
				changed = true
			}
		}
	}
	for _, child := range node.Content {
		if c.followName(child) {
			changed = true
		}
	}
	return changed
}
