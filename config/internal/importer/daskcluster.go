package importer

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

// daskConverter converts a DaskCluster manifest, and the objects that belong to it.
type daskConverter struct {
	*importer
	// root is the new cluster file, and types is its available_node_types.
	root, types *yaml.Node
	// inherited holds the DaskCluster's labels and annotations, which the operator copies to every pod.
	inherited *yaml.Node
}

// convertDaskCluster converts the Dask operator's DaskCluster manifest, together with the DaskWorkerGroups and the
// DaskAutoscaler in others that refer to it. It returns the new cluster file and the rest of others.
func (im *importer) convertDaskCluster(manifest *yaml.Node, others []*yaml.Node) (*yaml.Node, []*yaml.Node) {
	root, specKey, spec := im.convertEnvelope(manifest, "dask")
	c := daskConverter{importer: im, root: root, types: doc.Map(), inherited: doc.Map()}
	doc.Set(root, "head_node_type", "scheduler")
	doc.Set(root, typesKey, c.types)
	move(spec, "labels", c.inherited, "labels")
	move(spec, "annotations", c.inherited, "annotations")
	c.addGroup("scheduler", "scheduler", spec, specKey)
	c.addGroup("worker", "worker", spec, specKey)
	im.reportUnused(spec, "scheduler", "worker")
	var unused []*yaml.Node
	for _, object := range others {
		if c.owns(object) {
			c.addObject(object)
		} else {
			unused = append(unused, object)
		}
	}
	return root, unused
}

// owns reports whether an object is a DaskWorkerGroup or DaskAutoscaler of this cluster.
func (c daskConverter) owns(object *yaml.Node) bool {
	kind := doc.Text(object, "kind")
	sameCluster := doc.Text(object, "spec", "cluster") == doc.Text(c.root, "cluster_name")
	return sameCluster && (kind == "DaskWorkerGroup" || kind == "DaskAutoscaler")
}

// addObject converts a DaskWorkerGroup to a node type, or a DaskAutoscaler to the limits of the type "worker".
func (c daskConverter) addObject(object *yaml.Node) {
	kindKey := doc.Key(object, "kind")
	spec := doc.Get(object, "spec")
	switch group := doc.Text(object, "metadata", "name"); {
	case doc.Text(object, "kind") == "DaskAutoscaler":
		move(spec, "minimum", doc.Get(c.types, "worker"), "min_workers")
		move(spec, "maximum", doc.Get(c.types, "worker"), "max_workers")
		c.warn(kindKey, "translated to the limits of the node type \"worker\", in place of its replicas")
	case doc.Get(c.types, group) != nil:
		c.fail(kindKey, "each group needs a name of its own, and %q is taken", group)
	default:
		c.addGroup(group, "worker", spec, doc.Key(object, "spec"))
		c.warn(kindKey, "translated to the node type %q", group)
	}
	doc.Take(spec, "cluster")
	c.reportUnused(spec, "worker", "minimum", "maximum")
}

// addGroup adds a node type for the map in parent under the key component, which is "scheduler" or "worker".
func (c daskConverter) addGroup(typeName, component string, parent, parentKey *yaml.Node) {
	groupKey, group := c.takeMap(parent, parentKey, component)
	pod := doc.Map()
	move(group, "metadata", pod, "metadata")
	specKey, spec := c.takeMap(group, groupKey, "spec")
	setFrom(pod, "spec", spec, specKey)
	c.inheritMetadata(pod)
	// The Service in the manifest selects pods by these labels, which the operator would have added.
	labels := doc.Ensure(pod, "metadata", "labels")
	doc.Set(labels, "dask.org/cluster-name", c.clusterName())
	doc.Set(labels, "dask.org/component", component)
	nodeType := c.daskNodeType(pod)
	if component == "worker" {
		replicas, key := c.takeNumber(group, "replicas", 1)
		setFrom(nodeType, "min_workers", replicas, key)
		setFrom(nodeType, "max_workers", replicas, key)
	} else {
		c.addSchedulerService(group)
	}
	c.reportUnused(group, "spec", "replicas", "service", "metadata")
	setFrom(c.types, typeName, nodeType, groupKey)
}

// clusterName returns the name to use in labels and in the Service's name. That is the overriding name, if there is
// one and it is valid there, and otherwise the manifest's.
func (c daskConverter) clusterName() string {
	manifestName := doc.Text(c.root, "cluster_name")
	if name := cmp.Or(c.options.Name, manifestName); shortName.MatchString(name) {
		return name
	}
	return manifestName
}

// inheritMetadata gives a pod the cluster's labels and annotations, except those that tools keep their state in.
func (c daskConverter) inheritMetadata(pod *yaml.Node) {
	for section, entries := range doc.Entries(c.inherited) {
		for key, value := range doc.Entries(entries) {
			name := key.Value
			if strings.HasPrefix(name, "kopf.zalando.org") || strings.HasPrefix(name, "kubectl.kubernetes.io") {
				c.warn(key, "has no effect: it is not meant for pods")
			} else {
				setDefault(doc.Ensure(pod, "metadata", section.Value), name, doc.Clone(value))
			}
		}
	}
}

// addSchedulerService moves the scheduler's Service spec, if it has one, to provider.services.
func (c daskConverter) addSchedulerService(scheduler *yaml.Node) {
	key, spec := doc.Take(scheduler, "service")
	if spec == nil {
		return
	}
	if doc.Get(spec, "selector", "dask.org/cluster-name") != nil {
		doc.Set(doc.Get(spec, "selector"), "dask.org/cluster-name", c.clusterName())
	}
	service := doc.Map("metadata", doc.Map("name", c.clusterName()+"-scheduler"))
	setFrom(service, "spec", spec, key)
	appendTo(doc.Get(c.root, "provider"), "services", service)
}
