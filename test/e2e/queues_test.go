package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/autoscaler/jobs"
	"github.com/podscale/podscale/test/sandbox"
)

// This file has the clusters and jobs that go through the real Kueue.

// withQueue returns a user whose namespace has the queue q, with quota for a number of pods that each request 10m CPU.
func withQueue(t *testing.T, pods int) *user {
	u := onNode(t)
	u.namespace = u.box.QueuedNamespace(t)
	u.addQueue("q", pods)
	return u
}

func (u *user) addQueue(name string, pods int) {
	u.box.Kubectl(u.t, fmt.Sprintf(`
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: %[1]s}
spec:
  namespaceSelector: {}
  preemption: {withinClusterQueue: LowerPriority}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors: [{name: any, resources: [{name: cpu, nominalQuota: %[3]dm}, {name: memory, nominalQuota: 100Gi}]}]
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: %[2]s}, spec: {clusterQueue: %[1]s}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: WorkloadPriorityClass, metadata: {name: %[1]s}, value: 9}
`, u.namespace+name, name, 10*pods), "apply", "-n", u.namespace, "-f", "-")
	u.kubectl("wait", "--for=condition=Active", "localqueue/"+name, "--timeout=5m")
}

// preempt starts a pod of a higher priority that needs the quota of one pod, and returns what removes it.
func (u *user) preempt() (release func()) {
	u.box.Kubectl(u.t, fmt.Sprintf(`{apiVersion: v1, kind: Pod,
  metadata: {name: urgent, labels: {kueue.x-k8s.io/queue-name: q, kueue.x-k8s.io/priority-class: %sq}},
  spec: {terminationGracePeriodSeconds: 1, containers: [
    {name: main, image: "busybox:1.36", command: [sleep, "1000"], resources: {requests: {cpu: 10m}}}]}}`,
		u.namespace), "apply", "-n", u.namespace, "-f", "-")
	u.kubectl("wait", "--for=condition=Ready", "pod/urgent", "--timeout=5m")
	return func() { u.kubectl("delete", "pod", "urgent") }
}

// awaitQueued waits until a selector matches some running and some gated pods and no others, and names both kinds.
func (u *user) awaitQueued(selector string, running, gated int) (runs, waits []string) {
	u.t.Helper()
	sandbox.Eventually(u.t, func() error {
		runs, waits = nil, nil
		for _, pod := range u.box.LivePods(u.t, u.namespace, selector) {
			if len(pod.Spec.SchedulingGates) > 0 {
				waits = append(waits, pod.Name)
			} else if pod.Status.Phase == corev1.PodRunning {
				runs = append(runs, pod.Name)
			}
		}
		all := u.pods(selector)
		return unless(len(runs) == running && len(waits) == gated && len(all) == running+gated,
			"want %d running and %d gated, have %v and %v of %v", running, gated, runs, waits, all)
	})
	return runs, waits
}

func (u *user) downLeavesNoWorkload(cluster string) {
	u.t.Helper()
	u.downLeavesNothing(cluster)
	equal(u.t, "the Workloads", u.kubectl("get", "workloads", "-o", "name"), "")
}

// queuedPod is the node_config of a pod that takes the quota of one.
const queuedPod = `{spec: {terminationGracePeriodSeconds: 1, containers: [
  {name: main, image: "busybox:1.36", command: [sleep, "1000"], resources: {requests: {cpu: 10m}}}]}}`

// queuedCluster returns a file whose types may refer to queuedPod as POD.
func queuedCluster(name, keys, types string) string {
	return fmt.Sprintf(`{cluster_name: %s, framework: none, max_workers: 20, idle_timeout_minutes: 0.02,
  autoscaler_image: %q, %s,
  available_node_types: {%s}}`, name, autoscalerImage, keys, strings.ReplaceAll(types, "POD", queuedPod))
}

const inQueue = "provider: {queue: q}"

func ofCluster(name string) string { return "podscale.io/role,podscale.io/cluster=" + name }

