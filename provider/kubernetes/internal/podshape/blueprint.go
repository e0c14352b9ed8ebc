package podshape

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// Blueprint holds what all nodes of one type have in common: the pod, and the objects that each node gets a copy of.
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

	usesPodNameOnce sync.Once
	usesPodName     bool
}

// Blueprint builds a node type's blueprint. It returns nil if any problem is more than a warning.
//
// It works in two phases, because the autoscaler replaces nodes whose revision has changed, and upgrading podscale
// must never replace a running node. The first phase builds what the user's file describes, and only that is hashed
// into the revision. The second adds what podscale needs. Anything new that podscale puts in a pod belongs there.
func (s *Shaper) Blueprint(template provider.Template) (*Blueprint, []provider.Problem) {
	role := cmp.Or(template.Role, provider.Worker)
	config, problems := s.buildHashed(template.Type, role, template.Config)
	if config == nil {
		return nil, problems
	}
	shape := describe(config)
	shape.CPULimit = cpuLimit(config.Pod)
	describeAccelerator(&shape, config.Pod, max(template.Hosts, 1))
	config, patchProblems := s.finishPatches(config, template, role)
	problems = append(problems, patchProblems...)
	if config == nil {
		return nil, problems
	}
	shape.Offered = Offered(config.Pod)
	shape.DeviceClaims = deviceClaims(config.Pod)
	s.fitNodeToCloud(config, template, role)
	problems = append(problems, s.enqueue(config.Pod, template, &shape)...)
	s.addUnhashed(config.Pod, template)
	return &Blueprint{
		Pod:      config.Pod,
		Service:  config.Service,
		Ingress:  config.Ingress,
		Claims:   config.Claims,
		Shape:    shape,
		cluster:  s.Cluster,
		nodeType: template.Type,
		role:     role,
		hosts:    max(template.Hosts, 1),
	}, problems
}

// UsesPodName reports whether the pod contains the placeholder for its own name, and so differs from node to node.
func (b *Blueprint) UsesPodName() bool {
	b.usesPodNameOnce.Do(func() {
		text, _ := json.Marshal(b.Pod)
		b.usesPodName = bytes.Contains(text, []byte(settings.PodNamePlaceholder))
	})
	return b.usesPodName
}

// NodePod returns the pod for the node at an index of a create request.
// The pod may share its spec with the blueprint, so the caller must not change the spec.
func (b *Blueprint) NodePod(request string, index int, tags map[string]string) *corev1.Pod {
	name := b.cluster.Node(b.nodeType, request, index)
	pod := new(*b.Pod)
	if b.UsesPodName() {
		pod = withPodName(pod, name)
	}
	pod.Name = name
	all := map[string]string{}
	maps.Copy(all, tags)
	all[provider.TagCluster] = string(b.cluster)
	all[provider.TagRole] = string(b.role)
	all[provider.TagNodeType] = b.nodeType
	all[provider.TagRequest] = request
	if b.hosts > 1 {
		all[provider.TagSlice] = names.Hash(request, strconv.Itoa(index/b.hosts))
		all[names.LabelHost] = strconv.Itoa(index % b.hosts)
	}
	if b.Service != nil {
		all[names.LabelNode] = name
	}
	podnode.SetTags(pod, all)
	joinGroup(pod, b.cluster, all, b.nodeType, b.hosts)
	return pod
}

// Attachments returns the claims, Service and Ingress that belong to the node with the given pod name.
func (b *Blueprint) Attachments(pod string) []settings.Object {
	var objects []settings.Object
	for i := range b.Claims {
		objects = append(objects, withPodName(&b.Claims[i], pod))
	}
	if b.Service != nil {
		service := withPodName(b.Service, pod)
		service.Name = pod
		service.Spec.Selector = map[string]string{names.LabelNode: pod}
		objects = append(objects, service)
	}
	if b.Ingress != nil {
		ingress := withPodName(b.Ingress, pod)
		ingress.Name = pod
		objects = append(objects, ingress)
	}
	for _, object := range objects {
		podnode.SetTags(object, map[string]string{provider.TagCluster: string(b.cluster), names.LabelNode: pod})
	}
	return objects
}

// withPodName returns a deep copy of an object, with the placeholder replaced by a pod's name.
func withPodName[T any](object *T, name string) *T {
	text, _ := json.Marshal(object)
	// A pod's name has no character that JSON would escape.
	text = bytes.ReplaceAll(text, []byte(settings.PodNamePlaceholder), []byte(name))
	result := new(T)
	_ = json.Unmarshal(text, result)
	return result
}
