package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// Annotations on the record.
const (
	// annotationKinds lists every kind that the cluster has ever had, for pruning and teardown.
	annotationKinds = provider.ReservedPrefix + "kinds"
	// annotationChecked digests the objects that the server last accepted in a dry run.
	annotationChecked = provider.ReservedPrefix + "checked"
)

func (p *podProvider) Bootstrap(ctx context.Context, spec provider.Spec, options provider.BootstrapOptions) ([]provider.Change, error) {
	d := p.design(spec)
	if err := podshape.Err(d.problems); err != nil {
		return nil, err
	}
	c, err := p.open()
	if err != nil {
		return nil, err
	}
	namespaceExists, err := c.namespaceExists(ctx)
	if err != nil {
		return nil, err
	}
	var notes map[string]string
	var stored string
	var owners []metav1.OwnerReference
	if record, err := p.recordMap(ctx, c); err == nil {
		notes, stored, owners = record.Annotations, record.Data[componentRecord], ownedBy(apply.ConfigMap, record)
	} else if !errors.Is(err, provider.ErrNotFound) {
		return nil, err
	}
	if err := c.checkObject(ctx, d, notes); err != nil {
		return nil, err
	}
	objects, samples := d.objects(newToken()), d.samples()
	kinds := union(recordedKinds(notes), kindsOf(slices.Concat(objects, samples)))
	wanted := map[string]string{annotationKinds: joinKinds(kinds), annotationChecked: fingerprint(slices.Concat(objects, samples))}
	if name := d.ObjectName(); name != "" {
		wanted[annotationObject] = name
	}

	var changes []provider.Change
	if !namespaceExists {
		changes = append(changes, provider.Change{Kind: "Namespace", Name: c.namespace, Action: provider.Created})
	}
	// Nothing is written until the server has accepted everything.
	if options.DryRun || notes[annotationChecked] != wanted[annotationChecked] {
		for _, object := range objects[1:] {
			object.SetOwnerReferences(owners)
		}
		predicted, err := rehearse(ctx, c, objects, samples, namespaceExists)
		if err != nil {
			return nil, err
		}
		if options.DryRun {
			return append(changes, predicted...), nil
		}
	}
	if !namespaceExists {
		if err := c.createNamespace(ctx); err != nil {
			return nil, err
		}
	}
	applied, err := applyAll(ctx, c, objects, wanted)
	if changes = append(changes, applied...); err != nil {
		return changes, err
	}
	pruned, err := prune(ctx, c, kinds, objects, stored)
	if err == nil && d.ObjectName() != "" {
		err = p.settleObject(ctx, d, changes)
	}
	for _, object := range objects {
		if err == nil && object.Kind == apply.Deployment {
			err = c.awaitRollout(ctx, object.GetName())
		}
	}
	return append(changes, pruned...), err
}

// namespaceExists assumes so where reading namespaces is forbidden: someone else has then made it.
func (c *connection) namespaceExists(ctx context.Context) (bool, error) {
	namespace, err := apierr.Fetch(ctx, func() (*corev1.Namespace, error) {
		return c.typed.CoreV1().Namespaces().Get(ctx, c.namespace, metav1.GetOptions{})
	})
	switch {
	case apierrors.IsNotFound(err):
		return false, nil
	case apierrors.IsForbidden(err):
		return true, nil
	case err == nil && namespace.DeletionTimestamp != nil:
		return false, provider.Errorf(provider.ErrUnavailable, "namespace %s is being deleted; wait until it is gone", c.namespace)
	}
	return true, apierr.Wrap(err, "reading namespace %s", c.namespace)
}

// createNamespace gives it no label: it is never deleted, so it is no cluster's.
func (c *connection) createNamespace(ctx context.Context) error {
	_, err := apierr.Fetch(ctx, func() (*corev1.Namespace, error) {
		return c.typed.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.namespace}}, metav1.CreateOptions{})
	})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return apierr.Wrap(err, "creating namespace %s", c.namespace)
}

