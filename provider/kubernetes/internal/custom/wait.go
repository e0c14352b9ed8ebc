package custom

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

const pollPeriod = 300 * time.Millisecond

// conventional is what operators tend to write, and the little of Dask's spec that says what to wait for.
type conventional struct {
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

func statusOf(object *unstructured.Unstructured) (c conventional) {
	text, _ := object.MarshalJSON()
	_ = json.Unmarshal(text, &c) // a field of another type is left empty
	return c
}

func (c conventional) word() string {
	if c.Status == nil {
		return ""
	}
	for _, condition := range c.Status.Conditions {
		if condition.Type == "Ready" || condition.Type == "Available" {
			return map[bool]string{true: "ready", false: "not ready"}[condition.Status == "True"]
		}
	}
	return cmp.Or(c.Status.State, c.Status.Phase)
}

// progress is how far an operator has come. An empty obstacle means that it is done.
type progress struct {
	obstacle string
	// silent says that the operator has shown no sign of life.
	silent bool
}

// poll gives up early on an operator that stays silent.
func poll(ctx context.Context, what string, look func() (progress, error)) error {
	var last progress
	for changed := time.Now(); ; time.Sleep(pollPeriod) {
		now, err := look()
		if ctx.Err() == nil && now != last {
			last, changed = now, time.Now()
		}
		switch over := ctx.Err() != nil; {
		case last.silent && (over || time.Since(changed) > 2*raycluster.Patience):
			return fmt.Errorf("the operator does nothing: %s %s; is its operator running?", what, last.obstacle)
		case over:
			return provider.Errorf(ctx.Err(), "timed out: %s %s", what, cmp.Or(last.obstacle, "is not ready"))
		case err != nil || now.obstacle == "":
			return err
		}
	}
}

// podsOf selects the pods of a kind whose operator is known, and says how many the object asks for.
func podsOf(r resource, object *unstructured.Unstructured) (selector string, want int) {
	name := object.GetName()
	switch r.kind {
	case daskCluster:
		return "dask.org/workergroup-name=" + name + "-default", statusOf(object).Spec.Worker.Replicas
	case daskGroup:
		return "dask.org/workergroup-name=" + name, statusOf(object).Spec.Worker.Replicas
	case rayCluster:
		if cluster, err := raycluster.Read(object); err == nil {
			for _, g := range cluster.Spec.Groups {
				want += g.Wanted() * g.Hosts()
			}
		}
		return raycluster.Selector(name), want + 1
	}
	return "", 0
}

func (c Client) pods(ctx context.Context, selector string) ([]corev1.Pod, error) {
	list, err := apierr.Fetch(ctx, func() (*corev1.PodList, error) {
		return c.Typed.CoreV1().Pods(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	})
	if err != nil {
		return nil, apierr.Wrap(err, "listing pods")
	}
	return list.Items, nil
}

func (c Client) awaitReady(ctx context.Context, r resource, name string) error {
	return poll(ctx, r.describe(name), func() (progress, error) {
		object, err := r.get(ctx, name)
		if err != nil {
			return progress{}, err
		}
		if selector, want := podsOf(r, object); selector != "" {
			pods, err := c.pods(ctx, selector)
			return podProgress(r, object, pods, want), err
		}
		return statusProgress(ctx, r, object), nil
	})
}

func podProgress(r resource, object *unstructured.Unstructured, pods []corev1.Pod, want int) progress {
	var alive, ready int
	var why string
	for i := range pods {
		node := podnode.From(&pods[i])
		alive, ready = alive+map[bool]int{true: 1}[node.Alive()], ready+map[bool]int{true: 1}[node.Ready]
		if node.Fault != nil {
			why = "; pod " + node.ID + ": " + node.Fault.Message
		}
	}
	if cluster, err := raycluster.Read(object); err == nil && r.kind == rayCluster && cluster.Failure() != "" {
		why = "; " + cluster.Failure()
	}
	if len(pods) != want || ready != want {
		return progress{fmt.Sprintf("asks for %d pods, and has %d of which %d are ready%s", want, alive, ready, why), alive != want && why == ""}
	}
	if word := statusOf(object).word(); r.kind == daskCluster && word != "Running" {
		return progress{"is " + cmp.Or(word, "without a status"), word == ""}
	}
	return progress{}
}

func statusProgress(ctx context.Context, r resource, object *unstructured.Unstructured) progress {
	c := statusOf(object)
	builtIn := !strings.Contains(r.kind.Group, ".") || strings.HasSuffix(r.kind.Group, ".k8s.io")
	switch word := c.word(); {
	case c.Status == nil && !builtIn:
		return progress{"has no status", true}
	case c.Status != nil && c.Status.ObservedGeneration > 0 && c.Status.ObservedGeneration < object.GetGeneration():
		return progress{"has a status of an earlier version", true}
	case word != "" && !slices.Contains([]string{"ready", "running", "active", "bound", "succeeded", "complete", "completed"}, strings.ToLower(word)):
		return progress{obstacle: "is " + word}
	}
	if scale, err := r.Get(ctx, object.GetName(), metav1.GetOptions{}, "scale"); err == nil {
		want, _, _ := unstructured.NestedInt64(scale.Object, "spec", "replicas")
		if have, _, _ := unstructured.NestedInt64(scale.Object, "status", "replicas"); have != want {
			return progress{fmt.Sprintf("asks for %d replicas, and has %d", want, have), !builtIn}
		}
	}
	return progress{}
}

func (c Client) awaitGone(ctx context.Context, r resource, name string) error {
	gone := &unstructured.Unstructured{}
	gone.SetName(name)
	selector, _ := podsOf(r, gone)
	return poll(ctx, r.describe(name), func() (progress, error) {
		object, err := r.get(ctx, name)
		switch {
		case err == nil:
			return progress{obstacle: fmt.Sprintf("is held by the finalizers %v", object.GetFinalizers())}, nil
		case !errors.Is(err, provider.ErrNotFound):
			return progress{}, err
		case selector == "":
			return progress{}, nil
		}
		pods, err := c.pods(ctx, selector)
		if len(pods) > 0 {
			return progress{obstacle: fmt.Sprintf("still has %d pods", len(pods))}, nil
		}
		return progress{}, err
	})
}
