package ray

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/internal/shell"
	"github.com/podscale/podscale/provider"
)

var (
	//go:embed launcher.py
	launcher []byte
	//go:embed driver_hook.py
	driverHook []byte
)

const (
	scratch = provider.JobScratchDir
	// uploadedWorkdir is a copy of the work folder. Ray uploads it at ray.init, and so none of what the command has
	// written by then.
	uploadedWorkdir = scratch + "/upload"

	// joinAsDriver starts a raylet, which a driver needs on its own node. It takes its further flags from %s.
	// The raylet has a session of its own, so that it outlasts the signal that stops the command.
	//
	// A script's own runtime environment wins over the job's. Ray would otherwise fail, and print the job's variables.
	joinAsDriver = `export RAY_ADDRESS="$PODSCALE_HEAD_ADDRESS:$PODSCALE_GCS_PORT"
export RAY_DEDUP_LOGS="${RAY_DEDUP_LOGS-0}" RAY_COLOR_PREFIX="${RAY_COLOR_PREFIX-0}"
` + useV2 + moreFiles + `(cd / && exec $(command -v setsid) ray start --address="$RAY_ADDRESS" \
  --node-ip-address="$PODSCALE_NODE_IP" --dashboard-agent-listen-port=0 %s) >` + scratch + `/ray-start.log 2>&1 ||
  { cat ` + scratch + `/ray-start.log; echo "podscale: the driver cannot join Ray"; exit 1; }
export PYTHONPATH="` + scratch + `/hook${PYTHONPATH:+:$PYTHONPATH}"
export RAY_OVERRIDE_JOB_RUNTIME_ENV="${RAY_OVERRIDE_JOB_RUNTIME_ENV-1}"
`
	// dollar names a variable that holds a dollar sign. Ray sets a task's variables in the order of their names, and
	// expands those that their values refer to, so this is the one way to give it that sign as text.
	dollar = "0_PODSCALE_DOLLAR"
)

// removedByRay matches what Ray takes out of a variable's value, however it got there.
var removedByRay = regexp.MustCompile(`\$\{[A-Z0-9_]+\}`)

// Launch implements [framework.JobLauncher]. Ray's own runtime environment brings the work to the workers.
func (Framework) Launch(work framework.Work) (framework.Launch, error) {
	env, err := runtimeEnv(work)
	if err != nil {
		return framework.Launch{}, err
	}
	metadata := map[string]string{"podscale_job_id": work.ID}
	maps.Copy(metadata, work.Metadata)
	jobConfig, _ := json.Marshal(map[string]any{"runtime_env": env, "metadata": metadata, "resources": work.Resources})
	join := strings.Replace(joinAsDriver, "%s", resourceFlags(work.Resources), 1)
	launch := framework.Launch{
		Script:           offerToken + awaitCertificate + join,
		Files:            map[string][]byte{"job.json": jobConfig, "hook/sitecustomize.py": driverHook},
		InstallsPackages: true,
	}
	if work.Files != nil {
		launch.Script += "cp -RP " + framework.JobWorkdir + " " + uploadedWorkdir + " || exit\n"
	}
	// The launcher costs some seconds, so it is used only where Ray has to prepare something for the driver.
	if len(work.RuntimeEnv)+len(work.Requirements)+len(work.Resources) > 0 {
		launch.Files["launcher.py"] = launcher
		launch.Script += "exec python " + scratch + `/launcher.py "$@"`
		return launch, nil
	}
	launch.Script += `export RAY_JOB_CONFIG_JSON_ENV_VAR="$(cat ` + scratch + `/job.json)"` + "\n"
	launch.Script += framework.MarkStarted + `exec "$@"`
	return launch, nil
}

// runtimeEnv adds the work folder, the variables and the packages to the job's own runtime environment.
func runtimeEnv(work framework.Work) (map[string]any, error) {
	env := map[string]any{}
	_ = json.Unmarshal(work.RuntimeEnv, &env) // Package config has written it, unless it is empty.
	if work.Files != nil {
		env["working_dir"] = uploadedWorkdir
	}
	if len(work.Requirements) > 0 {
		env["pip"] = withDigestOfFiles(work)
	}
	given, _ := env["env_vars"].(map[string]any)
	variables := map[string]any{}
	maps.Copy(variables, given)
	for name, value := range work.Env {
		if removedByRay.MatchString(value) {
			return nil, provider.Errorf(provider.ErrInvalid,
				"the variable %s has a ${NAME} in its value, which Ray would remove on the workers", name)
		}
		variables[name] = strings.ReplaceAll(value, "$", "${"+dollar+"}")
		if strings.Contains(value, "$") {
			variables[dollar] = "$"
		}
	}
	if len(variables) > 0 {
		env["env_vars"] = variables
	}
	return env, nil
}

// withDigestOfFiles returns the requirements. Ray reuses the packages of an equal list, so one that names files of the
// work folder gets a comment that changes with those.
func withDigestOfFiles(work framework.Work) []string {
	if !strings.Contains(strings.Join(work.Requirements, "\n"), framework.WorkdirVariable) {
		return work.Requirements
	}
	files, _ := json.Marshal(work.Files)
	return append(slices.Clip(work.Requirements), fmt.Sprintf("# %x", sha256.Sum256(files)))
}

// resourceFlags gives the driver's node no more than what is held for the driver, so that no task lands there.
func resourceFlags(held map[string]float64) string {
	custom := map[string]float64{}
	for name, amount := range held {
		if name != "CPU" && name != "GPU" {
			custom[name] = math.Ceil(amount)
		}
	}
	customJSON, _ := json.Marshal(custom)
	return fmt.Sprintf("--num-cpus=%.0f --num-gpus=%.0f --resources=%s",
		math.Ceil(held["CPU"]), math.Ceil(held["GPU"]), shell.Word(string(customJSON)))
}
