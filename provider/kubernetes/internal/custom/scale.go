package custom

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

var (
	rayCluster  = schema.GroupKind{Group: "ray.io", Kind: "RayCluster"}
	daskCluster = schema.GroupKind{Group: "kubernetes.dask.org", Kind: "DaskCluster"}
	daskGroup   = schema.GroupKind{Group: "kubernetes.dask.org", Kind: "DaskWorkerGroup"}
)

// ScaleObject implements [provider.Objects].
func (c Client) ScaleObject(ctx context.Context, ref provider.ObjectRef, group string, replicas int, options provider.ObjectOptions) error {
	if replicas < 0 || replicas > math.MaxInt32 {
		return provider.Errorf(provider.ErrInvalid, "cannot have %d replicas", replicas)
	}
	r, err := c.find(ref.Kind)
	if err != nil {
		return err
	}
	name := ref.Name
	switch {
	case r.kind == rayCluster:
		_, err = raycluster.Change(ctx, r, name, func(edit *raycluster.Edit) error { return scaleRayGroup(edit, group, replicas) })
	case r.kind == daskCluster:
		r, name, err = c.scaleDaskCluster(ctx, r, name, group, replicas)
	case group != "":
		err = provider.Errorf(provider.ErrInvalid, "a %s has no groups", r.kind.Kind)
	case r.kind == daskGroup:
		err = r.patch(ctx, name, daskReplicas(replicas))
	default:
		if _, err = r.get(ctx, name); err == nil {
			err = r.patch(ctx, name, fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas), "scale")
			if apierrors.IsNotFound(err) {
				err = provider.Errorf(provider.ErrInvalid, "a %s has no scale subresource", r.kind.Kind)
			}
		}
	}
	if err != nil || !options.Wait {
		return err
	}
	return c.awaitReady(ctx, r, name)
}

func (r resource) patch(ctx context.Context, name, patch string, subresource ...string) error {
	return apierr.Wrap(apierr.Retry(ctx, apierr.IsTransientOrConflict, func() error {
		_, err := r.Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: apply.Manager}, subresource...)
		return err
	}), "scaling %s", r.describe(name))
}

func daskReplicas(replicas int) string {
	return fmt.Sprintf(`{"spec": {"worker": {"replicas": %d}}}`, replicas)
}

func scaleRayGroup(edit *raycluster.Edit, name string, replicas int) error {
	var names []string
	for _, g := range edit.Spec.Groups {
		names = append(names, g.Name)
	}
	index := edit.Find(name)
	switch {
	case name == "" && len(names) == 1:
		index = 0
	case name == "":
		return provider.Errorf(provider.ErrInvalid, "raycluster/%s has the groups [%s]; name one with --group", edit.Name, strings.Join(names, ", "))
	case index < 0:
		return provider.Errorf(provider.ErrInvalid, "raycluster/%s has no group %q%s", edit.Name, name, document.Suggest(name, names))
	}
	if g := edit.Spec.Groups[index]; replicas < g.Min || replicas > g.Most() {
		return provider.Errorf(provider.ErrInvalid, "group %s has minReplicas %d and maxReplicas %d, so the operator would ignore %d", g.Name, g.Min, g.Most(), replicas)
	}
	edit.Scale(index, replicas, nil)
	return nil
}

// scaleDaskCluster returns the object to wait on. The operator copies a cluster's replicas to its default group
// only when they change, so that group is set as well.
func (c Client) scaleDaskCluster(ctx context.Context, cluster resource, name, group string, replicas int) (resource, string, error) {
	groups, groupsErr := c.find(daskGroup.String())
	if group != "" && group != "default" {
		if groupsErr != nil {
			return groups, "", groupsErr
		}
		for _, candidate := range []string{group, name + "-" + group} {
			if object, err := groups.get(ctx, candidate); err == nil && statusOf(object).Spec.Cluster == name {
				return groups, candidate, groups.patch(ctx, candidate, daskReplicas(replicas))
			}
		}
		return groups, "", provider.Errorf(provider.ErrNotFound, "daskcluster/%s has no group %q", name, group)
	}
	err := cluster.patch(ctx, name, daskReplicas(replicas))
	if err == nil && groupsErr == nil {
		if err = groups.patch(ctx, name+"-default", daskReplicas(replicas)); errors.Is(err, provider.ErrNotFound) {
			err = nil
		}
	}
	return cluster, name, err
}
