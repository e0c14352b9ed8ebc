package queueapi

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/kubeapi"
	"github.com/podscale/podscale/provider/kubernetes/internal/podevents"
)

// Events returns a streaming client for the namespace's Events. It answers [podevents.QueueEvents] from the Workloads
// themselves where it may, because Events expire, and Kueue has none for some reasons.
func Events(client *kube.Client) kubeapi.Events {
	return events{Events: client.Streaming.Events(client.Namespace), client: client}
}

type events struct {
	kubeapi.Events
	client *kube.Client
}

func (e events) List(ctx context.Context, options metav1.ListOptions) (*corev1.EventList, error) {
	if options.FieldSelector != podevents.QueueEvents {
		return e.Events.List(ctx, options)
	}
	all := options
	all.FieldSelector = ""
	list, err := inAnyVersion("workloads",
		func(kind schema.GroupVersionResource) (*unstructured.UnstructuredList, error) {
			return e.client.StreamingDynamic.Resource(kind).Namespace(e.client.Namespace).List(ctx, all)
		})
	if err != nil {
		return e.Events.List(ctx, options)
	}
	converted := &corev1.EventList{}
	converted.ResourceVersion = list.GetResourceVersion()
	converted.Continue = list.GetContinue()
	for i := range list.Items {
		converted.Items = append(converted.Items, *asEvent(&list.Items[i]))
	}
	return converted, nil
}

func (e events) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.FieldSelector != podevents.QueueEvents {
		return e.Events.Watch(ctx, options)
	}
	all := options
	all.FieldSelector = ""
	workloads, err := inAnyVersion("workloads", func(kind schema.GroupVersionResource) (watch.Interface, error) {
		return e.client.StreamingDynamic.Resource(kind).Namespace(e.client.Namespace).Watch(ctx, all)
	})
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return e.Events.Watch(ctx, options)
	}
	if err != nil {
		return nil, err
	}
	return convertWatch(workloads), nil
}

// convertWatch is like [watch.Filter], whose goroutine would block for good once its reader has stopped.
func convertWatch(workloads watch.Interface) watch.Interface {
	converted := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(converted)
	go func() {
		defer close(converted)
		defer workloads.Stop()
		for change := range workloads.ResultChan() {
			if workload, ok := change.Object.(*unstructured.Unstructured); ok {
				change.Object = asEvent(workload)
			}
			select {
			case converted <- change:
			case <-proxy.StopChan():
				return
			}
		}
	}()
	return proxy
}

// workloadStatus is the part of a Workload that says why it waits.
type workloadStatus struct {
	Conditions      []metav1.Condition `json:"conditions"`
	AdmissionChecks []struct {
		Name    string `json:"name"`
		State   string `json:"state"`
		Message string `json:"message"`
	} `json:"admissionChecks"`
}

// asEvent returns an Event whose message says why a Workload waits. That is empty if Kueue has given no reason.
func asEvent(workload *unstructured.Unstructured) *corev1.Event {
	event := &corev1.Event{InvolvedObject: corev1.ObjectReference{Kind: "Workload", Name: workload.GetName()}}
	event.ResourceVersion = workload.GetResourceVersion()
	var status workloadStatus
	fields, _ := workload.Object["status"].(map[string]any)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status)
	for _, check := range status.AdmissionChecks {
		if check.State != "Ready" {
			event.Message = "the admission check " + check.Name + " has not passed: " + check.Message
			event.Message = strings.TrimSuffix(event.Message, ": ")
		}
	}
	for _, condition := range status.Conditions {
		if condition.Type == "QuotaReserved" && condition.Status == metav1.ConditionFalse {
			event.Message = condition.Message
		}
	}
	return event
}
