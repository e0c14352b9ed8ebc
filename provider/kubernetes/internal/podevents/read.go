package podevents

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/pager"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/kubeapi"
	"github.com/podscale/podscale/provider/kubernetes/internal/watchloop"
)

const (
	karpenter = "karpenter"

	// unusualEvents leaves out those that every pod has, and those that only repeat its status. A selector cannot
	// list the reasons that are wanted, and a watch for each would cost the API server more.
	unusualEvents = "involvedObject.kind=Pod,reason!=Scheduled,reason!=FailedScheduling,reason!=Pulling," +
		"reason!=Pulled,reason!=Created,reason!=Started,reason!=Killing,reason!=BackOff,reason!=Unhealthy," +
		"reason!=SuccessfulAttachVolume,reason!=AddedInterface"
	pullEvents      = "involvedObject.kind=Pod,reason=Pulling"
	karpenterEvents = "involvedObject.kind=Pod,reason=FailedScheduling,source=" + karpenter
	claimEvents     = "involvedObject.kind=PersistentVolumeClaim"
	// QueueEvents selects those in which Kueue says why a Workload waits.
	QueueEvents = "involvedObject.kind=Workload,reason=Pending"

	// replayTime is how long a new watch is given to send the Events that exist. It does not mark their end.
	replayTime = 500 * time.Millisecond
)

// selectors returns the field selectors of the Events that can explain a wait.
func (w *Wait) selectors() []string {
	var selectors []string
	switch {
	case w.workload != "":
		return []string{QueueEvents}
	case w.placed:
		selectors = []string{unusualEvents, pullEvents}
	case w.unschedulable:
		selectors = []string{unusualEvents, karpenterEvents}
	}
	if len(w.claims) > 0 {
		selectors = append(selectors, claimEvents)
	}
	return selectors
}

// Follow passes on the notes of the Events that a field selector matches, past and future, until ctx ends.
// The rights on Events are optional, so it simply returns if the watch is forbidden.
//
// If caughtUp is not nil, it is called at least once: when the past Events have been passed on, or cannot be read.
func Follow(ctx context.Context, events kubeapi.Events, selector string, add func(Note), caughtUp func()) {
	options := metav1.ListOptions{FieldSelector: selector}
	loop := watchloop.Loop{
		Open: func(ctx context.Context) (watch.Interface, error) {
			// Without a version a watch starts with the Events that exist, so the right to list is not needed.
			defer func() { options.ResourceVersion = "" }()
			return events.Watch(ctx, options)
		},
		RetryOpen: func(err error) bool { return !apierrors.IsForbidden(err) },
		OnEvent: func(change watch.Event) (bool, error) {
			if change.Type != watch.Deleted {
				addNote(change.Object, add)
			}
			return change.Type == watch.Error, nil
		},
		Delay:          5 * time.Second,
		DelayFromStart: true,
	}
	if caughtUp != nil {
		defer caughtUp()
		version, err := list(ctx, events, selector, add)
		options.ResourceVersion = version
		if apierrors.IsForbidden(err) {
			loop.OnOpen = func(context.Context) error {
				time.AfterFunc(replayTime, caughtUp)
				return nil
			}
		} else {
			caughtUp()
		}
	}
	_ = loop.Run(ctx)
}

// Explain reads the Events of one pod, and returns its node with what they add. It makes no request for a pod that
// does not wait, or has only just begun to. Events that cannot be read add nothing.
func Explain(
	ctx context.Context, events kubeapi.Events, pod *corev1.Pod, node provider.Node,
) provider.Node {
	wait, now := WaitOf(pod, node), time.Now()
	if wait == nil || now.Before(wait.dueAt(now)) {
		return node
	}
	index := NewIndex()
	index.Track(node.ID, wait, now)
	if wait.placed || wait.unschedulable {
		_, _ = list(ctx, events, "involvedObject.uid="+fields.EscapeValue(string(pod.UID)), index.Add)
	}
	for _, name := range wait.claims {
		_, _ = list(ctx, events, claimEvents+",involvedObject.name="+fields.EscapeValue(name), index.Add)
	}
	return index.Explain(node)
}

// list reads Events a page at a time, and returns the list's resource version.
func list(ctx context.Context, events kubeapi.Events, selector string, add func(Note)) (string, error) {
	var version string
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := events.List(ctx, options)
		if err == nil {
			version = page.ResourceVersion
		}
		return page, err
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: selector}, func(item runtime.Object) error {
		addNote(item, add)
		return nil
	})
	if err != nil {
		return "", err
	}
	return version, nil
}

func addNote(object runtime.Object, add func(Note)) {
	if event, isEvent := object.(*corev1.Event); isEvent {
		if note, matters := NoteOf(event); matters {
			add(note)
		}
	}
}
