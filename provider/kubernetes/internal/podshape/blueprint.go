package podshape

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

const podNamePlaceholder = "${RAY_POD_NAME}"

func withPodName(text []byte, name string) []byte {
	return bytes.ReplaceAll(text, []byte(podNamePlaceholder), []byte(name))
}

// named returns a copy of an object with the pod's name filled in.
func named[T any](object *T, name string) *T {
	text, _ := json.Marshal(object)
	result := new(T)
	_ = json.Unmarshal(withPodName(text, name), result) // a pod's name needs no escaping
	return result
}

// Blueprint is a node type, shaped: all that its nodes have in common.
type Blueprint struct {
	Pod     *corev1.Pod
	Service *corev1.Service
	Ingress *networkingv1.Ingress
	Claims  []corev1.PersistentVolumeClaim
	Shape   provider.Shape

	cluster  names.Cluster
	nodeType string
	role     provider.Role
	hosts    int

	scan        sync.Once
	usesPodName bool
}

// mountClaims gives each claim a name of its own per node, and a volume if the pod has none for it.
func (b *Blueprint) mountClaims() {
	for i := range b.Claims {
		claim, written, mounted := &b.Claims[i], b.Claims[i].Name, false
		if !strings.Contains(written, podNamePlaceholder) {
			claim.Name = podNamePlaceholder + "-" + written
		}
		for _, volume := range b.Pod.Spec.Volumes {
			if source := volume.PersistentVolumeClaim; source != nil && (source.ClaimName == written || source.ClaimName == claim.Name) {
				source.ClaimName, mounted = claim.Name, true
			}
		}
		if volume := strings.Trim(string(withPodName([]byte(written), "")), "-"); !mounted {
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
			b.Pod.Spec.Volumes = append(b.Pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: source})
		}
	}
}

// UsesPodName reports whether the pod differs from node to node.
func (b *Blueprint) UsesPodName() bool {
	b.scan.Do(func() {
		text, _ := json.Marshal(b.Pod)
		b.usesPodName = bytes.Contains(text, []byte(podNamePlaceholder))
	})
	return b.usesPodName
}

// NodePod returns the pod at an index of a request. Its spec may be shared, so it must not be changed.
func (b *Blueprint) NodePod(request string, index int, tags map[string]string) *corev1.Pod {
	name, pod := b.cluster.Node(b.nodeType, request, index), new(*b.Pod)
	if b.UsesPodName() {
		pod = named(pod, name)
	}
	pod.Name = name
	all := map[string]string{}
	maps.Copy(all, tags)
	all[provider.TagCluster], all[provider.TagRole] = string(b.cluster), string(b.role)
	all[provider.TagNodeType], all[provider.TagRequest] = b.nodeType, request
	if b.hosts > 1 {
		all[provider.TagSlice], all[names.LabelHost] = names.Hash(request, strconv.Itoa(index/b.hosts)), strconv.Itoa(index%b.hosts)
	}
	if b.Service != nil {
		all[names.LabelNode] = name
	}
	podnode.SetTags(pod, all)
	return pod
}

// Object is a typed Kubernetes object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Attachments returns the objects that belong to one node.
func (b *Blueprint) Attachments(pod string) []Object {
	var objects []Object
	for claim := range slices.Values(b.Claims) {
		objects = append(objects, named(&claim, pod))
	}
	if b.Service != nil {
		service := named(b.Service, pod)
		service.Name = pod
		service.Spec.Selector = map[string]string{names.LabelNode: pod}
		objects = append(objects, service)
	}
	if b.Ingress != nil {
		ingress := named(b.Ingress, pod)
		ingress.Name = pod
		objects = append(objects, ingress)
	}
	for _, object := range objects {
		podnode.SetTags(object, map[string]string{provider.TagCluster: string(b.cluster), names.LabelNode: pod})
	}
	return objects
}
