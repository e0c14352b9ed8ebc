package soak

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

// watcher follows the cluster's workers without using podscale's code, and checks each state against the maximums.
// It is not an informer, because after a relist an informer reports additions before deletions, which would look like
// too many pods.
type watcher struct {
	t        *testing.T
	maximums map[string]int

	mu      sync.Mutex
	types   map[string]string // the node type of each live pod, by name
	deleted map[string]time.Time
	changed time.Time
	// last has each pod as it was last seen. Only the goroutine that follows uses it.
	last map[string]*corev1.Pod
}

func newWatcher(t *testing.T, box *sandbox.Sandbox, namespace string, maximums map[string]int) *watcher {
	w := &watcher{t: t, maximums: maximums, types: map[string]string{}, deleted: map[string]time.Time{}}
	var following sync.WaitGroup
	t.Cleanup(following.Wait)
	following.Go(func() {
		for t.Context().Err() == nil {
			w.follow(t.Context(), box.Client.CoreV1().Pods(namespace))
			time.Sleep(50 * time.Millisecond) // avoids a busy loop while the API server is down
		}
	})
	return w
}

func (w *watcher) follow(ctx context.Context, pods corev1client.PodInterface) {
	options := metav1.ListOptions{LabelSelector: provider.TagCluster + "=soak," + provider.TagRole + "=worker"}
	list, err := pods.List(ctx, options)
	if err != nil {
		return
	}
	types := map[string]string{}
	w.last = map[string]*corev1.Pod{}
	for i := range list.Items {
		w.last[list.Items[i].Name] = &list.Items[i]
		applyPod(types, &list.Items[i], false)
	}
	w.check(types)
	options.ResourceVersion = list.ResourceVersion
	stream, err := pods.Watch(ctx, options)
	if err != nil {
		return
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			return
		}
		w.last[pod.Name] = pod
		applyPod(types, pod, event.Type == watch.Deleted)
		w.check(types)
	}
}

// applyPod adds a live pod to a map of node types, and removes any other.
func applyPod(types map[string]string, pod *corev1.Pod, gone bool) {
	exited := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	if gone || exited || pod.DeletionTimestamp != nil {
		delete(types, pod.Name)
		return
	}
	types[pod.Name] = pod.Labels[provider.TagNodeType]
}

func countByType(types map[string]string) map[string]int {
	counts := map[string]int{}
	for _, name := range types {
		counts[name]++
	}
	return counts
}

// check records a new state, and fails the test if it is above a maximum.
func (w *watcher) check(types map[string]string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if maps.Equal(types, w.types) {
		return
	}
	for pod := range w.types {
		if types[pod] == "" {
			w.deleted[pod] = time.Now()
		}
	}
	w.types = maps.Clone(types)
	w.changed = time.Now()
	counts := countByType(types)
	counts[""] = len(types)
	for name, most := range w.maximums {
		if counts[name] > most {
			w.t.Errorf("MAXIMUM EXCEEDED at %s: %d pods of %q, where %d are allowed:%s",
				w.changed.Format("15:04:05.000"), counts[name], name, most, w.describe(name))
		}
	}
}

// describe lists the live pods of a type, or of all types.
func (w *watcher) describe(nodeType string) (text string) {
	for name, ofPod := range w.types {
		pod := w.last[name]
		if nodeType == "" || nodeType == ofPod {
			text += fmt.Sprintf("\n%s, made at %s: %s, %v, %v", name, pod.CreationTimestamp.Format(time.TimeOnly),
				pod.Status.Phase, pod.Status.ContainerStatuses, pod.Status.Conditions)
		}
	}
	return text
}

func (w *watcher) live() (counts map[string]int, changed time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return countByType(w.types), w.changed
}

func (w *watcher) workers() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(maps.Keys(w.types))
}

func (w *watcher) deletion(pod string) (time.Time, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	at, gone := w.deleted[pod]
	return at, gone
}

func (w *watcher) made() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.deleted) + len(w.types)
}
