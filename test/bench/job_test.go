package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/test/sandbox"
)

// Both contestants get this manifest. The command prints the time when it starts, and again as the last thing it does.
const rayJob = `
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: bench}
spec:
  entrypoint: >-
    python -c "import time; print('began=%f' % time.time());
    import ray; ray.init(); ray.get(ray.remote(lambda: 1).remote()); print('ended=%f' % time.time())"
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template: {spec: {containers: [{name: head, ` + jobContainer + `}]}}
    workerGroupSpecs:
      - {groupName: small, replicas: 1, minReplicas: 1, maxReplicas: 1, rayStartParams: {},
         template: {spec: {containers: [{name: worker, ` + jobContainer + `}]}}}
`

const jobContainer = `image: "` + sandbox.RayImage + `",
         resources: {limits: {cpu: 1, memory: 3Gi}, requests: {cpu: 10m, memory: 64Mi}}`

// withProbes gives a manifest the probes that KubeRay would, without the flags that the image's wget cannot take.
func withProbes(manifest string) string {
	probe := func(delay int, urls ...string) string {
		check := "wget -q -O- http://127.0.0.1:52365/api/local_raylet_healthz | grep success"
		for _, url := range urls {
			check += " && wget -q -O- " + url + " | grep success"
		}
		return fmt.Sprintf("{exec: {command: [bash, -c, %q]}, initialDelaySeconds: %d, periodSeconds: 5, "+
			"timeoutSeconds: 5, failureThreshold: 120}", check, delay)
	}
	const gcs = "http://127.0.0.1:8265/api/gcs_healthz"
	return strings.NewReplacer(
		"name: head,", "name: head, readinessProbe: "+probe(10, gcs)+", livenessProbe: "+probe(30, gcs)+",",
		"name: worker,", "name: worker, readinessProbe: "+probe(10)+", livenessProbe: "+probe(30)+",",
	).Replace(manifest)
}

// jobTurn is one run of the manifest.
type jobTurn struct {
	b         *testing.B
	box       *sandbox.Sandbox
	namespace string
}

// BenchmarkJob measures the time from submitting a RayJob to its first line, and from its end until no pod runs.
// KubeRay's operator is running already, and podscale has to store its programs and start its autoscaler each time.
func BenchmarkJob(b *testing.B) {
	bin := buildPrograms(b)
	box := sandbox.Start(b, "-tier", "node")
	file := filepath.Join(b.TempDir(), "rayjob.yaml")
	must(b, os.WriteFile(file, []byte(rayJob), 0o600))
	got := samples{}
	for range *rounds {
		own := jobTurn{b, box, box.Namespace(b)}
		podscale := func(args ...string) string {
			flags := []string{"--kubeconfig", box.Kubeconfig, "-n", own.namespace, "--log-level=error"}
			cmd := exec.Command(filepath.Join(bin, "podscale"), append(flags, args...)...)
			cmd.Stderr = os.Stderr
			out, err := cmd.Output()
			must(b, err)
			return string(out)
		}
		own.measure(got, "podscale", func() { podscale("run", "-d", file) }, func() string {
			return podscale("jobs", "logs", "bench")
		})

		theirs := jobTurn{b, box, box.Namespace(b)}
		// From outside the sandbox, the operator can reach a head only through the API server.
		stop := box.KubeRay(b, theirs.namespace, box.Kubeconfig, "--use-kubernetes-proxy")
		submit := func() { box.Kubectl(b, withProbes(rayJob), "-n", theirs.namespace, "create", "-f", "-") }
		theirs.measure(got, "KubeRay", submit, func() string { return theirs.kubectl("logs", "job/bench") })
		stop()
	}
	row := func(name string) string {
		return name + " | " + got.spread(name+" start", "%.1f", "s") + " | " + got.spread(name+" end", "%.1f", "s")
	}
	printTable("one RayJob | to the command's first line | from its last line to no pod that runs",
		row("podscale"), row("KubeRay"))
}

func (t jobTurn) kubectl(args ...string) string {
	return t.box.Kubectl(t.b, "", append([]string{"-n", t.namespace}, args...)...)
}

func (t jobTurn) measure(got samples, name string, submit func(), readLog func() string) {
	began := time.Now()
	submit()
	t.awaitPods(true)
	t.awaitPods(false)
	gone := time.Now()
	log := readLog()
	got.add(name+" start", t.timeIn(log, "began=").Sub(began).Seconds())
	got.add(name+" end", gone.Sub(t.timeIn(log, "ended=")).Seconds())
	coolDown()
}

// awaitPods does not count a pod that has finished, since KubeRay leaves its submitter's.
func (t jobTurn) awaitPods(wanted bool) {
	runs := func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodSucceeded }
	for began := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		pods, err := t.box.Client.CoreV1().Pods(t.namespace).List(t.b.Context(), metav1.ListOptions{})
		must(t.b, err)
		if slices.ContainsFunc(pods.Items, runs) == wanted {
			return
		}
		if time.Since(began) > 150*time.Second {
			t.b.Fatalf("the job has not ended:\n%s", t.kubectl("describe", "pods"))
		}
	}
}

func (t jobTurn) timeIn(log, prefix string) time.Time {
	for line := range strings.Lines(log) {
		if text, found := strings.CutPrefix(strings.TrimSpace(line), prefix); found {
			seconds, err := strconv.ParseFloat(text, 64)
			must(t.b, err)
			return time.UnixMilli(int64(seconds * 1000))
		}
	}
	must(t.b, fmt.Errorf("the log has no line %q:\n%s", prefix, log))
	return time.Time{}
}
