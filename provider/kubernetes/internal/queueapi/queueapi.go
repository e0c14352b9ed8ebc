// Package queueapi makes the few calls that concern Kueue's own objects. Every right on those is optional.
package queueapi

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/kueue"
)

// workloadsGoWithin bounds the wait for the Workloads of pods that are gone, which Kueue must let go first.
const workloadsGoWithin = 30 * time.Second

// inAnyVersion makes a call with each version of Kueue's API, until the API server has one.
func inAnyVersion[T any](resource string, call func(schema.GroupVersionResource) (T, error)) (result T, err error) {
	for _, version := range []string{"v1beta2", "v1beta1"} {
		result, err = call(schema.GroupVersionResource{Group: kueue.Group, Version: version, Resource: resource})
		if !isNotServed(err) {
			break
		}
	}
	return result, err
}

// isNotServed tells a kind that the API server lacks from an object that does not exist.
func isNotServed(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && (status.ErrStatus.Details == nil || status.ErrStatus.Details.Name == "" ||
		apierrors.IsUnexpectedServerError(err))
}

// CheckExists fails if the namespace has no such LocalQueue. A user who may not read it passes.
func CheckExists(ctx context.Context, client *kube.Client, queue string) error {
	_, err := inAnyVersion("localqueues", func(kind schema.GroupVersionResource) (metav1.Object, error) {
		return apierr.Fetch(ctx, func() (*metav1.PartialObjectMetadata, error) {
			return metadataOf(client, kind).Get(ctx, queue, metav1.GetOptions{})
		})
	})
	switch {
	case isNotServed(err):
		return provider.Errorf(provider.ErrInvalid, "the pods name the queue %q, but Kueue is not installed", queue)
	case apierrors.IsNotFound(err):
		return provider.Errorf(provider.ErrInvalid,
			"Kueue has no LocalQueue %q in namespace %s; `kubectl get localqueues` lists them", queue, client.Namespace)
	case apierrors.IsForbidden(err):
		return nil
	}
	return apierr.Wrap(err, "reading Kueue's LocalQueue %s", queue)
}

// RemoveFinalizer lets a pod go without Kueue's consent. Kueue would keep a deleted member of a group, and its quota,
// until a replacement comes. A pod that is gone is no error.
func RemoveFinalizer(ctx context.Context, client *kube.Client, pod string) error {
	patch, _ := json.Marshal(map[string]any{
		"metadata": map[string]any{"$deleteFromPrimitiveList/finalizers": []string{kueue.Managed}},
	})
	err := apierr.Retry(ctx, apierr.IsTransientOrConflict, func() error {
		_, err := client.Pods().Patch(ctx, pod, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return apierr.Wrap(err, "removing Kueue's finalizer from pod/%s", pod)
}

// AwaitWorkloadsGone waits for a while until no Workload has one of some keys. See [kueue.KeyOfPod].
func AwaitWorkloadsGone(ctx context.Context, client *kube.Client, keys map[string]bool) {
	ctx, cancel := context.WithTimeout(ctx, workloadsGoWithin)
	defer cancel()
	hasKey := func(workload metav1.PartialObjectMetadata) bool { return keys[kueue.KeyOfWorkload(workload.Name)] }
	for len(keys) > 0 {
		list, err := inAnyVersion("workloads",
			func(kind schema.GroupVersionResource) (*metav1.PartialObjectMetadataList, error) {
				return metadataOf(client, kind).List(ctx, metav1.ListOptions{})
			})
		if err != nil || !slices.ContainsFunc(list.Items, hasKey) {
			return
		}
		if !pause.For(ctx, 250*time.Millisecond) {
			client.Log.Warn("Kueue has not let go of the pods' Workloads yet; it may not be running")
			return
		}
	}
}

func metadataOf(client *kube.Client, kind schema.GroupVersionResource) metadata.ResourceInterface {
	return client.Applier.Metadata.Resource(kind).Namespace(client.Namespace)
}
