package importer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"

	"github.com/podscale/podscale/internal/quantity"
)

// overwriteAnnotation tells KubeRay that a container's own command starts Ray.
const overwriteAnnotation = "ray.io/overwrite-container-cmd"

var (
	// bareRayFlags are the flags of `ray start` that take no value.
	bareRayFlags = []string{
		"disable-usage-stats", "no-redirect-output", "enable-object-reconstruction", "ray-debugger-external",
		"enable-resource-isolation", "verbose",
	}
	// rayResourceNames maps Kubernetes-style resource names to Ray's, where they differ.
	rayResourceNames = map[string]string{"cpu": "CPU", "gpu": "GPU"}
	// deviceName matches the names of devices that KubeRay counts as GPUs.
	deviceName = regexp.MustCompile(`.gpu$|^nvidia\.com/mig-`)
	// guardInCommand matches what a command that starts Ray may do to protect it.
	guardInCommand = regexp.MustCompile(`\bRAY_(AUTH_|USE_TLS|TLS_)|` +
		`--dashboard-host[= ]+["']?(127\.|localhost|::1\b)|--include-dashboard[= ]+["']?(?i:false|f|0|no|n|off)\b`)
	// limitInCommand matches the flags with which a command that starts Ray limits what the node offers or uses.
	limitInCommand = regexp.MustCompile(`--(num-cpus|num-gpus|memory|object-store-memory|resources)\b`)
	// openDashboard matches a flag that opens the dashboard to other pods. Without one, Ray keeps it on loopback.
	openDashboard = regexp.MustCompile(`--dashboard-host[= ]+["']?(0\.0\.0\.0|::(\s|["']|$)|\$[({]?\w*IP)`)
	// podAddress matches a variable that, by its name, holds the pod's own address.
	podAddress = regexp.MustCompile(`^\$[({]?\w*IP\w*[)}]?$`)
)

func saysTrue(annotation *yaml.Node) bool { return strings.EqualFold(doc.Text(annotation), "true") }

// convertGroup gives a node type the keys that head and worker groups have in common. If the main container has its
// own command, that becomes a setup command, under setupKey in the map setupOwner.
func (c *rayConverter) convertGroup(group, groupKey, nodeType, setupOwner *yaml.Node, setupKey string) {
	_, resources := c.takeSection(group, "resources")
	for name, amount := range doc.Entries(resources) {
		rayName := cmp.Or(rayResourceNames[name.Value], name.Value)
		setFrom(doc.Ensure(nodeType, "resources"), rayName, quantityToNumber(amount), name)
		if deviceName.MatchString(name.Value) {
			c.warn(name, "translated to a resource of this name, where KubeRay counts GPUs; write GPU for those")
		}
	}
	move(group, "labels", nodeType, "labels")
	_, params := c.takeSection(group, "rayStartParams")
	for name, value := range doc.Entries(params) {
		if value.Kind != yaml.ScalarNode {
			c.fail(name, "expected text; put the value in quotes")
			continue
		}
		c.convertStartParam(nodeType, name, doc.Text(value))
	}
	templateKey, pod := c.takeMap(group, groupKey, "template")
	c.cleanPod(pod, true)
	markFirstContainerAsMain(pod)
	c.convertCommand(pod, setupOwner, setupKey)
	for _, variable := range c.authEnv {
		setVariable(firstContainer(pod), doc.Clone(variable))
	}
	setFrom(nodeType, "node_config", pod, templateKey)
}

