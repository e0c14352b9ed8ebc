// Package podset has what both backends do with the pods that are a cluster's nodes: cache, find, tag and delete
// them, and create the objects that belong to each.
package podset

import (
	"context"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/kueue"
	"github.com/podscale/podscale/provider/kubernetes/internal/podcache"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/queueapi"
)

// Set is the pods that are one cluster's nodes. Each of its writes is visible in the cache when the call returns.
type Set struct {
	*podcache.Cache
	client *kube.Client
	asNode func(*corev1.Pod) bool
}

// Start watches the pods that a label selector matches, until lifetime ends. asNode reports whether a pod is one of
// the cluster's nodes, and may add tags to the pod in memory.
func Start(lifetime context.Context, client *kube.Client, selector string, asNode func(*corev1.Pod) bool) *Set {
	pods, events := client.Streaming.Pods(client.Namespace), queueapi.Events(client)
	return &Set{
		Cache:  podcache.Start(lifetime, pods, events, selector, asNode),
		client: client,
		asNode: asNode,
	}
}

// Find returns a node's pod. Every call that takes a node's id goes through it or the cache, so that none can reach
// a pod that is not the cluster's.
func (s *Set) Find(ctx context.Context, id string) (*podcache.Entry, error) {
	if entry, err := s.Lookup(ctx, id); entry != nil || err != nil {
		return entry, err
	}
	if len(validation.IsDNS1123Subdomain(id)) > 0 {
		return nil, s.NotFound(id)
	}
	// Another process may have created the pod so recently that the watch has not reported it.
	pod, err := s.client.GetPod(ctx, id)
	if apierrors.IsNotFound(err) {
		return nil, s.NotFound(id)
	}
	if err != nil {
		return nil, apierr.Wrap(err, "reading node %s", id)
	}
	return s.cacheIfNode(pod)
}

// cacheIfNode adds a pod from one of the API server's responses to the cache, if it is one of the cluster's nodes.
func (s *Set) cacheIfNode(pod *corev1.Pod) (*podcache.Entry, error) {
	isNode := s.asNode(pod)
	if !isNode {
		return nil, s.NotFound(pod.Name)
	}
	return s.RecordWrite(pod), nil
}

// NotFound returns the error for an id that names none of the cluster's nodes.
func (s *Set) NotFound(id string) error {
	return provider.Errorf(provider.ErrNotFound, "cluster %s has no node %q", s.client.Cluster, id)
}

// DeletePod deletes a node's pod.
func (s *Set) DeletePod(ctx context.Context, entry *podcache.Entry) error {
	if err := s.client.Applier.DeletePod(ctx, entry.Node.ID, entry.UID); err != nil {
		return err
	}
	s.MarkDeleted(entry.Node.ID, entry.UID)
	return nil
}

// FreeFromGroup makes sure that a member of one of podscale's pod groups goes as soon as anyone deletes it.
func (s *Set) FreeFromGroup(ctx context.Context, entry *podcache.Entry) error {
	if !kueue.InOwnGroup(entry.Node.Tags) {
		return nil
	}
	return queueapi.RemoveFinalizer(ctx, s.client, entry.Node.ID)
}

// SetTags merges tags into a node's, within the limit on writes.
func (s *Set) SetTags(ctx context.Context, id string, tags map[string]string) error {
	return s.client.Writes.Do(ctx, func() error {
		_, err := s.PatchTags(ctx, id, tags)
		return err
	})
}

// PatchTags merges tags into a node's, and leaves the limit on writes to the caller.
// It fails with [provider.ErrConflict] if the tags would give the node to a second create request.
func (s *Set) PatchTags(ctx context.Context, id string, tags map[string]string) (*podcache.Entry, error) {
	entry, err := s.Find(ctx, id)
	if err != nil || len(tags) == 0 {
		return entry, err
	}
	labels, annotations := podnode.TagPatch(tags)
	// The UID makes the patch fail on a newer pod with the same name.
	objectMeta := map[string]any{"uid": entry.UID, "labels": labels, "annotations": annotations}
	retryable := apierr.IsTransientOrConflict
	if request := tags[provider.TagRequest]; request != "" {
		if owner := entry.Node.Tags[provider.TagRequest]; owner != "" && owner != request {
			return nil, provider.Errorf(provider.ErrConflict, "node %s is another request's", id)
		}
		// The resource version makes the patch fail if another process has claimed the node in the meantime.
		objectMeta["resourceVersion"] = entry.Version
		retryable = apierr.IsTransient
	}
	patch, err := json.Marshal(map[string]any{"metadata": objectMeta})
	if err != nil {
		return nil, err
	}
	var pod *corev1.Pod
	err = apierr.Retry(ctx, retryable, func() (err error) {
		pod, err = s.client.Pods().Patch(ctx, id, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	replaced := apierrors.IsInvalid(err) && strings.Contains(err.Error(), "metadata.uid")
	if apierrors.IsNotFound(err) || replaced {
		return nil, s.NotFound(id)
	}
	if err != nil {
		return nil, apierr.Wrap(err, "tagging node %s", id)
	}
	return s.cacheIfNode(pod)
}

// Attach creates a node's attachments: the Service, Ingress and claims that its pod owns.
// It returns the attachments that exist, also together with an error.
func (s *Set) Attach(ctx context.Context, blueprint *podshape.Blueprint, node *podcache.Entry) ([]apply.Object, error) {
	pod := &metav1.ObjectMeta{Name: node.Node.ID, UID: node.UID}
	var existing []apply.Object
	for _, typed := range blueprint.Attachments(pod.Name) {
		typed.SetOwnerReferences(apply.OwnedBy(apply.Pod, pod))
		object := apply.From(typed)
		object.CreateOnly = true
		object.MustOwn = true
		_, live, err := s.client.Applier.Apply(ctx, object)
		if err != nil {
			return existing, err
		}
		existing = append(existing, apply.Object{Kind: object.Kind, Unstructured: live})
	}
	return existing, nil
}
