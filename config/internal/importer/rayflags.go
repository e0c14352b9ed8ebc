package importer

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

// shellWord is one word of a shell command, with its quotes and substitutions.
const shellWord = `(?:'[^']*'|"(?:[^"\\]|\\.)*"|\$\([^)]*\)|\\.|[^\s;&|'"\\])+`

var (
	rayStart = regexp.MustCompile(`\bray +start\b(?:(?:[ \t]|\\\n)+` + shellWord + `)*`)
	// rayFlag matches a flag of `ray start` with the space before it, and its value if it has one.
	rayFlag = regexp.MustCompile(`((?:[ \t]|\\\n)+)(--[a-z-]+)(?:=(` + shellWord + `)?|[ \t]+((?:[^-\s;&|'"\\$]|'[^']*'|"(?:[^"\\]|\\.)*"|\$\([^)]*\)|\$)(?:` + shellWord + `)?))?`)

	renamedRayFlags = map[string]string{
		"--redis-port": "--port", "--redis-address": "--address", "--webui-host": "--dashboard-host", "--webui-port": "--dashboard-port",
		"--include-webui": "--include-dashboard", "--internal-config": "--system-config",
	}
	removedRayFlags = strings.Fields(`--redis-max-memory --redis-max-clients --num-redis-shards --gcs-server-port --huge-pages --lru-evict
		--no-redirect-worker-output --load-code-from-local --include-java --java-worker-options --plasma-store-socket-name --raylet-socket-name --storage`)
	// resourceFlags say what a node offers. The autoscaler has to know that before the node starts.
	resourceFlags = map[string]string{"--num-cpus": "CPU", "--num-gpus": "GPU", "--memory": "memory", "--resources": ""}
)

// eachRayFlag replaces each flag of each `ray start` in a command by what rewrite returns. That may be the flag as written.
func eachRayFlag(command string, rewrite func(name, value, written string) string) string {
	return rayStart.ReplaceAllStringFunc(command, func(start string) string {
		return rayFlag.ReplaceAllStringFunc(start, func(written string) string {
			parts := rayFlag.FindStringSubmatch(written)
			if flag := rewrite(parts[2], parts[3]+parts[4], strings.TrimPrefix(written, parts[1])); flag != "" {
				return parts[1] + flag
			}
			return ""
		})
	})
}

// resourcesOf reads the value of a resource flag. It returns nil for one that only a shell could work out.
func resourcesOf(flag, value string) *yaml.Node {
	documents, _ := doc.Parse([]byte(strings.ReplaceAll(strings.Trim(value, `'"\`), `\`, "")))
	if len(documents) != 1 {
		return nil
	}
	resources := documents[0]
	if name := resourceFlags[flag]; name != "" {
		resources = doc.Map(name, resources)
	}
	var amounts map[string]float64
	if len(doc.Decode(resources, &amounts)) > 0 {
		return nil
	}
	return doc.Value(amounts)
}

func addResources(nodeType, resources *yaml.Node) {
	for name, amount := range doc.Entries(resources) {
		setDefault(doc.Ensure(nodeType, "resources"), name.Value, amount)
	}
}

func adoptResourceFlags(commands, nodeType *yaml.Node) {
	for _, command := range doc.Strings(commands) {
		eachRayFlag(command, func(name, value, written string) string {
			if _, counts := resourceFlags[name]; counts {
				addResources(nodeType, resourcesOf(name, value))
			}
			return written
		})
	}
}

// startCommands brings the flags of `ray start` up to date, with one warning for the list.
func (im *importer) startCommands(root *yaml.Node, key string) {
	var notes []string
	for _, command := range doc.Items(doc.Get(root, key)) {
		command.Value = eachRayFlag(command.Value, func(name, value, written string) string {
			flag, note := updateRayFlag(name, value, written)
			if im.options.ForRay && (name == "--block" || name == "--no-monitor") {
				flag, note = "", name+" would keep Ray's launcher from its work"
			}
			if note != "" && (!im.options.ForRay || name != autoscalingConfig) {
				notes = append(notes, note)
			}
			return flag
		})
	}
	if len(notes) > 0 {
		im.warn(doc.Key(root, key), "translated: %s", strings.Join(notes, "; "))
	}
}

const autoscalingConfig = "--autoscaling-config"

// WithRaysAutoscaler has a command that starts a head start Ray's own autoscaler with it. It reports whether this is such a command.
func WithRaysAutoscaler(command string) (result string, startsHead bool) {
	result = eachRayFlag(command, func(name, _, written string) string {
		if name != "--head" {
			return written
		}
		startsHead = true
		return written + " " + autoscalingConfig + "=~/ray_bootstrap_config.yaml"
	})
	return result, startsHead
}

// RayPort is where the head that some commands start will listen.
func RayPort(commands []string) string {
	port := "6379"
	eachRayFlag(strings.Join(commands, "\n"), func(name, value, written string) string {
		if name == "--port" {
			port = value
		}
		return written
	})
	return port
}

func updateRayFlag(name, value, written string) (flag, note string) {
	_, counts := resourceFlags[name]
	switch renamed := renamedRayFlags[name]; {
	case name == autoscalingConfig:
		return "", name + " gives way to podscale's autoscaler"
	case counts && resourcesOf(name, value) != nil:
		return "", name + " becomes the node type's resources, unless that sets its own"
	case counts:
		return "", name + " has no effect, since resources come from the pod and the node type"
	case renamed == "--include-dashboard" && value == "":
		return renamed + "=true", fmt.Sprintf("%s is now %s", name, renamed)
	case renamed != "":
		return renamed + strings.TrimPrefix(written, name), fmt.Sprintf("%s is now %s", name, renamed)
	}
	for _, removed := range removedRayFlags {
		if name == removed {
			return "", "Ray no longer has " + name
		}
	}
	return written, ""
}
