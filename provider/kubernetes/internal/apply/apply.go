// Package apply writes and removes a cluster's objects, and leaves everyone else's alone.
package apply

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

const (
	// Manager is podscale's name as the owner of fields.
	Manager = "podscale"
	// annotationApplied digests what was last applied, so that a field that has left the file is noticed.
	annotationApplied = provider.ReservedPrefix + "applied"
)

// Applier acts on one cluster's objects in one namespace.
type Applier struct {
	Dynamic   dynamic.Interface
	Metadata  metadata.Interface
	Namespace string
	Cluster   names.Cluster
	DryRun    bool
}

func (a Applier) dryRun() []string {
	if a.DryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// Apply makes an object, or brings it up to date if it is the cluster's. It writes only if something differs.
func (a Applier) Apply(ctx context.Context, object *Object) (provider.Change, *unstructured.Unstructured, error) {
	change := provider.Change{Kind: object.Kind.Name, Name: object.GetName()}
	var live *unstructured.Unstructured
	err := apierr.Retry(ctx, func(err error) bool {
		return apierr.PassingOrConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, errGoing)
	}, func() (err error) {
		change.Action, live, err = a.try(ctx, object)
		return err
	})
	if err != nil {
		return change, nil, apierr.Wrap(err, "applying %s", object.Kind.Describe(change.Name))
	}
	if change.Action == provider.Foreign && object.Essential {
		return change, nil, provider.Errorf(provider.ErrInvalid, "%s exists and is not this cluster's; remove it, or give the cluster another name", object.Kind.Describe(change.Name))
	}
	return change, live, nil
}

var errGoing = errors.New("it is still being deleted")

func (a Applier) try(ctx context.Context, object *Object) (provider.Action, *unstructured.Unstructured, error) {
	client := a.Dynamic.Resource(object.Kind.GroupVersionResource).Namespace(a.Namespace)
	desired, options := stamped(object), metav1.ApplyOptions{FieldManager: Manager, Force: true, DryRun: a.dryRun()}
	desired.SetNamespace(a.Namespace)
	live, err := client.Get(ctx, desired.GetName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && object.CreateOnly:
		live, err = client.Create(ctx, desired, metav1.CreateOptions{FieldManager: Manager, DryRun: a.dryRun()})
		return provider.Created, live, err
	case apierrors.IsNotFound(err):
		options.Force = false // a stranger may have made it this instant
		live, err = client.Apply(ctx, desired.GetName(), desired, options)
		return provider.Created, live, err
	case err != nil:
		return "", nil, err
	case !a.Cluster.Owns(live.GetLabels()):
		return provider.Foreign, live, nil
	case live.GetDeletionTimestamp() != nil:
		return "", nil, errGoing
	case object.CreateOnly || contains(live.Object, desired.Object):
		return provider.Unchanged, live, nil
	}
	updated, err := client.Apply(ctx, desired.GetName(), desired, options)
	if apierrors.IsInvalid(err) && object.Kind == RoleBinding && !contains(live.Object["roleRef"], desired.Object["roleRef"]) {
		if a.DryRun { // a binding's role cannot change, so it is made anew
			return provider.Changed, live, nil
		}
		if err = a.Delete(ctx, object.Kind, live.GetName(), live.GetUID()); err == nil {
			updated, err = client.Apply(ctx, desired.GetName(), desired, options)
		}
	}
	if err == nil && reflect.DeepEqual(updated.Object, live.Object) {
		return provider.Unchanged, live, nil
	}
	return provider.Changed, updated, err
}

func stamped(object *Object) *unstructured.Unstructured {
	desired := object.DeepCopy()
	if !object.CreateOnly {
		text, _ := json.Marshal(desired.Object)
		annotations := map[string]string{annotationApplied: names.Hash(string(text))}
		maps.Copy(annotations, desired.GetAnnotations())
		desired.SetAnnotations(annotations)
	}
	return desired
}

// contains reports whether live has all that desired has. A zero in desired leaves the value to the server.
func contains(live, desired any) bool {
	switch desired := desired.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for key, value := range desired {
			if !contains(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		for i := range desired {
			if len(items) != len(desired) || !contains(items[i], desired[i]) {
				return false
			}
		}
		return true
	}
	return desired == nil || reflect.ValueOf(desired).IsZero() || live == desired
}

// Delete removes one very object, never a later one of the same name. That it is gone already is no error.
func (a Applier) Delete(ctx context.Context, kind Kind, name string, uid types.UID) error {
	err := apierr.Retry(ctx, apierr.Passing, func() error {
		return a.Metadata.Resource(kind.GroupVersionResource).Namespace(a.Namespace).Delete(ctx, name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &uid}, PropagationPolicy: new(metav1.DeletePropagationBackground), DryRun: a.dryRun(),
		})
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return apierr.Wrap(err, "deleting %s", kind.Describe(name))
}

// Owned lists the cluster's objects of a kind. A further selector starts with a comma.
func (a Applier) Owned(ctx context.Context, kind Kind, selector string) ([]metav1.PartialObjectMetadata, error) {
	return a.Matching(ctx, kind, a.Cluster.Selector()+selector)
}

// Matching lists the objects of a kind that a selector matches. A kind that the server lacks has none.
func (a Applier) Matching(ctx context.Context, kind Kind, selector string) ([]metav1.PartialObjectMetadata, error) {
	var owned []metav1.PartialObjectMetadata
	for options := (metav1.ListOptions{LabelSelector: selector, Limit: 1000}); ; {
		page, err := apierr.Fetch(ctx, func() (*metav1.PartialObjectMetadataList, error) {
			return a.Metadata.Resource(kind.GroupVersionResource).Namespace(a.Namespace).List(ctx, options)
		})
		if apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, apierr.Wrap(err, "listing %s", kind.Resource)
		}
		for _, item := range page.Items {
			item.ManagedFields = nil
			owned = append(owned, item)
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return owned, nil
		}
	}
}
