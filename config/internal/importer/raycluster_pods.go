package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	doc "github.com/podscale/podscale/internal/document"
)

// These are the labels by which KubeRay, and people's Services, policies and monitors, find Ray's pods.
const (
	rayClusterLabel    = "ray.io/cluster"
	rayRoleLabel       = "ray.io/node-type"
	rayGroupLabel      = "ray.io/group"
	rayIdentifierLabel = "ray.io/identifier"
	appNameLabel       = "app.kubernetes.io/name"
)

// labelValueRule ends a warning about a name that cannot be a label's value.
const labelValueRule = "choose a name of up to 63 ASCII letters, digits, '-', '_' and '.', " +
	"with a letter or a digit at each end"

var (
	headAddressVariables = []string{"RAY_IP", "FQ_RAY_IP"}
	notInLabel           = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
)

// asLabel makes a label's value of a name. Like KubeRay, it keeps the end of a name that is too long.
func asLabel(name string) string {
	name = notInLabel.ReplaceAllString(name, "-")
	return strings.Trim(name[max(0, len(name)-validation.LabelValueMaxLength):], "-_.")
}

// roleLabels returns the labels that KubeRay gives to the pods of a role, and to the head's Service.
func (c *rayConverter) roleLabels(role string) *yaml.Node {
	return doc.Map(
		rayClusterLabel, asLabel(c.name),
		rayRoleLabel, role,
		rayIdentifierLabel, asLabel(c.name+"-"+role),
		appNameLabel, "kuberay",
		"app.kubernetes.io/created-by", "kuberay-operator",
	)
}

// addOperatorPatch gives a node type's pods the labels, annotations and variables that KubeRay would add to them.
func (c *rayConverter) addOperatorPatch(typeName string, groupLabels *yaml.Node) {
	pod := doc.Get(c.types, typeName, "node_config")
	patch := doc.Map("metadata", doc.Map("labels", c.podLabels(typeName, pod, groupLabels)))
	if typeName == kubeRayHead {
		doc.Set(doc.Ensure(patch, "metadata", "annotations"), faultToleranceAnnotation, "false")
	}
	variables := doc.Map("RAY_CLUSTER_NAME", c.name, "RAY_PORT", strconv.Itoa(c.headPort("port", 6379)))
	addresses := doc.Map()
	if typeName != kubeRayHead && c.headService != "" {
		for _, name := range headAddressVariables {
			doc.Set(addresses, name, c.headService)
			doc.Set(variables, name, c.headService)
		}
	}
	for _, list := range []string{"initContainers", "containers"} {
		for _, container := range doc.Items(doc.Get(pod, "spec", list)) {
			switch name := doc.Text(container, "name"); {
			case container == firstContainer(pod):
				addMissingEnv(patch, list, doc.Map(), container, variables)
			case name == "" || name == "main": // In a patch, these names stand for the main container.
			case list == "initContainers" || mentions(container, "RAY_IP"):
				addMissingEnv(patch, list, doc.Map("name", name), container, addresses)
			}
		}
	}
	c.renameInPlacement(typeName, pod, patch)
	c.addPatch(typeName, patch)
}

func (c *rayConverter) addPatch(typeName string, patch *yaml.Node) {
	entry := doc.Map("node_type", typeName, "replace_nodes", false)
	setFrom(entry, "patch", patch, doc.Key(doc.Get(c.types, typeName), "node_config"))
	appendTo(doc.Get(c.root, "provider"), "patches", entry)
}

