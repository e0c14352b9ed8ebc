package autoscaler

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

const elastic = withHead + `
idle_timeout_minutes: 0
max_workers: 10
available_node_types:
  w: {node_config: {image: busybox, cpu: 1}}` + headType

func TestFiveWantedIsFiveCreatesWhileTheWatchIsLate(t *testing.T) {
	r := newRig(t, elastic)
	r.start()
	release := r.proxy.HoldWatches()
	r.script.edit(func(s *script) { s.tasks = 5 })
	r.awaitPods(workers, 5)
	r.skipAhead()
	release()
	r.awaitRunning(map[string]int{"w": 5})
	equal(t, "creates, with the head's", r.proxy.Count(postPod), 6)
	equal(t, "deletes", r.proxy.Count(deletePod), 0)
}

func TestNothingIsDeletedWhileTheHeadOrTheAPIServerIsAway(t *testing.T) {
	r := newRig(t, elastic)
	r.script.tasks = 2
	r.start()
	r.awaitRunning(map[string]int{"w": 2})

	r.script.edit(func(s *script) { s.away, s.tasks = true, 0 })
	r.awaitReason("the head does not answer, so no worker is removed")
	r.skipAhead()

	back := r.proxy.Inject(aboutPods, sandbox.Always, sandbox.Answer(503, "away"))
	r.proxy.CutWatches()
	r.awaitReason("nothing is launched or removed until this is mended")
	r.script.edit(func(s *script) { s.away = false })
	r.skipAhead()
	r.script.edit(func(s *script) { equal(t, "drains", s.drainCalls, 0); s.tasks = 2 })
	r.skipAhead()
	r.proxy.Inject(`^WATCH .*/pods$`, 1, sandbox.Answer(410, "too old"))
	back()
	r.awaitRunning(map[string]int{"w": 2})
	equal(t, "creates, with the head's", r.proxy.Count(postPod), 3)
	equal(t, "deletes", r.proxy.Count(deletePod), 0)
}

func TestAnAutoscalerOutlastsCredentialsThatLapse(t *testing.T) {
	r := newRig(t, elastic)
	r.start()
	r.await("an autoscaler", func(s Status) bool { return s.Autoscaling })
	must(t, r.Request(t.Context(), cpus(1)))
	r.awaitPods(workers, 1)
	renew := r.proxy.Inject(watchRecord, sandbox.Always, sandbox.Answer(401, "the token has expired"))
	before := r.proxy.Count(watchRecord)
	r.proxy.CutWatches()
	awaitRequest(t, r.proxy, watchRecord, before)   // This request is refused.
	awaitRequest(t, r.proxy, watchRecord, before+1) // The autoscaler must try again.
	renew()
	must(t, r.Request(t.Context(), cpus(2)))
	r.awaitPods(workers, 2)
}

func TestARenewalThatHangsDoesNotLoseTheLock(t *testing.T) {
	const renewal = `^PUT .*/leases/`
	r := newRig(t, elastic)
	must(t, r.Up(t.Context(), UpOptions{}))
	err := r.provider.Lead(t.Context(), "holder", func(term context.Context) {
		before := r.proxy.Count(renewal)
		r.proxy.Inject(renewal, 1, func(_ http.ResponseWriter, request *http.Request, _ http.Handler) {
			<-request.Context().Done()
		})
		sandbox.Eventually(t, func() error {
			return unless(term.Err() != nil || r.proxy.Count(renewal) > before+2, "it has not renewed since")
		})
	})
	must(t, err)
}

// terminated returns the status of a pod whose main container has ended in some state.
func terminated(state string) string {
	return `{"containerStatuses": [{"name": "main", "state": {"terminated": ` + state + `}}]}`
}

