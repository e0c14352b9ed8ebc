package importer

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

const (
	// defaultImage is used for a node that has no pod. Ray's former Kubernetes provider used the "latest" tag.
	defaultImage = "rayproject/ray:2.54.0"
	// RayModule is the Python class that Ray's cluster launcher loads as podscale's node provider.
	RayModule = "podscale.ray.NodeProvider"
)

// convertLaunchFile converts a file for any version of Ray's cluster launcher. podscale's own format is based on that
// one, so a podscale file comes here too, and passes through unchanged.
func (im *importer) convertLaunchFile(root *yaml.Node) *yaml.Node {
	isRay := cmp.Or(doc.Text(root, "framework"), "ray") == "ray"
	im.convertExternalProvider(doc.Get(root, "provider"))
	onKubernetes := cmp.Or(doc.Text(root, "provider", "type"), "kubernetes") == "kubernetes"
	im.drop(root, "pods are reached without SSH", "auth")
	im.drop(root, "a node's image is in its node_config", "docker")
	if !im.options.ForRay {
		im.drop(root, "file_mounts reach each node when it starts",
			"cluster_synced_files", "file_mounts_sync_continuously")
		im.drop(root, "it is for Ray's own launcher", "metadata", "no_restart")
	}
	if im.options.Stored { // The mounts are packed already, and an earlier podscale accepted any value here.
		doc.Take(root, "rsync_filter")
	}
	im.drop(root, "workers follow demand", "autoscaling_mode", "target_utilization_fraction")
	im.drop(root, "use min_workers, or `podscale scale`", "initial_workers")
	needsNodeTypes := doc.Get(root, "provider", "object") == nil && doc.Text(root, "job", "cluster") == ""
	if isRay && onKubernetes && needsNodeTypes {
		im.convertHeadAndWorkerNodes(root)
	}
	im.convertTopLevelMinWorkers(root)
	im.splitHeadTypeWorkers(root)
	for name, nodeType := range doc.Entries(doc.Get(root, typesKey)) {
		im.drop(nodeType, "a node's image is in its node_config", "docker")
		im.convertIdleSeconds(nodeType)
		if onKubernetes {
			config := doc.Get(nodeType, "node_config")
			im.upgradeIngress(doc.Get(config, "ingress"))
			im.cleanPod(cmp.Or(doc.Get(config, "pod"), config), isRay)
		}
		if isRay {
			startKey := "worker_start_ray_commands"
			if name.Value == doc.Text(root, "head_node_type") {
				startKey = "head_start_ray_commands"
			}
			copyResourceFlags(root, startKey, nodeType)
		}
	}
	if isRay {
		im.updateStartCommands(root, "head_start_ray_commands")
		im.updateStartCommands(root, "worker_start_ray_commands")
	}
	if onKubernetes {
		im.convertProviderBlock(doc.Get(root, "provider"))
	}
	return root
}

// convertExternalProvider turns the provider block that `podscale convert --to ray` writes back into podscale's.
func (im *importer) convertExternalProvider(block *yaml.Node) {
	if doc.Text(block, "type") != "external" || doc.Text(block, "module") != RayModule {
		return
	}
	doc.Take(block, "module")
	key := doc.Set(block, "type", "kubernetes")
	if !im.options.ForRay {
		im.warn(key, "translated to kubernetes: this file is written for Ray's own launcher")
	}
}

func (im *importer) convertIdleSeconds(nodeType *yaml.Node) {
	seconds, key := im.takeNumber(nodeType, "idle_timeout_s", 0)
	if key == nil {
		return
	}
	setDefaultFrom(nodeType, "idle_timeout_minutes", seconds/60, key)
	if !im.options.ForRay {
		im.warn(key, "translated to idle_timeout_minutes")
	}
}