func TestWorkersTakeTheQuotaThatThereIsAndGiveItBack(t *testing.T) {
	u := withQueue(t, 6)
	// A queued worker must outlast these timeouts, and the second type must stay unused.
	const slot = "resources: {slot: 1}, schedule_timeout_minutes: 0.01, node_config: POD"
	first := u.file(queuedCluster("a", inQueue, "w: {priority: 1, "+slot+"}, other: {"+slot+"}"))
	u.run("up", "-d", first)
	u.run("request", "a", "--bundle", "10xslot=1")
	running, waiting := u.awaitQueued(ofCluster("a"), 6, 4)
	u.awaitWords("a", `4 nodes queued: Kueue holds it in the queue "q": insufficient unused quota for cpu`)

	// This user may not read Workloads, so the reason comes from their Events.
	second := u.file(queuedCluster("b", inQueue, "w: {min_workers: 2, node_config: POD}"))
	rights := u.withRights(grant("", "endpoints", "get")...).printedRole("doctor", second)
	onKueue := func(rule rbacv1.PolicyRule) bool { return rule.APIGroups[0] == "kueue.x-k8s.io" }
	equal(t, "whether doctor names Kueue's rights", slices.ContainsFunc(rights, onKueue), true)
	limited := u.withRights(slices.DeleteFunc(rights, onKueue)...)
	limited.run("doctor", second)
	up := limited.start("up", second, "--metrics-address=0")
	up.await("insufficient unused quota")
	stillRunning, stillWaiting := u.awaitQueued(ofCluster("a"), 6, 4)
	equal(t, "the pods", fmt.Sprint(stillRunning, stillWaiting), fmt.Sprint(running, waiting))

	release := u.preempt()
	status := u.await("a", "a loss", func(s autoscaler.Status) bool { return len(s.Losses) > 0 })
	equal(t, "the loss", status.Losses[0].Code, "preempted")
	contains(t, status.Losses[0].Message, "Kueue took its quota back")
	u.awaitQueued(ofCluster("a"), 5, 5)
	release()

	u.run("request", "a", "--clear")
	u.awaitQueued(ofCluster("a"), 0, 0)
	u.awaitQueued(ofCluster("b"), 2, 0)
	up.interrupt()
	u.run("down", "a", "--yes")
	u.downLeavesNoWorkload("b")
}

func TestASliceIsAdmittedWholeOrGivesWayToTheNextType(t *testing.T) {
	u := withQueue(t, 3)
	u.addQueue("large", 6)
	const slice = "hosts: 4, resources: {slot: 1}, node_config: POD"
	u.run("up", "-d", u.file(queuedCluster("s", inQueue, "w: {min_workers: 1, "+slice+"}")))
	u.awaitWords("s", "4 nodes inadmissible: Kueue can never admit it")
	u.awaitQueued(ofCluster("s"), 0, 4)

	// Waiting nodes follow a change of the queue. The second slice has room for two of its hosts, and starts none.
	u.run("up", "-d", u.file(queuedCluster("s", inQueue, "w: {min_workers: 2, queue: large, "+slice+"}")))
	u.awaitWords("s", `4 nodes queued: Kueue holds it in the queue "large"`)
	running, _ := u.awaitQueued(ofCluster("s"), 4, 4)
	u.kubectl("delete", "pod", running[0])
	sandbox.Eventually(t, func() error {
		return unless(!slices.Contains(u.pods(""), running[1]), "the broken slice is still there")
	})
	u.awaitQueued(ofCluster("s"), 4, 4)
	u.downLeavesNoWorkload("s")

	types := "best: {priority: 1, schedule_timeout_minutes: 60, " + slice + "}, next: {queue: large, " + slice + "}"
	u.run("up", "-d", u.file(queuedCluster("f", inQueue, types)))
	u.run("request", "f", "--bundle", "4xslot=1")
	u.awaitQueued(ofType("next"), 4, 0)
	u.awaitQueued(ofCluster("f"), 4, 0)
	u.downLeavesNoWorkload("f")
}

func gangOf(workers int) string {
	return queuedCluster("g", "provider: {queue: q, gang: true}, head_node_type: head",
		fmt.Sprintf("head: {node_config: POD}, w: {min_workers: %d, node_config: POD}", workers))
}

func TestAGangKeepsItsSeatsAndComesBackWhole(t *testing.T) {
	u := withQueue(t, 3)
	tooLarge := u.try("up", "-d", u.file(gangOf(3)))
	equal(t, "the code of up", tooLarge.code, 1)
	contains(t, tooLarge.stderr, "the gang of 4 nodes", "Kueue can never admit it")
	u.awaitQueued(ofCluster("g"), 0, 4)
	u.run("up", "-d", u.file(gangOf(2)))
	u.awaitQueued(ofCluster("g"), 3, 0)

	// The gang has all of the quota, so a replacement can run only in the lost worker's seat.
	head := u.pods(ofType("head"))[0]
	u.kubectl("delete", "pod", u.pods(workers)[0])
	u.awaitQueued(ofCluster("g"), 3, 0)
	equal(t, "the head", u.pods(ofType("head"))[0], head)

	// A member keeps Kueue's finalizer if the autoscaler that made it was killed at once.
	member := u.pods(workers)[0]
	u.kubectl("patch", "pod", member, "-p", `{"metadata": {"finalizers": ["kueue.x-k8s.io/managed"]}}`)
	release := u.preempt()
	u.awaitQueued(ofCluster("g"), 0, 3)
	u.kubectl("wait", "--for=delete", "pod/"+member, "--timeout=5m")
	u.awaitWords("g", "is queued: Kueue holds it")
	release()
	u.awaitQueued(ofCluster("g"), 3, 0)
	u.downLeavesNoWorkload("g")
}

