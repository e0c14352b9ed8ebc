// Package ray starts Ray in a node's own command, and talks to the GCS as Ray's own autoscaler would.
package ray

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// Framework is Ray.
type Framework struct{}

// Start implements [framework.Framework].
func (Framework) Start(cluster *config.Cluster, t config.NodeType, shape provider.Shape) framework.Start {
	start := framework.Start{Labels: map[string]string{"ray.io/node-group": t.Name}}
	maps.Copy(start.Labels, t.Labels)
	start.Resources, start.Problems = resources(cluster, t, shape)
	resourcesText, _ := json.Marshal(start.Resources)
	process := provider.Process{SharedMemory: true, RunOnce: true, Env: map[string]string{
		"RAY_NODE_TYPE_NAME": t.Name, "RAY_OVERRIDE_RESOURCES": string(resourcesText),
	}}
	if len(t.Labels) > 0 {
		labelsText, _ := json.Marshal(t.Labels)
		process.Env["RAY_OVERRIDE_LABELS"] = string(labelsText)
	}
	role, port := provider.Worker, headPort(cluster, "--port", defaultPort)
	process.Env["PODSCALE_GCS_PORT"] = strconv.Itoa(port)
	process.Aliases = map[string]string{"RAY_CLOUD_INSTANCE_ID": "${PODSCALE_NODE_ID}", "RAY_HEAD_IP": "${PODSCALE_HEAD_ADDRESS}"}
	if t.Name == cluster.HeadType {
		role, process.Aliases["RAY_HEAD_IP"] = provider.Head, "${PODSCALE_NODE_IP}"
		process.Ports = []provider.Port{
			{Name: "gcs", Number: port}, {Name: "dashboard", Number: headPort(cluster, "--dashboard-port", 8265)},
			{Name: "client", Number: headPort(cluster, "--ray-client-server-port", 10001)}, {Name: "serve", Number: 8000},
		}
		process.Env["RAY_gcs_pull_resource_loads_period_milliseconds"] = "100" // else demand shows up to a second late
	} else {
		process.BeforeStop = []string{"bash", "-c", finishWork}
	}
	// Without it, a ray.init() that comes just after the start would quietly make a Ray of its own.
	process.Aliases["RAY_ADDRESS"] = process.Aliases["RAY_HEAD_IP"] + ":" + strconv.Itoa(port)
	process.Command = append([]string{"bash", "-c", script(role, t.StartCommands), "ray"}, t.StartFlags...)
	sets := func(name string) bool { return slices.Contains(shape.Env, name) }
	if sets("RAY_USE_TLS") && role == provider.Head {
		start.Problems = append(start.Problems, framework.Locate(cluster, provider.Problem{
			NodeType: t.Name, Warning: true, Message: "podscale cannot speak TLS to Ray: with RAY_USE_TLS on, it sees no demand and removes no worker",
		}))
	}
	if sets("RAY_AUTH_MODE") && !sets("RAY_AUTH_TOKEN") && !sets("RAY_AUTH_TOKEN_PATH") && !sets("*") {
		process.TokenEnv = "RAY_AUTH_TOKEN"
	}
	if len(shape.Command)+len(shape.Args) > 0 {
		warning := framework.Locate(cluster, provider.Problem{NodeType: t.Name, Warning: true, Message: "its command and args have no effect: podscale starts Ray in their place"})
		start.Problems = append(start.Problems, warning)
	}
	start.Process, start.NeedsExec = process, sets("RAY_AUTH_MODE") || sets("*")
	start.Tags = map[string]string{
		"ray-cluster-name": cluster.Name, "ray-node-name": fmt.Sprintf("ray-%s-%s", cluster.Name, role),
		"ray-node-type": string(role), "ray-user-node-type": t.Name, "ray-node-status": "up-to-date",
	}
	if role == provider.Head { // Services in old files select the head by the first
		start.Tags["cluster.ray.io/component"], start.Tags[tagPort] = cluster.Name+"-ray-head", strconv.Itoa(port)
	}
	return start
}

// resources are given to Ray in full. Left to look for itself, it would count the whole machine's.
func resources(cluster *config.Cluster, t config.NodeType, shape provider.Shape) (map[string]float64, []config.Problem) {
	var problems []config.Problem
	all := map[string]float64{"CPU": 1, "GPU": 0}
	for name, amount := range framework.Resources(t, shape) {
		all[name] = math.Ceil(amount)
		if given, ok := t.Resources[name]; ok && given != all[name] {
			problems = append(problems, cluster.Problem([]string{"available_node_types", t.Name, "resources", name}, "Ray needs a whole number, not %v", given))
		}
	}
	return all, problems
}
