// Package apply writes and deletes a cluster's objects, and leaves everyone else's alone.
package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/kubeapi"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

const (
	// Manager is podscale's name as a field manager.
	Manager = "podscale"
	// AnnotationApplied holds a hash of the object as it was last applied. It reveals that a field has left the
	// cluster file, which a comparison of the remaining fields would miss.
	AnnotationApplied = provider.ReservedPrefix + "applied"
)

var errTerminating = errors.New("it is still being deleted")

// Applier acts on one cluster's objects in one namespace. Copy it to change an option.
type Applier struct {
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
	Pods     *kubeapi.Clients

	Namespace string
	Cluster   names.Cluster

	DryRun bool
	// BeforeWrite, if set, is called before an object is written or deleted, except in a dry run.
	// An error stops the write, and [provider.ErrConflict] also stops the retries.
	BeforeWrite func(context.Context) error
}

// Client returns the dynamic client for the objects of a kind.
func (a Applier) Client(kind Kind) dynamic.ResourceInterface {
	return a.Dynamic.Resource(kind.GroupVersionResource).Namespace(a.namespaceOf(kind))
}

func (a Applier) namespaceOf(kind Kind) string {
	if kind.ClusterWide {
		return ""
	}
	return a.Namespace
}

func dryRunOption(dryRun bool) []string {
	if dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// outcome is what an attempt did to an object, and the object as the API server has it afterwards.
type outcome struct {
	action provider.Action
	live   *unstructured.Unstructured
}

// Apply creates an object, or updates it if it is the cluster's. It writes only if something differs.
// It returns the object as the API server has it, or nil if the object was skipped.
func (a Applier) Apply(ctx context.Context, object *Object) (provider.Change, *unstructured.Unstructured, error) {
	var result outcome
	err := apierr.Retry(ctx, isRetryable, func() (err error) {
		result, err = a.applyOnce(ctx, object)
		return err
	})
	change := provider.Change{Kind: object.Kind.Name, Name: object.GetName(), Action: result.action}
	if errors.Is(err, provider.ErrConflict) {
		return change, nil, err // This comes from BeforeWrite, and is not about the object.
	}
	if err != nil {
		return change, nil, apierr.Wrap(err, "applying %s", object.Kind.Describe(change.Name))
	}
	if change.Action == provider.Foreign && object.MustOwn {
		return change, nil, provider.Errorf(provider.ErrInvalid,
			"%s exists and is not this cluster's; remove it, or give the cluster another name",
			object.Kind.Describe(change.Name))
	}
	return change, result.live, nil
}

func isRetryable(err error) bool {
	if apierrors.IsAlreadyExists(err) || errors.Is(err, errTerminating) {
		return true
	}
	stoppedByBeforeWrite := errors.Is(err, provider.ErrConflict)
	return !stoppedByBeforeWrite && apierr.IsTransientOrConflict(err)
}

func (a Applier) applyOnce(ctx context.Context, object *Object) (outcome, error) {
	wanted := withAppliedHash(object)
	wanted.SetNamespace(a.namespaceOf(object.Kind))
	live, err := a.Client(object.Kind).Get(ctx, wanted.GetName(), metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	switch {
	case missing && object.SkipIfMissing:
		return outcome{action: provider.Unchanged}, nil
	case missing && object.CreateOnly:
		if err := a.MayWrite(ctx); err != nil {
			return outcome{}, err
		}
		options := metav1.CreateOptions{FieldManager: Manager, DryRun: dryRunOption(a.DryRun)}
		created, err := a.Client(object.Kind).Create(ctx, wanted, options)
		return outcome{provider.Created, created}, err
	case missing:
		// This write is not forced, because someone else may have created the object since it was read.
		created, err := a.write(ctx, object.Kind, wanted, FailOnConflict)
		return outcome{provider.Created, created}, err
	case err != nil:
		return outcome{}, err
	case !a.owns(object.Kind, live):
		return outcome{provider.Foreign, live}, nil
	case live.GetDeletionTimestamp() != nil:
		return outcome{}, errTerminating
	case isLeftOver(live, wanted) && !a.DryRun:
		// The garbage collector is about to delete it, so it must not be taken for the new cluster's.
		return outcome{}, cmp.Or(a.Delete(ctx, object.Kind, live.GetName(), live.GetUID()), errTerminating)
	case object.CreateOnly || contains(live.Object, wanted.Object):
		return outcome{provider.Unchanged, live}, nil
	case object.Kind == Job:
		return a.updateJob(ctx, wanted, live)
	}
	return a.update(ctx, object.Kind, wanted, live)
}

// isLeftOver reports whether an object belongs to an earlier owner of the same name as the one that it is to have.
func isLeftOver(live, wanted metav1.Object) bool {
	old, next := metav1.GetControllerOf(live), metav1.GetControllerOf(wanted)
	return old != nil && next != nil && old.Kind == next.Kind && old.Name == next.Name && old.UID != next.UID
}

// owns reports whether an object is the cluster's. A cluster-scoped object must also name the cluster's namespace,
// because clusters in different namespaces can have the same name.
func (a Applier) owns(kind Kind, live metav1.Object) bool {
	labels := live.GetLabels()
	return a.Cluster.Owns(labels) && (!kind.ClusterWide || labels[names.LabelNamespace] == a.Namespace)
}

// withAppliedHash returns a copy of an object that has [AnnotationApplied], unless it is only ever created.
func withAppliedHash(object *Object) *unstructured.Unstructured {
	wanted := object.DeepCopy()
	if object.CreateOnly {
		return wanted
	}
	text, _ := json.Marshal(wanted.Object)
	annotations := map[string]string{}
	maps.Copy(annotations, wanted.GetAnnotations())
	annotations[AnnotationApplied] = names.Hash(string(text))
	wanted.SetAnnotations(annotations)
	return wanted
}

func (a Applier) write(
	ctx context.Context, kind Kind, wanted *unstructured.Unstructured, ownership Ownership,
) (*unstructured.Unstructured, error) {
	if err := a.MayWrite(ctx); err != nil {
		return nil, err
	}
	return ServerSide(ctx, a.Client(kind), wanted, Options{Ownership: ownership, DryRun: a.DryRun})
}

// MayWrite calls BeforeWrite. It is also for writes that do not go through the applier.
func (a Applier) MayWrite(ctx context.Context) error {
	if a.BeforeWrite == nil || a.DryRun {
		return nil
	}
	return a.BeforeWrite(ctx)
}
