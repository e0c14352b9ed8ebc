package custom

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

// ScaleObject implements [provider.Objects].
func (o *Objects) ScaleObject(
	ctx context.Context, ref provider.ObjectRef, group string, replicas int, options provider.ObjectOptions,
) error {
	client, err := o.connector.ForNamespace()
	if err != nil {
		return err
	}
	if replicas < 0 || replicas > math.MaxInt32 {
		return provider.Errorf(provider.ErrInvalid, "cannot have %d replicas", replicas)
	}
	objects, err := findKind(client, ref.Kind)
	if err != nil {
		return err
	}
	name := ref.Name
	switch {
	case objects.kind == rayCluster:
		_, err = raycluster.Change(ctx, objects, name, func(edit *raycluster.Edit) error {
			return scaleRayGroup(edit, group, replicas)
		})
	case objects.kind == daskCluster && (group == "" || group == "default"):
		err = scaleDaskCluster(ctx, objects, name, replicas)
	case objects.kind == daskCluster:
		// The group is an object of its own, so that is the one to patch and to wait for.
		objects, name, err = findDaskWorkerGroup(ctx, client, name, group)
		if err == nil {
			err = objects.patchReplicas(ctx, name, daskReplicasPatch(replicas))
		}
	case group != "":
		err = provider.Errorf(provider.ErrInvalid, "a %s has no groups", objects.kind.Kind)
	case objects.kind == daskWorkerGroup:
		err = objects.patchReplicas(ctx, name, daskReplicasPatch(replicas))
	default:
		err = scaleBySubresource(ctx, objects, name, replicas)
	}
	if err != nil || !options.Wait {
		return err
	}
	return objects.awaitReady(ctx, name)
}

func (k kindClient) patchReplicas(ctx context.Context, name, patch string, subresource ...string) error {
	options := metav1.PatchOptions{FieldManager: apply.Manager}
	err := apierr.Retry(ctx, apierr.IsTransientOrConflict, func() error {
		_, err := k.Patch(ctx, name, types.MergePatchType, []byte(patch), options, subresource...)
		return err
	})
	return apierr.Wrap(err, "scaling %s", k.describe(name))
}

// scaleBySubresource reads the object first, so that it can tell a missing object from a missing scale subresource.
func scaleBySubresource(ctx context.Context, objects kindClient, name string, replicas int) error {
	if _, err := objects.get(ctx, name); err != nil {
		return err
	}
	err := objects.patchReplicas(ctx, name, fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas), "scale")
	if apierrors.IsNotFound(err) {
		return provider.Errorf(provider.ErrInvalid, "a %s has no scale subresource", objects.kind.Kind)
	}
	return err
}

func scaleRayGroup(edit *raycluster.Edit, name string, replicas int) error {
	var groupNames []string
	for _, group := range edit.Spec.Groups {
		groupNames = append(groupNames, group.Name)
	}
	index := edit.Find(name)
	switch {
	case name == "" && len(groupNames) == 1:
		index = 0
	case name == "":
		return provider.Errorf(provider.ErrInvalid,
			"raycluster/%s has the groups [%s]; name one with --group", edit.Name, strings.Join(groupNames, ", "))
	case index < 0:
		return provider.Errorf(provider.ErrInvalid,
			"raycluster/%s has no group %q%s", edit.Name, name, document.Suggest(name, groupNames))
	}
	if group := edit.Spec.Groups[index]; replicas < group.Min || replicas > group.MaxReplicas() {
		return provider.Errorf(provider.ErrInvalid,
			"group %s has minReplicas %d and maxReplicas %d, so the operator would ignore %d",
			group.Name, group.Min, group.MaxReplicas(), replicas)
	}
	edit.Scale(index, replicas, nil)
	return nil
}

func daskReplicasPatch(replicas int) string {
	return fmt.Sprintf(`{"spec": {"worker": {"replicas": %d}}}`, replicas)
}

// scaleDaskCluster sets the replicas of a DaskCluster, and of its default worker group if that exists.
// The operator copies them from the cluster to the group only when the cluster's value changes.
func scaleDaskCluster(ctx context.Context, clusters kindClient, name string, replicas int) error {
	groups, groupsErr := findKind(clusters.client, daskWorkerGroup.String())
	err := clusters.patchReplicas(ctx, name, daskReplicasPatch(replicas))
	if err != nil || groupsErr != nil {
		return err
	}
	err = groups.patchReplicas(ctx, name+"-default", daskReplicasPatch(replicas))
	if errors.Is(err, provider.ErrNotFound) {
		return nil
	}
	return err
}

// findDaskWorkerGroup returns the full name of a DaskCluster's group, which the user may give without the cluster's
// name as a prefix.
func findDaskWorkerGroup(ctx context.Context, client *kube.Client, cluster, group string) (kindClient, string, error) {
	groups, err := findKind(client, daskWorkerGroup.String())
	if err != nil {
		return kindClient{}, "", err
	}
	for _, name := range []string{group, cluster + "-" + group} {
		if object, err := groups.get(ctx, name); err == nil && readCommonFields(object).Spec.Cluster == cluster {
			return groups, name, nil
		}
	}
	return kindClient{}, "", provider.Errorf(provider.ErrNotFound, "daskcluster/%s has no group %q", cluster, group)
}
