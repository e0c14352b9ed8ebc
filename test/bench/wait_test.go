package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

const (
	idleSeconds   = 3
	tasksEachTurn = 2
)

// takesJobs has, for each framework, a shell command that succeeds on a head once that can take a job.
var takesJobs = map[string]string{
	"ray": "wget -q -O/dev/null http://127.0.0.1:8265/api/jobs/ && " +
		"wget -q -O/dev/null http://127.0.0.1:52365/api/local_raylet_healthz",
	"dask": ": </dev/tcp/127.0.0.1/8786",
}

// bareCommands has, for each framework, the commands of a head and of a worker, with %s for the head's address.
var bareCommands = map[string][2]string{
	"ray": {
		"ray start --head --block --num-cpus=0 --object-store-memory=900000000",
		"ray start --block --num-cpus=1 --object-store-memory=900000000 --address=%s:6379",
	},
	"dask": {"dask scheduler", "dask worker --nworkers=1 --nthreads=1 --memory-limit=3GiB tcp://%s:8786"},
}

// waitTurn is one contestant's cluster, from its start to its removal.
type waitTurn struct {
	b         *testing.B
	box       *sandbox.Sandbox
	framework string
	namespace string
	// add records a measurement in seconds.
	add func(what string, seconds float64)
}

// BenchmarkWait measures what a user waits for on real pods: the head, a task at zero workers, and an idle worker's
// removal. The floor is bare pods, which the benchmark creates and deletes at the very moment that they are due.
func BenchmarkWait(b *testing.B) {
	box := sandbox.Start(b, "-tier", "node")
	contestants := []struct {
		framework, name string
		run             func(waitTurn)
	}{
		{"ray", "floor", waitTurn.floor},
		{"ray", "podscale", func(t waitTurn) { t.podscale(0) }},
		{"ray", "spare", func(t waitTurn) { t.podscale(1) }},
		{"ray", "KubeRay", waitTurn.kubeRay},
		{"dask", "floor", waitTurn.floor},
		{"dask", "podscale", func(t waitTurn) { t.podscale(0) }},
		{"dask", "spare", func(t waitTurn) { t.podscale(1) }},
	}
	got := samples{}
	for range *rounds {
		for _, c := range contestants {
			key := c.framework + "-" + c.name
			b.Run(key, func(b *testing.B) {
				add := func(what string, seconds float64) { got.add(key+what, seconds) }
				t := waitTurn{b, box, c.framework, box.Namespace(b), add}
				c.run(t)
			})
		}
	}
	var rows []string
	for _, c := range contestants {
		key := c.framework + "-" + c.name
		rows = append(rows, strings.Join([]string{
			key, got.spread(key+"head", "%.2f", "s"), got.spread(key+"task", "%.2f", "s"),
			got.spread(key+"pod", "%.2f", "s"), got.spread(key+"gone", "%.2f", "s"),
			got.spread(key+"memory", "%.0f", "MiB"), got.spread(key+"own", "%.0f", "MiB"),
		}, " | "))
	}
	printTable("on real pods | head takes a job | task runs | a new pod exists | idle pod gone | "+
		"host and plugin | of that, not files", rows...)
}

func (t waitTurn) image() string {
	if t.framework == "dask" {
		return sandbox.DaskImage
	}
	return sandbox.RayImage
}

func (t waitTurn) kubectl(args ...string) *exec.Cmd {
	flags := []string{"--kubeconfig", t.box.Kubeconfig, "-n", t.namespace}
	return exec.Command(filepath.Join(t.box.Programs, "kubectl"), append(flags, args...)...)
}

// awaitHead returns the head's pod once that can take a job.
func (t waitTurn) awaitHead(selector string) (head corev1.Pod) {
	for began := time.Now(); head.Status.Phase != corev1.PodRunning; time.Sleep(100 * time.Millisecond) {
		must(t.b, sandbox.Unless(time.Since(began) < 2*time.Minute, "the head does not run"))
		if pods := t.box.LivePods(t.b, t.namespace, selector); len(pods) > 0 {
			head = pods[0]
		}
	}
	poll := "until " + takesJobs[t.framework] + "; do sleep 0.1; done 2>/dev/null"
	must(t.b, t.kubectl("exec", head.Name, "--", "timeout", "120", "bash", "-c", poll).Run())
	return head
}

