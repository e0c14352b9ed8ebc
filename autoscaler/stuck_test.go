package autoscaler

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const (
	throttledPull = `{"containerStatuses": [{"name": "main", "image": "typo:1",
		"state": {"waiting": {"reason": "ErrImagePull", "message": "pull QPS exceeded"}}}]}`
	runsAndIsReady = `{"phase": "Running",
		"containerStatuses": [{"name": "main", "ready": true, "state": {"running": {}}}]}`
	machineIsSilent = `{"conditions": [{"type": "Ready", "status": "False"},
		{"type": "ContainersReady", "status": "True"}]}`
	twoUnattended = plain + "available_node_types: {w: {min_workers: 2, node_config: " + unattended + "}}"
)

func TestUpWaitsThroughAPassingPullFailureAndAPassingMountFailure(t *testing.T) {
	r := newRig(t, twoUnattended)
	ready := make(chan Status, 1)
	ended := make(chan error)
	go func() { ended <- r.Up(t.Context(), UpOptions{Ready: func(s Status, _ bool) { ready <- s }}) }()
	pods := r.awaitPods(workers, 2)
	for _, pod := range pods {
		r.box.Place(t, r.namespace, pod)
	}
	r.box.SetStatus(t, r.namespace, pods[0], throttledPull)
	r.box.PodEvent(t, r.namespace, pods[1], "FailedMount", "failed to sync secret cache")
	r.awaitReason(`cannot pull its image: image "typo:1": ErrImagePull: pull QPS exceeded`)
	r.awaitReason("FailedMount: failed to sync secret cache")
	for _, pod := range pods {
		r.box.SetStatus(t, r.namespace, pod, runsAndIsReady)
	}
	must(t, <-ended)
	status := <-ready
	equal(t, "running when up returns", status.Type("w").Running, 2)
	equal(t, "losses", len(status.Losses), 0)
	equal(t, "creates", r.proxy.Count(postPod), 2)
}

func TestAPullThatKeepsFailingIsGivenUp(t *testing.T) {
	r := newRig(t, plain+"available_node_types: {w: {node_config: "+unattended+"}}")
	r.start()
	must(t, r.Request(t.Context(), cpus(1)))
	r.box.SetStatus(t, r.namespace, r.awaitPods(workers, 1)[0], throttledPull)
	equal(t, "losses at first", len(r.awaitReason("pull QPS exceeded").Losses), 0)
	r.clock.Step(90 * time.Second)
	equal(t, "the setback", r.awaitSetback("w", 1).Code, "image-pull")
}

func TestDemandMovesOnWhenThePromisedMachineDoesNotCome(t *testing.T) {
	r := newRig(t, twoTypes(`schedule_timeout_minutes: 5, node_config: `+unschedulable))
	r.start()
	must(t, r.Request(t.Context(), cpus(1)))
	pod := r.awaitPods(ofSpot, 1)[0]
	r.box.PromiseMachine(t, r.namespace, pod)
	r.awaitReason("with a machine on its way")
	r.box.PodEvent(t, r.namespace, pod, "FailedScaleUp", "out of resources")
	if reasons := fmt.Sprint(r.awaitReason("out of resources").Reasons); strings.Contains(reasons, "on its way") {
		t.Errorf("got %s", reasons)
	}
	r.clock.Step(5 * time.Minute)
	setback := r.awaitRunning(map[string]int{"steady": 1, "spot": 0}).Type("spot").Setback
	if setback == nil || !strings.Contains(setback.Message, "FailedScaleUp: out of resources") {
		t.Errorf("got %+v", setback)
	}
}

func TestALostMachineIsNamedForTheHeadAndAWorkerAndNeitherIsRemoved(t *testing.T) {
	const worker = "\n  w: {min_workers: 1, node_config: {image: busybox}}"
	r := newRig(t, plain+"head_node_type: head\navailable_node_types:"+headType+worker)
	r.start()
	for _, pod := range r.awaitPods("", 2) {
		r.box.SetStatus(t, r.namespace, pod, machineIsSilent)
	}
	status := r.await("both reasons", func(s Status) bool { return len(s.Reasons) == 2 && s.Settled })
	for _, reason := range status.Reasons {
		if reason.Code != "machine-lost" || !strings.Contains(reason.Message, "its machine does not answer") {
			t.Errorf("got %+v", reason)
		}
	}
	equal(t, "the head is ready", status.Head.Ready, false)
	equal(t, "deletes", r.proxy.Count(deletePod), 0)
}
