// Package apply writes and removes a cluster's objects, and leaves everyone else's alone.
package apply

import (
	"context"
	"encoding/json"
	"errors"
	"maps"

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
	// AnnotationApplied digests what was last applied, so that a field that has left the file is noticed.
	AnnotationApplied = provider.ReservedPrefix + "applied"
)

// Applier acts on one cluster's objects in one namespace.
type Applier struct {
	Dynamic   dynamic.Interface
	Metadata  metadata.Interface
	Namespace string
	Cluster   names.Cluster
	DryRun    bool
	// Guard, if set, is asked before each change of an object, and forbids it with [provider.ErrConflict].
	Guard func(context.Context) error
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
		return !errors.Is(err, provider.ErrConflict) && apierr.IsTransientOrConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, errGoing)
	}, func() (err error) {
		change.Action, live, err = a.try(ctx, object)
		return err
	})
	if err != nil {
		return change, nil, apierr.Wrap(err, "applying %s", object.Kind.Describe(change.Name))
	}
	if change.Action == provider.Foreign && object.MustOwn {
		return change, nil, provider.Errorf(provider.ErrInvalid, "%s exists and is not this cluster's; remove it, or give the cluster another name", object.Kind.Describe(change.Name))
	}
	return change, live, nil
}

var errGoing = errors.New("it is still being deleted")

func (a Applier) namespaceOf(kind Kind) string {
	if kind.ClusterWide {
		return ""
	}
	return a.Namespace
}

// Client reaches the objects of a kind.
func (a Applier) Client(kind Kind) dynamic.ResourceInterface {
	return a.Dynamic.Resource(kind.GroupVersionResource).Namespace(a.namespaceOf(kind))
}

func (a Applier) try(ctx context.Context, object *Object) (provider.Action, *unstructured.Unstructured, error) {
	desired := stamped(object)
	desired.SetNamespace(a.namespaceOf(object.Kind))
	live, err := a.Client(object.Kind).Get(ctx, desired.GetName(), metav1.GetOptions{})
	switch missing := apierrors.IsNotFound(err); {
	case missing && object.SkipIfMissing:
		return provider.Unchanged, nil, nil
	case missing && object.CreateOnly:
		live, err = a.Client(object.Kind).Create(ctx, desired, metav1.CreateOptions{FieldManager: Manager, DryRun: a.dryRun()})
		return provider.Created, live, err
	case missing: // without force, since a stranger may have made it this instant
		live, err = a.write(ctx, object.Kind, desired, false)
		return provider.Created, live, err
	case err != nil:
		return "", nil, err
	case !a.Cluster.Owns(live.GetLabels()) || object.Kind.ClusterWide && live.GetLabels()[names.LabelNamespace] != a.Namespace:
		return provider.Foreign, live, nil
	case live.GetDeletionTimestamp() != nil:
		return "", nil, errGoing
	case object.CreateOnly || contains(live.Object, desired.Object):
		return provider.Unchanged, live, nil
	case object.Kind == Job:
		return a.updateJob(ctx, desired, live)
	}
	return a.update(ctx, object.Kind, desired, live)
}

func (a Applier) write(ctx context.Context, kind Kind, desired *unstructured.Unstructured, force bool) (*unstructured.Unstructured, error) {
	if err := a.mayWrite(ctx); err != nil {
		return nil, err
	}
	return a.Client(kind).Apply(ctx, desired.GetName(), desired, metav1.ApplyOptions{FieldManager: Manager, Force: force, DryRun: a.dryRun()})
}

func (a Applier) mayWrite(ctx context.Context) error {
	if a.Guard == nil || a.DryRun {
		return nil
	}
	return a.Guard(ctx)
}

func (a Applier) update(ctx context.Context, kind Kind, desired, live *unstructured.Unstructured) (provider.Action, *unstructured.Unstructured, error) {
	// With the file unchanged, the difference may be only the server's way of spelling a value, or a webhook's addition.
	if trial := a; !a.DryRun && live.GetAnnotations()[AnnotationApplied] == desired.GetAnnotations()[AnnotationApplied] {
		trial.DryRun = true
		if predicted, err := trial.write(ctx, kind, desired, true); err == nil && Alike(predicted, live) {
			return provider.Unchanged, live, nil
		}
	}
	updated, err := a.write(ctx, kind, desired, true)
	switch {
	case apierrors.IsInvalid(err) && kind == RoleBinding && !contains(live.Object["roleRef"], desired.Object["roleRef"]):
		return a.replace(ctx, kind, desired, live) // a binding's role cannot change
	case err == nil && Alike(updated, live):
		return provider.Unchanged, live, nil
	}
	return provider.Changed, updated, err
}

// JobSettings are the fields of a Job's spec that change in place.
var JobSettings = []string{"parallelism", "backoffLimit", "ttlSecondsAfterFinished"}

// updateJob starts a Job over only if it is to do something else.
func (a Applier) updateJob(ctx context.Context, desired, live *unstructured.Unstructured) (provider.Action, *unstructured.Unstructured, error) {
	if live.GetAnnotations()[names.AnnotationRun] != desired.GetAnnotations()[names.AnnotationRun] {
		return a.replace(ctx, Job, desired, live)
	}
	have, _ := live.Object["spec"].(map[string]any)
	want, _ := desired.Object["spec"].(map[string]any)
	spec := map[string]any{}
	for _, key := range JobSettings {
		if defaulted := want[key] == nil && key != "ttlSecondsAfterFinished"; !defaulted && have[key] != want[key] {
			spec[key] = want[key]
		}
	}
	if len(spec) == 0 {
		return provider.Unchanged, live, nil
	} else if err := a.mayWrite(ctx); err != nil {
		return "", nil, err
	}
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"uid": live.GetUID()}, "spec": spec})
	updated, err := a.Client(Job).Patch(ctx, live.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: Manager, DryRun: a.dryRun()})
	return provider.Changed, updated, err
}

// replace deletes an object only once the server has accepted its successor.
func (a Applier) replace(ctx context.Context, kind Kind, desired, live *unstructured.Unstructured) (provider.Action, *unstructured.Unstructured, error) {
	trial := desired.DeepCopy()
	trial.SetName(names.Hash(desired.GetName()))
	_, err := a.Client(kind).Create(ctx, trial, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	// The old object may be what fills a quota, and a binding's role may be yet to come.
	if err != nil && !apierr.OverQuota(err) && !apierrors.IsNotFound(err) {
		return provider.Changed, nil, err
	} else if a.DryRun {
		return provider.Changed, live, nil
	}
	if err = a.mayWrite(ctx); err == nil {
		err = a.Delete(ctx, kind, live.GetName(), live.GetUID())
	}
	if err == nil {
		live, err = a.write(ctx, kind, desired, true)
	}
	return provider.Changed, live, err
}

func stamped(object *Object) *unstructured.Unstructured {
	desired := object.DeepCopy()
	if !object.CreateOnly {
		text, _ := json.Marshal(desired.Object)
		annotations := map[string]string{}
		maps.Copy(annotations, desired.GetAnnotations())
		annotations[AnnotationApplied] = names.Hash(string(text))
		desired.SetAnnotations(annotations)
	}
	return desired
}
