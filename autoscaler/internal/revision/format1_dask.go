package revision

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// daskProcess is the frozen description of a Dask node.
func daskProcess(cluster *config.Cluster, nodeType config.NodeType, shape provider.Shape) process {
	p := process{TokenEnv: "PODSCALE_TOKEN", RunOnce: true, Env: map[string]string{}}
	if cluster.AbandonTimeout > 0 {
		p.Env["PODSCALE_ABANDON_SECONDS"] = whole(cluster.AbandonTimeout.Seconds())
	}
	if nodeType.Name == cluster.HeadType {
		p.addDaskScheduler(nodeType, shape)
	} else {
		p.addDaskWorker(nodeType, shape)
	}
	return p
}

func (p *process) addDaskScheduler(nodeType config.NodeType, shape provider.Shape) {
	var preloads strings.Builder
	encoder := json.NewEncoder(&preloads)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode([]string{script("dask_preload")})
	p.Env["DASK_DISTRIBUTED__SCHEDULER__PRELOAD"] = strings.TrimSpace(preloads.String())
	p.Ports = []port{{"podscale", 8790}, {"scheduler", 8786}, {"dashboard", 8787}}
	if !hasOwnCommand(shape) {
		p.Args = []string{"dask", "scheduler", "--port=8786", "--dashboard-address=:8787"}
		p.Args = append(p.Args, nodeType.StartFlags...)
	}
}

func (p *process) addDaskWorker(nodeType config.NodeType, shape provider.Shape) {
	amounts := resources(nodeType, shape)
	amounts["CPU"] = max(1, math.Ceil(amounts["CPU"]))
	amountsText, _ := json.Marshal(amounts)
	p.Env["DASK_DISTRIBUTED__WORKER__RESOURCES"] = string(amountsText)
	p.Aliases = map[string]string{
		"DASK_WORKER_NAME":       "${PODSCALE_NODE_ID}",
		"DASK_SCHEDULER_ADDRESS": "tcp://${PODSCALE_HEAD_ADDRESS}:8786",
	}
	if hasOwnCommand(shape) {
		p.BeforeStop = []string{"python", "-c", script("dask_before_stop"), "PODSCALE_NODE_IP"}
		return
	}
	p.BeforeStop = []string{"python", "-c", script("dask_before_stop"), "PODSCALE_NODE_ID"}
	p.Args = []string{"sh", "-c", script("dask_worker"), "dask", "--nworkers=1", "--nthreads=" + whole(amounts["CPU"])}
	if memory := amounts["memory"]; memory > 0 {
		p.Args = append(p.Args, "--memory-limit="+whole(memory))
	}
	p.Args = append(p.Args, nodeType.StartFlags...)
}

func hasOwnCommand(shape provider.Shape) bool { return len(shape.Command)+len(shape.Args) > 0 }

func whole(amount float64) string { return strconv.FormatFloat(amount, 'f', 0, 64) }