func TestALostNodeIsReplacedOnceAndItsReasonIsKept(t *testing.T) {
	ended := func(state string) func(*rig, string) {
		return func(r *rig, id string) {
			r.box.SetStatus(r.t, r.namespace, id, terminated(state))
		}
	}
	for words, lose := range map[string]func(r *rig, id string){
		"was deleted from outside": func(r *rig, id string) { r.kubectl("delete", "pod", id, "--force") },
		"was evicted: Eviction API": func(r *rig, id string) {
			eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: id}}
			must(r.t, r.box.Client.CoreV1().Pods(r.namespace).EvictV1(r.t.Context(), eviction))
		},
		"was evicted: low on disk": func(r *rig, id string) {
			r.box.SetStatus(r.t, r.namespace, id, `{"phase": "Failed", "reason": "Evicted", "message": "low on disk"}`)
		},
		"ran out of memory": ended(`{"exitCode": 137, "reason": "OOMKilled"}`),
		"exited by itself":  ended(`{"exitCode": 0}`),
		"has left":          func(r *rig, id string) { r.script.edit(func(s *script) { s.dead[id] = true }) },
	} {
		t.Run(words, func(t *testing.T) {
			r := newRig(t, strings.Replace(elastic, "w: {", "w: {min_workers: 1, ", 1))
			r.start()
			id := r.awaitPods(workers, 1)[0]
			lose(r, id)
			r.awaitReason("node " + id + " " + words)
			r.kubectl("wait", "--for=delete", "pod/"+id, "--timeout=2m")
			status := r.awaitRunning(map[string]int{"w": 1})
			r.skipAhead()
			equal(t, "losses", len(status.Losses), 1)
			equal(t, "creates, with the head's", r.proxy.Count(postPod), 3)
		})
	}
}

func TestAPodThatNeverFinishesTerminatingIsReplacedOnce(t *testing.T) {
	r := newRig(t, strings.Replace(elastic, "w: {", "w: {min_workers: 1, max_workers: 1, ", 1))
	r.start()
	id := r.awaitPods(workers, 1)[0]
	r.kubectl("patch", "pod", id, "-p", `{"metadata": {"finalizers": ["example.org/never"]}}`)
	r.kubectl("delete", "pod", id, "--wait=false")
	r.awaitReason("deleted from outside")
	r.awaitRunning(map[string]int{"w": 1})
	r.skipAhead()
	all := strings.Fields(r.kubectl("get", "pods", "-l", workers, "-o", "name"))
	equal(t, "pods, with the one that stays", len(all), 2)
	equal(t, "creates, with the head's", r.proxy.Count(postPod), 3)
	equal(t, "deletes", r.proxy.Count(deletePod), 0)
}

func TestAPreemptedWorkerIsEvacuatedAndReplacedAtOnceAndRepeatsBackOff(t *testing.T) {
	r := newRig(t, strings.Replace(elastic, "w: {", "w: {min_workers: 1, max_workers: 1, ", 1))
	r.start()
	preempt := func() {
		r.awaitRunning(map[string]int{"w": 1})
		id := r.awaitPods(workers, 1)[0]
		r.script.edit(func(s *script) { s.busy[id] = true })
		r.kubectl("patch", "pod", id, "-p", `{"metadata": {"finalizers": ["example.org/grace"]}}`)
		r.box.SetStatus(t, r.namespace, id, `{"conditions": [{"type": "DisruptionTarget", "status": "True",
			"lastTransitionTime": "2100-01-01T00:00:00Z", "reason": "TerminationByKubelet",
			"message": "node shutdown"}]}`)
		r.awaitReason("node " + id + " was preempted: node shutdown")
		sandbox.Eventually(t, func() (err error) {
			r.script.edit(func(s *script) {
				err = unless(slices.Contains(s.evacuated, id), "%s was not evacuated", id)
			})
			return err
		})
	}
	wait := func(count int) time.Duration {
		s := r.awaitSetback("w", count)
		return s.Until.Sub(s.At)
	}
	preempt()
	equal(t, "the first wait", wait(1), 0)
	preempt()
	equal(t, "the second wait", wait(2), 5*time.Second)
}

