package lifecycle

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
)

// namespaceExists reports whether the cluster's namespace exists. If the user may not read namespaces, it assumes that
// an administrator has created it.
func namespaceExists(ctx context.Context, client *kube.Client) (bool, error) {
	namespace, err := apierr.Fetch(ctx, func() (*corev1.Namespace, error) {
		return client.Typed.Namespaces().Get(ctx, client.Namespace, metav1.GetOptions{})
	})
	switch {
	case apierrors.IsNotFound(err):
		return false, nil
	case apierrors.IsForbidden(err):
		return true, nil
	case err != nil:
		return false, apierr.Wrap(err, "reading namespace %s", client.Namespace)
	case namespace.DeletionTimestamp != nil:
		return false, provider.Errorf(provider.ErrUnavailable,
			"namespace %s is being deleted; wait until it is gone", client.Namespace)
	}
	return true, nil
}
