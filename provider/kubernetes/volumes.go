package kubernetes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// freeVolume lets a volume whose claim was deleted, as with its namespace, be bound by a new claim of the same name.
func (c *connection) freeVolume(ctx context.Context, volume *unstructured.Unstructured) error {
	phase, _, _ := unstructured.NestedString(volume.Object, "status", "phase")
	policy, _, _ := unstructured.NestedString(volume.Object, "spec", "persistentVolumeReclaimPolicy")
	if phase != string(corev1.VolumeReleased) || policy != string(corev1.PersistentVolumeReclaimRetain) {
		return nil
	}
	_, err := apierr.Fetch(ctx, func() (*unstructured.Unstructured, error) {
		const forgetClaim = `{"spec": {"claimRef": {"uid": null, "resourceVersion": null}}}`
		return c.applier.Client(apply.Volume).Patch(ctx, volume.GetName(), types.MergePatchType, []byte(forgetClaim), metav1.PatchOptions{})
	})
	return apierr.Wrap(err, "freeing %s", apply.Volume.Describe(volume.GetName()))
}

// checkExistingClaims keeps the promise that a claim which the file only names is never deleted.
func (c *connection) checkExistingClaims(ctx context.Context, d *design) error {
	for _, name := range d.ExistingClaims {
		claim, err := c.typed.CoreV1().PersistentVolumeClaims(c.namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil && d.Cluster.Owns(claim.Labels) && !slices.ContainsFunc(d.Data, func(o podshape.Object) bool { return o.GetName() == name }) {
			return provider.Errorf(provider.ErrInvalid, "%s was made with this cluster, so `down --volumes` would delete it; put it back among the manifests, or take the label %s off it and its volume",
				apply.Claim.Describe(name), provider.TagCluster)
		}
	}
	return nil
}

// findHolders has each companion prefer the machine where another pod holds a claim of its that only one machine can mount.
// It is only a hint, so a failure leaves the last one in place. Since a new hint restarts the companion, one that runs as it should gets none.
func (c *connection) findHolders(ctx context.Context, d *design) {
	before := d.near
	d.near = map[string]string{}
	for _, companion := range d.Companions {
		for _, claim := range companion.SharedClaims() {
			if before[companion.Name] != "" {
				d.near[companion.Name] = before[companion.Name]
			}
			if machine := c.holderOf(ctx, claim, companion.Name, d.Stamp(companion, before[companion.Name])); machine != "" {
				d.near[companion.Name] = machine
				break
			}
		}
	}
}

func (c *connection) holderOf(ctx context.Context, name, companion, stamp string) (machine string) {
	claim, err := c.typed.CoreV1().PersistentVolumeClaims(c.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || !slices.Equal(claim.Status.AccessModes, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}) {
		return ""
	}
	pods := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.pods().List(ctx, options)
	})
	runs := false
	_ = pods.EachListItem(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running"}, func(item runtime.Object) error {
		pod := item.(*corev1.Pod)
		itself := c.applier.Cluster.Owns(pod.Labels) && pod.Labels[names.LabelCompanion] == companion
		if runs = runs || itself && pod.Annotations[names.AnnotationTemplate] == stamp; machine == "" && !itself && slices.Contains(podshape.Claims(pod), name) {
			machine = pod.Spec.NodeName
		}
		return nil
	})
	if runs {
		return ""
	}
	return machine
}
