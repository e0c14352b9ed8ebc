package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
)

// CreateNamespace creates the namespace without the cluster's label, because podscale never deletes a namespace.
func (c *Client) CreateNamespace(ctx context.Context) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}}
	_, err := apierr.Fetch(ctx, func() (*corev1.Namespace, error) {
		return c.Typed.Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return apierr.Wrap(err, "creating namespace %s", c.Namespace)
}
