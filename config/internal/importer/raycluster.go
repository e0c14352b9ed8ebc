package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	doc "github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

// kubeRayHead is KubeRay's name for the head's group. It becomes the name of the head's node type.
const kubeRayHead = "headgroup"

var (
	// shortName matches a cluster name that is still a valid Service name with a suffix such as -head-svc.
	shortName = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,48}[a-z0-9])?$`)
	// bareRayFlags are the flags of `ray start` that take no value.
	bareRayFlags = []string{
		"disable-usage-stats", "no-redirect-output", "enable-object-reconstruction", "ray-debugger-external",
		"enable-resource-isolation", "verbose",
	}
	// rayResourceNames maps Kubernetes-style resource names to Ray's, where they differ.
	rayResourceNames = map[string]string{"cpu": "CPU", "gpu": "GPU"}
)

// convertRayCluster converts a KubeRay RayCluster manifest.
func (im *importer) convertRayCluster(manifest *yaml.Node) *yaml.Node {
	root, specKey, spec := im.convertEnvelope(manifest, "ray")
	_, autoscaling := doc.Take(spec, "enableInTreeAutoscaling")
	autoscaled := doc.Plain(autoscaling) == true
	_, options := doc.Take(spec, "autoscalerOptions")
	idle, _ := im.takeNumber(options, "idleTimeoutSeconds", 60)
	doc.Set(root, "idle_timeout_minutes", idle/60)
	_, mode := doc.Take(options, "upscalingMode")
	if doc.Text(mode) == "Conservative" {
		doc.Set(root, "upscaling_speed", 1)
	}
	im.reportUnused(options, "idleTimeoutSeconds", "upscalingMode")

	types := doc.Map()
	doc.Set(root, "head_node_type", kubeRayHead)
	doc.Set(root, typesKey, types)
	headKey, head := im.takeMap(spec, specKey, "headGroupSpec")
	headType := im.convertRayGroup(head, headKey, root, "head_setup_commands")
	setFrom(types, kubeRayHead, headType, headKey)
	service := im.addHeadService(root, head)
	im.reportUnused(head, "template", "rayStartParams")

	groupsKey, groups := doc.Take(spec, "workerGroupSpecs")
	if !doc.IsNull(groups) && groups.Kind != yaml.SequenceNode {
		im.fail(groupsKey, "expected a list")
	}
	for _, group := range doc.Items(groups) {
		nameKey, name := doc.Take(group, "groupName")
		if doc.Text(name) == "" || doc.Get(types, name.Value) != nil {
			im.fail(cmp.Or(nameKey, groupsKey), "each group needs a groupName of its own")
			continue
		}
		nodeType := im.convertRayGroupSize(group, autoscaled)
		rest := im.convertRayGroup(group, nameKey, nodeType, "worker_setup_commands")
		nodeType.Content = append(nodeType.Content, rest.Content...)
		setFrom(types, name.Value, nodeType, nameKey)
		setHeadAddressEnv(doc.Get(nodeType, "node_config"), service)
		im.reportUnused(group,
			"template", "rayStartParams", "replicas", "minReplicas", "maxReplicas", "numOfHosts", "idleTimeoutSeconds")
	}
	im.reportUnused(spec, "headGroupSpec", "workerGroupSpecs", "enableInTreeAutoscaling", "autoscalerOptions")
	return root
}

// convertRayGroupSize returns a node type with a worker group's size limits and idle timeout. In a RayCluster without
// autoscaling, replicas becomes the minimum. In an autoscaled one it is only the initial size, and is dropped.
func (im *importer) convertRayGroupSize(group *yaml.Node, autoscaled bool) *yaml.Node {
	hosts, hostsKey := im.takeNumber(group, "numOfHosts", 1)
	replicas, replicasKey := im.takeNumber(group, "replicas", 0)
	minWorkers, minKey := im.takeNumber(group, "minReplicas", 0)
	limit := float64(provider.MaxNodes / int(max(hosts, 1)))
	defaultMax := max(replicas, minWorkers)
	if autoscaled {
		defaultMax = limit
	}
	maxWorkers, maxKey := im.takeNumber(group, "maxReplicas", defaultMax)
	if maxWorkers > limit {
		maxWorkers = limit
		im.warn(maxKey, "translated to %v, the limit of %d nodes in a cluster", limit, provider.MaxNodes)
	}
	if autoscaled {
		im.warn(replicasKey, "has no effect: the group starts at minReplicas, and follows demand")
	} else {
		minWorkers = min(max(minWorkers, replicas), maxWorkers)
		if minWorkers < maxWorkers {
			im.warn(replicasKey, "translated to min_workers: podscale adds workers on demand, up to maxReplicas")
		}
	}
	suspendKey, suspend := doc.Take(group, "suspend")
	if doc.Plain(suspend) == true {
		minWorkers, maxWorkers = 0, 0
		im.warn(suspendKey, "translated to a max_workers of 0")
	}
	nodeType := doc.Map()
	setFrom(nodeType, "min_workers", minWorkers, cmp.Or(minKey, replicasKey))
	setFrom(nodeType, "max_workers", maxWorkers, maxKey)
	if hosts != 1 {
		setFrom(nodeType, "hosts", hosts, hostsKey)
	}
	idleSeconds, idleKey := im.takeNumber(group, "idleTimeoutSeconds", 0)
	if idleKey != nil {
		setFrom(nodeType, "idle_timeout_minutes", idleSeconds/60, idleKey)
	}
	return nodeType
}

// convertRayGroup returns a node type with the keys that head and worker groups have in common. If the main container
// has its own command, that becomes a setup command, under setupKey in the map setupOwner.
func (im *importer) convertRayGroup(group, groupKey, setupOwner *yaml.Node, setupKey string) *yaml.Node {
	nodeType := doc.Map()
	resourcesKey, resources := doc.Take(group, "resources")
	for name, amount := range doc.Entries(resources) {
		rayName := cmp.Or(rayResourceNames[name.Value], name.Value)
		setFrom(doc.Ensure(nodeType, "resources"), rayName, quantityToNumber(amount), cmp.Or(name, resourcesKey))
	}
	move(group, "labels", nodeType, "labels")
	_, params := doc.Take(group, "rayStartParams")
	for name, value := range doc.Entries(params) {
		im.convertRayStartParam(nodeType, name, doc.Text(value))
	}
	templateKey, pod := im.takeMap(group, groupKey, "template")
	im.cleanPod(pod, true)
	markFirstContainerAsMain(pod)
	// KubeRay runs a container's own command, and then `ray start`.
	if words, key := commandOf(firstContainer(pod)); len(words) > 0 {
		dropCommand(firstContainer(pod))
		command := shellLine(words)
		if rayStart.MatchString(command) || strings.Contains(command, "KUBERAY_GEN_RAY_START_CMD") {
			im.warn(key, "has no effect: podscale starts Ray itself; put what else it does in %s", setupKey)
		} else {
			setFrom(setupOwner, setupKey, []string{command}, key)
			im.warn(key, "translated to %s", setupKey)
		}
	}
	setFrom(nodeType, "node_config", pod, templateKey)
	return nodeType
}

// quantityToNumber converts a Kubernetes quantity, such as 4Gi, to a number. It returns any other value unchanged,
// for package config to check.
func quantityToNumber(node *yaml.Node) *yaml.Node {
	parsed, err := resource.ParseQuantity(doc.Text(node))
	if err == nil && len(node.Value) < 20 && !strings.ContainsAny(node.Value, "eE") {
		return doc.Value(parsed.AsFloat64Slow())
	}
	return node
}

// convertRayStartParam adds one entry of rayStartParams to a node type, as resources, labels or a start flag.
func (im *importer) convertRayStartParam(nodeType, key *yaml.Node, value string) {
	flag := "--" + key.Value
	if isResourceFlag(flag) && resourcesOf(flag, value) != nil {
		addResources(nodeType, resourcesOf(flag, value))
		return
	}
	value = strings.Trim(value, `'"`)
	updated, note := updateRayFlag(flag, value, flag+"="+value)
	switch {
	case slices.Contains([]string{"block", "head", "address", "no-monitor", "node-ip-address"}, key.Value):
		im.warn(key, "has no effect: podscale sets it")
	case strings.Contains(value, "$"):
		im.warn(key, "has no effect: its value needs a shell")
	case key.Value == "labels":
		for pair := range strings.SplitSeq(value, ",") {
			name, label, _ := strings.Cut(pair, "=")
			setDefault(doc.Ensure(nodeType, "labels"), strings.TrimSpace(name), strings.TrimSpace(label))
		}
	case slices.Contains(bareRayFlags, key.Value):
		if strings.ToLower(value) != "false" {
			appendTo(nodeType, "start_flags", doc.Value(flag))
		}
	default:
		if note != "" {
			im.warn(key, "translated: %s", note)
		}
		if updated != "" {
			appendTo(nodeType, "start_flags", doc.Value(updated))
		}
	}
}

