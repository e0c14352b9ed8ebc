package pods

import (
	"context"
	"errors"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/backend"
	"github.com/podscale/podscale/provider/kubernetes/internal/kueue"
	"github.com/podscale/podscale/provider/kubernetes/internal/podcache"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// Create implements [backend.Backend].
func (b *Backend) Create(ctx context.Context, request backend.CreateRequest) ([]provider.Node, error) {
	// A repeated request must not post a pod that exists. A full quota would reject the pod before the API server
	// reports it as a duplicate.
	entries := make([]*podcache.Entry, request.Count)
	var incomplete []int
	for index := range entries {
		name := b.client.Cluster.Node(request.Template.Type, request.ID, index)
		entry, err := b.Lookup(ctx, name)
		if err != nil {
			return nil, err
		}
		entries[index] = entry
		if entry == nil || kueue.InOwnGroup(entry.Node.Tags) ||
			entry.Node.Alive() && len(request.Blueprint.Attachments(name)) > 0 {
			incomplete = append(incomplete, index)
		}
	}

	var failed atomic.Bool
	createAll := func(indexes []int) error {
		return b.client.Writes.EachUntil(ctx, len(indexes), failed.Load, func(i int) (err error) {
			index := indexes[i]
			entries[index], err = b.ensureNode(ctx, request, index, entries[index])
			if err != nil {
				failed.Store(true)
			}
			return err
		})
	}
	// One node goes first, so that a template or a quota that rejects every pod costs only one request.
	first := min(1, len(incomplete))
	firstErr := createAll(incomplete[:first])
	restErr := createAll(incomplete[first:])

	var nodes []provider.Node
	for _, entry := range entries {
		if entry != nil {
			nodes = append(nodes, entry.Copy())
		}
	}
	return nodes, errors.Join(firstErr, restErr)
}

// ensureNode creates a node's pod, unless entry says that it exists, and then the node's attachments.
// It returns the node if that exists afterwards, also together with an error.
func (b *Backend) ensureNode(
	ctx context.Context, request backend.CreateRequest, index int, entry *podcache.Entry,
) (*podcache.Entry, error) {
	existed := entry != nil
	if !existed {
		pod, err := b.createPod(ctx, request, index)
		if err != nil {
			return nil, err
		}
		entry = b.RecordWrite(pod)
	}
	if err := b.FreeFromGroup(ctx, entry); err != nil {
		return entry, provider.Errorf(provider.ErrIndeterminate, "%v", err)
	}
	attachments, err := b.Attach(ctx, request.Blueprint, entry)
	if err == nil {
		return entry, nil
	}
	// A node from an earlier attempt may be complete and running tasks, so a transient failure must not remove it.
	if existed && (ctx.Err() != nil || errors.Is(err, provider.ErrUnavailable)) {
		return entry, provider.Errorf(provider.ErrIndeterminate, "%v", err)
	}
	if rollBackErr := b.rollBack(ctx, entry, attachments); rollBackErr != nil {
		// The caller repeats an indeterminate request, which then completes the node or removes it.
		return entry, provider.Errorf(provider.ErrIndeterminate, "%w; and then %w", err, rollBackErr)
	}
	return nil, err
}

// rollBack deletes a node whose attachments could not all be created, even if ctx has ended.
func (b *Backend) rollBack(ctx context.Context, entry *podcache.Entry, attachments []apply.Object) error {
	ctx = context.WithoutCancel(ctx)
	if err := b.DeletePod(ctx, entry); err != nil {
		return err
	}
	// The garbage collector would delete these too, only later, so a failure does not matter.
	for _, object := range attachments {
		_ = b.client.Applier.Delete(ctx, object.Kind, object.GetName(), object.GetUID())
	}
	return nil
}

// createPod creates a pod exactly once, even if responses are lost. When a failure may mean that the pod exists, it
// reads the pod to find out.
func (b *Backend) createPod(ctx context.Context, request backend.CreateRequest, index int) (*corev1.Pod, error) {
	wanted := request.Blueprint.NodePod(request.ID, index, request.Tags)
	wanted.OwnerReferences = request.Owners

	var pod *corev1.Pod
	mayExist := false
	err := apierr.Retry(ctx, apierr.IsTransientOrConflict, func() (err error) {
		pod, err = b.client.Pods().Create(ctx, wanted, metav1.CreateOptions{})
		if err == nil {
			return nil
		}
		mayExist = mayExist || apierr.MayHaveSucceeded(err)
		if !mayExist && !apierrors.IsAlreadyExists(err) && !apierr.OverQuota(err) {
			return err
		}
		found, getErr := b.client.GetPod(ctx, wanted.Name)
		switch {
		case getErr == nil && b.isNodeOfRequest(found, request.ID):
			pod = found
			return nil
		case getErr == nil, apierrors.IsNotFound(getErr) && apierr.IsRejected(err):
			mayExist = false
		case apierrors.IsAlreadyExists(err):
			mayExist = true
		}
		return err
	})
	err = apierr.Wrap(err, "creating a node of type %s", request.Template.Type)
	if err != nil && mayExist {
		return nil, provider.Errorf(provider.ErrIndeterminate, "%v (pod %s may or may not exist)", err, wanted.Name)
	}
	return pod, err
}

func (b *Backend) isNodeOfRequest(pod *corev1.Pod, requestID string) bool {
	return b.client.Cluster.HasNode(pod.Labels) && podnode.Tags(pod)[provider.TagRequest] == requestID
}
