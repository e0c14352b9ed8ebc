package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
)

// dryRun submits every object and sample to the API server in a dry run. It returns the changes that a real run
// would make.
func (b *bootstrap) dryRun(ctx context.Context) ([]provider.Change, error) {
	var owners []metav1.OwnerReference
	if b.record.UID != "" {
		owners = apply.OwnedBy(apply.ConfigMap, b.record)
	}
	setOwners(b.objects[1:], owners)

	applier := b.client.Applier
	applier.DryRun = true
	// The API server rejects everything in a namespace that does not exist, so the default namespace stands in.
	if !b.namespaceExists {
		applier.Namespace = metav1.NamespaceDefault
	}

	changes := b.namespaceChanges()
	var errs []error
	for i, object := range slices.Concat(b.objects, b.samples) {
		isSample := i >= len(b.objects)
		change, _, err := applier.Apply(ctx, b.copyForDryRun(object, isSample, changes))
		if err != nil && desired.IsData(object) && change.Action == provider.Changed {
			err = fmt.Errorf("%w; stored data is never replaced: "+
				"undo the change, give the volume another name, or remove it with `podscale down --volumes`", err)
		}
		if errors.Is(err, provider.ErrUnavailable) {
			return nil, err
		}
		if err != nil && !b.isHarmless(err, object, isSample) {
			errs = append(errs, err)
		}
		if !b.namespaceExists {
			change.Action = provider.Created
		}
		if !isSample {
			changes = append(changes, change)
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return changes, nil
}

// podReferences maps the fields of a pod's spec that admission control looks up to the kinds that they refer to.
var podReferences = map[string]string{
	"serviceAccountName": apply.ServiceAccount.Name,
	"priorityClassName":  "PriorityClass",
	"runtimeClassName":   "RuntimeClass",
}

// copyForDryRun returns the form of an object to submit in the dry run, given the changes predicted so far.
func (b *bootstrap) copyForDryRun(object *apply.Object, isSample bool, predicted []provider.Change) *apply.Object {
	trial := &apply.Object{
		Kind:          object.Kind,
		Unstructured:  object.DeepCopy(),
		SkipIfMissing: object.SkipIfMissing,
		CreateOnly:    object.CreateOnly || isSample || !b.namespaceExists,
		MustOwn:       object.MustOwn && b.namespaceExists,
	}
	// Admission control rejects a pod that refers to an object which the real run has yet to create.
	for field, kind := range podReferences {
		name, _, _ := unstructured.NestedString(trial.Object, "spec", field)
		creation := provider.Change{Kind: kind, Name: name, Action: provider.Created}
		if !b.namespaceExists || slices.Contains(predicted, creation) {
			unstructured.RemoveNestedField(trial.Object, "spec", field)
		}
	}
	return trial
}

// isHarmless reports whether the real run may go ahead although an object failed the dry run with err.
func (b *bootstrap) isHarmless(err error, object *apply.Object, isSample bool) bool {
	switch {
	case errors.Is(err, provider.ErrInvalid):
		return false
	case !b.namespaceExists && !object.Kind.ClusterWide:
		return true // The policies and quotas of the default namespace will not apply to the cluster.
	case isSample && errors.Is(err, provider.ErrNoCapacity):
		return true // The autoscaler deals with a full quota.
	case object.Kind.Group == apply.Role.Group && errors.Is(err, provider.ErrNotFound):
		return true // This is a binding whose role the real run creates first.
	}
	return false
}