// shellLine returns a container's command as one line of shell: the script of `sh -c SCRIPT`, or else all the words.
func shellLine(words []string) string {
	runsShell := len(words) > 2 && strings.HasSuffix(words[0], "sh")
	if runsShell && strings.HasPrefix(words[1], "-") && strings.HasSuffix(words[1], "c") {
		return strings.TrimPrefix(strings.Join(words[2:], " "), "-- ")
	}
	return strings.Join(words, " ")
}

// addHeadService adds the Service NAME-head-svc that KubeRay would create, so that existing clients still find the
// head. It returns the Service's name, or "" if the cluster's name cannot be part of one.
func (im *importer) addHeadService(root, head *yaml.Node) string {
	name := cmp.Or(im.options.Name, doc.Text(root, "cluster_name"))
	if !shortName.MatchString(name) {
		return ""
	}
	var ports []*yaml.Node
	flags := doc.Strings(doc.Get(root, typesKey, kubeRayHead, "start_flags"))
	for _, port := range []struct {
		name, flag string
		number     int
	}{
		{"gcs-server", "port", 6379},
		{"dashboard", "dashboard-port", 8265},
		{"client", "ray-client-server-port", 10001},
		{"serve", "", 8000},
		{"metrics", "metrics-export-port", 0},
	} {
		for _, flag := range flags {
			if number, given := strings.CutPrefix(flag, "--"+port.flag+"="); given {
				port.number, _ = strconv.Atoi(number)
			}
		}
		if port.number > 0 {
			ports = append(ports, doc.Map("name", port.name, "port", port.number))
		}
	}
	selector := doc.Map(provider.TagCluster, name, provider.TagRole, string(provider.Head))
	spec := doc.Map("selector", selector, "ports", ports)
	move(head, "serviceType", spec, "type")
	serviceName := name + "-head-svc"
	appendTo(doc.Get(root, "provider"), "services", doc.Map("metadata", doc.Map("name", serviceName), "spec", spec))
	return serviceName
}

// setHeadAddressEnv sets RAY_IP and FQ_RAY_IP to the head's Service, as KubeRay does, in each container that mentions
// them and does not set them. Init containers often use them to wait for the head.
func setHeadAddressEnv(pod *yaml.Node, service string) {
	if service == "" {
		return
	}
	spec := doc.Get(pod, "spec")
	containers := slices.Concat(doc.Items(doc.Get(spec, "initContainers")), doc.Items(doc.Get(spec, "containers")))
	for _, container := range containers {
		text, _ := doc.Marshal(container)
		for _, name := range []string{"RAY_IP", "FQ_RAY_IP"} {
			env := doc.Items(doc.Get(container, "env"))
			isSet := slices.ContainsFunc(env, func(v *yaml.Node) bool { return doc.Text(v, "name") == name })
			if !isSet && strings.Contains(string(text), name) {
				doc.Set(container, "env", append([]*yaml.Node{doc.Map("name", name, "value", service)}, env...))
			}
		}
	}
}
