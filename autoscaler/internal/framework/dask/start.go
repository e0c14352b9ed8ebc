// Package dask starts Dask in a node's own command, and talks to a preload on its scheduler.
package dask

import (
	_ "embed"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

const (
	preloadPort     = 8790
	preloadVariable = "DASK_DISTRIBUTED__SCHEDULER__PRELOAD"
	tokenVariable   = "PODSCALE_TOKEN"
	abandonVariable = "PODSCALE_ABANDON_SECONDS"
)

var (
	//go:embed preload.py
	preload string
	//go:embed before_stop.py
	beforeStop string
)

// A worker gives up on a scheduler that is not there, so it waits first. Its arguments follow the script's.
const startWorker = `trap 'exit 143' TERM
began=$(date +%s)
until python -c 'import socket, sys; socket.create_connection((sys.argv[1], 8790), 2)' "$PODSCALE_HEAD_ADDRESS" 2>/dev/null; do
  [ $(($(date +%s) - began)) -le "${PODSCALE_ABANDON_SECONDS:-2000000000}" ] || { echo "podscale: there is no scheduler" >&2; exit 1; }
  sleep 0.3
done
[ ! -e /dev/shm/podscale-stopping ] || exit 143
exec dask worker "tcp://$PODSCALE_HEAD_ADDRESS:8786" --name "$PODSCALE_NODE_ID" "$@"`

var severalProcesses = regexp.MustCompile(`--nworkers[= ]+([^1= ]|1\d)`)

// Framework is Dask.
type Framework struct{}

// Start implements [framework.Framework]. A template's own command is kept: all that podscale needs is in the environment.
// Only arguments are set, since the entry point of Dask's image installs the packages that its variables name.
func (Framework) Start(cluster *config.Cluster, t config.NodeType, shape provider.Shape) framework.Start {
	start := framework.Start{Labels: t.Labels, Process: provider.Process{TokenEnv: tokenVariable, RunOnce: true, Env: map[string]string{}}}
	if cluster.AbandonTimeout > 0 {
		start.Process.Env[abandonVariable] = whole(cluster.AbandonTimeout.Seconds())
	}
	if len(t.StartFlags) > 0 && hasOwnCommand(shape) {
		start.Problems = []config.Problem{cluster.Problem([]string{"available_node_types", t.Name, "start_flags"}, "is for the command that podscale starts, and this pod has its own")}
	}
	if t.Name == cluster.HeadType {
		scheduler(&start, cluster, t, shape)
		return start
	}
	if severalProcesses.MatchString(strings.Join(slices.Concat(shape.Command, shape.Args, t.StartFlags), " ")) {
		problem := cluster.Problem([]string{"available_node_types", t.Name}, "with --nworkers, each process claims all of the pod's resources; prefer more and smaller pods")
		problem.Warning = true
		start.Problems = append(start.Problems, problem)
	}
	start.Resources = framework.Resources(t, shape)
	start.Resources["CPU"] = max(1, math.Ceil(start.Resources["CPU"]))
	advertised, _ := json.Marshal(start.Resources)
	start.Process.Env["DASK_DISTRIBUTED__WORKER__RESOURCES"] = string(advertised)
	start.Process.Aliases = map[string]string{"DASK_WORKER_NAME": "${PODSCALE_NODE_ID}", "DASK_SCHEDULER_ADDRESS": "tcp://${PODSCALE_HEAD_ADDRESS}:8786"}
	if hasOwnCommand(shape) {
		start.NeedsReadyHead, start.Process.BeforeStop = true, []string{"python", "-c", beforeStop, "PODSCALE_NODE_IP"}
		return start
	}
	start.Process.BeforeStop = []string{"python", "-c", beforeStop, "PODSCALE_NODE_ID"}
	start.Process.Args = []string{"sh", "-c", startWorker, "dask", "--nworkers=1", "--nthreads=" + whole(start.Resources["CPU"])}
	if memory := start.Resources["memory"]; memory > 0 {
		start.Process.Args = append(start.Process.Args, "--memory-limit="+whole(memory))
	}
	start.Process.Args = append(start.Process.Args, t.StartFlags...)
	return start
}

func hasOwnCommand(shape provider.Shape) bool { return len(shape.Command)+len(shape.Args) > 0 }

func whole(amount float64) string { return strconv.FormatFloat(amount, 'f', 0, 64) }

func scheduler(start *framework.Start, cluster *config.Cluster, t config.NodeType, shape provider.Shape) {
	var literal strings.Builder // JSON's list of strings is also Python's
	encoder := json.NewEncoder(&literal)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode([]string{preload})
	start.Process.Env[preloadVariable] = strings.TrimSpace(literal.String())
	start.Process.Ports = []provider.Port{{Name: "podscale", Number: preloadPort}, {Name: "scheduler", Number: 8786}, {Name: "dashboard", Number: 8787}}
	if !hasOwnCommand(shape) {
		start.Process.Args = append([]string{"dask", "scheduler", "--port=8786", "--dashboard-address=:8787"}, t.StartFlags...)
	}
	if slices.Contains(shape.Env, preloadVariable) || strings.Contains(strings.Join(slices.Concat(shape.Command, shape.Args, t.StartFlags), " "), "--preload") {
		start.Problems = append(start.Problems, framework.Locate(cluster, provider.Problem{
			NodeType: t.Name, Message: "its own scheduler preload would replace podscale's; register a SchedulerPlugin from the client instead",
		}))
	}
}