// convertCommand takes the main container's command out of a pod. KubeRay runs it and then `ray start` in one shell,
// unless the command starts Ray itself.
func (c *rayConverter) convertCommand(pod, setupOwner *yaml.Node, setupKey string) {
	main := firstContainer(pod)
	words, key := commandOf(main)
	overwrites := c.overwritesCommands || saysTrue(doc.Get(pod, "metadata", "annotations", overwriteAnnotation))
	if len(words) == 0 {
		if overwrites {
			c.warn(doc.Key(main, "image"), "its entry point does not run, in spite of %s: podscale starts Ray itself",
				overwriteAnnotation)
		}
		return
	}
	dropCommand(main)
	command := shellLine(words)
	startsRay := rayStart.MatchString(command) || strings.Contains(command, "KUBERAY_GEN_RAY_START_CMD")
	ownStart := rayStart.FindString(command)
	closesDashboard := strings.Contains(ownStart, "--head") && !openDashboard.MatchString(ownStart)
	switch {
	case startsRay && (guardInCommand.MatchString(command) || closesDashboard || limitInCommand.MatchString(ownStart)):
		c.refuseUnlessStored(key, "is not supported: podscale starts Ray itself, so Ray would lose the protection or "+
			"the limits that this command gives it; move its variables to env, and its flags to rayStartParams")
		return
	case startsRay:
		c.warn(key, "has no effect: podscale starts Ray itself; put what else it does in %s", setupKey)
		return
	case overwrites:
		c.refuseUnlessStored(key, "is not supported: %s says that this command starts Ray, and podscale starts Ray "+
			"itself; keep only what comes before `ray start`, and remove the annotation", overwriteAnnotation)
	default:
		c.warn(key, "translated to %s, which run in the shell that then starts Ray", setupKey)
	}
	setFrom(setupOwner, setupKey, []string{command}, key)
	doc.Set(c.root, "setup_shell", "shared")
	for _, variable := range doc.Items(doc.Get(main, "env")) {
		if name := doc.Text(variable, "name"); strings.Contains(command, "$("+name+")") {
			c.warn(key, "Kubernetes does not fill in $(%s) in a setup command; write $%[1]s", name)
		}
	}
}

// convertStartParam adds one entry of rayStartParams to a node type, as resources, labels or a start flag.
func (c *rayConverter) convertStartParam(nodeType, key *yaml.Node, value string) {
	flag := "--" + key.Value
	if isResourceFlag(flag) && resourcesOf(flag, value) != nil {
		addResources(nodeType, resourcesOf(flag, value), key)
		return
	}
	value = strings.Trim(value, `'"`)
	updated, note := updateRayFlag(flag, value, flag+"="+value)
	needsShell := strings.Contains(value, "$")
	switch {
	case key.Value == "node-ip-address" && !podAddress.MatchString(value):
		c.warn(key, "has no effect: each node goes by its pod's address, not by this; "+
			"a mesh with strict mTLS may not route that")
	case slices.Contains([]string{"block", "head", "address", "no-monitor", "node-ip-address"}, key.Value):
		c.warn(key, "has no effect: podscale sets it")
	case needsShell && !podAddress.MatchString(value) && (flag == "--dashboard-host" || flag == "--include-dashboard"):
		c.refuseUnlessStored(key,
			"is not supported: its value needs a shell, and without it the dashboard is open to all pods")
	case needsShell && limitInCommand.MatchString(flag):
		c.refuseUnlessStored(key, "is not supported: its value needs a shell, and without it the limit is lost")
	case needsShell:
		c.warn(key, "has no effect: its value needs a shell, so Ray starts without this flag")
	case key.Value == "labels":
		for pair := range strings.SplitSeq(value, ",") {
			name, label, _ := strings.Cut(pair, "=")
			setDefaultFrom(doc.Ensure(nodeType, "labels"), strings.TrimSpace(name), strings.TrimSpace(label), key)
		}
	case slices.Contains(bareRayFlags, key.Value):
		if strings.ToLower(value) != "false" {
			appendTo(nodeType, "start_flags", doc.Value(flag))
		}
	default:
		if note != "" {
			c.warn(key, "translated: %s", note)
		}
		if updated != "" {
			appendTo(nodeType, "start_flags", doc.Value(updated))
		}
	}
}

// quantityToNumber converts a Kubernetes quantity, such as 4Gi, to a number. It returns any other value unchanged,
// for package config to check.
func quantityToNumber(node *yaml.Node) *yaml.Node {
	parsed, err := quantity.Parse(doc.Text(node))
	if err == nil && len(node.Value) < 20 && !strings.ContainsAny(node.Value, "eE") {
		return doc.Value(parsed.AsFloat64Slow())
	}
	return node
}

// shellLine returns a container's command as one line of shell: the script of `sh -c SCRIPT`, or else all the words.
func shellLine(words []string) string {
	runsShell := len(words) > 2 && strings.HasSuffix(words[0], "sh")
	if runsShell && strings.HasPrefix(words[1], "-") && strings.HasSuffix(words[1], "c") {
		return strings.TrimPrefix(strings.Join(words[2:], " "), "-- ")
	}
	return strings.Join(words, " ")
}
