package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/test/sandbox"
)

func (u *user) demo(tier string) string {
	cmd := exec.Command(example("demo.sh"))
	cmd.Env = []string{
		"KUBECONFIG=" + u.kubeconfigWithNamespace(),
		"HOME=" + u.t.TempDir(),
		"SANDBOX_TIER=" + tier,
		"PATH=" + u.bin + ":" + u.box.Programs + ":" + os.Getenv("PATH"),
	}
	r := finish(cmd, "")
	must(u.t, unless(r.code == 0, "the demo failed:\n%s%s", r.stdout, r.stderr))
	equal(u.t, "what is left", fmt.Sprint(u.box.Owned(u.t, u.namespace)), "[]")
	return r.stdout + r.stderr
}

func TestTheDemoGrowsRayToFourWorkersAndBack(t *testing.T) {
	output := onNode(t).demo("node")
	contains(t, output, "of 4 wanted", "there are 283146 primes below 4000000", "removing", "Nothing is left.")
	if helpers := regexp.MustCompile(`pod demo-worker-\S+ computed`).FindAllString(output, -1); len(helpers) < 2 {
		t.Errorf("the job ran on %v", helpers)
	}
}

func TestTheDemoWithoutRootSaysWhatItLeavesOut(t *testing.T) {
	output := onControlPlane(t).demo("control-plane")
	contains(t, output, "need Linux and root", "20 × {CPU: 1} (request)", "Nothing is left.")
}

const rayCluster = `
cluster_name: r
idle_timeout_minutes: 0.03
head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config: &pod
      image: rayproject/ray:2.54.0
      cpu: 1
      memory: 3Gi
      requests: {cpu: 10m, memory: 64Mi}
      env: {}
  plain: {max_workers: 3, priority: 1, node_config: *pod}
  special: {max_workers: 1, resources: {special: 1}, labels: {zone: b}, node_config: *pod}
  gpu: {max_workers: 1, priority: 9, resources: {GPU: 1}, node_config: *pod}
`

// joinRay starts a driver's script. Ray may print notices to the driver's stdout at any time, so the script redirects
// them to stderr. Only what it passes to say reaches the real stdout.
const joinRay = `import ray, sys
sys.stdout = sys.stderr
def say(*words): print(*words, file=sys.__stdout__, flush=True)
ray.init(namespace="test", logging_level="ERROR")
`

func (u *user) awaitWorkers(counts map[string]int) {
	u.t.Helper()
	u.await("r", "the right workers", func(s autoscaler.Status) bool {
		return !slices.ContainsFunc(s.Types, func(t autoscaler.TypeStatus) bool {
			return t.Running != counts[t.Name] || t.Pending+t.Draining > 0
		})
	})
}

func TestRaysDemandGrowsTheRightTypeAndItsWorkIsKept(t *testing.T) {
	u := onNode(t)
	u.up(u.file(rayCluster))

	t.Log("a STRICT_SPREAD group of bundles that one node could hold")
	u.python("r", joinRay+`
ray.get(ray.util.placement_group([{"CPU": 0.25}] * 2, "STRICT_SPREAD", name="g", lifetime="detached").ready())`)
	u.awaitWorkers(map[string]int{"plain": 2})

	t.Log("an actor with a custom resource, which then outlasts the idle timeout of the others")
	u.python("r", joinRay+`
@ray.remote(resources={"special": 1})
class Keeper:
    def where(self): return __import__("socket").gethostname()
keeper = Keeper.options(name="keeper", lifetime="detached").remote()
ray.get(keeper.where.remote())
ray.util.remove_placement_group(ray.util.get_placement_group("g"))`)
	keeper := u.pods(ofType("special"))[0]
	u.awaitWorkers(map[string]int{"special": 1})

	t.Log("request_resources")
	u.python("r", joinRay+"from ray.autoscaler.sdk import request_resources\nrequest_resources(bundles=[{'GPU': 1}])")
	u.awaitWorkers(map[string]int{"special": 1, "gpu": 1})

	t.Log("an object that cannot be made again, on a worker that nothing else needs")
	holder := u.command("exec", "r", "--", "python", "-c", joinRay+`
from ray.autoscaler.sdk import request_resources
ref = ray.remote(num_gpus=1, max_retries=0)(lambda: bytes(5_000_000)).remote()
ray.wait([ref], fetch_local=False)
request_resources(bundles=[])
say("holding")
sys.stdin.readline()
keeper = ray.get_actor("keeper")
say("got", len(ray.get(ref)), "and", ray.get(keeper.where.remote()))
ray.kill(keeper)`)
	release, err := holder.StdinPipe()
	must(t, err)
	held := u.background(holder)
	held.await("holding")
	// A worker that comes later and times out proves that the timeout has passed for the others.
	u.run("scale", "r", "plain=1", "--wait")
	u.run("scale", "r", "plain=auto")
	u.awaitWorkers(map[string]int{"special": 1, "gpu": 1})
	must(t, release.Close())
	held.await("got 5000000 and " + keeper)
	u.awaitPods(workers, 0)
	equal(t, "losses", len(u.await("r", "", func(autoscaler.Status) bool { return true }).Losses), 0)
}

