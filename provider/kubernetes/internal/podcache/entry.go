package podcache

import (
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/podevents"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// Entry holds the few parts of a pod that the cache keeps. It is immutable.
type Entry struct {
	Node    provider.Node
	UID     types.UID
	Version string
	// Container is the name of the main container.
	Container string

	wait   *podevents.Wait // nil unless Events may tell why the pod has not started
	labels labels.Set
	fields [len(fieldNames)]string
}

// fieldNames are the fields that the API server can select pods by.
var fieldNames = [...]string{
	"metadata.name", "metadata.namespace", "spec.nodeName", "spec.restartPolicy", "spec.schedulerName",
	"spec.serviceAccountName", "spec.hostNetwork", "status.phase", "status.podIP", "status.nominatedNodeName",
	"spec.host",     // an old name of spec.nodeName
	"status.podIPs", // accepted by the server, and always empty there
}

// NewEntry returns the entry for a pod.
func NewEntry(pod *corev1.Pod) *Entry {
	pod = new(*pod)
	pod.Labels = sharedLabels(pod.Labels)
	node := podnode.From(pod)
	return &Entry{
		Node:      node,
		UID:       pod.UID,
		Container: podnode.Main(pod).Name,
		Version:   pod.ResourceVersion,
		wait:      podevents.WaitOf(pod, node),
		labels:    pod.Labels,
		fields: [...]string{
			pod.Name, pod.Namespace, pod.Spec.NodeName, string(pod.Spec.RestartPolicy), pod.Spec.SchedulerName,
			pod.Spec.ServiceAccountName, strconv.FormatBool(pod.Spec.HostNetwork), string(pod.Status.Phase),
			pod.Status.PodIP, pod.Status.NominatedNodeName, pod.Spec.NodeName, "",
		},
	}
}

// recentLabels holds the labels of recently seen pods, indexed by a hash of their create request's id.
var recentLabels [256]atomic.Pointer[map[string]string]

// sharedLabels returns an equal map that other entries already use, if there is one. Labels take up most of
// an entry's memory, and the nodes of one create request usually have the same labels.
func sharedLabels(labels map[string]string) map[string]string {
	slot := &recentLabels[crc32.ChecksumIEEE([]byte(labels[provider.TagRequest]))%uint32(len(recentLabels))]
	if recent := slot.Load(); recent != nil && maps.Equal(*recent, labels) {
		return *recent
	}
	slot.Store(new(maps.Clone(labels)))
	return labels
}

// Has implements fields.Fields.
func (e *Entry) Has(field string) bool { return slices.Contains(fieldNames[:], field) }

// Get implements fields.Fields.
func (e *Entry) Get(field string) string { return e.fields[slices.Index(fieldNames[:], field)] }

// GetObjectKind implements runtime.Object, so that the reflector accepts a list of entries in place of pods.
func (e *Entry) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements runtime.Object. It returns the entry itself, which is immutable.
func (e *Entry) DeepCopyObject() runtime.Object { return e }

// Copy returns a deep copy of the node, which the caller may keep or change.
func (e *Entry) Copy() provider.Node {
	node := e.Node
	node.Tags = maps.Clone(node.Tags)
	if node.Fault != nil {
		node.Fault = new(*node.Fault)
	}
	if node.ExitCode != nil {
		node.ExitCode = new(*node.ExitCode)
	}
	return node
}

// compileFilter returns a function that reports whether an entry matches a filter.
func compileFilter(filter provider.Filter) (func(*Entry) bool, error) {
	byLabel, err := labels.Parse(filter.LabelSelector)
	if err != nil {
		return nil, provider.Errorf(provider.ErrInvalid, "label selector %q: %w", filter.LabelSelector, err)
	}
	byField, err := fields.ParseSelector(filter.FieldSelector)
	if err != nil {
		return nil, provider.Errorf(provider.ErrInvalid, "field selector %q: %w", filter.FieldSelector, err)
	}
	for _, term := range byField.Requirements() {
		if !slices.Contains(fieldNames[:], term.Field) {
			// The last two names are only accepted, and never worth suggesting.
			suggestion := document.Suggest(term.Field, fieldNames[:len(fieldNames)-2])
			return nil, provider.Errorf(provider.ErrInvalid,
				"field selector: pods cannot be selected by %q%s", term.Field, suggestion)
		}
	}
	return func(e *Entry) bool {
		for key, want := range filter.Tags {
			if have, ok := e.Node.Tags[key]; !ok || have != want {
				return false
			}
		}
		return (filter.All || e.Node.Alive()) && byLabel.Matches(e.labels) && byField.Matches(e)
	}, nil
}
