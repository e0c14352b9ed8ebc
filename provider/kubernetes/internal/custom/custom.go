// Package custom applies, reads, scales and deletes the user's own objects of any kind, such as a RayCluster.
// These objects belong to no podscale cluster.
package custom

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
)

// Objects implements [provider.Objects] in one namespace.
type Objects struct {
	connector *kube.Connector
}

// New returns the calls for the objects in the connector's namespace.
func New(connector *kube.Connector) *Objects { return &Objects{connector: connector} }

// find connects, and resolves a kind that is given in any form that kubectl takes.
func (o *Objects) find(kind string) (kindClient, error) {
	client, err := o.connector.ForNamespace()
	if err != nil {
		return kindClient{}, err
	}
	return findKind(client, kind)
}

// GetObject implements [provider.Objects].
func (o *Objects) GetObject(ctx context.Context, ref provider.ObjectRef) (provider.Object, error) {
	objects, err := o.find(ref.Kind)
	if err != nil {
		return provider.Object{}, err
	}
	object, err := objects.get(ctx, ref.Name)
	if err != nil {
		return provider.Object{}, err
	}
	return toProviderObject(object), nil
}

// ListObjects implements [provider.Objects].
func (o *Objects) ListObjects(ctx context.Context, kind, selector string) ([]provider.Object, error) {
	objects, err := o.find(kind)
	if err != nil {
		return nil, err
	}
	list, err := apierr.Fetch(ctx, func() (*unstructured.UnstructuredList, error) {
		return objects.List(ctx, metav1.ListOptions{LabelSelector: selector})
	})
	if err != nil {
		return nil, apierr.Wrap(err, "listing %s", kind)
	}
	var found []provider.Object
	for i := range list.Items {
		found = append(found, toProviderObject(&list.Items[i]))
	}
	return found, nil
}

// DeleteObject implements [provider.Objects].
func (o *Objects) DeleteObject(ctx context.Context, ref provider.ObjectRef, options provider.ObjectOptions) error {
	objects, err := o.find(ref.Kind)
	if err != nil {
		return err
	}
	inBackground := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	err = apierr.Retry(ctx, apierr.IsTransient, func() error { return objects.Delete(ctx, ref.Name, inBackground) })
	if err != nil && !apierrors.IsNotFound(err) {
		return apierr.Wrap(err, "deleting %s", objects.describe(ref.Name))
	}
	if !options.Wait {
		return nil
	}
	return objects.awaitGone(ctx, ref.Name)
}

// toProviderObject removes an object's managed fields, and converts it.
func toProviderObject(object *unstructured.Unstructured) provider.Object {
	object.SetManagedFields(nil)
	body, _ := object.MarshalJSON()
	return provider.Object{
		ObjectRef: provider.ObjectRef{Kind: object.GetKind(), Name: object.GetName()},
		Created:   object.GetCreationTimestamp().UTC(),
		State:     readCommonFields(object).state(),
		Body:      body,
	}
}
