package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
)

// These are parts of regular expressions for shell commands.
const (
	// shellQuoted matches a quoted string or a command substitution.
	shellQuoted = `'[^']*'|"(?:[^"\\]|\\.)*"|\$\([^)]*\)`
	// shellWord matches one word, with its quotes and substitutions.
	shellWord = `(?:` + shellQuoted + `|\\.|[^\s;&|'"\\])+`
	// shellSpace matches the space between two words, which may include line continuations.
	shellSpace = `(?:[ \t]|\\\n)+`
	// shellNonFlag matches a word that does not start with a dash.
	shellNonFlag = `(?:[^-\s;&|'"\\$]|` + shellQuoted + `|\$)(?:` + shellWord + `)?`
)

var (
	// rayStart matches `ray start` and its arguments.
	rayStart = regexp.MustCompile(`\bray +start\b(?:` + shellSpace + shellWord + `)*`)
	// rayFlag matches one flag. Its groups are the space before the flag, the flag's name, a value that follows "=",
	// and a value that follows a space.
	rayFlag = regexp.MustCompile(
		`(` + shellSpace + `)(--[a-z-]+)(?:=(` + shellWord + `)?|[ \t]+(` + shellNonFlag + `))?`)

	renamedRayFlags = map[string]string{
		"--redis-port":      "--port",
		"--redis-address":   "--address",
		"--webui-host":      "--dashboard-host",
		"--webui-port":      "--dashboard-port",
		"--include-webui":   "--include-dashboard",
		"--internal-config": "--system-config",
	}
	removedRayFlags = []string{
		"--redis-max-memory", "--redis-max-clients", "--num-redis-shards", "--gcs-server-port", "--huge-pages",
		"--lru-evict", "--no-redirect-worker-output", "--load-code-from-local", "--include-java",
		"--java-worker-options", "--plasma-store-socket-name", "--raylet-socket-name", "--storage",
	}
	// resourceFlags maps each flag that sets a node's resources to the resource's name, or to "" if the flag takes a
	// JSON map. These flags become the node type's resources, which the autoscaler must know before a node starts.
	resourceFlags = map[string]string{"--num-cpus": "CPU", "--num-gpus": "GPU", "--memory": "memory", "--resources": ""}
)

func isResourceFlag(name string) bool {
	_, ok := resourceFlags[name]
	return ok
}

// rewriteRayFlags calls rewrite for each flag of each `ray start` in a command, with the flag's name, its value and its
// whole text. It returns the command with each flag replaced by the result. An empty result removes the flag.
func rewriteRayFlags(command string, rewrite func(name, value, written string) string) string {
	return rayStart.ReplaceAllStringFunc(command, func(start string) string {
		return rayFlag.ReplaceAllStringFunc(start, func(written string) string {
			parts := rayFlag.FindStringSubmatch(written)
			space, name, value := parts[1], parts[2], parts[3]+parts[4]
			flag := rewrite(name, value, strings.TrimPrefix(written, space))
			if flag == "" {
				return ""
			}
			return space + flag
		})
	})
}

// resourcesOf returns the resources that a resource flag sets. It returns nil if the value is not a literal, such as
// $(nproc).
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
	if problems := doc.Decode(resources, &amounts); len(problems) > 0 {
		return nil
	}
	return doc.Value(amounts)
}

// addResources adds resources to a node type, without replacing those that it already has. from is the
// user's key that sets them.
func addResources(nodeType, resources, from *yaml.Node) {
	for name, amount := range doc.Entries(resources) {
		setDefaultFrom(doc.Ensure(nodeType, "resources"), name.Value, amount, from)
	}
}

// copyResourceFlags adds the resources that the flags in the start commands under key set to a node type.
func copyResourceFlags(root *yaml.Node, key string, nodeType *yaml.Node) {
	for _, command := range doc.Strings(doc.Get(root, key)) {
		rewriteRayFlags(command, func(name, value, written string) string {
			if isResourceFlag(name) {
				addResources(nodeType, resourcesOf(name, value), doc.Key(root, key))
			}
			return written
		})
	}
}

// updateStartCommands updates the flags of `ray start` in the list of commands under key. It gives one warning that
// lists all the changes.
func (im *importer) updateStartCommands(root *yaml.Node, key string) {
	var notes []string
	for _, command := range doc.Items(doc.Get(root, key)) {
		command.Value = rewriteRayFlags(command.Value, func(name, value, written string) string {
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

// WithRayAutoscaler adds --autoscaling-config to `ray start --head`, so that the head runs Ray's own autoscaler.
// startsHead reports whether the command contains `ray start --head`.
func WithRayAutoscaler(command string) (result string, startsHead bool) {
	result = rewriteRayFlags(command, func(name, _, written string) string {
		if name != "--head" {
			return written
		}
		startsHead = true
		return written + " " + autoscalingConfig + "=~/ray_bootstrap_config.yaml"
	})
	return result, startsHead
}

// RayPort returns the --port that a head's start commands pass to `ray start`, or Ray's default.
func RayPort(commands []string) string {
	port := "6379"
	rewriteRayFlags(strings.Join(commands, "\n"), func(name, value, written string) string {
		if name == "--port" {
			port = value
		}
		return written
	})
	return port
}

// updateRayFlag returns the text that replaces a flag of `ray start`, or "" to remove it. note explains the change,
// and is empty if there is none.
func updateRayFlag(name, value, written string) (flag, note string) {
	switch renamed := renamedRayFlags[name]; {
	case name == autoscalingConfig:
		return "", name + " gives way to podscale's autoscaler"
	case isResourceFlag(name) && resourcesOf(name, value) != nil:
		return "", name + " becomes the node type's resources, unless that sets its own"
	case isResourceFlag(name):
		return "", name + " has no effect, since resources come from the pod and the node type"
	case renamed == "--include-dashboard" && value == "":
		return renamed + "=true", fmt.Sprintf("%s is now %s", name, renamed)
	case renamed != "":
		return renamed + strings.TrimPrefix(written, name), fmt.Sprintf("%s is now %s", name, renamed)
	case slices.Contains(removedRayFlags, name):
		return "", "Ray no longer has " + name
	}
	return written, ""
}
