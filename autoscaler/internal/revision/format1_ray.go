package revision

import (
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// rayProcess is the frozen description of a Ray node.
func rayProcess(cluster *config.Cluster, nodeType config.NodeType, shape provider.Shape) process {
	amounts := map[string]float64{"CPU": 1, "GPU": 0}
	for name, amount := range resources(nodeType, shape) {
		amounts[name] = math.Ceil(amount)
	}
	amountsText, _ := json.Marshal(amounts)
	gcsPort := rayPort(cluster, "--port", 6379)
	isHead := nodeType.Name == cluster.HeadType
	command := []string{"bash", "-c", rayScript(isHead, nodeType.StartCommands), "ray"}
	p := process{
		Command: append(command, nodeType.StartFlags...),
		Env: map[string]string{
			"RAY_NODE_TYPE_NAME":     nodeType.Name,
			"RAY_OVERRIDE_RESOURCES": string(amountsText),
			"PODSCALE_GCS_PORT":      strconv.Itoa(gcsPort),
		},
		Aliases:      map[string]string{"RAY_CLOUD_INSTANCE_ID": "${PODSCALE_NODE_ID}"},
		SharedMemory: true,
		RunOnce:      true,
	}
	if len(nodeType.Labels) > 0 {
		labelsText, _ := json.Marshal(nodeType.Labels)
		p.Env["RAY_OVERRIDE_LABELS"] = string(labelsText)
	}
	if isHead {
		p.Aliases["RAY_HEAD_IP"] = "${PODSCALE_NODE_IP}"
		p.Env["RAY_gcs_pull_resource_loads_period_milliseconds"] = "100"
		p.Ports = []port{
			{"gcs", gcsPort},
			{"dashboard", rayPort(cluster, "--dashboard-port", 8265)},
			{"client", rayPort(cluster, "--ray-client-server-port", 10001)},
			{"serve", 8000},
		}
	} else {
		p.Aliases["RAY_HEAD_IP"] = "${PODSCALE_HEAD_ADDRESS}"
		p.BeforeStop = []string{"bash", "-c", script("ray_before_stop")}
	}
	p.Aliases["RAY_ADDRESS"] = p.Aliases["RAY_HEAD_IP"] + ":" + strconv.Itoa(gcsPort)
	sets := func(name string) bool { return slices.Contains(shape.Env, name) }
	if sets("RAY_AUTH_MODE") && !sets("RAY_AUTH_TOKEN") && !sets("RAY_AUTH_TOKEN_PATH") && !sets("*") {
		p.TokenEnv = "RAY_AUTH_TOKEN"
	}
	return p
}

var headFlag = regexp.MustCompile(`(\s--head)(\s|;|$)`)

func rayScript(isHead bool, commands []string) string {
	own, before, processes := script("ray_worker"), script("ray_await_head"), "raylet"
	if isHead {
		own, before, processes = script("ray_head"), "", "raylet gcs_server"
	}
	if len(commands) == 0 {
		return own
	}
	var unmonitored []string
	for _, command := range commands {
		unmonitored = append(unmonitored, headFlag.ReplaceAllString(command, "$1 --no-monitor$2"))
	}
	return "export RAY_enable_autoscaler_v2=1\n" + script("login_shell") + before +
		steps("start command", unmonitored) + strings.Replace(script("ray_while_alive"), "%s", processes, 1)
}

func rayPort(cluster *config.Cluster, flag string, usual int) int {
	portFlag := regexp.MustCompile(`(?s)\bray +start\b.*\s` + flag + `[= ]+["']?(\d{1,5})\b`)
	for _, nodeType := range cluster.NodeTypes {
		if nodeType.Name != cluster.HeadType {
			continue
		}
		text := strings.Join(nodeType.StartCommands, "\n") + "\nray start " + strings.Join(nodeType.StartFlags, " ")
		if match := portFlag.FindStringSubmatch(text); match != nil {
			number, _ := strconv.Atoi(match[1])
			return number
		}
	}
	return usual
}