func TestGangJobsThatEachNeedAllQuotaRunInTurn(t *testing.T) {
	u := withQueue(t, 3)
	file := u.file(gangOf(1))
	u = u.withJobsRole(file)
	admin := *u
	admin.kubeconfig = u.box.Kubeconfig
	const firstWaits = `echo attempt $PODSCALE_ATTEMPT; [ $PODSCALE_ATTEMPT = 2 ] || sleep 1000`
	u.run("run", file, "-d", "--job=one", "--retries=1", "--", "sh", "-c", firstWaits)
	u.awaitOutput("one", "attempt 1")
	u.run("run", file, "-d", "--job=two", "--deadline=60s", "--", "sh", "-c", firstWaits)
	u.awaitJob("two", "Kueue's reason", func(j jobs.Job) bool {
		return j.State == jobs.Pending && strings.Contains(j.Waiting, "insufficient unused quota")
	})
	equal(t, "whether it has started", u.job("two").Started.IsZero(), true)
	u.run("run", file, "-d", "--job=late", "--start-timeout=25s", "--", "true")
	u.checkResult("late", 1, jobs.StartTimeout, "Kueue")

	// Job two is ahead of job one's second attempt, and has no retry of its own.
	admin.preempt()()
	u.awaitOutput("two", "attempt 1")
	equal(t, "the state of job one", u.job("one").State, jobs.Pending)
	admin.preempt()()
	equal(t, "the attempts of job two", len(u.checkResult("two", 1, jobs.Preempted, "Kueue").Attempts), 1)
	one := u.checkResult("one", 0, jobs.Exited)
	equal(t, "why job one ran again", one.Attempts[0].Reason, jobs.Preempted)
	u.awaitOnlyResults()
	sandbox.Eventually(t, func() error {
		left := u.kubectl("get", "workloads", "-o", "name")
		return unless(left == "", "these are left: %s", left)
	})
}

func TestTheKeptGangOfAJobThatHasEndedComesBackWithoutItsDriver(t *testing.T) {
	u := withQueue(t, 3)
	equal(t, "the code", u.try("run", u.file(gangOf(1)), "--job=j", "--keep=1h", "--", "false").code, 1)
	cluster := u.job("j").Cluster
	u.kubectl("delete", "pod", u.pods(ofType("head"))[0])
	u.awaitQueued(ofCluster(cluster), 2, 0)
	u.run("jobs", "cancel", "j")
	u.awaitOnlyResults()
}

func TestUpRefusesPodsThatWouldRunUnqueued(t *testing.T) {
	refuses := func(u *user, want, keys string) {
		refused := u.try("up", "-d", u.file(queuedCluster("c", keys, "w: {min_workers: 1, node_config: POD}")))
		equal(u.t, "the code of up", refused.code != 0, true)
		contains(u.t, refused.stderr, want)
		equal(u.t, "what was written", fmt.Sprint(u.box.Owned(u.t, u.namespace)), "[]")
	}
	t.Run("no Kueue", func(t *testing.T) {
		u := onControlPlane(t)
		refuses(u, "Kueue is not installed", inQueue)
		refuses(u, "Kueue is not installed",
			"provider: {patches: [{patch: {metadata: {labels: {kueue.x-k8s.io/queue-name: q}}}}]}")
		refuses(u, "provider.queue: ", "provider: {queue: 'Team A'}")
		refuses(u, "provider.gang: needs a head_node_type", "provider: {queue: q, gang: true}")
		twoPriorities := queuedCluster("c", `head_node_type: h, provider: {queue: q, gang: true, patches: [
			{node_type: w, patch: {metadata: {labels: {kueue.x-k8s.io/priority-class: low}}}}]}`,
			"h: {node_config: POD}, w: {min_workers: 1, node_config: POD}")
		contains(t, u.try("validate", u.file(twoPriorities)).stderr, "provider.gang: has one priority")
		refuses(u, "provider.gang: needs a queue", "provider: {gang: true}, head_node_type: w")
	})
	t.Run("Kueue", func(t *testing.T) {
		u := withQueue(t, 1)
		refuses(u, `Kueue has no LocalQueue "missing"`, "provider: {queue: missing}")
		u.kubectl("label", "namespace", u.namespace, "kueue-sees-pods-")
		refuses(u, "Kueue does not take them on", inQueue)
	})
}

func TestARayJobRunsThroughAQueue(t *testing.T) {
	u := withQueue(t, 3)
	// The gang is the head and the driver. Of the two workers that the tasks ask for, one is admitted.
	file := u.file(rayCluster + "provider: {queue: q, gang: true}\nautoscaler_image: " + autoscalerImage)
	const script = `import ray
ray.init()
@ray.remote(num_cpus=1)
def square(n): return n * n
print("sum", sum(ray.get([square.remote(n) for n in range(4)])))`
	contains(t, u.run("run", file, "--job=j", "--", "python", "-c", script), "sum 14")
	contains(t, u.kubectl("get", "events", "--field-selector=reason=Admitted", "-o", "name"), "podscale-", "pod-")
	u.awaitOnlyResults()
}