func TestRayWithATokenALabelSelectorAndFailures(t *testing.T) {
	u := onNode(t)
	u.up(u.file(strings.Replace(rayCluster, "env: {}", "env: {RAY_AUTH_MODE: token}", 1)))

	t.Log("a label selector")
	u.python("r", joinRay+`
@ray.remote(num_cpus=1, label_selector={"zone": "b"}, max_restarts=-1)
class Zoned: pass
ray.get(Zoned.options(name="zoned", lifetime="detached").remote().__ray_ready__.remote())`)
	u.awaitWorkers(map[string]int{"special": 1})
	contains(t, u.run("exec", "r", "--", "ray", "status"), "1 special", "1 head")

	t.Log("a raylet that dies")
	first := u.pods(workers)[0]
	u.try("exec", "r", "--node", first, "--", "sh", "-c", "kill -9 $(pidof raylet)")
	u.awaitWords("r", "node "+first)
	u.awaitWorkers(map[string]int{"special": 1})

	t.Log("a task finishes in the grace period of its deleted pod")
	second := u.awaitPods(workers, 1)[0]
	job := u.start("exec", "r", "--", "python", "-uc", joinRay+`
import os, time
def work():
    print("working", flush=True)
    while not os.path.exists("/tmp/go"): time.sleep(0.1)
    return "finished"
task = ray.remote(resources={"special": 1}, num_cpus=0, max_retries=0)(work).remote()
say(ray.get(task))
ray.kill(ray.get_actor("zoned"))`)
	job.await("working")
	u.kubectl("delete", "pod", second, "--wait=false")
	u.awaitWords("r", "node "+second+" was deleted from outside: preempted")
	u.run("exec", "r", "--node", second, "--", "touch", "/tmp/go")
	job.await("finished")

	t.Log("the head dies")
	u.run("scale", "r", "plain=1", "special=0")
	head := u.pods(ofType("head"))[0]
	u.try("exec", "r", "--", "sh", "-c", "kill -9 $(pidof gcs_server)")
	u.awaitWords("r", "node "+head+" failed: container main exited with code 1")
	u.awaitWords("r", "gcs_server [exit code=-9]")
	u.await("r", "workers on a new head", func(s autoscaler.Status) bool {
		return s.Head.Ready && s.Head.ID != head && s.Type("plain").Running == 1
	})
	equal(t, "a task's answer", u.python("r", joinRay+"say(ray.get(ray.remote(lambda: 42).remote()))"), "42")

	t.Log("`ray status` shows a node that is pending")
	withUnschedulableGPU := strings.NewReplacer(
		"env: {}", "env: {RAY_AUTH_MODE: token}",
		"{GPU: 1}, node_config: *pod", "{GPU: 1}, min_workers: 1, node_config: {<<: *pod, gpu: 1}",
	).Replace(rayCluster)
	u.run("up", u.file(withUnschedulableGPU))
	sandbox.Eventually(t, func() error {
		text := u.run("exec", "r", "--", "ray", "status")
		return unless(strings.Contains(text, "gpu, unschedulable: 0/1 nodes"), "got %s", text)
	})
	u.downLeavesNothing("r")
}

func TestADetachedAutoscalerSurvivesItsPodsDeletion(t *testing.T) {
	u := onNode(t)
	u.run("up", "-d", u.file(rayCluster+"launch_rate: {count: 1, seconds: 3}\n"), "--autoscaler-image", autoscalerImage)
	account := "system:serviceaccount:" + u.namespace + ":podscale-r-autoscaler"
	for _, right := range []string{"get secrets", "update configmaps", "patch pods", "create pods --subresource=exec"} {
		args := append([]string{"auth", "can-i", "-n", u.namespace, "--as", account}, strings.Fields(right)...)
		answer, _ := u.box.TryKubectl("", args...)
		equal(t, "its right to "+right, answer, "no")
	}
	u.python("r", joinRay+`ray.util.placement_group([{"CPU": 1}] * 3, name="g", lifetime="detached")`)
	sandbox.Eventually(t, func() error { return unless(len(u.pods(workers)) > 0, "no worker yet") })
	u.kubectl("delete", "pod", "-l", ofAutoscaler)
	equal(t, "the job's answer", u.python("r", joinRay+`
group = ray.util.get_placement_group("g")
ray.get(group.ready())
say("placed")
ray.util.remove_placement_group(group)`), "placed")
	u.awaitPods(workers, 0)
	u.downLeavesNothing("r")
}