// podLabels returns the labels to add to a pod. The group's own win over the template's, and those win over
// KubeRay's, except for the three by which KubeRay tells its pods apart.
func (c *rayConverter) podLabels(typeName string, pod, groupLabels *yaml.Node) *yaml.Node {
	role := "worker"
	if typeName == kubeRayHead {
		role = "head"
	}
	labels := c.roleLabels(role)
	doc.Set(labels, rayGroupLabel, asLabel(typeName))
	doc.Set(labels, "ray.io/is-ray-node", "yes")
	fixed := []string{rayClusterLabel, rayRoleLabel, rayGroupLabel}
	for key := range doc.Entries(doc.Get(pod, "metadata", "labels")) {
		if !slices.Contains(fixed, key.Value) {
			doc.Take(labels, key.Value)
		}
	}
	for key, value := range doc.Entries(groupLabels) {
		switch {
		case len(validation.IsQualifiedName(key.Value))+len(validation.IsValidLabelValue(doc.Text(value))) > 0:
			c.warn(key, "is a label for Ray only, since a pod cannot have it")
		case !slices.Contains(fixed, key.Value):
			setFrom(labels, key.Value, doc.Text(value), key)
		}
	}
	return labels
}

// addMissingEnv adds an entry to one of a patch's lists of containers, with the variables that the container lacks.
func addMissingEnv(patch *yaml.Node, list string, entry, container, variables *yaml.Node) {
	for name, value := range doc.Entries(variables) {
		if !setsVariable(container, name.Value) {
			appendTo(entry, "env", doc.Map("name", name.Value, "value", strings.ReplaceAll(value.Value, "$", "$$")))
		}
	}
	if doc.Get(entry, "env") != nil {
		appendTo(doc.Ensure(patch, "spec"), list, entry)
	}
}

func setsVariable(container *yaml.Node, name string) bool {
	return slices.ContainsFunc(doc.Items(doc.Get(container, "env")), isNamed(name))
}

func mentions(node *yaml.Node, word string) bool {
	text, _ := doc.Marshal(node)
	return strings.Contains(string(text), word)
}

// setHeadAddressEnv puts RAY_IP and FQ_RAY_IP first in each container that mentions them and does not set them, so
// that its own variables can refer to them. These go into the revision. The operator's patch has the final values.
func (c *rayConverter) setHeadAddressEnv(pod *yaml.Node) {
	if !shortName.MatchString(c.name) {
		return
	}
	spec := doc.Get(pod, "spec")
	containers := slices.Concat(doc.Items(doc.Get(spec, "initContainers")), doc.Items(doc.Get(spec, "containers")))
	for _, container := range containers {
		original := doc.Clone(container)
		for _, name := range headAddressVariables {
			if !setsVariable(container, name) && mentions(original, name) {
				variable := doc.Map("name", name, "value", c.name+headServiceSuffix)
				doc.Set(container, "env", append([]*yaml.Node{variable}, doc.Items(doc.Get(container, "env"))...))
			}
		}
	}
}

// renameInPlacement makes a pod's affinity and spread constraints follow an overridden name. A patch adds to such
// lists, so one patch first removes them.
func (c *rayConverter) renameInPlacement(typeName string, pod, patch *yaml.Node) {
	removal := doc.Map()
	for _, key := range []string{"affinity", "topologySpreadConstraints"} {
		if renamed := doc.Clone(doc.Get(pod, "spec", key)); c.followName(renamed) {
			doc.Set(removal, key, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"})
			doc.Set(doc.Ensure(patch, "spec"), key, renamed)
		}
	}
	if len(removal.Content) > 0 {
		c.addPatch(typeName, doc.Map("spec", removal))
	}
}

// followName makes the selectors in a tree select this cluster's pods, if the manifest's name was overridden. It
// reports whether it changed any.
func (c *rayConverter) followName(node *yaml.Node) (changed bool) {
	if node == nil || c.name == c.manifestName {
		return false
	}
	for label, suffixes := range map[string][]string{rayClusterLabel: {""}, rayIdentifierLabel: {"-head", "-worker"}} {
		values := []*yaml.Node{doc.Get(node, label)}
		if doc.Text(node, "key") == label {
			values = doc.Items(doc.Get(node, "values"))
		}
		for _, value := range values {
			suffix, found := strings.CutPrefix(doc.Text(value), c.manifestName)
			if value != nil && found && slices.Contains(suffixes, suffix) {
				value.SetString(asLabel(c.name + suffix))
				changed = true
			}
		}
	}
	for _, child := range node.Content {
		changed = cmp.Or(c.followName(child), changed)
	}
	return changed
}
