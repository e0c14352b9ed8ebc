package store

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

// makeOwn gives an object the name, the labels and the owner of one of the cluster's components.
func makeOwn(object metav1.Object, client *kube.Client, component string, record *corev1.ConfigMap) {
	object.SetName(client.Cluster.Own(component))
	object.SetNamespace(client.Namespace)
	object.SetOwnerReferences(apply.OwnedBy(apply.ConfigMap, record))
	podnode.SetTags(object, map[string]string{
		provider.TagCluster:  string(client.Cluster),
		names.LabelComponent: component,
	})
}

// applyOwn creates a component or sets its fields, and leaves any other keys that it has. It is a server-side apply,
// because a Role can limit that kind of creation to one name. The caller checks that the name is not somebody else's.
func applyOwn(ctx context.Context, client *kube.Client, component string, object *apply.Object) error {
	record, err := GetRecord(ctx, client)
	if err != nil {
		return err
	}
	makeOwn(object, client, component, record)
	options := apply.Options{Ownership: apply.TakeFromAnyone, Retry: true}
	_, err = apply.ServerSide(ctx, client.Applier.Client(object.Kind), object.Unstructured, options)
	return apierr.Wrap(err, "writing %s", object.Kind.Describe(object.GetName()))
}

// mayBeOfAnotherIncarnation reports whether an object's owner is not the record that the call's fence names.
// Either that record has gone, or the object is left over from an earlier one. Only the record can tell.
func mayBeOfAnotherIncarnation(ctx context.Context, object metav1.Object) bool {
	fence, _ := provider.FenceOf(ctx)
	owner := metav1.GetControllerOf(object)
	return fence.Incarnation != "" && (owner == nil || string(owner.UID) != fence.Incarnation)
}

// getSecret reads one of the cluster's Secrets, retrying transient failures.
func getSecret(ctx context.Context, client *kube.Client, name string) (*corev1.Secret, error) {
	return apierr.Fetch(ctx, func() (*corev1.Secret, error) {
		return client.Typed.Secrets(client.Namespace).Get(ctx, name, metav1.GetOptions{})
	})
}
