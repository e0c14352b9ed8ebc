package config_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/podscale/podscale/config"
)

// rayJob returns a RayJob named j, with further keys of its spec on line 6.
func rayJob(spec string) string {
	return `kind: RayJob
metadata: {name: j, namespace: ml}
spec: {
  entrypoint: python a.py,
  rayClusterSpec: {headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}},
  ` + spec + "}\n"
}

const selectsShared = "clusterSelector: {ray.io/cluster: shared}, "

func deletionRules(rules ...string) string {
	var items []string
	for _, rule := range rules {
		words := strings.Fields(rule)
		items = append(items, fmt.Sprintf("{policy: %s, condition: {%s: %s, ttlSeconds: %s}}",
			words[0], words[1], words[2], words[3]))
	}
	return "deletionStrategy: {deletionRules: [" + strings.Join(items, ", ") + "]}"
}

func outcomePolicies(success, failure string) string {
	return fmt.Sprintf("deletionStrategy: {onSuccess: {policy: %s}, onFailure: {policy: %s}}", success, failure)
}

func TestARayJobBecomesAJob(t *testing.T) {
	got := parseJob(t, rayJob(`runtimeEnvYAML: "pip: [six]\nworking_dir: s3://b/c.zip", metadata: {team: ml},
  entrypointNumCpus: 1, entrypointNumGpus: 0.25, entrypointResources: '{"disk": 2}', backoffLimit: 3,
  shutdownAfterJobFinishes: true, submissionMode: HTTPMode, suspend: false, managedBy: ray.io/kuberay-operator`))
	want := &config.Job{
		Name:       "j",
		Command:    []string{"bash", "-c", "python a.py"},
		Retries:    3,
		RuntimeEnv: []byte(`{"pip":["six"],"working_dir":"s3://b/c.zip"}`),
		Metadata:   map[string]string{"team": "ml"},
		Resources:  map[string]float64{"CPU": 1, "GPU": 0.25, "disk": 2},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestARayJobsClusterTakesTheGivenNameAndTheOtherDocuments(t *testing.T) {
	text := rayJob("") + "---\n{kind: ConfigMap, metadata: {name: code}}"
	cluster, err := config.Parse("c.yaml", []byte(text), config.Options{Name: "j-x1", Stored: true})
	if err != nil {
		t.Fatal(err)
	}
	if cluster.Name != "j-x1" || cluster.Job.Name != "j" || cluster.HeadType != "headgroup" {
		t.Errorf("got the job %q on %s", cluster.Job.Name, outline(cluster))
	}
	for _, want := range []string{"namespace: ml", "j-x1-head-svc", "name: code"} {
		if !strings.Contains(string(cluster.Provider), want) {
			t.Errorf("%q is missing from\n%s", want, cluster.Provider)
		}
	}
}

func TestGenerateNameNamesOnlyTheCluster(t *testing.T) {
	for _, text := range []string{rayJob(""), rayJob(selectsShared), daskJob("command: [x]", "")} {
		cluster := parse(t, "c.yaml", strings.Replace(text, "name: j,", "generateName: stem-,", 1))
		if cluster.Name != "stem" || cluster.Job.Name != "" {
			t.Errorf("%s\ngives the cluster %q and the job %q", text, cluster.Name, cluster.Job.Name)
		}
	}
}

func TestARayJobsActiveDeadlineAlsoBoundsItsStart(t *testing.T) {
	for spec, want := range map[string]string{
		"":                             "0s 0s",
		"activeDeadlineSeconds: 1":     "1s 1s",
		"preRunningDeadlineSeconds: 7": "0s 7s",
		"activeDeadlineSeconds: 31, preRunningDeadlineSeconds: 7":  "31s 7s",
		"activeDeadlineSeconds: 31, preRunningDeadlineSeconds: 50": "31s 31s",
	} {
		job := parseJob(t, rayJob(spec))
		if got := fmt.Sprint(job.Deadline, job.StartTimeout); got != want {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}

func TestARayJobsDeletionKeepsItsMeaning(t *testing.T) {
	const s = time.Second
	const shutdownAfter10 = "shutdownAfterJobFinishes: true, ttlSecondsAfterFinished: 10, "
	leave := config.Cleanup{LeaveCluster: true}
	after10 := config.Cleanup{Cluster: 10 * s}
	for name, test := range map[string]struct {
		spec             string
		success, failure config.Cleanup
	}{
		"the cluster stays by default": {"", leave, leave},
		"a TTL alone removes nothing":  {"ttlSecondsAfterFinished: 10", leave, leave},
		"shutdown waits for the TTL":   {shutdownAfter10, after10, after10},
		"each outcome has its policy":  {outcomePolicies("DeleteCluster", "DeleteNone"), config.Cleanup{}, leave},
		"policies win over shutdown, and wait for the TTL": {
			shutdownAfter10 + outcomePolicies("DeleteSelf", "DeleteWorkers"),
			config.Cleanup{Cluster: 10 * s, Result: new(10 * s)},
			config.Cleanup{LeaveCluster: true, Workers: new(10 * s)},
		},
		"the earliest rule of a kind wins": {
			deletionRules("DeleteCluster jobStatus FAILED 50", "DeleteCluster jobDeploymentStatus Failed 20",
				"DeleteWorkers jobStatus FAILED 5", "DeleteSelf jobStatus FAILED 70",
				"DeleteNone jobStatus SUCCEEDED 0"),
			leave,
			config.Cleanup{Cluster: 20 * s, Workers: new(5 * s), Result: new(70 * s)},
		},
		"DeleteSelf takes what later rules would": {
			deletionRules("DeleteCluster jobStatus SUCCEEDED 50", "DeleteWorkers jobStatus SUCCEEDED 40",
				"DeleteSelf jobStatus SUCCEEDED 30"),
			config.Cleanup{Cluster: 30 * s, Result: new(30 * s)},
			leave,
		},
		"on a selected cluster only the result goes": {
			selectsShared + deletionRules("DeleteSelf jobStatus FAILED 9"),
			config.Cleanup{},
			config.Cleanup{Result: new(9 * s)},
		},
	} {
		job := parseJob(t, rayJob(test.spec))
		got := []config.Cleanup{job.AfterSuccess, job.AfterFailure}
		if diff := cmp.Diff([]config.Cleanup{test.success, test.failure}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestARayJobThatSelectsAClusterHasNoneOfItsOwn(t *testing.T) {
	cluster := parse(t, "c.yaml", rayJob(selectsShared)+"---\nkind: ConfigMap")
	provider := string(cluster.Provider)
	const wantProvider = "type: kubernetes\nnamespace: ml\n"
	if cluster.Job.Cluster != "shared" || len(cluster.NodeTypes) > 0 || provider != wantProvider {
		t.Errorf("got a job on %q, with %s and\n%s", cluster.Job.Cluster, outline(cluster), provider)
	}
}

func TestAJobBesideAClusterLeavesTheFileACluster(t *testing.T) {
	for _, job := range []string{
		rayJob(""), rayJob("clusterSelector: {ray.io/cluster: k}"), daskJob("", ""), "kind: RayCronJob", "kind: rayjob",
	} {
		text := manifest{after: "---\n" + job}.String()
		if cluster := parse(t, "c.yaml", text); cluster.Name != "k" || cluster.Job != nil {
			t.Errorf("%s\ngives %s and %v", job, outline(cluster), cluster.Job)
		}
		wantWarning(t, text, "11:1: kind: has no effect")
	}
}

func TestWhatChangesInARayJobGetsAWarning(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{rayJob("backoffLimit: 1"), "6:3: spec.backoffLimit: translated to job.retries, which run on the same cluster"},
		{rayJob("ttlSecondsAfterFinished: 1"), "spec.ttlSecondsAfterFinished: has no effect"},
		{rayJob(outcomePolicies("DeleteSelf", "DeleteNone")), "onSuccess.policy: translated: DeleteSelf also removes"},
		{rayJob(selectsShared), "5:3: spec.rayClusterSpec: has no effect"},
		{rayJob(selectsShared + "shutdownAfterJobFinishes: true"), "spec.shutdownAfterJobFinishes: has no effect"},
		{rayJob(selectsShared) + "---\nkind: ConfigMap", "8:1: kind: has no effect: the job has no cluster"},
	} {
		wantWarning(t, test.text, test.want)
	}
}

func TestMistakesInARayJobPointAtTheUsersKeys(t *testing.T) {
	edited := func(old, replacement string) string { return strings.Replace(rayJob(""), old, replacement, 1) }
	queued := strings.Replace(rayJob(selectsShared), "name: j", "labels: {kueue.x-k8s.io/queue-name: q}", 1)
	for _, test := range []struct{ text, want string }{
		{"kind: RayJob", "1:1: kind: needs a map under spec"},
		{"kind: RayCronJob", "1:1: kind: podscale runs no job on a schedule"},
		{"kind: rayjob", "did you mean RayJob?"},
		{rayJob("") + "---\n" + rayJob(""), "8:1: kind: the file holds 2 jobs"},
		{rayJob("") + "backoffLimit: 1", "7:1: backoffLimit: belongs under spec"},
		{edited("entrypoint: python a.py,", ""), "3:1: spec: needs the job's command"},
		{edited("rayClusterSpec", "rayClusterspec"), "did you mean rayClusterSpec?"},
		{edited("{headGroupSpec", "{suspend: true, headGroupSpec"), "5:20: spec.rayClusterSpec.suspend: is not"},
		{rayJob("suspend: true"), "6:3: spec.suspend: is not supported"},
		{rayJob("submissionMode: InteractiveMode"), "6:3: spec.submissionMode: is not supported"},
		{rayJob("submitterPodTemplate: {spec: {containers: [{command: [x]}]}}"), "containers.0.command: is not"},
		{rayJob("backoffLimit: 101"), "6:3: spec.backoffLimit: must be from 0 to 100"},
		{rayJob("activeDeadlineSeconds: 0"), "spec.activeDeadlineSeconds: expected a number of seconds"},
		{rayJob("metadata: {a: [b]}"), "spec.metadata.a: expected text"},
		{rayJob(`runtimeEnvYAML: "a: 1\na: 2"`), "6:3: spec.runtimeEnvYAML: on line 2 of this text: duplicate"},
		{rayJob(`runtimeEnvYAML: "env_vars: [a]"`), "6:3: spec.runtimeEnvYAML: expected a map"},
		{rayJob(`entrypointResources: '{"a": "b"}'`), "6:3: spec.entrypointResources: expected a number"},
		{rayJob(`entrypointNumCpus: 1, entrypointResources: '{"CPU": 1}'`), "also has CPU"},
		{rayJob("deletionStrategy: {onSuccess: {policy: DeleteSelf}}"), "both onSuccess and onFailure"},
		{rayJob("deletionStrategy: {deletionRules: [{policy: DeleteSelf}]}"), "needs a condition"},
		{rayJob(deletionRules("DeleteAll jobStatus FAILED 0")), `deletionRules.0.policy: unknown value "DeleteAll"`},
		{rayJob("shutdownAfterJobFinishes: true, " + deletionRules("DeleteSelf jobStatus FAILED 0")), "combined"},
		{rayJob("shutdownAfterJobFinishes: true, " + outcomePolicies("DeleteSelf", "DeleteNone")), "keeps the"},
		{rayJob(selectsShared + outcomePolicies("DeleteCluster", "DeleteNone")), "not allowed with clusterSelector"},
		{rayJob("clusterSelector: {team: ml}"), "6:3: spec.clusterSelector: needs the cluster's name"},
		{rayJob(selectsShared) + "---\nkind: NetworkPolicy", "the job must not run without it"},
		{queued, "queue-name: is not supported"},
	} {
		wantMistake(t, test.text, test.want)
	}
}
