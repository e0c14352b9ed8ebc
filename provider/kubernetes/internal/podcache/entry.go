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
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// Entry is the little that is kept of a pod. It never changes once it is made.
type Entry struct {
	Node    provider.Node
	UID     types.UID
	Version string
	// Container is the main one's name.
	Container string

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

// NewEntry reads a pod.
func NewEntry(pod *corev1.Pod) *Entry {
	pod = new(*pod)
	pod.Labels = sharedLabels(pod.Labels)
	return &Entry{
		Node: podnode.From(pod), UID: pod.UID, Container: podnode.Main(pod).Name, Version: pod.ResourceVersion, labels: pod.Labels,
		fields: [...]string{
			pod.Name, pod.Namespace, pod.Spec.NodeName, string(pod.Spec.RestartPolicy), pod.Spec.SchedulerName,
			pod.Spec.ServiceAccountName, strconv.FormatBool(pod.Spec.HostNetwork), string(pod.Status.Phase), pod.Status.PodIP,
			pod.Status.NominatedNodeName, pod.Spec.NodeName, "",
		},
	}
}

// recentLabels has one set of labels for each of some recent requests.
var recentLabels [256]atomic.Pointer[map[string]string]

// sharedLabels lets the nodes of one request share a map: their labels are most of what is kept, and tend to be equal.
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

// GetObjectKind lets an entry stand in a list for the reflector.
func (e *Entry) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject has nothing to copy, since an entry never changes.
func (e *Entry) DeepCopyObject() runtime.Object { return e }

// Copy returns the node with nothing shared, for a caller to keep or change.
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

func compile(filter provider.Filter) (func(*Entry) bool, error) {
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
			return nil, provider.Errorf(provider.ErrInvalid, "field selector: pods cannot be selected by %q%s", term.Field, document.Suggest(term.Field, fieldNames[:10]))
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
