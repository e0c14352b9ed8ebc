package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

const twoPools = plain + `
max_workers: 12
idle_timeout_minutes: 0
available_node_types:
  a: {min_workers: 1, max_workers: 10, node_config: {image: busybox, cpu: 1}}
  mig: {max_workers: 10, node_config: {image: busybox, cpu: 1, limits: {nvidia.com/mig-2g.20gb: 2}}}
`

func TestScaleCallsWorkWithNoAutoscalerAndSurviveUp(t *testing.T) {
	r := newRig(t, twoPools)
	must(t, r.Up(t.Context(), UpOptions{}))
	r.scale("a", Exactly(4), ScaleOptions{})
	equal(t, "pods as the call returns", len(r.pods(workers)), 4)
	must(t, r.open(twoPools+"# edited").Up(t.Context(), UpOptions{}))
	equal(t, "pods after up", len(r.pods(workers)), 4)

	r.kubectl("delete", "pod", r.pods(workers)[0])
	r.awaitReason("no autoscaler is running, so nothing launches 1 more of type a")
	r.scale("a", Auto(), ScaleOptions{Wait: true})
	equal(t, "pods at the file's minimum", len(r.pods(workers)), 1)

	must(t, r.Request(t.Context(), Bundle{Resources: map[string]float64{"GPU": 1}, Count: 3}))
	equal(t, "pods of the MIG type", len(r.pods(provider.TagNodeType+"=mig")), 2)
	must(t, r.Request(t.Context(), cpus(50)))
	_, err := r.Wait(t.Context())
	if !errors.Is(err, provider.ErrNoCapacity) || !strings.Contains(err.Error(), "maximum") {
		t.Errorf("waiting for too much: %v", err)
	}
}

