package workload

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

func parse[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestHealthFromStatus(t *testing.T) {
	const (
		deployment = "kind: Deployment, metadata: {generation: 2}, spec: {replicas: 2}, "
		twoReady   = "replicas: 2, updatedReplicas: 2, readyReplicas: 2"
		overQuota  = "conditions: [{type: ReplicaFailure, status: 'True', message: quota}]"
	)
	for _, c := range []struct {
		name, object string
		want         provider.Companion
		needsPods    bool
	}{{
		name:   "a Deployment that has rolled out is ready",
		object: deployment + "status: {observedGeneration: 2, " + twoReady + "}",
		want:   provider.Companion{Condition: provider.CompanionReady, Ready: 2, Wanted: 2},
	}, {
		name:      "the status of an older spec does not count",
		object:    deployment + "status: {observedGeneration: 1, " + twoReady + ", " + overQuota + "}",
		want:      provider.Companion{Condition: provider.CompanionStarting, Ready: 2, Wanted: 2},
		needsPods: true,
	}, {
		name:      "ready pods of the old template do not count",
		object:    deployment + "status: {observedGeneration: 2, replicas: 3, updatedReplicas: 1, readyReplicas: 2}",
		want:      provider.Companion{Condition: provider.CompanionStarting, Ready: 2, Wanted: 2},
		needsPods: true,
	}, {
		name:   "a Deployment whose pods are rejected is failing",
		object: deployment + "status: {observedGeneration: 2, " + overQuota + "}",
		want:   provider.Companion{Condition: provider.CompanionFailing, Wanted: 2, Message: "quota"},
	}, {
		name:   "a Job wants no more pods than it has completions left",
		object: "kind: Job, spec: {parallelism: 3, completions: 5}, status: {succeeded: 4, ready: 1}",
		want:   provider.Companion{Condition: provider.CompanionReady, Ready: 1, Wanted: 1},
	}, {
		name:   "a Job without completions is finishing once a pod has succeeded",
		object: "kind: Job, spec: {parallelism: 3}, status: {succeeded: 1, ready: 2}",
		want:   provider.Companion{Condition: provider.CompanionReady, Ready: 2, Wanted: 3},
	}, {
		name:   "a complete Job has no counts",
		object: "kind: Job, spec: {parallelism: 3}, status: {conditions: [{type: Complete, status: 'True'}]}",
		want:   provider.Companion{Condition: provider.CompanionComplete},
	}, {
		name: "a failed Job wants no pods",
		object: "kind: Job, spec: {parallelism: 3}, " +
			"status: {conditions: [{type: Failed, status: 'True', reason: R}]}",
		want:      provider.Companion{Condition: provider.CompanionFailed, Message: "R"},
		needsPods: true,
	}} {
		w := read(&unstructured.Unstructured{Object: parse[map[string]any](t, "{"+c.object+"}")})
		if got, needsPods := healthFromStatus(w); got != c.want || needsPods != c.needsPods {
			t.Errorf("%s: got %+v and %t, want %+v and %t", c.name, got, needsPods, c.want, c.needsPods)
		}
	}
}

func TestOnlyALastingFaultOfAPodMakesAWorkloadFailing(t *testing.T) {
	const (
		notReady      = "{phase: Running, containerStatuses: [{name: main, state: {running: {}}}]}"
		unschedulable = "{phase: Pending, conditions: [{type: PodScheduled, status: 'False', message: no GPU}]}"
		badImage      = "{phase: Pending, containerStatuses: [{name: main, state: {waiting: {reason: ErrImagePull}}}]}"
		crashing      = "{phase: Running, containerStatuses: [{name: main, restartCount: %d, " +
			"state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1}}}]}"
	)
	for _, c := range []struct {
		name      string
		statuses  []string
		condition provider.CompanionCondition
		message   string
		restarts  int
	}{
		{"not ready", []string{notReady}, provider.CompanionStarting, "pod p0 runs, and has not passed", 0},
		{"unschedulable", []string{notReady, unschedulable}, provider.CompanionStarting, "pod p1: no GPU", 0},
		{"a bad image", []string{badImage, unschedulable}, provider.CompanionFailing, "pod p0: ", 0},
		{"a first crash", []string{fmt.Sprintf(crashing, 0)}, provider.CompanionStarting, "pod p0: ", 0},
		{"repeated crashes", []string{fmt.Sprintf(crashing, 3)}, provider.CompanionFailing, "pod p0: ", 3},
	} {
		var pods []corev1.Pod
		var nodes []provider.Node
		for i, status := range c.statuses {
			text := fmt.Sprintf("{metadata: {name: p%d}, spec: {containers: [{name: main}]}, status: %s}", i, status)
			pods = append(pods, parse[corev1.Pod](t, text))
			nodes = append(nodes, podnode.From(&pods[i]))
		}
		got := withPodProblems(provider.Companion{Condition: provider.CompanionStarting}, pods, nodes, time.Now())
		if got.Condition != c.condition || !strings.HasPrefix(got.Message, c.message) || got.Restarts != c.restarts {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}

func TestPodsOfAnotherTemplateAreNotCurrent(t *testing.T) {
	const (
		hashed      = "{metadata: {annotations: {podscale.io/template: new}}}"
		terminating = "{metadata: {annotations: {podscale.io/template: new}, deletionTimestamp: 2020-01-01T00:00:00Z}}"
		plain       = "{spec: {containers: [{image: 'redis:7'}]}}"
	)
	for _, c := range []struct {
		template, pod string
		want          bool
	}{
		{hashed, hashed, true},
		{hashed, "{metadata: {annotations: {podscale.io/template: old}}}", false},
		{hashed, terminating, false},
		{plain, "{spec: {containers: [{image: 'mirror.example/redis:7'}]}}", true},
		{plain, "{spec: {containers: [{image: 'redis:6'}]}}", false},
	} {
		var w workload
		w.Spec.Template = parse[corev1.PodTemplateSpec](t, c.template)
		if got := w.isCurrentPod(parse[*corev1.Pod](t, c.pod)); got != c.want {
			t.Errorf("pod %s of template %s: got %t", c.pod, c.template, got)
		}
	}
}

func TestAFaultThatMayPassDoesNotMakeAWorkloadFailing(t *testing.T) {
	pods := []corev1.Pod{parse[corev1.Pod](t, "{metadata: {creationTimestamp: 2030-01-01T12:00:00Z}}")}
	for _, c := range []struct {
		fault provider.Fault
		age   time.Duration
		want  provider.CompanionCondition
	}{
		{provider.Fault{Kind: provider.ImagePull, Retrying: true}, time.Minute, provider.CompanionStarting},
		{provider.Fault{Kind: provider.ImagePull, Retrying: true}, pullTimeout, provider.CompanionFailing},
		{provider.Fault{Kind: provider.ImagePull}, 0, provider.CompanionFailing},
		{provider.Fault{Kind: provider.Creating, Retrying: true}, time.Hour, provider.CompanionStarting},
		{provider.Fault{Kind: provider.MachineLost}, time.Hour, provider.CompanionStarting},
	} {
		nodes := []provider.Node{{State: provider.Pending, Fault: &c.fault}}
		starting := provider.Companion{Condition: provider.CompanionStarting}
		got := withPodProblems(starting, pods, nodes, pods[0].CreationTimestamp.Add(c.age))
		if got.Condition != c.want {
			t.Errorf("%+v after %s: got %+v", c.fault, c.age, got)
		}
	}
}
