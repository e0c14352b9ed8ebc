package config_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/podscale/podscale/config"
)

// oneNode is a cluster file of four lines, to which a test adds a job.
const oneNode = `cluster_name: c
provider: {volumes: {logs: {size: 1Gi}}}
head_node_type: h
available_node_types: {h: {node_config: {image: i}}}
`

func wantMistake(t *testing.T, text, want string) {
	t.Helper()
	_, err := config.Parse("c.yaml", []byte(text), config.Options{})
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s\ngot  %v\nwant %s", text, err, want)
	}
}

func wantWarning(t *testing.T, text, want string) {
	t.Helper()
	warnings := config.Problems(parse(t, "c.yaml", text).Warnings).Error()
	if !strings.Contains(warnings, want) {
		t.Errorf("%s\ngot  %s\nwant %s", text, warnings, want)
	}
}

// parseJob returns a file's job, and checks that the converted file has the same one and no warnings.
func parseJob(t *testing.T, text string) *config.Job {
	t.Helper()
	job := parse(t, "/files/c.yaml", text).Job
	again := parse(t, "/elsewhere/c.yaml", converted(t, "/files/c.yaml", text))
	if diff := cmp.Diff(job, again.Job); diff != "" || len(again.Warnings) > 0 {
		t.Errorf("%s\nconverted, warns %v, and differs (-before +after):\n%s", text, again.Warnings, diff)
	}
	return job
}