func TestABadScaleCallChangesNothing(t *testing.T) {
	r := newRig(t, twoPools)
	must(t, r.Up(t.Context(), UpOptions{}))
	writes := r.proxy.Count(`^(POST|PUT|PATCH|DELETE) `)
	for words, sizes := range map[string]map[string]Size{
		"did you mean mig?":          {"a": Exactly(2), "migg": Exactly(1)},
		"11 is above its maximum":    {"a": Between(1, 11)},
		"at least 3 and at most 2":   {"a": Between(3, 2)},
		"the cluster's max_workers ": {"a": Exactly(10), "mig": Exactly(3)},
	} {
		err := r.Scale(t.Context(), sizes, ScaleOptions{})
		if !errors.Is(err, provider.ErrInvalid) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	equal(t, "writes", r.proxy.Count(`^(POST|PUT|PATCH|DELETE) `), writes)
}

func TestConcurrentScaleCallsLoseNoUpdate(t *testing.T) {
	file, want := plain+"available_node_types:\n", map[string]int{}
	for i := range 6 {
		file += fmt.Sprintf("  t%d: {node_config: {image: busybox}}\n", i)
		want[fmt.Sprint("t", i)] = 1
	}
	r := newRig(t, file)
	must(t, r.Up(t.Context(), UpOptions{}))
	var calls sync.WaitGroup
	for name := range want {
		c := r.open(file)
		calls.Go(func() {
			if err := c.Scale(t.Context(), map[string]Size{name: Exactly(1)}, ScaleOptions{Wait: true}); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	r.awaitRunning(want)
	equal(t, "creates", r.proxy.Count(postPod), 6)
}

func TestNodesMadeByHandCountAsSupplyAndAreNeverRemoved(t *testing.T) {
	r := newRig(t, twoPools)
	r.start()
	nodes, err := r.CreateNodes(t.Context(), "a", 2, map[string]string{"mine": "yes"})
	must(t, err)
	r.awaitPods(workers, 2)
	r.scale("a", Exactly(0), ScaleOptions{Wait: true, Force: true})
	equal(t, "those left", len(r.pods("mine=yes")), len(nodes))
}

func TestOnlyTheLeasesHolderActsAndTheOtherTakesOver(t *testing.T) {
	r := newRig(t, twoPools)
	must(t, r.Up(t.Context(), UpOptions{}))
	stopFirst := r.autoscale(r.Cluster)
	first := r.await("a leader", func(s Status) bool { return s.Autoscaling }).Leader
	standby := r.box.Proxy(t)
	r.kubeconfig = standby.Kubeconfig
	r.autoscale(r.open(twoPools))
	// An autoscaler that has read the record watches it, and tries for the lock, until it stops.
	awaitRequest(t, standby, watchRecord, 0)
	before := standby.Count(`leases`)
	awaitRequest(t, standby, `leases`, before)   // This attempt finds the lock taken.
	awaitRequest(t, standby, `leases`, before+1) // The standby must come back.
	r.scale("a", Exactly(5), ScaleOptions{Wait: true})
	equal(t, "the second's requests about pods", standby.Count(aboutPods), 0)
	must(t, r.Up(t.Context(), UpOptions{Autoscale: true})) // This returns, since an autoscaler holds the lock.

	stopFirst()
	r.await("a new leader", func(s Status) bool { return s.Autoscaling && s.Leader != first })
	r.scale("a", Exactly(7), ScaleOptions{Wait: true})
	equal(t, "the second's creates", standby.Count(postPod), 2)
}

func TestDownStopsTheAutoscalerAndLeavesNothing(t *testing.T) {
	r := newRig(t, twoPools)
	ended, ready := make(chan error), make(chan bool)
	go func() {
		options := UpOptions{Autoscale: true, Ready: func(_ Status, staying bool) { ready <- staying }}
		ended <- r.Up(context.WithoutCancel(t.Context()), options)
	}()
	equal(t, "staying", <-ready, true)
	r.scale("a", Exactly(10), ScaleOptions{})
	for range 2 {
		_, err := r.open(twoPools).Down(t.Context(), provider.TeardownOptions{})
		must(t, err)
		equal(t, "what is left", fmt.Sprint(r.box.Owned(t, r.namespace)), "[]")
	}
	must(t, <-ended)
}

func TestTheAutoscalerCarriesOnWithoutTheRightToEvents(t *testing.T) {
	r := newRig(t, twoTypes(`schedule_timeout_minutes: 0.02, node_config: `+unschedulable))
	must(t, r.Up(t.Context(), UpOptions{}))
	r.kubeconfig = r.box.User(t, r.namespace, rbacv1.PolicyRule{
		APIGroups: []string{"", "coordination.k8s.io"},
		Resources: []string{"pods", "configmaps", "leases"},
		Verbs:     []string{"get", "list", "watch", "create", "update", "patch", "delete"},
	})
	r.autoscale(r.open(string(r.file.Text)))
	r.await("an autoscaler", func(s Status) bool { return s.Autoscaling })
	must(t, r.Request(t.Context(), cpus(1)))
	r.awaitRunning(map[string]int{"steady": 1, "spot": 0})
}

func TestARecordOfALaterFormatIsRefusedButCanBeTakenDown(t *testing.T) {
	r := newRig(t, twoPools)
	must(t, r.Up(t.Context(), UpOptions{}))
	stored, err := r.provider.ReadRecord(t.Context())
	must(t, err)
	stored.Data = fmt.Appendf(nil, `{"format": %d}`, record.Format+1)
	_, err = r.provider.SwapRecord(t.Context(), stored)
	must(t, err)
	if _, err := r.Status(t.Context()); err == nil || !strings.Contains(err.Error(), "use a newer podscale") {
		t.Errorf("got %v", err)
	}
	_, err = r.Down(t.Context(), provider.TeardownOptions{})
	must(t, err)
	equal(t, "what is left", fmt.Sprint(r.box.Owned(t, r.namespace)), "[]")
}

func TestACallTakesOverFromAnAutoscalerThatDiedHoldingTheLock(t *testing.T) {
	r := newRig(t, twoPools)
	must(t, r.Up(t.Context(), UpOptions{}))
	renewed := time.Now().Add(-5 * time.Second).UTC().Format("2006-01-02T15:04:05.000000Z")
	r.kubectl("patch", "lease", "podscale-c-lock", "-p",
		`{"spec": {"holderIdentity": "autoscaler/gone/1", "leaseDurationSeconds": 10, "renewTime": "`+renewed+`"}}`)
	r.scale("a", Exactly(3), ScaleOptions{})
	equal(t, "pods as the call returns", len(r.pods(workers)), 3)
}

func TestACallThatLacksARightFailsAndNamesIt(t *testing.T) {
	r := newRig(t, twoPools)
	must(t, r.Up(t.Context(), UpOptions{}))
	r.proxy.Inject(postPod+"|"+deletePod, sandbox.Always, sandbox.Answer(403, "no such verb"))
	for _, size := range []int{3, 0} {
		err := r.Scale(t.Context(), map[string]Size{"a": Exactly(size)}, ScaleOptions{Wait: true})
		if err == nil || !strings.Contains(err.Error(), "no such verb") {
			t.Errorf("scaling to %d: got %v", size, err)
		}
	}
}
