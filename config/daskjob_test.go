package config_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/config"
)

// daskJob returns a DaskJob named j, with further keys of its main container on line 7, and of its pod on line 8.
func daskJob(container, pod string) string {
	return `kind: DaskJob
metadata: {name: j, labels: {team: ml, tier: all}}
spec:
  job:
    metadata: {labels: {tier: runner}}
    spec: {containers: [{name: run, image: dask,
      ` + container + `}, {name: helper}],
      ` + pod + `}
  cluster:
    metadata: {labels: {tier: cluster}}
    spec:
      scheduler: {spec: {containers: [{image: dask}]}, service: {}}
      worker: {replicas: 3, spec: {containers: [{image: dask}]}}
`
}

func TestADaskJobBecomesAClusterAndADriversPod(t *testing.T) {
	text := daskJob("command: [python], args: [a.py, 1.10]", "restartPolicy: OnFailure") +
		"---\n{kind: DaskAutoscaler, spec: {cluster: j, minimum: 0, maximum: 9}}"
	cluster, err := config.Parse("c.yaml", []byte(text), config.Options{Name: "j-x1", Stored: true})
	if err != nil {
		t.Fatal(err)
	}
	const wantPod = `
metadata:
  labels: {team: ml, tier: runner, dask.org/cluster-name: j-x1, dask.org/component: job-runner,
    sidecar.istio.io/inject: "false"}
  annotations: {kubectl.kubernetes.io/default-container: run}
spec:
  restartPolicy: Never
  containers:
    - {name: run, image: dask, command: [sh]}
    - {name: helper, env: [{name: DASK_SCHEDULER_ADDRESS, value: "tcp://j-x1-scheduler:8786"}]}`
	if diff := cmp.Diff(decoded(t, []byte(wantPod)), decoded(t, cluster.Job.NodeConfig)); diff != "" {
		t.Errorf("the driver's pod (-want +got):\n%s", diff)
	}
	want := &config.Job{Name: "j", Command: []string{"python", "a.py", "1.10"}, NodeConfig: cluster.Job.NodeConfig}
	if diff := cmp.Diff(want, cluster.Job); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	worker := cluster.NodeTypes[1]
	pod := string(worker.NodeConfig)
	if worker.MaxWorkers != 9 || !strings.Contains(pod, "team: ml") || !strings.Contains(pod, "tier: cluster") {
		t.Errorf("got %s, with the worker\n%s", outline(cluster), pod)
	}
}

func decoded(t *testing.T, text []byte) (value any) {
	t.Helper()
	if err := yaml.Unmarshal(text, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestADaskJobsCommandGetsTheWordsThatKubernetesWouldGiveIt(t *testing.T) {
	const declared = "env: [{name: A}], "
	const sources = "envFrom: [{secretRef: {name: s}}], "
	for _, test := range []struct{ keys, args, want string }{
		{declared, `"x$(A)y$(A)", "", "it's $A *"`, `<xa "b" *ya "b" *><><it's $A *>`},
		{declared, `"$$(A)", "$$$(A)", "$(A"`, `<$(A)><$a "b" *><$(A>`},
		{declared, `"$(A)", "$(HOME)", "$(echo x)"`, `<a "b" *><$(HOME)><$(echo x)>`},
		{sources, `"$(A)", "$(UNSET)"`, `<a "b" *><$(UNSET)>`},
		{"", `"$(DASK_SCHEDULER_ADDRESS)", "$(DB_SERVICE_HOST)"`, "<tcp://s><db>"},
		{"", `"$$", "$(A)", "\n  x\n"`, "<$><$(A)><\n  x\n>"},
	} {
		text := daskJob(test.keys+`command: [printf, "<%s>"], args: [`+test.args+"]", "")
		words := parse(t, "c.yaml", converted(t, "c.yaml", text)).Job.Command
		command := exec.CommandContext(t.Context(), words[0], words[1:]...)
		command.Env = []string{`A=a "b" *`, "HOME=/h", "DASK_SCHEDULER_ADDRESS=tcp://s", "DB_SERVICE_HOST=db"}
		got, err := command.Output()
		if err != nil || string(got) != test.want {
			t.Errorf("%s runs as %q\ngot  %s (%v)\nwant %s", test.args, words, got, err, test.want)
		}
	}
}

func TestWhatChangesInADaskJobGetsAWarning(t *testing.T) {
	const command = "command: [x]"
	idle := daskJob(command, "") + "      idleTimeout: 5"
	for _, test := range []struct{ text, want string }{
		{daskJob(command, "restartPolicy: Always"), "8:7: spec.job.spec.restartPolicy: has no effect"},
		{daskJob(command, "restartPolicy: OnFailure"), "job.retries"},
		{daskJob(command, ""), "6:5: spec.job.spec: has no restartPolicy"},
		{idle, "14:7: spec.cluster.spec.idleTimeout: has no effect"},
	} {
		wantWarning(t, test.text, test.want)
	}
	if warnings := parse(t, "c.yaml", daskJob(command, "restartPolicy: Never")).Warnings; len(warnings) != 1 {
		t.Errorf("a job that keeps its meaning gets %v", warnings)
	}
}

func TestMistakesInADaskJobPointAtTheUsersKeys(t *testing.T) {
	valid := daskJob("command: [x]", "")
	for _, test := range []struct{ text, want string }{
		{"kind: DaskJob\nspec: {cluster: {spec: {}}}", "2:1: spec: needs a map under job"},
		{daskJob("", ""), "6:5: spec.job.spec: needs the job's program"},
		{daskJob("args: [--fast]", ""), "containers.0.args: needs the job's program"},
		{daskJob("command: x", ""), "7:7: spec.job.spec.containers.0.command: expected a list"},
		{daskJob(`command: ["$(a.b)"], env: [{name: a.b}]`, ""), "cannot read a variable of that name"},
		{daskJob("command: [x]", "restartPolicy: never"), "did you mean Never?"},
		{valid + "  retries: 1", "14:3: spec.retries: unknown key"},
		{strings.Replace(valid, "replicas: 3", "replicas: x", 1), "13:16: spec.cluster.spec.worker.replicas: expected"},
	} {
		wantMistake(t, test.text, test.want)
	}
}

// The provider checks the driver's pod, and reports its mistakes by their path in podscale's format.
func TestAProblemInTheDriversPodPointsAtTheDaskJob(t *testing.T) {
	cluster := parse(t, "c.yaml", daskJob("command: [x]", "hostPid: true"))
	got := cluster.Problem([]string{"job", "node_config", "spec", "hostPid"}, "wrong").String()
	if want := "c.yaml:8:7: spec.job.spec.hostPid: wrong"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
