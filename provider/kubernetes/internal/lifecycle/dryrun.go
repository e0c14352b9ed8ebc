package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/programstore"
)

// dryRun submits every object and sample to the API server in a dry run. It returns the changes that a real run
// would make.
func (b *bootstrap) dryRun(ctx context.Context) ([]provider.Change, error) {
	b.setKnownOwners(b.objects[1:])
	changes := b.namespaceChanges()
	var errs []error
	for i, object := range slices.Concat(b.objects, b.samples) {
		isSample := i >= len(b.objects)
		change, err := b.try(ctx, object, isSample, changes)
		if err != nil && desired.IsData(object) && change.Action == provider.Changed {
			err = fmt.Errorf("%w; stored data is never replaced: "+
				"undo the change, give the volume another name, or remove it with `podscale down --volumes`", err)
		}
		if errors.Is(err, provider.ErrUnavailable) {
			return nil, err
		}
		if err != nil && !b.isHarmless(err, object, isSample) {
			errs = append(errs, b.explainRefusal(err, object))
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
	if !b.namespaceExists {
		return changes, nil
	}
	programs, err := programstore.Store{Client: b.client, Record: b.record}.Hold(ctx, b.programs, true)
	if err != nil {
		return nil, err
	}
	return append(changes, programs...), nil
}

// setKnownOwners makes the record the owner of objects, as a real run would, if the record exists already.
func (b *bootstrap) setKnownOwners(objects []*apply.Object) {
	var owners []metav1.OwnerReference
	if b.record.UID != "" {
		owners = apply.OwnedBy(apply.ConfigMap, b.record)
	}
	setOwners(objects, owners)
}

// try submits one object in a dry run, given the changes predicted so far.
func (b *bootstrap) try(
	ctx context.Context, object *apply.Object, isSample bool, predicted []provider.Change,
) (provider.Change, error) {
	applier := b.client.Applier
	applier.DryRun = true
	// The API server rejects everything in a namespace that does not exist, so the default namespace stands in.
	if !b.namespaceExists {
		applier.Namespace = metav1.NamespaceDefault
	}
	trial := b.copyForDryRun(object, isSample, predicted)
	change, admitted, err := applier.Apply(ctx, trial)
	switch {
	case object.Kind.Group == apply.Role.Group && errors.Is(err, provider.ErrNotFound):
		return change, b.checkBindingAhead(ctx, object, err)
	case err != nil && accountOf(trial) != accountOf(object) && policyRefusal.MatchString(err.Error()):
		// The policy may object only to the default account, which stood in. It will judge the real pod later.
		b.unjudged = append(b.unjudged, fmt.Sprintf(
			"ServiceAccount %s does not exist yet, so a pod was tried with the default one, and refused: %v",
			accountOf(object), err))
		return change, nil
	case err == nil && isSample && object.Kind == apply.Pod && b.namespaceExists:
		if warning := resizeWarning(trial.Unstructured, admitted); warning != "" {
			b.client.Log.Warn(warning)
		}
		err = b.checkManaged(admitted)
	}
	return change, err
}

// policyRefusal matches the refusals of a ValidatingAdmissionPolicy and of a webhook, such as Kyverno's.
var policyRefusal = regexp.MustCompile(`ValidatingAdmissionPolicy .* denied request|admission webhook .* denied`)

func accountOf(pod *apply.Object) string {
	account, _, _ := unstructured.NestedString(pod.Object, "spec", "serviceAccountName")
	return account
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
	}
	return false
}