// runTasks measures some tasks, each of which finds only the spare workers. submitted is called as each is submitted,
// and due when its worker has been idle for long enough.
func (t waitTurn) runTasks(head, workers string, spares int, submitted, due func()) {
	source, err := os.ReadFile("first_task.py")
	must(t.b, err)
	m := newMeter(t.b, t.box, t.namespace, workers)
	driver := startPeer(t.b, t.kubectl("exec", "-qi", head, "--", "python", "-c", string(source), t.framework))
	for range tasksEachTurn {
		time.Sleep(time.Second) // The head, and any spare, come to rest.
		began := time.Now()
		at := driver.ask("task")[0]
		submitted()
		ran := driver.answer()[0]
		t.add("task", ran-at)
		t.add("pod", seconds(m.await(spares+1, began))-at)
		dueAt := time.UnixMilli(int64(1000 * (ran + 1 + idleSeconds)))
		time.Sleep(time.Until(dueAt))
		due()
		gone := m.await(spares, time.UnixMilli(int64(1000*ran)))
		if spares == 0 {
			t.add("gone", gone.Sub(dueAt).Seconds())
		} else {
			time.Sleep(2 * time.Second) // The next spare may still be starting.
		}
	}
}

func (t waitTurn) floor() {
	pods := t.box.Client.CoreV1().Pods(t.namespace)
	create := func(name, command string) {
		var pod corev1.Pod
		words, _ := json.Marshal(strings.Fields(command))
		must(t.b, yaml.Unmarshal(fmt.Appendf(nil, `{metadata: {name: %s, labels: {role: %[1]s}}, spec: {
			volumes: [{name: shm, emptyDir: {medium: Memory}}],
			containers: [{name: main, command: %s, volumeMounts: [{name: shm, mountPath: /dev/shm}], %s}]}}`,
			name, words, jobContainer), &pod))
		pod.Spec.Containers[0].Image = t.image()
		_, err := pods.Create(t.b.Context(), &pod, metav1.CreateOptions{})
		must(t.b, err)
	}
	began := time.Now()
	create("head", bareCommands[t.framework][0])
	head := t.awaitHead("role=head")
	t.add("head", time.Since(began).Seconds())
	t.runTasks("head", "role=worker", 0,
		func() { create("worker", fmt.Sprintf(bareCommands[t.framework][1], head.Status.PodIP)) },
		func() { must(t.b, pods.Delete(t.b.Context(), "worker", metav1.DeleteOptions{})) })
}

func (t waitTurn) podscale(spares int) {
	pod := fmt.Sprintf(`{image: %q, cpu: 1, memory: 3Gi, requests: {cpu: 10m, memory: 64Mi}}`, t.image())
	text := fmt.Sprintf(`{cluster_name: bench, framework: %s, idle_timeout_minutes: %v, head_node_type: head,
		available_node_types: {head: {resources: {CPU: 0}, node_config: %s},
			worker: {spare_workers: %d, node_config: %[3]s}}}`, t.framework, idleSeconds/60.0, pod, spares)
	r := upIn(t.b, t.box, t.namespace, text)
	head := t.box.LivePods(t.b, t.namespace, provider.TagRole+"=head")[0]
	if spares == 0 {
		t.add("head", r.took.Seconds())
		time.Sleep(3 * time.Second)
		resident, own := residentMemory(t.b, r.pid, sandbox.PluginOf(r.pid))
		t.add("memory", resident)
		t.add("own", own)
	}
	t.runTasks(head.Name, workers, spares, func() {}, func() {})
}

// kubeRay has the operator running already. Ray's autoscaler has its default settings, but for its requests.
func (t waitTurn) kubeRay() {
	t.box.KubeRay(t.b, t.namespace, t.box.Kubeconfig)
	manifest := withProbes(fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: bench}, spec: {
  enableInTreeAutoscaling: true,
  autoscalerOptions: {idleTimeoutSeconds: %d, resources: {requests: {cpu: 10m, memory: 64Mi}}},
  headGroupSpec: {rayStartParams: {num-cpus: "0"}, template: {spec: {containers: [{name: head, %s}]}}},
  workerGroupSpecs: [{groupName: small, replicas: 0, minReplicas: 0, maxReplicas: 2, rayStartParams: {},
    template: {spec: {containers: [{name: worker, %[2]s}]}}}]}}`, idleSeconds, jobContainer))
	began := time.Now()
	t.box.Kubectl(t.b, manifest, "-n", t.namespace, "create", "-f", "-")
	head := t.awaitHead("ray.io/node-type=head")
	t.add("head", time.Since(began).Seconds())
	t.runTasks(head.Name, "ray.io/node-type=worker", 0, func() {}, func() {})
}
