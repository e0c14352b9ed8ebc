package kubernetes

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

func (p *podProvider) Bootstrap(ctx context.Context, spec provider.Spec, options provider.BootstrapOptions) ([]provider.Change, error) {
	c, d, err := p.resolvedDesign(ctx, spec)
	if err != nil {
		return nil, err
	}
	namespaceExists, err := c.namespaceExists(ctx)
	if err != nil {
		return nil, err
	}
	record, err := p.recordMap(ctx, c)
	var owners []metav1.OwnerReference
	switch {
	case errors.Is(err, provider.ErrNotFound):
		record = &corev1.ConfigMap{}
	case err != nil:
		return nil, err
	default:
		owners = ownedBy(apply.ConfigMap, record)
	}
	if err := errors.Join(c.checkObject(ctx, d, record.Annotations), c.checkExistingClaims(ctx, d)); err != nil {
		return nil, err
	}
	d.recall(record.Annotations)
	c.findHolders(ctx, d)
	objects, samples := d.objects(newToken()), slices.Concat(d.samples(), d.companionSamples())
	kinds := apply.Union(apply.ParseKinds(record.Annotations[annotationKinds]), apply.KindsOf(objects, samples))
	notes := map[string]string{
		annotationKinds: apply.FormatKinds(kinds), annotationChecked: fingerprint(objects, samples), annotationObject: d.ObjectName(),
		annotationTended: fingerprint(d.tended()), annotationNear: formatPairs(d.near),
	}

	var changes []provider.Change
	if !namespaceExists {
		changes = append(changes, provider.Change{Kind: "Namespace", Name: c.namespace, Action: provider.Created})
	}
	// Nothing is written until the server has accepted everything.
	if options.DryRun || record.Annotations[annotationChecked] != notes[annotationChecked] {
		giveOwners(objects[1:], owners)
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
	applied, err := c.applyAll(ctx, objects, notes)
	if changes = append(changes, applied...); err != nil {
		return changes, err
	}
	pruned, err := c.prune(ctx, kinds, objects, record.Data[componentRecord])
	if err == nil && d.ObjectName() != "" {
		err = p.settleObject(ctx, d, changes)
	}
	if err == nil && spec.Autoscaler != nil {
		err = c.awaitRollout(ctx, d.Cluster.Own(componentAutoscaler))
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

// giveOwners leaves out stored data, which must outlive its owner, and what Kubernetes lets no namespace's object own.
func giveOwners(objects []*apply.Object, owners []metav1.OwnerReference) {
	for _, object := range objects {
		if !isData(object) && !object.Kind.ClusterWide {
			object.SetOwnerReferences(owners)
		}
	}
}

// applyAll writes the record, with its notes, and then the other objects.
func (c *connection) applyAll(ctx context.Context, objects []*apply.Object, notes map[string]string) ([]provider.Change, error) {
	change, record, err := c.applier.Apply(ctx, objects[0])
	if err != nil {
		return nil, err
	}
	changes := []provider.Change{change}
	if err := c.writeNotes(ctx, record, notes); err != nil {
		return changes, err
	}
	giveOwners(objects[1:], ownedBy(apply.ConfigMap, record))
	ranBefore, ran := parsePairs(record.GetAnnotations()[annotationRan]), map[string]string{}
	for _, object := range objects[1:] {
		change, live, err := c.applier.Apply(ctx, object)
		if err != nil {
			return changes, err
		}
		changes = append(changes, change)
		switch name := object.GetName(); {
		case object.Kind == apply.Job: // noted at once: it may be done and gone before a later object fails
			ran[name] = object.GetAnnotations()[names.AnnotationRun]
			ranBefore[name] = ran[name]
			err = c.writeNotes(ctx, record, map[string]string{annotationRan: formatPairs(ranBefore)})
		case object.Kind == apply.Volume && change.Action != provider.Foreign:
			err = c.freeVolume(ctx, live)
		}
		if err != nil {
			return changes, err
		}
	}
	return changes, c.writeNotes(ctx, record, map[string]string{annotationRan: formatPairs(ran)})
}
