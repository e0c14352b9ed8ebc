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
	// defaultMetricsPort is KubeRay's, for which people's monitors are written.
	defaultMetricsPort = 8080
	// tagPort is the tag that holds the port of a head's GCS.
	tagPort = provider.ReservedPrefix + "gcs-port"
)

const (
	// headAnswers succeeds if the head's GCS accepts a connection. It has a timeout, because an attempt that is made
	// before the head's Service is routed would hang.
	headAnswers = `timeout 2 bash -c ': </dev/tcp/$PODSCALE_HEAD_ADDRESS/$PODSCALE_GCS_PORT' 2>/dev/null`
	awaitHead   = "until " + headAnswers + "; do sleep 0.3; done\n[ ! -e " + stopping + " ] || exit 143\n"
	// stopping is a file that marks a worker as terminating, so that it does not go on to start Ray.
	stopping = "/dev/shm/podscale-stopping"

	// useV2 makes `ray status` read podscale's reports. The script exports it because KubeRay rejects a pod that has
	// it in its env.
	useV2 = "export RAY_enable_autoscaler_v2=1\n"
	// moreFiles raises the limit on open files as far as it is allowed to, since Ray keeps one for each connection. It
	// stops at a million, because some runtimes allow a billion, and a program that closes each in turn would hang.
	moreFiles = `[ "$(ulimit -Hn)" -ge 65536 ] 2>/dev/null || ulimit -Hn 65536 2>/dev/null
ulimit -Sn 1048576 2>/dev/null || ulimit -Sn "$(ulimit -Hn)"
`
	// metricsFlag puts the metrics port before the script's arguments, so that one of those can override it. Ray dies
	// if the port is taken, so it is then left to choose another.
	metricsFlag = `if [ -n "$PODSCALE_METRICS_PORT" ]; then
  if timeout 2 bash -c ': </dev/tcp/127.0.0.1/$PODSCALE_METRICS_PORT' 2>/dev/null
  then echo "podscale: port $PODSCALE_METRICS_PORT is taken, so Ray's metrics get another" >&2
  else set -- --metrics-export-port="$PODSCALE_METRICS_PORT" "$@"; fi
fi
`
	// unbuffered keeps Ray's last words. Ray names the process that has died, and exits without flushing its output.
	unbuffered = "export PYTHONUNBUFFERED=\"${PYTHONUNBUFFERED-1}\"\n"
	// startHead binds the dashboard to every address of the family that the node's own address has.
	startHead = `case $PODSCALE_NODE_IP in *:*) everywhere=:: ;; *) everywhere=0.0.0.0 ;; esac
exec ray start --head --block --no-monitor --port="$PODSCALE_GCS_PORT" ` +
		`--node-ip-address="$PODSCALE_NODE_IP" --dashboard-host="$everywhere" "$@"`
	startWorker = `exec ray start --block --address="$PODSCALE_HEAD_ADDRESS:$PODSCALE_GCS_PORT" ` +
		`--node-ip-address="$PODSCALE_NODE_IP" "$@"`

	// whileAlive waits until one of the processes that replace %s has exited. A user's own start commands leave Ray
	// running in the background, and the pod must end when Ray does.
	whileAlive = `alive() { for name; do grep -qsx "$name" /proc/[0-9]*/comm || return; done; }
while alive %s; do sleep 1 & wait $!; done
echo "podscale: Ray is not running" >&2
exit 1`

	// finishWork is a worker's pre-stop hook. It uses the grace period to let tasks and actors finish, and recognizes
	// them by their process titles. It stops waiting once the head is gone or, if another may take over, a minute
	// later. Then, if Ray is still starting, it waits until Ray handles SIGTERM, because a container's first process
	// ignores a signal for which it has no handler.
	finishWork = `working() {
  for process in /proc/[0-9]*/cmdline; do
    title=; read -rd '' title 2>/dev/null <"$process"
    case $title in ray::IDLE* | ray::DashboardAgent* | ray::RuntimeEnvAgent* | ` +
		`ray::SPILL* | ray::RESTORE* | ray::DELETE*) ;; ray::*) return 0 ;; esac
  done
  return 1
}
answered=$SECONDS
head_is_near() {
  if ` + headAnswers + `; then answered=$SECONDS
  else [ -n "$PODSCALE_OUTLIVES_HEAD" ] && ((SECONDS - answered < 60)); fi
}
while working && head_is_near; do sleep 0.5; done
: >` + stopping + `
while grep -Eqx 'ray|python.*' /proc/1/comm && ` +
		`! ((0x$(sed -n 's/^SigCgt:[[:space:]]*//p' /proc/1/status) & 1 << 14)); do sleep 0.1; done`
)

