package apply

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
)

// Delete deletes the object with this UID, and never a newer one of the same name. It is not an error if the object
// is gone already.
func (a Applier) Delete(ctx context.Context, kind Kind, name string, uid types.UID) error {
	if err := a.MayWrite(ctx); err != nil {
		return err
	}
	err := apierr.Retry(ctx, apierr.IsTransient, func() error {
		return a.metadataClient(kind).Delete(ctx, name, a.deleteOptions(uid))
	})
	return deleteError(err, kind, name)
}

// DeletePod is Delete for a pod. It uses the typed client, which speaks protobuf in both directions.
func (a Applier) DeletePod(ctx context.Context, name string, uid types.UID) error {
	err := apierr.Retry(ctx, apierr.IsTransient, func() error {
		return a.Pods.Pods(a.Namespace).Delete(ctx, name, a.deleteOptions(uid))
	})
	return deleteError(err, Pod, name)
}

func (a Applier) deleteOptions(uid types.UID) metav1.DeleteOptions {
	return metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &uid},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
		DryRun:            dryRunOption(a.DryRun),
	}
}

// deleteError is nil if the object is gone. A conflict means that the name now belongs to an object with another UID.
func deleteError(err error, kind Kind, name string) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return apierr.Wrap(err, "deleting %s", kind.Describe(name))
}
