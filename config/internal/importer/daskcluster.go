package importer

import (
	"cmp"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

// defaultGroupSuffix follows the cluster's name in that of the group which the operator makes from spec.worker.
const defaultGroupSuffix = "-default"

// daskConverter converts a DaskCluster manifest, and the objects that belong to it.
type daskConverter struct {
	*importer
	// root is the new cluster file, and types is its available_node_types.
	root, types *yaml.Node
	// inherited holds the DaskCluster's labels and annotations, which every pod gets.
	inherited *yaml.Node
	// hasService and hasAutoscaler say whether the scheduler's Service and a DaskAutoscaler have been converted.
	hasService, hasAutoscaler bool
}

// convertDaskCluster converts the Dask operator's DaskCluster manifest, together with the DaskWorkerGroups and the
// DaskAutoscaler in others. It returns the new cluster file and the rest of others.
func (im *importer) convertDaskCluster(manifest *yaml.Node, others []*yaml.Node) (*yaml.Node, []*yaml.Node) {
	im.screenDaskManifest(manifest)
	c, unused := im.convertScreenedDaskCluster(manifest, others)
	return c.root, unused
}

// convertScreenedDaskCluster converts a manifest that has a DaskCluster's spec and only translated keys. It returns
// the converter, which holds the new cluster file, and the rest of others.
func (im *importer) convertScreenedDaskCluster(
	manifest *yaml.Node, others []*yaml.Node,
) (*daskConverter, []*yaml.Node) {
	root, specKey, spec := im.convertEnvelope(manifest, "dask")
	c := &daskConverter{importer: im, root: root, types: doc.Map(), inherited: doc.Map()}
	doc.Set(root, "head_node_type", "scheduler")
	doc.Set(root, typesKey, c.types)
	move(spec, "labels", c.inherited, "labels")
	move(spec, "annotations", c.inherited, "annotations")
	c.addScheduler(c.takeMap(spec, specKey, "scheduler"))
	workerKey, worker := c.takeMap(spec, specKey, "worker")
	defaultGroup := c.clusterName() + defaultGroupSuffix
	c.checkGroupLabel(cmp.Or(doc.Key(root, "cluster_name"), workerKey), defaultGroup)
	c.addWorkers("worker", defaultGroup, nil, workerKey, worker)
	var unused []*yaml.Node
	for _, object := range others {
		switch doc.Text(object, "kind") {
		case "DaskWorkerGroup", "DaskAutoscaler":
			c.addObject(object)
		case "Service", "NetworkPolicy", "PodDisruptionBudget":
			renamed := c.followName(doc.Get(object, "spec"))
			if renamed {
				renamePolicy(object, c.clusterName())
			}
			fallthrough
		default:
			unused = append(unused, object)
		}
	}
	return c, unused
}

// addObject converts a DaskWorkerGroup or a DaskAutoscaler, if it belongs to this cluster.
func (c *daskConverter) addObject(object *yaml.Node) {
	kindKey := doc.Key(object, "kind")
	switch cluster := doc.Text(object, "spec", "cluster"); cluster {
	case c.manifestName():
		c.screenDaskManifest(object)
		c.checkNamespace(doc.Get(object, "metadata"))
		if doc.Text(object, "kind") == "DaskAutoscaler" {
			c.addAutoscaler(kindKey, doc.Get(object, "spec"))
		} else {
			c.addWorkerGroup(kindKey, object)
		}
	case "":
		c.refuseUnlessStored(cmp.Or(doc.Key(object, "spec"), kindKey), "needs the name of its cluster in spec.cluster")
	default:
		c.warn(doc.Key(doc.Get(object, "spec"), "cluster"), "has no effect: this %s is for the cluster %q, not %q",
			doc.Text(object, "kind"), cluster, c.manifestName())
	}
}

// checkNamespace reports an object that the operator would count towards a cluster in another namespace.
func (c *daskConverter) checkNamespace(metadata *yaml.Node) {
	key := doc.Key(metadata, "namespace")
	own, clusters := doc.Text(metadata, "namespace"), doc.Text(c.root, "provider", "namespace")
	switch {
	case own == "" || own == clusters:
	case clusters == "":
		c.warn(key, "has no effect: the DaskCluster names no namespace, so all pods go to that of -n or the kubeconfig")
	default:
		c.refuseUnlessStored(key, "is not the DaskCluster's namespace, %q; a cluster is in one namespace", clusters)
	}
}

// addAutoscaler sets the limits of the type "worker", since the operator scales only its default group.
func (c *daskConverter) addAutoscaler(kindKey, spec *yaml.Node) {
	if c.hasAutoscaler {
		c.refuseUnlessStored(kindKey, "is the cluster's second DaskAutoscaler, whose limits undo the first's; keep one")
	}
	c.hasAutoscaler = true
	move(spec, "minimum", doc.Get(c.types, "worker"), "min_workers")
	move(spec, "maximum", doc.Get(c.types, "worker"), "max_workers")
	c.warn(kindKey, "translated to the limits of the node type \"worker\", in place of its replicas")
}

func (c *daskConverter) addWorkerGroup(kindKey, object *yaml.Node) {
	metadata := doc.Get(object, "metadata")
	name, nameKey := doc.Text(metadata, "name"), doc.Key(metadata, "name")
	switch {
	case name == "":
		c.fail(cmp.Or(nameKey, doc.Key(object, "metadata"), kindKey), "a DaskWorkerGroup needs a metadata.name")
		return
	case doc.Get(c.types, name) != nil:
		c.fail(nameKey, "each group needs a name of its own, and %q is taken", name)
		return
	case name == c.manifestName()+defaultGroupSuffix:
		c.refuseUnlessStored(nameKey, "is the group that the operator makes from the DaskCluster's spec.worker, "+
			"so its workers would run twice; take it out of this file, or give it another name")
	}
	workerKey, worker := c.takeMap(doc.Get(object, "spec"), doc.Key(object, "spec"), "worker")
	c.checkGroupLabel(nameKey, name)
	c.addWorkers(name, name, metadata, cmp.Or(workerKey, nameKey), worker)
	note := ""
	if hasEntries(doc.Get(c.inherited, "annotations")) {
		note = "; its pods also get the DaskCluster's annotations, which the operator keeps from them"
	}
	c.warn(kindKey, "translated to the node type %q%s", name, note)
}

func hasEntries(node *yaml.Node) bool { return node != nil && len(node.Content) > 0 }

func (c *daskConverter) addScheduler(key, scheduler *yaml.Node) {
	c.addSchedulerService(scheduler)
	own := doc.Clone(doc.Get(scheduler, "metadata"))
	c.addNodeType("scheduler", "scheduler", key, scheduler)
	c.addOperatorPatch("scheduler", c.operatorMetadata(nil, own), nil)
}

// addWorkers adds the node type for a group of workers. groupMetadata is that of the DaskWorkerGroup, if there is one.
func (c *daskConverter) addWorkers(typeName, groupName string, groupMetadata, key, worker *yaml.Node) {
	metadata := c.operatorMetadata(groupMetadata, doc.Get(worker, "metadata"))
	setDaskLabel(metadata, daskGroupLabel, groupName)
	nodeType := c.addNodeType(typeName, "worker", key, worker)
	replicas, replicasKey := c.takeNumber(worker, "replicas", 1)
	setFrom(nodeType, "min_workers", replicas, replicasKey)
	setFrom(nodeType, "max_workers", replicas, replicasKey)
	c.addOperatorPatch(typeName, metadata, c.sidecarEnv(doc.Get(nodeType, "node_config")))
}

// addNodeType adds the node type for a group's pod, and returns it. The component is "scheduler" or "worker".
// That pod is hashed into the revision of running nodes, so anything new belongs in [daskConverter.addOperatorPatch].
func (c *daskConverter) addNodeType(typeName, component string, groupKey, group *yaml.Node) *yaml.Node {
	pod := doc.Map()
	move(group, "metadata", pod, "metadata")
	specKey, spec := c.takeMap(group, groupKey, "spec")
	setFrom(pod, "spec", spec, specKey)
	c.inheritMetadata(pod)
	// The Service in the manifest selects pods by these labels, which the operator would have added.
	labels := doc.Ensure(pod, "metadata", "labels")
	setFrom(labels, daskClusterLabel, c.clusterName(), doc.Key(c.root, "cluster_name"))
	doc.Set(labels, daskComponentLabel, component)
	nodeType := c.daskNodeType(pod)
	setFrom(c.types, typeName, nodeType, groupKey)
	return nodeType
}

func (c *daskConverter) manifestName() string { return doc.Text(c.root, "cluster_name") }

// clusterName returns the name to use in labels and in the Service's name. That is the overriding name, if there is
// one and it is valid there, and otherwise the manifest's.
func (c *daskConverter) clusterName() string {
	if name := cmp.Or(c.options.Name, c.manifestName()); shortName.MatchString(name) {
		return name
	}
	return c.manifestName()
}

func (c *daskConverter) serviceName() string { return c.clusterName() + "-scheduler" }

func (c *daskConverter) schedulerAddress() string { return "tcp://" + c.serviceName() + ":8786" }

// addSchedulerService moves the scheduler's Service spec, if it has one, to provider.services. As under the operator,
// the Service gets the labels and annotations of the scheduler's pod, which is how a load balancer is kept internal.
func (c *daskConverter) addSchedulerService(scheduler *yaml.Node) {
	key, spec := doc.Take(scheduler, "service")
	if spec == nil {
		return
	}
	c.hasService = true
	c.followName(spec)
	if doc.Get(spec, "selector", daskClusterLabel) != nil {
		doc.Set(doc.Get(spec, "selector"), daskClusterLabel, c.clusterName())
	}
	metadata := doc.Map()
	setFrom(metadata, "name", c.serviceName(), cmp.Or(doc.Key(c.root, "cluster_name"), key))
	for _, source := range []*yaml.Node{c.inherited, doc.Get(scheduler, "metadata")} {
		for _, section := range []string{"labels", "annotations"} {
			for name, value := range doc.Entries(doc.Get(source, section)) {
				setFrom(doc.Ensure(metadata, section), name.Value, doc.Clone(value), name)
			}
		}
	}
	setDaskLabel(metadata, daskClusterLabel, c.clusterName())
	setDaskLabel(metadata, daskComponentLabel, "scheduler")
	service := doc.Map("metadata", metadata)
	setFrom(service, "spec", spec, key)
	appendTo(doc.Get(c.root, "provider"), "services", service)
}
