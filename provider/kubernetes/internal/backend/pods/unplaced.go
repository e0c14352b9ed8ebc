package pods

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/podcache"
)

// TerminateUnplaced implements [provider.UnplacedTerminator].
func (b *Backend) TerminateUnplaced(ctx context.Context, ids ...string) ([]string, error) {
	placed := make([]string, len(ids))
	err := b.client.Writes.Each(ctx, len(ids), func(i int) error {
		entry, err := b.Find(ctx, ids[i])
		if errors.Is(err, provider.ErrNotFound) {
			return nil
		}
		if err != nil || entry.Node.State == provider.Terminating {
			return err
		}
		hasMachine, err := b.deleteUnplaced(ctx, entry)
		if hasMachine {
			placed[i] = ids[i]
		}
		return err
	})
	return slices.DeleteFunc(placed, func(id string) bool { return id == "" }), err
}

// deleteUnplaced deletes only a version of the pod that has no machine. Binding a pod changes its version, and fails
// once the pod is deleted, so one of the two loses.
func (b *Backend) deleteUnplaced(ctx context.Context, entry *podcache.Entry) (hasMachine bool, err error) {
	if entry.Node.Machine != "" {
		return true, nil
	}
	id, version := entry.Node.ID, entry.Version
	err = apierr.Retry(ctx, apierr.IsTransientOrConflict, func() error {
		err := b.client.Pods().Delete(ctx, id, metav1.DeleteOptions{
			Preconditions:     &metav1.Preconditions{UID: &entry.UID, ResourceVersion: &version},
			PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
		if !apierrors.IsConflict(err) {
			return err
		}
		pod, getErr := b.client.GetPod(ctx, id)
		switch {
		case getErr != nil:
			return getErr
		case pod.UID != entry.UID || pod.DeletionTimestamp != nil:
			return nil
		case pod.Spec.NodeName != "":
			hasMachine = true
			return nil
		}
		version = pod.ResourceVersion
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, apierr.Wrap(err, "deleting pod/%s", id)
	}
	if hasMachine {
		return true, nil
	}
	b.MarkDeleted(id, entry.UID)
	return false, nil
}