// convertHeadAndWorkerNodes converts the old keys head_node and worker_nodes. If the file has node types, the keys are
// merged into them. Otherwise each becomes a node type, with a default pod if the key is absent or empty.
func (im *importer) convertHeadAndWorkerNodes(root *yaml.Node) {
	headKey, head := doc.Take(root, "head_node")
	workerKey, worker := doc.Take(root, "worker_nodes")
	types := doc.Get(root, typesKey)
	if !doc.IsNull(types) && (types.Kind != yaml.MappingNode || len(types.Content) > 0) {
		if doc.Get(types, "head_node") != nil {
			setDefault(root, "head_node_type", "head_node")
		}
		im.mergeIntoTypes(root, headKey, head, true)
		im.mergeIntoTypes(root, workerKey, worker, false)
		return
	}
	headName := cmp.Or(doc.Text(root, "head_node_type"), "head")
	types = doc.Map()
	for _, old := range []struct {
		name, memory string
		key, config  *yaml.Node
	}{
		{headName, "4Gi", headKey, head},
		{"worker", "2Gi", workerKey, worker},
	} {
		nodeType := doc.Map()
		doc.Set(types, old.name, nodeType)
		if !doc.IsNull(old.config) && len(old.config.Content) > 0 {
			setFrom(nodeType, "node_config", old.config, old.key)
			im.warn(old.key, "translated to the node type %q", old.name)
			continue
		}
		doc.Set(nodeType, "node_config", defaultRayPod(old.memory, old.name == headName))
		im.warn(cmp.Or(old.key, &yaml.Node{}), "no pod is given for the node type %q, so it is %s with 1 CPU and %s",
			old.name, defaultImage, old.memory)
	}
	doc.Set(root, "head_node_type", headName)
	doc.Set(root, typesKey, types)
}

func defaultRayPod(memory string, isHead bool) *yaml.Node {
	size := doc.Map("cpu", 1, "memory", memory)
	container := doc.Map(
		"name", "ray-node",
		"image", defaultImage,
		"resources", doc.Map("requests", size, "limits", doc.Clone(size)),
	)
	pod := doc.Map("spec", doc.Map("containers", []*yaml.Node{container}))
	if isHead {
		// The Services in Ray's minimal example files select the default head by this label.
		doc.Set(pod, "metadata", doc.Map("labels", doc.Map("component", "example-cluster-ray-head")))
	}
	return pod
}

// mergeIntoTypes copies defaults into the node_config of the head's type, or of every worker type. In Ray 1.0,
// head_node and worker_nodes held such defaults.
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
				setFrom(config, field.Value, doc.Clone(value), field)
			}
		}
	}
}

// convertTopLevelMinWorkers moves the old top-level min_workers to a node type: to worker_default_node_type if that
// is set, or else to the only worker type. If there is no such type, or it has its own minimum, the key is dropped.
func (im *importer) convertTopLevelMinWorkers(root *yaml.Node) {
	defaultKey, defaultType := doc.Take(root, "worker_default_node_type")
	im.warn(defaultKey, "has no effect: use priority to prefer a type")
	key, minWorkers := doc.Take(root, "min_workers")
	var candidates []*yaml.Node
	for name := range doc.Entries(doc.Get(root, typesKey)) {
		isWorker := name.Value != doc.Text(root, "head_node_type")
		if isWorker && (doc.IsNull(defaultType) || name.Value == defaultType.Value) {
			candidates = append(candidates, name)
		}
	}
	if len(candidates) != 1 || doc.Get(root, typesKey, candidates[0].Value, "min_workers") != nil {
		im.warn(key, "has no effect here: each node type has its own min_workers")
	} else if key != nil {
		setFrom(doc.Get(root, typesKey, candidates[0].Value), "min_workers", minWorkers, key)
		im.warn(key, "translated to min_workers of the node type %q", candidates[0].Value)
	}
}

// splitHeadTypeWorkers handles a head type that also has workers, which Ray allows. It moves the workers to a copy of
// the type named NAME-worker, because podscale starts a head differently from a worker.
func (im *importer) splitHeadTypeWorkers(root *yaml.Node) {
	name := doc.Text(root, "head_node_type")
	types := doc.Get(root, typesKey)
	head := doc.Get(types, name)
	limits := []string{"max_workers", "min_workers"}
	i := slices.IndexFunc(limits, func(key string) bool {
		n, _ := doc.Number(doc.Get(head, key))
		return n > 0
	})
	if i < 0 {
		return
	}
	key := doc.Key(head, limits[i])
	if doc.Get(types, name+"-worker") != nil {
		im.fail(key, "the head's type cannot have workers; give them a type of their own")
		return
	}
	setFrom(types, name+"-worker", doc.Clone(head), doc.Key(types, name))
	doc.Take(head, "min_workers")
	doc.Take(head, "max_workers")
	im.warn(key, "translated: workers like the head are of the new type %q", name+"-worker")
}

func (im *importer) convertProviderBlock(block *yaml.Node) {
	if !im.options.ForRay {
		im.drop(block, "pods are always reached by their internal address", "use_internal_ips")
		im.drop(block, "it is for Ray's own autoscaler",
			"_operator", "cache_stopped_nodes", "disable_node_updaters", "disable_launch_config_check",
			"foreground_node_launch", "worker_liveness_check", "worker_rpc_drain")
	}
	for _, name := range []string{"autoscaler_role", "autoscaler_role_binding"} {
		im.upgradeRBAC(doc.Get(block, name))
	}
}
