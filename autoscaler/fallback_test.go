package autoscaler

import (
	"strings"
	"testing"
	"time"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

func twoTypes(preferred string) string {
	return plain + `
idle_timeout_minutes: 0
available_node_types:
  steady: {node_config: {image: busybox, cpu: 1}}
  spot: {priority: 1, ` + preferred + `}`
}

const (
	ofSpot      = provider.TagNodeType + "=spot"
	pullFailure = `{"containerStatuses": [{"name": "main", "image": "typo:1",
		"state": {"waiting": {"reason": "ErrImagePull", "message": "manifest unknown"}}}]}`
	// No scheduler takes an unattended pod, so it stays as the test sets it.
	unattended = `{spec: {schedulerName: nobody, ` +
		`containers: [{name: main, image: "typo:1", resources: {limits: {cpu: 1}}}]}}`
	unschedulable = `{image: busybox, cpu: 1, node_selector: {pool: none}}`
	gated         = `{spec: {schedulingGates: [{name: example.org/queue}], ` +
		`containers: [{image: busybox, resources: {limits: {cpu: 1}}}]}}`
)

func TestAQuotaSendsDemandToTheNextTypeAndTheFirstIsTriedAgain(t *testing.T) {
	r := newRig(t, twoTypes(`node_config: {image: busybox, cpu: 1, gpu: 0, limits: {ephemeral-storage: 1Gi}}`))
	r.box.Quota(t, r.namespace, "limits.ephemeral-storage=0")
	r.start()
	must(t, r.Request(t.Context(), cpus(3)))
	status := r.awaitRunning(map[string]int{"steady": 3, "spot": 0})
	s := status.Type("spot").Setback
	if s == nil || s.Code != "quota" || !strings.Contains(s.Message, "exceeded quota") {
		t.Fatalf("got %+v", s)
	}
	r.box.Quota(t, r.namespace, "limits.ephemeral-storage=9Gi")
	must(t, r.Request(t.Context(), cpus(5)))
	r.awaitRunning(map[string]int{"steady": 3, "spot": 2})
	sandbox.Eventually(t, func() error {
		events := r.kubectl("get", "events", "-l", provider.TagCluster,
			"-o", `jsonpath={range .items[*]}{.type} {.reason} {.message};{end}`)
		hasBoth := strings.Contains(events, "Normal Launching launching 3 of type steady") &&
			strings.Contains(events, "Warning BackingOff type spot")
		return unless(hasBoth, "got %s", events)
	})
}

func TestAQuotaThatIsLiftedIsNoticedWithNoCall(t *testing.T) {
	r := newRig(t, plain+`available_node_types: {w: {min_workers: 2, node_config: {image: busybox}}}`)
	r.box.Quota(t, r.namespace, "pods=1")
	r.start()
	r.awaitReason("exceeded quota")
	r.box.Quota(t, r.namespace, "pods=2")
	r.awaitRunning(map[string]int{"w": 2})
}

func TestATypeThatGetsNoMachineGivesWayAfterItsWait(t *testing.T) {
	for words, config := range map[string]string{
		"stayed unschedulable: 0/1 nodes": unschedulable,
		"stayed gated: held by":           gated,
	} {
		t.Run(words[:12], func(t *testing.T) {
			r := newRig(t, twoTypes(`schedule_timeout_minutes: 0.1, node_config: `+config))
			r.start()
			must(t, r.Request(t.Context(), cpus(2)))
			status := r.awaitRunning(map[string]int{"steady": 2, "spot": 0})
			if s := status.Type("spot").Setback; s == nil || !strings.Contains(s.Message, words) {
				t.Errorf("got %+v", s)
			}
			equal(t, "pods of the first type", len(r.pods(ofSpot)), 0)
			equal(t, "creates", r.proxy.Count(postPod), 4)
		})
	}
}

func TestANodeWhoseMachineIsComingOutlastsOneWhoseIsNot(t *testing.T) {
	r := newRig(t, twoTypes(`schedule_timeout_minutes: 0.15, node_config: `+unschedulable))
	r.start()
	must(t, r.Request(t.Context(), cpus(2)))
	promised := r.awaitPods(ofSpot, 2)[0]
	r.box.PromiseMachine(t, r.namespace, promised)
	r.await("one to give way", func(s Status) bool {
		return s.Type("steady").Running == 1 && s.Type("spot").Pending == 1
	})
	equal(t, "the one that stays", r.awaitPods(ofSpot, 1)[0], promised)
	r.awaitReason("with a machine on its way")
}

func TestFailingPodsNeverPassTheMaximumAndBackOff(t *testing.T) {
	r := newRig(t, plain+"max_workers: 10\navailable_node_types: {w: {node_config: "+unattended+"}}")
	r.start()
	must(t, r.Request(t.Context(), cpus(15)))
	r.awaitReason("5 × {CPU: 1} (request) has no room: w is at its maximum of 10")
	for round, wait := range []time.Duration{5 * time.Second, 10 * time.Second} {
		pods := r.awaitPods(workers, 10)
		equal(t, "creates", r.proxy.Count(postPod), 10*(round+1))
		hold := r.proxy.HoldWatches()
		for _, pod := range pods {
			r.box.SetStatus(t, r.namespace, pod, pullFailure)
		}
		hold()
		s := r.awaitSetback("w", round+1)
		equal(t, "the wait", s.Until.Sub(s.At), wait)
		r.awaitReason(`cannot pull its image: image "typo:1": ErrImagePull: manifest unknown`)
		r.kubectl(append([]string{"wait", "--for=delete", "--timeout=2m", "pod"}, pods...)...)
	}
}

func TestUpFailsNamingTheHeadsPodImageAndReason(t *testing.T) {
	r := newRig(t, withHead+"available_node_types: {head: {node_config: "+unattended+"}}")
	failed := make(chan error)
	go func() { failed <- r.Up(t.Context(), UpOptions{Autoscale: true}) }()
	head := r.awaitPods("", 1)[0]
	r.box.SetStatus(t, r.namespace, head, pullFailure)
	equal(t, "the error", (<-failed).Error(),
		"the head cannot start: node "+head+` cannot pull its image: image "typo:1": ErrImagePull: manifest unknown`)
	equal(t, "pods left", len(r.pods("")), 0)
	must(t, r.open(withHead+"available_node_types:"+headType).Up(t.Context(), UpOptions{Timeout: time.Minute}))
}
