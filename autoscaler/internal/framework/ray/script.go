package ray

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

const (
	defaultPort = 6379
	// tagPort says where a head's GCS listens.
	tagPort = provider.ReservedPrefix + "gcs-port"
)

const (
	// A connection that is tried before the head's Service is routed hangs, so each try has a limit.
	headAnswers = `timeout 2 bash -c ': </dev/tcp/$PODSCALE_HEAD_ADDRESS/$PODSCALE_GCS_PORT' 2>/dev/null`
	awaitHead   = "until " + headAnswers + "; do sleep 0.3; done\n[ ! -e " + stopping + " ] || exit 143\n"
	// stopping keeps a worker that is being terminated from starting Ray after all.
	stopping = "/dev/shm/podscale-stopping"

	// useV2 makes `ray status` read podscale's reports. KubeRay refuses a pod that has it among its variables.
	useV2       = "export RAY_enable_autoscaler_v2=1\n"
	prologue    = "trap 'exit 143' TERM\nulimit -n 65536 2>/dev/null\n"
	startHead   = `exec ray start --head --block --no-monitor --port="$PODSCALE_GCS_PORT" --node-ip-address="$PODSCALE_NODE_IP" --dashboard-host=0.0.0.0 "$@"`
	startWorker = `exec ray start --block --address="$PODSCALE_HEAD_ADDRESS:$PODSCALE_GCS_PORT" --node-ip-address="$PODSCALE_NODE_IP" "$@"`

	// Users' own start commands leave Ray in the background. The pod must end when it does.
	whileAlive = `alive() { for name; do grep -qsx "$name" /proc/[0-9]*/comm || return; done; }
while alive %s; do sleep 1 & wait $!; done
echo "podscale: Ray is not running" >&2
exit 1`

	// finishWork spends a terminated worker's grace period on its tasks and actors, which Ray names in their titles.
	// Then it waits until a Ray that is just starting has a handler for SIGTERM: a container's first process would drop it.
	finishWork = `working() {
  for process in /proc/[0-9]*/cmdline; do
    title=; read -rd '' title 2>/dev/null <"$process"
    case $title in ray::IDLE* | ray::DashboardAgent* | ray::RuntimeEnvAgent* | ray::SPILL* | ray::RESTORE* | ray::DELETE*) ;; ray::*) return 0 ;; esac
  done
  return 1
}
while working && ` + headAnswers + `; do sleep 0.5; done
: >` + stopping + `
while grep -Eqx 'ray|python.*' /proc/1/comm && ! ((0x$(sed -n 's/^SigCgt:[[:space:]]*//p' /proc/1/status) & 1 << 14)); do sleep 0.1; done`
)

var headFlag = regexp.MustCompile(`(\s--head)(\s|;|$)`)

// script starts Ray: by podscale's own command, which takes further flags as arguments, or by the user's.
func script(role provider.Role, commands []string) string {
	before, start, processes := awaitHead, startWorker, "raylet"
	if role == provider.Head {
		before, start, processes = "", startHead, "raylet gcs_server"
	}
	if len(commands) == 0 {
		return useV2 + prologue + before + start
	}
	var unmonitored []string
	for _, command := range commands {
		unmonitored = append(unmonitored, headFlag.ReplaceAllString(command, "$1 --no-monitor$2"))
	}
	return useV2 + framework.LoginShell + before + framework.Steps("start command", unmonitored) + strings.Replace(whileAlive, "%s", processes, 1)
}

// headPort is the port that the head's own command or flags give with a flag, or else Ray's usual one.
func headPort(cluster *config.Cluster, flag string, port int) int {
	portFlag := regexp.MustCompile(`(?s)\bray +start\b.*\s` + flag + `[= ]+["']?(\d{1,5})\b`)
	if i := slices.IndexFunc(cluster.NodeTypes, func(t config.NodeType) bool { return t.Name == cluster.HeadType }); i >= 0 {
		head := cluster.NodeTypes[i]
		if match := portFlag.FindStringSubmatch(strings.Join(head.StartCommands, "\n") + "\nray start " + strings.Join(head.StartFlags, " ")); match != nil {
			port, _ = strconv.Atoi(match[1])
		}
	}
	return port
}