// rehearse has the server judge every object in a dry run. It returns what would happen to all but the samples.
func rehearse(ctx context.Context, c *connection, objects, samples []*apply.Object, namespaceExists bool) ([]provider.Change, error) {
	applier := c.applier
	applier.DryRun = true
	if !namespaceExists { // the server judges nothing in a namespace that is not there
		applier.Namespace = metav1.NamespaceDefault
	}
	var changes []provider.Change
	var errs []error
	for i, object := range slices.Concat(objects, samples) {
		sample := i >= len(objects)
		trial := &apply.Object{Kind: object.Kind, Unstructured: object.DeepCopy(), CreateOnly: object.CreateOnly || sample, Essential: object.Essential && namespaceExists}
		account, _, _ := unstructured.NestedString(trial.Object, "spec", "serviceAccountName")
		if !namespaceExists || slices.Contains(changes, provider.Change{Kind: apply.ServiceAccount.Name, Name: account, Action: provider.Created}) {
			unstructured.RemoveNestedField(trial.Object, "spec", "serviceAccountName")
		}
		change, _, err := applier.Apply(ctx, trial)
		if !namespaceExists {
			change.Action = provider.Created
		}
		switch {
		case err == nil:
		case errors.Is(err, provider.ErrUnavailable):
			return nil, err
		case errors.Is(err, provider.ErrInvalid):
			errs = append(errs, err)
		case !namespaceExists: // the stand-in namespace's policies and quotas are not the cluster's
		case sample && errors.Is(err, provider.ErrNoCapacity): // the autoscaler's to deal with
		case object.Kind == apply.RoleBinding && errors.Is(err, provider.ErrNotFound): // its role is still to be made
		default:
			errs = append(errs, err)
		}
		if !sample {
			changes = append(changes, change)
		}
	}
	return changes, errors.Join(errs...)
}

// applyAll writes the record, with its notes, and then the objects that it owns.
func applyAll(ctx context.Context, c *connection, objects []*apply.Object, notes map[string]string) ([]provider.Change, error) {
	change, record, err := c.applier.Apply(ctx, objects[0])
	if err != nil {
		return nil, err
	}
	changes := []provider.Change{change}
	if have := record.GetAnnotations(); have[annotationKinds] != notes[annotationKinds] || have[annotationChecked] != notes[annotationChecked] {
		patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": notes}})
		if _, err := apierr.Fetch(ctx, func() (*corev1.ConfigMap, error) {
			return c.configMaps().Patch(ctx, record.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
		}); err != nil {
			return changes, apierr.Wrap(err, "updating the record")
		}
	}
	for _, object := range objects[1:] {
		object.SetOwnerReferences(ownedBy(apply.ConfigMap, record))
		if change, _, err = c.applier.Apply(ctx, object); err != nil {
			return changes, err
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// prune deletes the cluster's objects that have left its spec. The token stays, since running nodes may need it,
// and so do the file mounts that the stored record still names, since an autoscaler launches from that.
func prune(ctx context.Context, c *connection, kinds []apply.Kind, keep []*apply.Object, record string) ([]provider.Change, error) {
	var changes []provider.Change
	for _, kind := range kinds {
		if kind == apply.Pod {
			continue
		}
		owned, err := c.applier.Owned(ctx, kind, ","+names.LabelComponent+","+names.LabelComponent+"!="+podshape.TokenComponent)
		if err != nil {
			return changes, err
		}
		for _, live := range owned {
			if digest := live.Labels[podshape.LabelDigest]; digest != "" && strings.Contains(record, digest) || slices.ContainsFunc(keep, func(o *apply.Object) bool { return o.Kind == kind && o.GetName() == live.Name }) {
				continue
			}
			if err := c.applier.Delete(ctx, kind, live.Name, live.UID); err != nil {
				return changes, err
			}
			changes = append(changes, provider.Change{Kind: kind.Name, Name: live.Name, Action: provider.Deleted})
		}
	}
	return changes, nil
}

func fingerprint(objects []*apply.Object) string {
	var texts []string
	for _, object := range objects {
		if text, _ := object.MarshalJSON(); !object.CreateOnly {
			texts = append(texts, string(text))
		}
	}
	return names.Hash(texts...)
}

func recordedKinds(notes map[string]string) []apply.Kind {
	listed := strings.Split(notes[annotationKinds], ",")
	return slices.DeleteFunc(slices.Clone(apply.Kinds), func(k apply.Kind) bool { return !slices.Contains(listed, k.GroupResource().String()) })
}

func joinKinds(kinds []apply.Kind) string {
	var listed []string
	for _, kind := range kinds {
		listed = append(listed, kind.GroupResource().String())
	}
	return strings.Join(listed, ",")
}

func union(a, b []apply.Kind) []apply.Kind {
	return slices.DeleteFunc(slices.Clone(apply.Kinds), func(k apply.Kind) bool { return !slices.Contains(a, k) && !slices.Contains(b, k) })
}
