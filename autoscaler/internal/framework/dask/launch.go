package dask

import (
	_ "embed"
	"encoding/json"
	"path"
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/provider"
)

//go:embed launcher.py
var launcher []byte

// Without this variable, a Client() would silently start a cluster of its own in the driver.
const findScheduler = `export DASK_SCHEDULER_ADDRESS="${PODSCALE_SCHEME:-tcp}://$PODSCALE_HEAD_ADDRESS:8786"` + "\n"

// Launch implements [framework.JobLauncher]. A plugin brings the work to the scheduler and to the workers.
func (Framework) Launch(work framework.Work) (framework.Launch, error) {
	if work.Files == nil && len(work.Env)+len(work.Requirements) == 0 {
		return framework.Launch{Script: findScheduler + framework.MarkStarted + `exec "$@"`}, nil
	}
	// No worker imports the script that the command runs, so two jobs may differ in it.
	var script string
	for _, word := range slices.Backward(work.Command) {
		if name := path.Clean(word); path.Ext(name) == ".py" && work.Files[name] != "" {
			script = name
		}
	}
	description, _ := json.Marshal(map[string]any{
		"id":           work.ID,
		"files":        work.Files,
		"script":       script,
		"env":          work.Env,
		"requirements": work.Requirements,
	})
	return framework.Launch{
		Script: findScheduler + "exec python " + provider.JobScratchDir + `/launcher.py "$@"`,
		Files:  map[string][]byte{"job.json": description, "launcher.py": launcher},
	}, nil
}
