package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

const kubeRayHead = "headgroup"

var (
	shortName = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,48}[a-z0-9])?$`)
	// bareRayFlags take no value.
	bareRayFlags = strings.Fields(`disable-usage-stats no-redirect-output enable-object-reconstruction ray-debugger-external enable-resource-isolation verbose`)
)

// rayCluster rewrites KubeRay's manifest.
func (im *importer) rayCluster(manifest *yaml.Node) *yaml.Node {
	root, specKey, spec := im.clusterOf(manifest, "ray")
	_, switched := doc.Take(spec, "enableInTreeAutoscaling")
	autoscaled := doc.Plain(switched) == true
	_, options := doc.Take(spec, "autoscalerOptions")
	idle, _ := im.number(options, "idleTimeoutSeconds", 60)
	doc.Set(root, "idle_timeout_minutes", idle/60)
	if _, mode := doc.Take(options, "upscalingMode"); doc.Text(mode) == "Conservative" {
		doc.Set(root, "upscaling_speed", 1)
	}
	im.dropRest(options, "idleTimeoutSeconds", "upscalingMode")

	types := doc.Map()
	doc.Set(root, "head_node_type", kubeRayHead)
	doc.Set(root, typesKey, types)
	headKey, head := im.section(spec, specKey, "headGroupSpec")
	put(types, kubeRayHead, im.rayGroup(head, headKey, root, "head_setup_commands"), headKey)
	service := im.headService(root, head)
	im.dropRest(head, "template", "rayStartParams")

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
		nodeType := im.rayGroupSize(group, autoscaled)
		nodeType.Content = append(nodeType.Content, im.rayGroup(group, nameKey, nodeType, "worker_setup_commands").Content...)
		put(types, name.Value, nodeType, nameKey)
		pointAtHead(doc.Get(nodeType, "node_config"), service)
		im.dropRest(group, "template", "rayStartParams", "replicas", "minReplicas", "maxReplicas", "numOfHosts", "idleTimeoutSeconds")
	}
	im.dropRest(spec, "headGroupSpec", "workerGroupSpecs", "enableInTreeAutoscaling", "autoscalerOptions")
	return root
}

// rayGroupSize keeps a group's replicas as its minimum, unless they were only where Ray's autoscaler began.
func (im *importer) rayGroupSize(group *yaml.Node, autoscaled bool) *yaml.Node {
	nodeType := doc.Map()
	hosts, hostsKey := im.number(group, "numOfHosts", 1)
	replicas, replicasKey := im.number(group, "replicas", 0)
	least, leastKey := im.number(group, "minReplicas", 0)
	room := float64(provider.MaxNodes / int(max(hosts, 1)))
	most, mostKey := im.number(group, "maxReplicas", map[bool]float64{true: room, false: max(replicas, least)}[autoscaled])
	if most > room {
		most = room
		im.warn(mostKey, "translated to %v, the limit of %d nodes in a cluster", room, provider.MaxNodes)
	}
	if autoscaled {
		im.warn(replicasKey, "has no effect: the group starts at minReplicas, and follows demand")
	} else if least = min(max(least, replicas), most); least < most {
		im.warn(replicasKey, "translated to min_workers: podscale adds workers on demand, up to maxReplicas")
	}
	if key, suspend := doc.Take(group, "suspend"); doc.Plain(suspend) == true {
		least, most = 0, 0
		im.warn(key, "translated to a max_workers of 0")
	}
	put(nodeType, "min_workers", least, cmp.Or(leastKey, replicasKey))
	put(nodeType, "max_workers", most, mostKey)
	if hosts != 1 {
		put(nodeType, "hosts", hosts, hostsKey)
	}
	if seconds, key := im.number(group, "idleTimeoutSeconds", 0); key != nil {
		put(nodeType, "idle_timeout_minutes", seconds/60, key)
	}
	return nodeType
}

// rayGroup makes a node type of what the head and the workers have in common. A setup command goes to setupOwner.
func (im *importer) rayGroup(group, groupKey, setupOwner *yaml.Node, setupKey string) *yaml.Node {
	nodeType := doc.Map()
	resourcesKey, resources := doc.Take(group, "resources")
	for name, amount := range doc.Entries(resources) {
		rayName := cmp.Or(map[string]string{"cpu": "CPU", "gpu": "GPU"}[name.Value], name.Value)
		put(doc.Ensure(nodeType, "resources"), rayName, quantity(amount), cmp.Or(name, resourcesKey))
	}
	move(group, "labels", nodeType, "labels")
	_, params := doc.Take(group, "rayStartParams")
	for name, value := range doc.Entries(params) {
		im.rayStartParam(nodeType, name, doc.Text(value))
	}
	templateKey, pod := im.section(group, groupKey, "template")
	im.pod(pod, true)
	firstIsMain(pod)
	// KubeRay runs a container's own command, and then `ray start`.
	if words, key := commandOf(firstContainer(pod)); len(words) > 0 {
		dropCommand(firstContainer(pod))
		if command := shellLine(words); rayStart.MatchString(command) || strings.Contains(command, "KUBERAY_GEN_RAY_START_CMD") {
			im.warn(key, "has no effect: podscale starts Ray itself; put what else it does in %s", setupKey)
		} else {
			put(setupOwner, setupKey, []string{command}, key)
			im.warn(key, "translated to %s", setupKey)
		}
	}
	put(nodeType, "node_config", pod, templateKey)
	return nodeType
}

func (im *importer) rayStartParam(nodeType, key *yaml.Node, value string) {
	flag := "--" + key.Value
	if _, counts := resourceFlags[flag]; counts && resourcesOf(flag, value) != nil {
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

// shellLine is the script of `sh -c SCRIPT`, or else the words as one command.
func shellLine(words []string) string {
	if len(words) > 2 && strings.HasSuffix(words[0], "sh") && strings.HasPrefix(words[1], "-") && strings.HasSuffix(words[1], "c") {
		return strings.TrimPrefix(strings.Join(words[2:], " "), "-- ")
	}
	return strings.Join(words, " ")
}

// headService keeps the name under which KubeRay's clients find the head, and returns it.
func (im *importer) headService(root, head *yaml.Node) string {
	name := cmp.Or(im.options.Name, doc.Text(root, "cluster_name"))
	if !shortName.MatchString(name) {
		return ""
	}
	var ports []*yaml.Node
	flags := doc.Strings(doc.Get(root, typesKey, kubeRayHead, "start_flags"))
	for _, port := range []struct {
		name, flag string
		number     int
	}{{"gcs-server", "port", 6379}, {"dashboard", "dashboard-port", 8265}, {"client", "ray-client-server-port", 10001}, {"serve", "", 8000}, {"metrics", "metrics-export-port", 0}} {
		for _, flag := range flags {
			if number, given := strings.CutPrefix(flag, "--"+port.flag+"="); given {
				port.number, _ = strconv.Atoi(number)
			}
		}
		if port.number > 0 {
			ports = append(ports, doc.Map("name", port.name, "port", port.number))
		}
	}
	spec := doc.Map("selector", doc.Map(provider.TagCluster, name, provider.TagRole, string(provider.Head)), "ports", ports)
	move(head, "serviceType", spec, "type")
	appendTo(doc.Get(root, "provider"), "services", doc.Map("metadata", doc.Map("name", name+"-head-svc"), "spec", spec))
	return name + "-head-svc"
}

// pointAtHead gives the variables that KubeRay sets to the containers that use them, as those that wait for the head do.
func pointAtHead(pod *yaml.Node, service string) {
	for _, container := range slices.Concat(doc.Items(doc.Get(pod, "spec", "initContainers")), doc.Items(doc.Get(pod, "spec", "containers"))) {
		text, _ := doc.Marshal(container)
		for _, name := range []string{"RAY_IP", "FQ_RAY_IP"} {
			set := slices.ContainsFunc(doc.Items(doc.Get(container, "env")), func(v *yaml.Node) bool { return doc.Text(v, "name") == name })
			if !set && service != "" && strings.Contains(string(text), name) {
				doc.Set(container, "env", append([]*yaml.Node{doc.Map("name", name, "value", service)}, doc.Items(doc.Get(container, "env"))...))
			}
		}
	}
}
