package soak

import (
	"context"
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

// witness follows the cluster's workers with no code of podscale's, and checks each state that it sees against the maximums.
// It is no informer, since one of those would show a relist's additions before its deletions.
type witness struct {
	t        *testing.T
	maximums map[string]int

	mu      sync.Mutex
	types   map[string]string // of the pods that live
	deleted map[string]time.Time
	changed time.Time
}

func newWitness(t *testing.T, box *sandbox.Sandbox, namespace string, maximums map[string]int) *witness {
	w := &witness{t: t, maximums: maximums, types: map[string]string{}, deleted: map[string]time.Time{}}
	var following sync.WaitGroup
	t.Cleanup(following.Wait)
	following.Go(func() {
		for ctx := t.Context(); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			w.follow(ctx, box.Client.CoreV1().Pods(namespace))
		}
	})
	return w
}

func (w *witness) follow(ctx context.Context, pods corev1client.PodInterface) {
	options := metav1.ListOptions{LabelSelector: provider.TagCluster + "=soak," + provider.TagRole + "=worker"}
	list, err := pods.List(ctx, options)
	if err != nil {
		return
	}
	types := map[string]string{}
	for i := range list.Items {
		note(types, &list.Items[i], false)
	}
	w.see(types)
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
		note(types, pod, event.Type == watch.Deleted)
		w.see(types)
	}
}

func note(types map[string]string, pod *corev1.Pod, gone bool) {
	if types[pod.Name] = pod.Labels[provider.TagNodeType]; gone || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
		delete(types, pod.Name)
	}
}

func countByType(types map[string]string) map[string]int {
	counts := map[string]int{}
	for _, name := range types {
		counts[name]++
	}
	return counts
}

func (w *witness) see(types map[string]string) {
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
	w.types, w.changed = maps.Clone(types), time.Now()
	counts := countByType(types)
	counts[""] = len(types)
	for name, most := range w.maximums {
		if counts[name] > most {
			w.t.Errorf("MAXIMUM EXCEEDED at %s: %d pods of %q, where %d are allowed", w.changed.Format("15:04:05.000"), counts[name], name, most)
		}
	}
}

func (w *witness) live() (counts map[string]int, changed time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return countByType(w.types), w.changed
}

func (w *witness) workers() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(maps.Keys(w.types))
}

func (w *witness) deletion(pod string) (time.Time, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	at, gone := w.deleted[pod]
	return at, gone
}

func (w *witness) made() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.deleted) + len(w.types)
}
