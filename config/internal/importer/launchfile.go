package importer

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

const (
	// defaultImage stands in for the old provider's "latest".
	defaultImage = "rayproject/ray:2.54.0"
	// RayModule is podscale's provider under Ray's own launcher.
	RayModule = "podscale.ray.NodeProvider"
)

// launchFile updates Ray's cluster-launch file of any age. Today's form passes through unchanged.
func (im *importer) launchFile(root *yaml.Node) *yaml.Node {
	isRay := cmp.Or(doc.Text(root, "framework"), "ray") == "ray"
	if block := doc.Get(root, "provider"); doc.Text(block, "type") == "external" && doc.Text(block, "module") == RayModule {
		doc.Take(block, "module")
		if key := doc.Set(block, "type", "kubernetes"); !im.options.ForRay {
			im.warn(key, "translated to kubernetes: this file is written for Ray's own launcher")
		}
	}
	onKubernetes := cmp.Or(doc.Text(root, "provider", "type"), "kubernetes") == "kubernetes"
	im.drop(root, "pods are reached without SSH", "auth")
	im.drop(root, "a node's image is in its node_config", "docker")
	if !im.options.ForRay {
		im.drop(root, "file_mounts reach each node when it starts", "cluster_synced_files", "file_mounts_sync_continuously")
		im.drop(root, "list what to leave out in rsync_exclude", "rsync_filter")
		im.drop(root, "it is for Ray's own launcher", "metadata", "no_restart")
	}
	im.drop(root, "workers follow demand", "autoscaling_mode", "target_utilization_fraction")
	im.drop(root, "use min_workers, or `podscale scale`", "initial_workers")
	if isRay && onKubernetes && doc.Get(root, "provider", "object") == nil {
		im.oldNodeTypes(root)
	}
	im.oldMinimum(root)
	im.workersOfTheHeadsType(root)
	for name, nodeType := range doc.Entries(doc.Get(root, typesKey)) {
		im.drop(nodeType, "a node's image is in its node_config", "docker")
		if seconds, key := im.number(nodeType, "idle_timeout_s", 0); key != nil {
			setDefault(nodeType, "idle_timeout_minutes", seconds/60)
			if !im.options.ForRay {
				im.warn(key, "translated to idle_timeout_minutes")
			}
		}
		if config := doc.Get(nodeType, "node_config"); onKubernetes {
			im.ingress(doc.Get(config, "ingress"))
			im.pod(cmp.Or(doc.Get(config, "pod"), config), isRay)
		}
		if isRay {
			commands := map[bool]string{true: "head_start_ray_commands", false: "worker_start_ray_commands"}[name.Value == doc.Text(root, "head_node_type")]
			adoptResourceFlags(doc.Get(root, commands), nodeType)
		}
	}
	if isRay {
		im.startCommands(root, "head_start_ray_commands")
		im.startCommands(root, "worker_start_ray_commands")
	}
	if onKubernetes {
		im.providerBlock(doc.Get(root, "provider"))
	}
	return root
}

// oldNodeTypes makes node types of head_node and worker_nodes, or of the defaults that a minimal file leans on.
func (im *importer) oldNodeTypes(root *yaml.Node) {
	headKey, head := doc.Take(root, "head_node")
	workerKey, worker := doc.Take(root, "worker_nodes")
	if types := doc.Get(root, typesKey); !doc.IsNull(types) && (types.Kind != yaml.MappingNode || len(types.Content) > 0) {
		if doc.Get(types, "head_node") != nil {
			setDefault(root, "head_node_type", "head_node")
		}
		im.mergeIntoTypes(root, headKey, head, true)
		im.mergeIntoTypes(root, workerKey, worker, false)
		return
	}
	headName := cmp.Or(doc.Text(root, "head_node_type"), "head")
	types := doc.Map()
	for _, old := range []struct {
		name, memory string
		key, config  *yaml.Node
	}{{headName, "4Gi", headKey, head}, {"worker", "2Gi", workerKey, worker}} {
		nodeType := doc.Map()
		if doc.Set(types, old.name, nodeType); !doc.IsNull(old.config) && len(old.config.Content) > 0 {
			put(nodeType, "node_config", old.config, old.key)
			im.warn(old.key, "translated to the node type %q", old.name)
			continue
		}
		size := func() *yaml.Node { return doc.Map("cpu", 1, "memory", old.memory) }
		pod := doc.Map("spec", doc.Map("containers", []*yaml.Node{doc.Map("name", "ray-node", "image", defaultImage, "resources", doc.Map("requests", size(), "limits", size()))}))
		if old.name == headName { // the Services in minimal files select the default head by this
			doc.Set(pod, "metadata", doc.Map("labels", doc.Map("component", "example-cluster-ray-head")))
		}
		doc.Set(nodeType, "node_config", pod)
		im.warn(cmp.Or(old.key, &yaml.Node{}), "no pod is given for the node type %q, so it is %s with 1 CPU and %s", old.name, defaultImage, old.memory)
	}
	doc.Set(root, "head_node_type", headName)
	doc.Set(root, typesKey, types)
}

