package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/podscale/podscale/test/sandbox"
)

// laggingCluster takes the framework, the image and further keys. Its workers behave as on a kubelet that lags: their
// hooks block, so a pod is listed as pending while it runs, and gets no signal when it is deleted. Each waits in
// its setup until the test lets it go.
const laggingCluster = `
cluster_name: lag
framework: %s
head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config: {image: &image %q, cpu: 1, memory: 3Gi, requests: {cpu: 10m, memory: 64Mi}}
  w:
    max_workers: 1
    node_config:
      spec:
        terminationGracePeriodSeconds: 600
        containers:
          - name: main
            image: *image
            env: [{name: PYTHONPATH, value: /users/own}]
            resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {cpu: 1, memory: 3Gi}}
            lifecycle:
              postStart: &stall {exec: {command: [sh, -c, "until [ -e /tmp/end ]; do sleep 0.2; done"]}}
              preStop: *stall
worker_setup_commands: ["until [ -e /tmp/go ]; do sleep 0.1; done"]
%s
`

const (
	defineWhere = `
import os
def where(): return "ran on " + os.environ["PODSCALE_NODE_ID"] + " with " + os.environ["PYTHONPATH"] + "."
`
	waitingRayTask = joinRay + defineWhere + `
task = ray.remote(where).remote()
say("submitted")
say(ray.get(task))`
	waitingDaskTask = defineWhere + `
from distributed import Client
with Client("127.0.0.1:8786") as client:
    task = client.submit(where)
    print("submitted", flush=True)
    print(task.result(), flush=True)`
	ownRayStart = `worker_start_ray_commands: [ray stop, "ray start --address=$RAY_HEAD_IP:6379"]`
)

func TestAWithdrawnWorkerThatStartsAnywayTakesNoWork(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		framework, image, keys, task string
		flags                        []string
	}{
		"dask": {"dask", sandbox.DaskImage, "", waitingDaskTask, nil},
		"ray":  {"ray", sandbox.RayImage, "", waitingRayTask, nil},
		// Without force, this worker would be left to join and be drained.
		"ray with its own start": {"ray", sandbox.RayImage, ownRayStart, waitingRayTask, []string{"--force"}},
	} {
		t.Run(name, func(t *testing.T) {
			u := onNode(t)
			u.up(u.file(fmt.Sprintf(laggingCluster, c.framework, c.image, c.keys)))
			job := u.start("exec", "lag", "--", "python", "-c", c.task)
			job.await("submitted")
			withdrawn := u.awaitHeldWorker()
			u.run(append([]string{"scale", "lag", "w=0"}, c.flags...)...)
			sandbox.Eventually(t, func() error {
				return unless(len(u.box.LivePods(t, u.namespace, workers)) == 0, "the worker is not deleted yet")
			})

			u.kubectl("exec", withdrawn, "--", "touch", "/tmp/go")
			sandbox.Eventually(t, func() error {
				ended := !slices.Contains(u.pods(workers), withdrawn)
				return unless(ended || strings.Contains(job.String(), "ran on"), "the withdrawn worker still runs")
			})
			if strings.Contains(job.String(), "ran on") {
				t.Fatalf("a deleted pod took the task: %s", job)
			}

			u.run("scale", "lag", "w=1")
			wanted := u.awaitHeldWorker()
			u.kubectl("exec", wanted, "--", "touch", "/tmp/go")
			job.await("ran on")
			contains(t, job.String(), "ran on "+wanted+" with /users/own.")
			u.kubectl("exec", wanted, "--", "touch", "/tmp/end")
			u.downLeavesNothing("lag")
		})
	}
}

// awaitHeldWorker returns the name of the only worker, once its container runs.
func (u *user) awaitHeldWorker() string {
	u.t.Helper()
	name := u.awaitPods(workers, 1)[0]
	sandbox.Eventually(u.t, func() error {
		_, err := u.box.TryKubectl("", "-n", u.namespace, "exec", name, "--", "true")
		return err
	})
	return name
}