func TestADeadHeadIsReplacedWithItsWorkers(t *testing.T) {
	r := newRig(t, strings.Replace(elastic, "w: {", "w: {min_workers: 2, ", 1))
	r.start()
	before := r.awaitRunning(map[string]int{"w": 2}).Head.ID
	r.box.SetStatus(t, r.namespace, before, terminated(`{"exitCode": 137, "reason": "OOMKilled"}`))
	r.awaitReason("node " + before + " ran out of memory")
	after := r.await("a new head", func(s Status) bool { return s.Head.Ready && s.Head.ID != before })
	r.awaitPods(spec.TagHead+"="+after.Head.ID, 2)
	r.awaitPods("", 3)
	status := r.awaitRunning(map[string]int{"w": 2})
	equal(t, "losses", len(status.Losses), 1)
	equal(t, "the workers' setback", status.Type("w").Setback, nil)
}

func TestAWorkerThatNeverJoinsIsReplacedWithABackoff(t *testing.T) {
	r := newRig(t, strings.Replace(elastic, "w: {", "w: {min_workers: 1, start_timeout_minutes: 0.01, ", 1))
	r.script.neverJoins["w"] = true
	r.start()
	r.awaitReason("did not join within 600ms")
	r.script.edit(func(s *script) { s.neverJoins["w"] = false })
	r.await("a worker, and no setback", func(s Status) bool {
		return s.Type("w").Running == 1 && s.Type("w").Setback == nil
	})
}

func TestASliceIsRolledBackOrReplacedWhole(t *testing.T) {
	r := newRig(t, plain+`available_node_types: {tpu: {hosts: 4, max_workers: 1, node_config: {image: busybox}}}`)
	r.start()
	r.proxy.Inject(postPod, 2, sandbox.Pass)
	r.proxy.Inject(postPod, 1, sandbox.Answer(403, "the third create fails"))
	r.scale("tpu", Exactly(1), ScaleOptions{Wait: true})
	sliceOf := func() (id string) {
		sandbox.Eventually(t, func() error {
			pods := r.box.LivePods(t, r.namespace, workers)
			whole := len(pods) == 4 && !slices.ContainsFunc(pods, func(p corev1.Pod) bool {
				return p.Labels[provider.TagSlice] != pods[0].Labels[provider.TagSlice]
			})
			if whole {
				id = pods[0].Labels[provider.TagSlice]
			}
			return unless(whole, "%d pods are not one whole slice", len(pods))
		})
		return id
	}
	first := sliceOf()
	equal(t, "hosts that were rolled back", r.proxy.Count(deletePod), r.proxy.Count(postPod)-4-1)

	r.kubectl("delete", "pod", r.pods(workers)[0])
	r.awaitPods("podscale.io/slice="+first, 0)
	r.scale("tpu", Exactly(1), ScaleOptions{Wait: true})
	if sliceOf() == first {
		t.Error("the slice was not replaced")
	}
}

func TestLaunchesKeepToTheirRate(t *testing.T) {
	const span = 300 * time.Millisecond
	r := newRig(t, plain+"launch_rate: {count: 10, seconds: 0.3}\n"+
		"available_node_types: {w: {node_config: {spec: {schedulerName: nobody, containers: [{image: x}]}}}}")
	must(t, r.Up(t.Context(), UpOptions{}))
	var mu sync.Mutex
	var times []time.Time
	r.proxy.Inject(postPod, sandbox.Always, func(w http.ResponseWriter, request *http.Request, upstream http.Handler) {
		mu.Lock()
		times = append(times, time.Now())
		mu.Unlock()
		upstream.ServeHTTP(w, request)
	})
	r.scale("w", Exactly(100), ScaleOptions{})
	_, err := r.CreateNodes(t.Context(), "w", 15, nil)
	must(t, err)
	equal(t, "pods", len(r.pods(workers)), 115)
	for i := 10; i < len(times); i++ {
		if gap := times[i].Sub(times[i-10]); gap < span {
			t.Fatalf("creates %d to %d took only %s", i-10, i, gap)
		}
	}
	equal(t, "creates", fmt.Sprint(len(times)), "115")
}