func TestEveryKeyOfAJobIsRead(t *testing.T) {
	got := parseJob(t, oneNode+`job:
  name: nightly
  command: [python, train.py, 1.10, ""]
  workdir: src
  env: {VERSION: 1.10, DEBUG: yes, EMPTY: }
  pip: [numpy==2.0, -e .]
  retries: 2
  deadline_minutes: 90
  start_timeout_minutes: 0.5
  node_config:
    cpu: 2
  log_volume: logs
  runtime_env: {env_vars: {N: 010}, config: {setup_timeout_seconds: 5}}
  metadata: {run: 7}
  resources: {GPU: 0.5}
  after_success: {cluster_minutes: 2, workers_minutes: 0}
  after_failure: {leave_cluster: true, result_minutes: 60}`)
	want := &config.Job{
		Name:         "nightly",
		Command:      []string{"python", "train.py", "1.10", ""},
		Workdir:      "/files/src",
		Env:          map[string]string{"VERSION": "1.10", "DEBUG": "yes", "EMPTY": ""},
		Packages:     []string{"numpy==2.0", "-e ."},
		Retries:      2,
		Deadline:     90 * time.Minute,
		StartTimeout: 30 * time.Second,
		NodeConfig:   []byte("cpu: 2\n"),
		LogVolume:    "logs",
		RuntimeEnv:   []byte(`{"config":{"setup_timeout_seconds":5},"env_vars":{"N":"010"}}`),
		Metadata:     map[string]string{"run": "7"},
		Resources:    map[string]float64{"GPU": 0.5},
		AfterSuccess: config.Cleanup{Cluster: 2 * time.Minute, Workers: new(time.Duration(0))},
		AfterFailure: config.Cleanup{LeaveCluster: true, Result: new(time.Hour)},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestACommandInOneStringIsRunByTheFrameworksShell(t *testing.T) {
	for framework, shell := range map[string]string{"ray": "bash", "dask": "sh", "none": "sh"} {
		job := parseJob(t, oneNode+"job: {command: a && b}\nframework: "+framework)
		if diff := cmp.Diff([]string{shell, "-c", "a && b"}, job.Command); diff != "" {
			t.Errorf("%s (-want +got):\n%s", framework, diff)
		}
	}
}

func TestAJobsPathsAreResolvedAgainstTheFileAndSurviveConversion(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for written, want := range map[string]string{
		".": "/files", "../a": "/a", "/b": "/b", "~": "/home/me", "~/c": "/home/me/c", "~c": "/files/~c",
	} {
		job := parseJob(t, oneNode+"job: {workdir: '"+written+"', pip: '"+written+"'}")
		if job.Workdir != want || job.PipFile != want {
			t.Errorf("%s gives %s and %s, want %s", written, job.Workdir, job.PipFile, want)
		}
	}
	want, _ := filepath.Abs("sub/src")
	moved := parse(t, "/elsewhere/c.yaml", converted(t, "sub/c.yaml", oneNode+"job: {workdir: src}"))
	if moved.Job.Workdir != want {
		t.Errorf("the converted file has %s, want %s", moved.Job.Workdir, want)
	}
}

func TestAJobOnAnotherClusterNeedsNoOtherKey(t *testing.T) {
	const text = "job: {cluster: shared, command: x, log_volume: theirs}"
	cluster := parse(t, "c.yaml", text)
	if outline(cluster) != "shared ray head= max=0" || len(cluster.Warnings) > 0 {
		t.Errorf("got %s, with %v", outline(cluster), cluster.Warnings)
	}
	if job := parseJob(t, text); job.Cluster != "shared" {
		t.Errorf("the job runs on %q", job.Cluster)
	}
}

func TestMistakesInAJobAreReportedWithTheirPosition(t *testing.T) {
	for _, test := range []struct{ job, want string }{
		{"{comand: x}", "5:7: job.comand: unknown key; did you mean command?"},
		{"{command: []}", "5:7: job.command: is empty"},
		{"{command: ' '}", "job.command: is empty"},
		{"{command: {a: b}}", "job.command: expected a list or text"},
		{"{command: [a, [b]]}", "5:20: job.command.1: expected text"},
		{`{command: "a\0"}`, "job.command: has a NUL"},
		{"{env: {1A: x}}", "5:13: job.env.1A: is not a variable's name"},
		{`{env: {A: "\0"}}`, "job.env.A: has a NUL"},
		{"{pip: {a: b}}", "job.pip: expected the path"},
		{"{retries: 101}", "job.retries: must be from 0 to 100"},
		{"{retries: -1}", "job.retries: must be from 0 to 100"},
		{"{deadline_minutes: 0}", "job.deadline_minutes: must be at least a second"},
		{"{log_volume: log}", "did you mean logs?"},
		{`{name: "a\tb"}`, "job.name: the name"},
		{"{resources: {CPU: -1}}", "job.resources.CPU: must be at least 0"},
		{"{runtime_env: x}", "job.runtime_env: expected a map"},
		{"{metadata: {a: b}}\nframework: dask", "job.metadata: is for framework ray"},
		{"{pip: r.txt, runtime_env: {pip: [a]}}", "job.pip: runtime_env.pip also"},
		{"{pip: [a], runtime_env: {conda: b}}", "job.pip: runtime_env.conda also"},
		{"{workdir: ., runtime_env: {working_dir: b}}", "job.workdir: runtime_env.working_dir also"},
		{"{env: {A: a}, runtime_env: {env_vars: {A: b}}}", "job.env.A: has another value"},
		{"{after_failure: {leave_cluster: true, cluster_minutes: 0}}", "after_failure.cluster_minutes: removes"},
		{"{after_success: {workers_minutes: 1}}", "after_success.workers_minutes: the workers cannot outlast"},
		{"{after_success: {result_minutes: -1}}", "after_success.result_minutes: must be at least 0"},
		{"{cluster: x}", "4:1: available_node_types: is for a job with a cluster of its own"},
		{"{cluster: x}", "2:12: provider.volumes: is for a job with"},
		{"{cluster: x, after_failure: {cluster_minutes: 1}}", "after_failure.cluster_minutes: is for a job with"},
	} {
		wantMistake(t, oneNode+"job: "+test.job, test.want)
	}
}

func TestRaysLauncherGetsNoJob(t *testing.T) {
	text, warnings, err := parse(t, "c.yaml", oneNode+"job: {command: x}").ForRay(config.RayOptions{})
	warned := strings.Contains(config.Problems(warnings).Error(), "job: has no effect")
	if err != nil || !warned || strings.Contains(string(text), "job:") {
		t.Errorf("got %v and %v for\n%s", err, warnings, text)
	}
}