// mergeIntoTypes follows Ray 1.0, where head_node and worker_nodes held the defaults of each node_config.
func (im *importer) mergeIntoTypes(root, key, defaults *yaml.Node, ofHead bool) {
	if defaults == nil || len(defaults.Content) == 0 {
		im.warn(key, "has no effect: it is empty")
		return
	}
	im.warn(key, "translated: its keys fill in each node_config that lacks them")
	for name, nodeType := range doc.Entries(doc.Get(root, typesKey)) {
		if (name.Value == doc.Text(root, "head_node_type")) != ofHead {
			continue
		}
		config := doc.Ensure(nodeType, "node_config")
		for field, value := range doc.Entries(defaults) {
			if doc.Get(config, field.Value) == nil {
				put(config, field.Value, doc.Clone(value), field)
			}
		}
	}
}

// oldMinimum gives a top-level min_workers to the type that it must have meant.
func (im *importer) oldMinimum(root *yaml.Node) {
	defaultKey, defaultType := doc.Take(root, "worker_default_node_type")
	im.warn(defaultKey, "has no effect: use priority to prefer a type")
	key, least := doc.Take(root, "min_workers")
	var candidates []*yaml.Node
	for name := range doc.Entries(doc.Get(root, typesKey)) {
		if name.Value != doc.Text(root, "head_node_type") && (doc.IsNull(defaultType) || name.Value == defaultType.Value) {
			candidates = append(candidates, name)
		}
	}
	if len(candidates) != 1 || doc.Get(root, typesKey, candidates[0].Value, "min_workers") != nil {
		im.warn(key, "has no effect here: each node type has its own min_workers")
	} else if key != nil {
		put(doc.Get(root, typesKey, candidates[0].Value), "min_workers", least, key)
		im.warn(key, "translated to min_workers of the node type %q", candidates[0].Value)
	}
}

// workersOfTheHeadsType gives them a type of their own, since the head's is started differently.
func (im *importer) workersOfTheHeadsType(root *yaml.Node) {
	name, types := doc.Text(root, "head_node_type"), doc.Get(root, typesKey)
	head := doc.Get(types, name)
	i := slices.IndexFunc([]string{"max_workers", "min_workers"}, func(key string) bool {
		n, _ := doc.Number(doc.Get(head, key))
		return n > 0
	})
	if i < 0 {
		return
	}
	key := doc.Key(head, []string{"max_workers", "min_workers"}[i])
	if doc.Get(types, name+"-worker") != nil {
		im.fail(key, "the head's type cannot have workers; give them a type of their own")
		return
	}
	put(types, name+"-worker", doc.Clone(head), doc.Key(types, name))
	doc.Take(head, "min_workers")
	doc.Take(head, "max_workers")
	im.warn(key, "translated: workers like the head are of the new type %q", name+"-worker")
}

func (im *importer) providerBlock(block *yaml.Node) {
	if !im.options.ForRay {
		im.drop(block, "pods are always reached by their internal address", "use_internal_ips")
		im.drop(block, "it is for Ray's own autoscaler", "_operator", "cache_stopped_nodes", "disable_node_updaters", "disable_launch_config_check",
			"foreground_node_launch", "worker_liveness_check", "worker_rpc_drain")
	}
	for _, name := range []string{"autoscaler_role", "autoscaler_role_binding"} {
		im.rbac(doc.Get(block, name))
	}
}