var (
	headFlag = regexp.MustCompile(`(\s--head)(\s|;|$)`)
	// usesMetricsPort matches a flag that gives the default metrics port to something, or lets workers take it.
	usesMetricsPort = regexp.MustCompile(
		`port(-list)?[= ]+["']?(\d+,)*8080\b|--min-worker-port[= ]+["']?[1-8]\d{3}\b`)
)

// startScript returns the script that starts Ray on a node. It runs the user's start commands if there are any.
// Otherwise it runs podscale's own command, which takes the script's arguments as further flags.
func startScript(role provider.Role, commands []string, sharedShell bool) string {
	wait := installJoinHook + awaitHead
	start := startWorker
	processes := "raylet"
	if role == provider.Head {
		wait = installHeadHook
		start = startHead
		processes = "raylet gcs_server"
	}
	prologue := useV2 + framework.ExitOnTerm + moreFiles + offerToken + awaitCertificate
	if len(commands) == 0 {
		return prologue + metricsFlag + wait + unbuffered + start
	}
	// --no-monitor keeps the head from starting Ray's own autoscaler.
	var unmonitored []string
	for _, command := range commands {
		unmonitored = append(unmonitored, headFlag.ReplaceAllString(command, "$1 --no-monitor$2"))
	}
	steps := framework.StartSteps(unmonitored, sharedShell)
	return prologue + wait + steps + strings.Replace(whileAlive, "%s", processes, 1)
}

// headPort returns the port that a flag sets in the head's start commands or start flags, or fallback if it is not set.
func headPort(cluster *config.Cluster, flag string, fallback int) int {
	i := slices.IndexFunc(cluster.NodeTypes, func(t config.NodeType) bool { return t.Name == cluster.HeadType })
	if i < 0 {
		return fallback
	}
	return portOf(cluster.NodeTypes[i], flag, fallback)
}

// commandLines joins a type's start commands and start flags, so that they can be searched for a flag.
func commandLines(t config.NodeType) string {
	return strings.Join(t.StartCommands, "\n") + "\nray start " + strings.Join(t.StartFlags, " ")
}

// metricsPort returns the port on which a type's nodes should serve their metrics, or 0 to leave the choice to Ray.
func metricsPort(t config.NodeType) int {
	const flag = "--metrics-export-port"
	// A user's own command takes no flag from podscale, and Ray refuses to use one port for two things.
	if len(t.StartCommands) > 0 || usesMetricsPort.MatchString(commandLines(t)) {
		return portOf(t, flag, 0)
	}
	return portOf(t, flag, defaultMetricsPort)
}

// portOf returns the port that a flag sets in a type's start commands or start flags, or fallback if it is not set.
func portOf(t config.NodeType, flag string, fallback int) int {
	portFlag := regexp.MustCompile(`(?s)\bray +start\b.*\s` + flag + `[= ]+["']?(\d{1,5})\b`)
	match := portFlag.FindStringSubmatch(commandLines(t))
	if match == nil {
		return fallback
	}
	port, _ := strconv.Atoi(match[1])
	return port
}
