package apply

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// update brings one of the cluster's objects up to date.
func (a Applier) update(ctx context.Context, kind Kind, wanted, live *unstructured.Unstructured) (outcome, error) {
	// If the cluster file has not changed, the difference may only be how the API server spells a value, or what a
	// webhook has added. A dry run finds that out without a write.
	sameHash := live.GetAnnotations()[AnnotationApplied] == wanted.GetAnnotations()[AnnotationApplied]
	if sameHash && !a.DryRun {
		trial := a
		trial.DryRun = true
		predicted, err := trial.write(ctx, kind, wanted, TakeFromAnyone)
		if err == nil && Equivalent(predicted, live) {
			return outcome{provider.Unchanged, live}, nil
		}
	}
	updated, err := a.write(ctx, kind, wanted, TakeFromAnyone)
	switch {
	case apierrors.IsInvalid(err) && kind == RoleBinding && !contains(live.Object["roleRef"], wanted.Object["roleRef"]):
		return a.replace(ctx, kind, wanted, live) // A binding's roleRef is immutable.
	case apierrors.IsInvalid(err) && kind == Service && isHeadless(live) != isHeadless(wanted):
		return a.replace(ctx, kind, wanted, live) // So is whether a Service has an address.
	case err == nil && Equivalent(updated, live):
		return outcome{provider.Unchanged, live}, nil
	}
	return outcome{provider.Changed, updated}, err
}

func isHeadless(service *unstructured.Unstructured) bool {
	address, _, _ := unstructured.NestedString(service.Object, "spec", "clusterIP")
	return address == "None"
}

// MutableJobFields are the fields of a Job's spec that can be changed without running the Job again.
var MutableJobFields = []string{"parallelism", "backoffLimit", "ttlSecondsAfterFinished"}

// updateJob replaces a Job only if it is to do something else. Otherwise it patches the mutable fields.
func (a Applier) updateJob(ctx context.Context, wanted, live *unstructured.Unstructured) (outcome, error) {
	if live.GetAnnotations()[names.AnnotationRun] != wanted.GetAnnotations()[names.AnnotationRun] {
		return a.replace(ctx, Job, wanted, live)
	}
	changed := changedJobFields(wanted, live)
	if len(changed) == 0 {
		return outcome{provider.Unchanged, live}, nil
	}
	if err := a.MayWrite(ctx); err != nil {
		return outcome{}, err
	}
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"uid": live.GetUID()}, "spec": changed})
	options := metav1.PatchOptions{FieldManager: Manager, DryRun: dryRunOption(a.DryRun)}
	updated, err := a.Client(Job).Patch(ctx, live.GetName(), types.MergePatchType, patch, options)
	return outcome{provider.Changed, updated}, err
}

// changedJobFields returns the wanted value of each mutable field that differs.
func changedJobFields(wanted, live *unstructured.Unstructured) map[string]any {
	liveSpec, _ := live.Object["spec"].(map[string]any)
	wantedSpec, _ := wanted.Object["spec"].(map[string]any)
	changed := map[string]any{}
	for _, field := range MutableJobFields {
		// The API server fills in a default for all but the time to live, so only that one can be removed.
		leftToDefault := wantedSpec[field] == nil && field != "ttlSecondsAfterFinished"
		if !leftToDefault && liveSpec[field] != wantedSpec[field] {
			changed[field] = wantedSpec[field]
		}
	}
	return changed
}

// replace deletes an object and creates it again. It first submits the new object in a dry run, under another name, so
// that it does not delete an object that it cannot replace.
func (a Applier) replace(ctx context.Context, kind Kind, wanted, live *unstructured.Unstructured) (outcome, error) {
	failed := outcome{action: provider.Changed}
	trial := wanted.DeepCopy()
	trial.SetName("x" + names.Hash(wanted.GetName())) // The name of a Service must start with a letter.
	_, err := a.Client(kind).Create(ctx, trial, metav1.CreateOptions{DryRun: dryRunOption(true)})
	// The old object may be what fills a quota, and a binding's role may not have been created yet.
	if err != nil && !apierr.OverQuota(err) && !apierrors.IsNotFound(err) {
		return failed, err
	}
	if a.DryRun {
		return outcome{provider.Changed, live}, nil
	}
	if err := a.Delete(ctx, kind, live.GetName(), live.GetUID()); err != nil {
		return failed, err
	}
	created, err := a.write(ctx, kind, wanted, TakeFromAnyone)
	return outcome{provider.Changed, created}, err
}
