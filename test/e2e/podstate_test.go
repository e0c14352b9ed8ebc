package e2e

import (
	"fmt"
	"testing"

	"github.com/podscale/podscale/test/sandbox"
)

const headWithoutItsSecret = `
cluster_name: stuck
framework: none
head_node_type: head
available_node_types:
  head:
    node_config:
      spec:
        terminationGracePeriodSeconds: 0
        containers:
          - {name: main, image: "busybox:1.36", command: [sleep, infinity], volumeMounts: [{name: v, mountPath: /v}]}
        volumes: [{name: v, secret: {secretName: nope}}]
  spiller:
    node_config:
      image: busybox:1.36
      command: [sh, -c, "head -c 4000000 /dev/zero >/tmp/spilled; trap exit TERM; sleep infinity & wait"]
      limits: {ephemeral-storage: 1Mi}
  greedy:
    node_config:
      image: busybox:1.36
      command: [sh, -c, "sleep 1; exec tail /dev/zero"]
      memory: 32Mi
`

func TestRealPodsSayWhatTheyLack(t *testing.T) {
	u := onNode(t)
	up := u.start("up", u.file(headWithoutItsSecret), "--metrics-address=0")
	up.await(`secret "nope" not found`)
	head := u.pods("")
	contains(t, u.run("nodes", "list", "stuck"), `creating: FailedMount`, `secret "nope" not found`)
	u.kubectl("create", "secret", "generic", "nope")
	up.await("autoscaling; Ctrl-C")
	equal(t, "the head", fmt.Sprint(u.pods("")), fmt.Sprint(head))

	u.run("scale", "stuck", "spiller=1", "greedy=1")
	u.awaitWords("stuck", "OOMKilled, with a memory limit of 32Mi")
	u.awaitWords("stuck", "give it more ephemeral-storage")
	up.interrupt()
	u.downLeavesNothing("stuck")
}

func TestAStatusWithNoAutoscalerReadsEventsAlsoInTheLastReleasesHost(t *testing.T) {
	u := onControlPlane(t)
	u.run("up", "--no-autoscale", u.file(`{cluster_name: c, framework: none, available_node_types: {w: {node_config:
  {spec: {schedulerName: nobody, containers: [{name: main, image: busybox}]}}}}}`))
	u.run("scale", "c", "w=2")
	pods := u.awaitPods(workers, 2)
	u.box.Place(t, u.namespace, pods[0])
	u.box.PodEvent(t, u.namespace, pods[0], "FailedMount", `configmap "absent" not found`)
	u.awaitWords("c", `configmap "absent" not found`)
	releasedHost := u.withPrograms(mixPrograms(t, sandbox.ReleasePrograms(t), u.bin))
	contains(t, releasedHost.run("status", "c"), `configmap "absent" not found`)
	releasedHost.run("scale", "c", "w=2") // It leads for a moment, and must not take the new kind of fault as fatal.

	u.box.SetStatus(t, u.namespace, pods[1], `{"containerStatuses": [{"name": "main",
		"state": {"waiting": {"reason": "ErrImagePull", "message": "pull QPS exceeded"}}}]}`)
	contains(t, u.run("status", "c"), "1 node not starting yet", "pull QPS exceeded")
	u.run("scale", "c", "w=2")
	equal(t, "the pods", fmt.Sprint(u.pods(workers)), fmt.Sprint(pods))
}
