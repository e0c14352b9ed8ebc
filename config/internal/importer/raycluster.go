package importer

import (
	"cmp"
	"regexp"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

// kubeRayHead is KubeRay's name for the head's group. It becomes the name of the head's node type.
const kubeRayHead = "headgroup"

// shortName matches a cluster name that is still a valid Service name with a suffix such as -head-svc.
var shortName = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,48}[a-z0-9])?$`)

// rayConverter converts a KubeRay RayCluster manifest. [rayFields] says what becomes of each field.
//
// A node type's node_config, resources, labels, flags and setup commands go into its revision. For a manifest that
// works today they must stay as they are, so whatever else KubeRay gives a pod goes into a patch that replaces no node.
type rayConverter struct {
	*importer
	// root is the new cluster file, and types is its available_node_types.
	root, types *yaml.Node
	// name is the cluster's name. It differs from manifestName if it was overridden.
	name, manifestName string
	// overwritesCommands says that the containers' own commands start Ray, if no template says otherwise.
	overwritesCommands bool
	// authEnv holds the variables that turn on Ray's authentication.
	authEnv []*yaml.Node
	// headService is the name of the Service in front of the head, or "" if there is none.
	headService string
}

// convertRayCluster converts a RayCluster. others are the file's other documents, whose selectors it may edit.
func (im *importer) convertRayCluster(manifest *yaml.Node, others []*yaml.Node) *yaml.Node {
	return im.newRayConverter().convert(manifest, others)
}

func (im *importer) newRayConverter() *rayConverter {
	return &rayConverter{importer: im, types: doc.Map()}
}

func (c *rayConverter) convert(manifest *yaml.Node, others []*yaml.Node) *yaml.Node {
	_, labels := c.takeSection(doc.Get(manifest, "metadata"), "labels")
	_, annotations := c.takeSection(doc.Get(manifest, "metadata"), "annotations")
	for _, name := range rayFields.names(raySpec) {
		key, _ := doc.Take(manifest, name)
		c.refuse(key, "belongs under spec; indent it")
	}
	root, specKey, spec := c.convertEnvelope(manifest, "ray")
	c.root = root
	c.manifestName = doc.Text(root, "cluster_name")
	c.name = cmp.Or(c.options.Name, c.manifestName)
	_, overwrite := doc.Take(annotations, overwriteAnnotation)
	c.overwritesCommands = saysTrue(overwrite)

	autoscaled := c.convertAutoscaling(spec)
	c.convertAuth(spec, others)
	c.convertTLS(spec)
	doc.Set(root, "head_node_type", kubeRayHead)
	doc.Set(root, typesKey, c.types)
	c.addHead(spec, specKey, annotations)
	c.addWorkerGroups(spec, autoscaled)
	c.addHeadlessService()
	c.convertNetworkPolicy(spec)
	c.convertFaultTolerance(spec, annotations)
	c.convertQueue(labels)
	for _, object := range others {
		renamed := c.followName(doc.Get(object, "spec"))
		if renamed {
			renamePolicy(object, c.name)
		}
	}
	c.settle(spec, raySpec)
	c.settle(labels, rayLabels)
	c.settle(annotations, rayAnnotations)
	return root
}

// convertAutoscaling converts the options of Ray's autoscaler, and reports whether the manifest turns it on.
func (c *rayConverter) convertAutoscaling(spec *yaml.Node) bool {
	autoscaled, _ := c.takeSwitch(spec, "enableInTreeAutoscaling")
	_, options := c.takeSection(spec, "autoscalerOptions")
	idle, idleKey := c.takeNumber(options, "idleTimeoutSeconds", 60)
	setFrom(c.root, "idle_timeout_minutes", idle/60, idleKey)
	if c.takeChoice(options, "upscalingMode", "Default", "Aggressive", "Conservative") == "Conservative" {
		doc.Set(c.root, "upscaling_speed", 1)
	}
	c.settle(options, rayAutoscaler)
	return autoscaled
}

func (c *rayConverter) addHead(spec, specKey, annotations *yaml.Node) {
	key, head := c.takeMap(spec, specKey, "headGroupSpec")
	podLabels := doc.Clone(doc.Get(head, "labels"))
	nodeType := doc.Map()
	c.convertGroup(head, key, nodeType, c.root, "head_setup_commands")
	setFrom(c.types, kubeRayHead, nodeType, key)
	c.addHeadServices(spec, head, key, annotations)
	c.addOperatorPatch(kubeRayHead, podLabels)
	c.settle(head, rayHead)
}

func (c *rayConverter) addWorkerGroups(spec *yaml.Node, autoscaled bool) {
	groupsKey, groups := doc.Take(spec, "workerGroupSpecs")
	if !doc.IsNull(groups) && groups.Kind != yaml.SequenceNode {
		c.fail(groupsKey, "expected a list")
	}
	for _, group := range doc.Items(groups) {
		nameKey, name := doc.Take(group, "groupName")
		if doc.Text(name) == "" || doc.Get(c.types, name.Value) != nil {
			c.fail(cmp.Or(nameKey, groupsKey), "each group needs a groupName of its own")
			continue
		}
		if label := asLabel(name.Value); label != name.Value {
			c.warn(nameKey, "its pods have %q in the label %s, so no selector finds them by this name; %s",
				label, rayGroupLabel, labelValueRule)
		}
		podLabels := doc.Clone(doc.Get(group, "labels"))
		nodeType := c.convertGroupSize(group, autoscaled)
		move(group, "priority", nodeType, "priority")
		c.convertGroup(group, nameKey, nodeType, nodeType, "worker_setup_commands")
		setFrom(c.types, name.Value, nodeType, nameKey)
		c.addOperatorPatch(name.Value, podLabels)
		c.setHeadAddressEnv(doc.Get(nodeType, "node_config"))
		c.settle(group, rayGroup)
	}
}

// convertGroupSize returns a node type with a worker group's size limits and idle timeout. In a RayCluster without
// autoscaling, replicas becomes the minimum. In an autoscaled one it is only the initial size, and is dropped.
func (c *rayConverter) convertGroupSize(group *yaml.Node, autoscaled bool) *yaml.Node {
	hosts, hostsKey := c.takeNumber(group, "numOfHosts", 1)
	replicas, replicasKey := c.takeNumber(group, "replicas", 0)
	minWorkers, minKey := c.takeNumber(group, "minReplicas", 0)
	limit := float64(provider.MaxNodes / int(min(max(hosts, 1), 1e9)))
	defaultMax := max(replicas, minWorkers)
	if autoscaled {
		defaultMax = limit
	}
	maxWorkers, maxKey := c.takeNumber(group, "maxReplicas", defaultMax)
	if maxWorkers > limit {
		maxWorkers = limit
		c.warn(maxKey, "translated to %v, the limit of %d nodes in a cluster", limit, provider.MaxNodes)
	}
	if !autoscaled && replicas > minWorkers {
		minKey = replicasKey
	}
	if autoscaled {
		c.warn(replicasKey, "has no effect: the group starts at minReplicas, and follows demand")
	} else {
		minWorkers = min(max(minWorkers, replicas), maxWorkers)
		if minWorkers < maxWorkers {
			c.warn(replicasKey, "translated to min_workers: podscale adds workers on demand, up to maxReplicas")
		}
	}
	if suspended, suspendKey := c.takeSwitch(group, "suspend"); suspended {
		minWorkers, maxWorkers = 0, 0
		c.warn(suspendKey, "translated to a max_workers of 0")
	}
	nodeType := doc.Map()
	setFrom(nodeType, "min_workers", minWorkers, minKey)
	setFrom(nodeType, "max_workers", maxWorkers, cmp.Or(maxKey, minKey))
	if hosts != 1 {
		setFrom(nodeType, "hosts", hosts, hostsKey)
	}
	idleSeconds, idleKey := c.takeNumber(group, "idleTimeoutSeconds", 0)
	if idleKey != nil {
		setFrom(nodeType, "idle_timeout_minutes", idleSeconds/60, idleKey)
	}
	return nodeType
}
