package e2e

import (
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/podscale/podscale/test/sandbox"
)

// oneRayType is a cluster with no workers, whose head has no CPU. It takes an image, and further top-level keys.
const oneRayType = `
cluster_name: r
head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config: &pod
      image: %s
      memory: 3Gi
      requests: {cpu: 10m, memory: 64Mi}
      env: {RAY_DASHBOARD_STARTUP_TIMEOUT_S: 300, RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT: 300}
  work: {max_workers: 1, resources: {CPU: 3}, node_config: *pod}
%s`

func TestRayDataShufflesFromZeroWorkersOnAnImageThatAsksForAToken(t *testing.T) {
	u := onNode(t)
	file := u.file(fmt.Sprintf(oneRayType, "rayproject/ray:2.54.0-token", ""))
	output := u.run("up", "-d", file, "--autoscaler-image", autoscalerImage)
	contains(t, output, `eval "$(podscale env `)

	equal(t, "workers at first", len(u.pods(workers)), 0)
	equal(t, "the answers", u.python("r", joinRay+`
import subprocess, urllib.error, urllib.request
from ray.job_submission import JobSubmissionClient
def code(port, path, **headers):
    try: return urllib.request.urlopen(urllib.request.Request(f"http://127.0.0.1:{port}/{path}", None, headers)).status
    except urllib.error.HTTPError as error: return error.code
token = subprocess.check_output(["ray", "get-auth-token"], text=True)
say(code(8265, "api/version"), code(8265, "api/version", Authorization="Bearer " + token), code(8080, "metrics"))
say(JobSubmissionClient().list_jobs()[0].type.value)
most = ray._private.state.state.get_max_resources_from_cluster_config()
say(most["CPU"], most["memory"] >> 30)

rows = ray.data.from_items([{"id": i, "odd": i % 2} for i in range(5)], override_num_blocks=1)
say(sorted(row["count()"] for row in rows.groupby("odd", num_partitions=1).count().take_all()))
ids = ray.data.range(3, override_num_blocks=1)
say(len(rows.join(ids, "inner", num_partitions=1, on=("id",)).take_all()))`), "401 200 200\nDRIVER\n3 6\n[2, 3]\n3")

	t.Log("a scale call changes what the head is told")
	u.run("scale", "r", "work=0")
	u.python("r", joinRay+`
import time
while ray._private.state.state.get_max_resources_from_cluster_config()["CPU"]: time.sleep(0.1)`)
	u.downLeavesNothing("r")
}

func TestUpWaitsForAHeadThatCannotTakeAJobAndServesItsDemand(t *testing.T) {
	u := onNode(t)
	// Ray goes on without its dashboard if the port is taken. The worker's export shows the shared shell.
	up := u.start("up", "--metrics-address=0", u.file(fmt.Sprintf(oneRayType, "rayproject/ray:2.54.0", `
setup_shell: shared
head_setup_commands: [httpd -p 0.0.0.0:8265, mkdir -p ~/.ray && echo mine >~/.ray/auth_token]
worker_setup_commands: [export GREETING=hello]`)))

	up.await("podscale-r-lock")
	sandbox.Eventually(t, func() error {
		r := u.try("exec", "r", "--", "cat", "/tmp/ray/ray_current_cluster")
		return unless(r.code == 0, "`ray start` has not finished: %s", r.stderr)
	})
	equal(t, "a task's answer", u.python("r", joinRay+`
say(ray.get(ray.remote(lambda: __import__("os").environ["GREETING"]).remote()))`), "hello")
	equal(t, "the user's own token", u.run("exec", "r", "--", "ray", "get-auth-token"), "mine")
	u.awaitWords("r", "cannot take a job, since Ray's dashboard has not started")
	equal(t, "up has said that the cluster is up", strings.Contains(up.String(), "is up"), false)
}

func TestUpWithNoFrameworkWaitsForTheMountsAndTheSetup(t *testing.T) {
	u := onNode(t)
	const plain = `
cluster_name: plain
framework: none
head_node_type: head
available_node_types: {head: {node_config: {image: "rayproject/ray:2.54.0", command: [sleep, "600"]}}}
`
	for keys, want := range map[string]string{
		`file_mounts: {~/data: ` + u.file("x") + `}
provider: {patches: [{patch: {spec: {securityContext: {runAsUser: 54321, runAsGroup: 0}}}}]}`: "" +
			"cannot write /home/ray/data as user 54321, who cannot write to its home, /home/ray",
		`setup_commands: ["sleep 3; echo no licence; exit 7"]`: "setup command 1 failed with code 7: no licence",
	} {
		failed := u.try("up", "--no-autoscale", u.file(plain+keys))
		equal(t, "the exit code of up", failed.code, 1)
		contains(t, failed.stderr, want)
		u.run("down", "plain", "--yes")
	}
	u.run("up", "--no-autoscale", u.file(plain+`setup_commands: ["sleep 3; echo done >/tmp/setup"]`))
	equal(t, "what the setup wrote", u.run("exec", "plain", "--", "cat", "/tmp/setup"), "done")
}

