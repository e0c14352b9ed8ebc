package custom

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

// commonFields has the status fields that operators commonly write, and the parts of Dask's specs that say what to
// wait for.
type commonFields struct {
	Spec struct {
		Cluster string
		Worker  struct{ Replicas int }
	}
	Status *struct {
		State, Phase       string
		ObservedGeneration int64
		Conditions         []struct{ Type, Status, Message string }
	}
}

func readCommonFields(object *unstructured.Unstructured) commonFields {
	var c commonFields
	text, _ := object.MarshalJSON()
	_ = json.Unmarshal(text, &c) // A field that has another type in this kind stays empty.
	return c
}

// state sums up the status in a word or two. It is empty if the status says nothing.
func (c commonFields) state() string {
	if c.Status == nil {
		return ""
	}
	for _, condition := range c.Status.Conditions {
		if condition.Type != "Ready" && condition.Type != "Available" {
			continue
		}
		if condition.Status == "True" {
			return "ready"
		}
		return "not ready"
	}
	return cmp.Or(c.Status.State, c.Status.Phase)
}

// readyStates are the states, in lower case, in which there is nothing more to wait for.
var readyStates = []string{"ready", "running", "active", "bound", "succeeded", "complete", "completed"}

// progress is how far an operator has come with an object. The zero value means that it is done.
type progress struct {
	// pending says what is still missing. It completes a sentence that starts with the object's name.
	pending string
	// noResponse is true if nothing shows that the operator has reacted to the object.
	noResponse bool
}

// expectedPods returns the selector for an object's pods, and how many pods the object asks for.
// The selector is empty for a kind whose operator podscale does not know.
func expectedPods(kind schema.GroupKind, object *unstructured.Unstructured) (selector string, count int) {
	name := object.GetName()
	switch kind {
	case daskCluster:
		return "dask.org/workergroup-name=" + name + "-default", readCommonFields(object).Spec.Worker.Replicas
	case daskWorkerGroup:
		return "dask.org/workergroup-name=" + name, readCommonFields(object).Spec.Worker.Replicas
	case rayCluster:
		count = 1 // the head
		if cluster, err := raycluster.Read(object); err == nil {
			for _, group := range cluster.Spec.Groups {
				count += group.Wanted() * group.Hosts()
			}
		}
		return raycluster.Selector(name), count
	}
	return "", 0
}

// progressFromPods judges an object of a known operator by its pods.
func progressFromPods(kind schema.GroupKind, object *unstructured.Unstructured, pods []corev1.Pod, want int) progress {
	var alive, ready int
	var reason string
	for i := range pods {
		node := podnode.From(&pods[i])
		if node.Alive() {
			alive++
		}
		if node.Ready {
			ready++
		}
		if node.Fault != nil {
			reason = "; pod " + node.ID + ": " + node.Fault.Message
		}
	}
	if kind == rayCluster {
		if cluster, err := raycluster.Read(object); err == nil && cluster.Failure() != "" {
			reason = "; " + cluster.Failure()
		}
	}
	if len(pods) != want || ready != want {
		return progress{
			pending:    fmt.Sprintf("asks for %d pods, and has %d of which %d are ready%s", want, alive, ready, reason),
			noResponse: alive != want && reason == "",
		}
	}
	if state := readCommonFields(object).state(); kind == daskCluster && state != "Running" {
		return progress{pending: "is " + cmp.Or(state, "without a status"), noResponse: state == ""}
	}
	return progress{}
}

// progressFromStatus judges an object of any other kind by its status, and by its scale subresource if it has one.
func (k kindClient) progressFromStatus(ctx context.Context, object *unstructured.Unstructured) progress {
	common := readCommonFields(object)
	status := common.Status
	state := common.state()
	builtIn := !strings.Contains(k.kind.Group, ".") || strings.HasSuffix(k.kind.Group, ".k8s.io")
	switch {
	case status == nil && !builtIn:
		return progress{pending: "has no status", noResponse: true}
	case status != nil && status.ObservedGeneration > 0 && status.ObservedGeneration < object.GetGeneration():
		return progress{pending: "has a status of an earlier version", noResponse: true}
	case state != "" && !slices.Contains(readyStates, strings.ToLower(state)):
		return progress{pending: "is " + state}
	}
	scale, err := k.Get(ctx, object.GetName(), metav1.GetOptions{}, "scale")
	if err != nil {
		return progress{}
	}
	want, _, _ := unstructured.NestedInt64(scale.Object, "spec", "replicas")
	have, _, _ := unstructured.NestedInt64(scale.Object, "status", "replicas")
	if have != want {
		return progress{pending: fmt.Sprintf("asks for %d replicas, and has %d", want, have), noResponse: !builtIn}
	}
	return progress{}
}
