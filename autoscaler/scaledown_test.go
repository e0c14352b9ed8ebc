package autoscaler

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// busyCluster has three workers that only a scale call would remove, of which the first ones are busy.
func busyCluster(t *testing.T, busy int) (*rig, []string) {
	r := newRig(t, strings.Replace(elastic, "w: {", "w: {min_workers: 3, ", 1))
	r.start()
	ids := r.awaitPods(workers, 3)
	r.script.edit(func(s *script) {
		for _, id := range ids[:busy] {
			s.busy[id] = true
		}
	})
	r.await("the busy workers", func(s Status) bool {
		return s.Type("w").Running == 3 && s.Type("w").Idle == 3-busy
	})
	return r, ids
}

func TestScalingDownTakesIdleWorkersAndWaitsForBusyOnesUnlessForced(t *testing.T) {
	r, ids := busyCluster(t, 2)
	r.scale("w", Exactly(2), ScaleOptions{Wait: true})
	equal(t, "those left", fmt.Sprint(r.pods(workers)), fmt.Sprint(ids[:2]))

	r.scale("w", Exactly(0), ScaleOptions{})
	r.awaitReason("2 workers above the maximum of 0 may hold work")
	r.script.edit(func(s *script) { s.busy[ids[0]] = false })
	equal(t, "the one left", r.awaitPods(workers, 1)[0], ids[1])

	r.scale("w", Exactly(0), ScaleOptions{Wait: true, Force: true})
	equal(t, "pods", r.kubectl("get", "pods", "-l", workers, "-o", "name"), "")
	equal(t, "losses", len(r.awaitRunning(map[string]int{"w": 0}).Losses), 0)
}

func TestAWorkerThatTakesATaskBeforeItsDrainStays(t *testing.T) {
	r, _ := busyCluster(t, 0)
	r.script.edit(func(s *script) { s.beforeDrain = func(id string) { s.busy[id] = true } })
	r.scale("w", Exactly(0), ScaleOptions{})
	r.awaitReason("3 workers above the maximum of 0 may hold work")
	r.script.edit(func(s *script) { equal(t, "drains", s.drainCalls, 1) })
	equal(t, "deletes", r.proxy.Count(deletePod), 0)
}

func TestNoWorkerIsDeletedWhileDrainingFails(t *testing.T) {
	r, _ := busyCluster(t, 0)
	r.script.edit(func(s *script) { s.drainFails = true })
	r.scale("w", Exactly(0), ScaleOptions{})
	r.awaitReason("retiring failed")
	equal(t, "deletes", r.proxy.Count(deletePod), 0)
	r.script.edit(func(s *script) { s.drainFails = false })
	r.awaitPods(workers, 0)
}

func TestSwingingDemandMakesNoWorkerTwice(t *testing.T) {
	r := newRig(t, strings.Replace(elastic, "idle_timeout_minutes: 0", "idle_timeout_minutes: 5", 1))
	r.start()
	for _, tasks := range []int{10, 2, 10, 2} {
		r.script.edit(func(s *script) { s.tasks = tasks })
		r.skipAhead()
		r.awaitRunning(map[string]int{"w": 10})
	}
	equal(t, "creates, with the head's", r.proxy.Count(postPod), 11)
	equal(t, "deletes", r.proxy.Count(deletePod), 0)
}

func TestANewImageReplacesIdleWorkersFirstAndLeavesTheHead(t *testing.T) {
	r, old := busyCluster(t, 1)
	head := r.awaitRunning(nil).Head.ID
	file := strings.ReplaceAll(string(r.file.Text), "image: busybox", "image: newer")
	must(t, r.open(file).Up(t.Context(), UpOptions{}))
	images := func() string {
		all := strings.Fields(r.kubectl("get", "pods", "-l", workers, "-o", "jsonpath={..spec.containers[0].image}"))
		slices.Sort(all)
		return strings.Join(all, " ")
	}
	r.await("two new workers", func(s Status) bool { return s.Settled && images() == "busybox newer newer" })
	if !slices.Contains(r.pods(workers), old[0]) {
		t.Error("the busy worker was replaced")
	}
	r.script.edit(func(s *script) { s.busy[old[0]] = false })
	r.await("three", func(s Status) bool { return s.Settled && images() == "newer newer newer" })
	equal(t, "the head", r.awaitReason("--restart-head").Head.ID, head)

	must(t, r.open(file).Up(t.Context(), UpOptions{RestartHead: true}))
	status := r.awaitRunning(map[string]int{"w": 3})
	if status.Head.ID == head || len(status.Reasons)+len(status.Losses) > 0 {
		t.Errorf("after a restart of the head: %+v", status)
	}
}