// Ray's client server gives up on a raylet that comes late, and the head then ends just after all else has started.
func TestUpDoesNotCallAHeadReadyThatIsAboutToEnd(t *testing.T) {
	u := onNode(t)
	// The client server also dies if its port is taken, which spares the test those 30 seconds.
	up := u.start("up", "--no-autoscale", u.file(fmt.Sprintf(oneRayType, "rayproject/ray:2.54.0",
		"head_setup_commands: [httpd -p 10001]")))
	up.await("failed: container main exited with code 1")
	equal(t, "up has said that the head is ready", strings.Contains(up.String(), "is ready"), false)
	u.awaitWords("r", "cause: Some Ray subprocesses exited unexpectedly: ray_client_server")
	up.abandon()
	u.downLeavesNothing("r")
}

func TestAUserWithNoRightsOnSecretsRunsRayWithoutAToken(t *testing.T) {
	admin := onControlPlane(t)
	narrow := *admin
	all := []string{"get", "list", "watch", "create", "update", "patch", "delete"}
	narrow.kubeconfig = admin.box.User(t, admin.namespace, rbacv1.PolicyRule{
		APIGroups: []string{"", "apps", "coordination.k8s.io", "rbac.authorization.k8s.io"},
		Verbs:     all,
		Resources: strings.Fields("pods pods/exec pods/portforward pods/log configmaps services serviceaccounts " +
			"events leases deployments roles rolebindings"),
	})
	file := admin.file(fmt.Sprintf(oneRayType, "rayproject/ray:2.54.0", ""))
	const secret = "podscale-r-token"
	dryRun := []string{"up", "--dry-run", "-d", "--autoscaler-image", autoscalerImage, file}
	contains(t, admin.run(dryRun...), secret)
	equal(t, "the token is made without the right to", strings.Contains(narrow.run(dryRun...), secret), false)
	narrow.run("doctor", "-d", file)

	t.Log("a cluster that has a token can still be updated and taken down")
	admin.start("up", "--no-autoscale", file).await(secret)
	narrow.start("up", "--no-autoscale", file).await("unchanged")
	narrow.run("down", "r", "--yes")
	sandbox.Eventually(t, func() error {
		left := admin.kubectl("get", "secrets", "-o", "name")
		return unless(left == "", "%s is left", left)
	})

	t.Log("a quota that allows no Secret")
	admin.box.Quota(t, admin.namespace, "secrets=0")
	equal(t, "the token is made beyond the quota", strings.Contains(admin.run(dryRun...), secret), false)
}

func TestAnOptionalTokenLeavesAQuotasRoomToTheFileMounts(t *testing.T) {
	u := onControlPlane(t)
	u.box.Quota(t, u.namespace, "secrets=1")
	mounts := "\nfile_mounts: {/code: " + u.file("some code") + "}\n"
	u.start("up", "--no-autoscale", u.file(fmt.Sprintf(oneRayType, "rayproject/ray:2.54.0", "")+mounts)).
		await("launching the head")
	contains(t, u.kubectl("get", "secrets", "-o", "name"), "podscale-r-files-")
}

func TestValidateWarnsOfAHeadWhoseCPULimitIsTooLow(t *testing.T) {
	u := onControlPlane(t)
	for size, warns := range map[string]bool{"cpu: 200m": true, "cpu: 500m": false, "requests: {cpu: 200m}": false} {
		r := u.try("validate", u.file(`
cluster_name: r
head_node_type: head
available_node_types:
  head: {node_config: {image: x, `+size+`}}
  small: {node_config: {image: x, cpu: 100m}}`))
		equal(t, "the code with "+size, r.code, 0)
		equal(t, "a warning with "+size, strings.Contains(r.stderr, "may not start within a limit of 0.2 CPU"), warns)
	}
}

func TestTheHostsOfATPUSliceKnowTheirPlace(t *testing.T) {
	u := onControlPlane(t)
	const file = `
cluster_name: r
head_node_type: head
available_node_types:
  head: {node_config: {image: x}}
  tpu:
    hosts: 2
    node_config:
      image: x
      limits: {google.com/tpu: 4}
      node_selector: {cloud.google.com/gke-tpu-accelerator: tpu-v4-podslice, cloud.google.com/gke-tpu-topology: 2x2x2}
`
	render := func(text string) string { return strings.Join(strings.Fields(u.run("render", u.file(text))), " ") }
	contains(t, render(file), "TPU_NAME value: $(PODSCALE_SLICE)", "TPU_WORKER_ID value: $(PODSCALE_HOST_INDEX)",
		`"accelerator_type:TPU-V4":1`, "RAY_ADDRESS value: localhost:6379")
	operated := render(file + "provider: {object: {kind: RayCluster, name: r}}")
	equal(t, "an operator's pods have a fixed place", strings.Contains(operated, "TPU_WORKER_ID"), false)
}
