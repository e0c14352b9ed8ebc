// Package ray starts Ray in a node's own command, and talks to the GCS as Ray's own autoscaler would.
package ray

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

const gcsPort = 6379

// Framework is Ray.
type Framework struct{}

// The scripts hold none of the user's text: that reaches Ray through the environment.
const (
	// A connection that is tried before the head's Service is routed hangs, so each try has a limit.
	headAnswers = `timeout 2 bash -c ': </dev/tcp/$PODSCALE_HEAD_ADDRESS/6379' 2>/dev/null`

	prologue = `trap 'exit 143' TERM
export RAY_CLOUD_INSTANCE_ID="$PODSCALE_NODE_ID"
ulimit -n 65536 2>/dev/null
`
	awaitHead = "until " + headAnswers + "; do sleep 0.3; done\n"

	startHead   = `exec ray start --head --block --no-monitor --port=6379 --node-ip-address="$PODSCALE_NODE_IP" --dashboard-host=0.0.0.0`
	startWorker = `exec ray start --block --address="$PODSCALE_HEAD_ADDRESS:6379" --node-ip-address="$PODSCALE_NODE_IP"`

	// finishWork spends a terminated worker's grace period on its tasks and actors, which Ray names in their titles.
	finishWork = `working() {
  for process in /proc/[0-9]*/cmdline; do
    title=; read -rd '' title 2>/dev/null <"$process"
    case $title in ray::IDLE* | ray::*Agent | ray::*Agent\ * | ray::SPILL* | ray::RESTORE* | ray::DELETE*) ;; ray::*) return 0 ;; esac
  done
  return 1
}
while working && ` + headAnswers + `; do sleep 0.5; done`
)

// Start implements [framework.Framework].
func (Framework) Start(cluster *config.Cluster, t config.NodeType, shape provider.Shape) framework.Start {
	start := framework.Start{Labels: map[string]string{"ray.io/node-group": t.Name}}
	maps.Copy(start.Labels, t.Labels)
	start.Resources, start.Problems = resources(cluster, t, shape)
	resourcesText, _ := json.Marshal(start.Resources)
	process := provider.Process{SharedMemory: true, RunOnce: true, Env: map[string]string{
		"RAY_NODE_TYPE_NAME": t.Name, "RAY_OVERRIDE_RESOURCES": string(resourcesText), "RAY_enable_autoscaler_v2": "1",
	}}
	if len(t.Labels) > 0 {
		labelsText, _ := json.Marshal(t.Labels)
		process.Env["RAY_OVERRIDE_LABELS"] = string(labelsText)
	}
	role, script := provider.Worker, prologue+awaitHead+startWorker
	if t.Name == cluster.HeadType {
		role, script = provider.Head, prologue+startHead
		process.Ports = []provider.Port{{Name: "gcs", Number: gcsPort}, {Name: "dashboard", Number: 8265}, {Name: "client", Number: 10001}, {Name: "serve", Number: 8000}}
		process.Env["RAY_gcs_pull_resource_loads_period_milliseconds"] = "100" // else demand shows up to a second late
	} else {
		process.BeforeStop = []string{"bash", "-c", finishWork}
	}
	process.Command = []string{"bash", "-c", script}
	sets := func(name string) bool { return slices.Contains(shape.Env, name) }
	if sets("RAY_AUTH_MODE") && !sets("RAY_AUTH_TOKEN") && !sets("RAY_AUTH_TOKEN_PATH") && !sets("*") {
		process.TokenEnv = "RAY_AUTH_TOKEN"
	}
	if len(shape.Command) > 0 {
		warning := cluster.Locate(provider.Problem{NodeType: t.Name, Warning: true, Message: "its command and args have no effect: podscale starts Ray in their place"})
		start.Problems = append(start.Problems, warning)
	}
	start.Process, start.NeedsExec = process, sets("RAY_AUTH_MODE") || sets("*")
	start.Tags = map[string]string{
		"ray-cluster-name": cluster.Name, "ray-node-name": fmt.Sprintf("ray-%s-%s", cluster.Name, role),
		"ray-node-type": string(role), "ray-user-node-type": t.Name, "ray-node-status": "up-to-date",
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
