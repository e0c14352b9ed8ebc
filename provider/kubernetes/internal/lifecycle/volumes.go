package lifecycle

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// makeVolumeAvailable lets a new claim of the same name bind a retained PersistentVolume whose claim was deleted,
// as happens when the namespace is deleted.
func makeVolumeAvailable(ctx context.Context, client *kube.Client, volume *unstructured.Unstructured) error {
	phase, _, _ := unstructured.NestedString(volume.Object, "status", "phase")
	policy, _, _ := unstructured.NestedString(volume.Object, "spec", "persistentVolumeReclaimPolicy")
	if phase != string(corev1.VolumeReleased) || policy != string(corev1.PersistentVolumeReclaimRetain) {
		return nil
	}
	if err := client.Applier.MayWrite(ctx); err != nil {
		return err
	}
	forgetClaim := []byte(`{"spec": {"claimRef": {"uid": null, "resourceVersion": null}}}`)
	volumes := client.Applier.Client(apply.Volume)
	_, err := apierr.Fetch(ctx, func() (*unstructured.Unstructured, error) {
		return volumes.Patch(ctx, volume.GetName(), types.MergePatchType, forgetClaim, metav1.PatchOptions{})
	})
	return apierr.Wrap(err, "freeing %s", apply.Volume.Describe(volume.GetName()))
}

func getClaim(ctx context.Context, client *kube.Client, name string) (*corev1.PersistentVolumeClaim, error) {
	return client.Typed.Claims(client.Namespace).Get(ctx, name, metav1.GetOptions{})
}

// checkExistingClaims fails if a claim that the cluster file only refers to carries the cluster's label.
// podscale promises never to delete such a claim, but a teardown with volumes would find it by that label.
func checkExistingClaims(ctx context.Context, client *kube.Client, state *desired.State) error {
	for _, name := range state.Shaper.ExistingClaims {
		claim, err := getClaim(ctx, client, name)
		declared := slices.ContainsFunc(state.Shaper.Data, func(o settings.Object) bool { return o.GetName() == name })
		if err == nil && client.Cluster.Owns(claim.Labels) && !declared {
			return provider.Errorf(provider.ErrInvalid,
				"%s was made with this cluster, so `down --volumes` would delete it; "+
					"put it back among the manifests, or take the label %s off it and its volume",
				apply.Claim.Describe(name), provider.TagCluster)
		}
	}
	return nil
}

// preferredMachines returns a new value for state.PreferredMachines. A companion that shares a ReadWriteOnce claim can
// only start on the machine where another pod has that claim mounted, so it should prefer that machine.
//
// The preference is only a hint, so the previous one stays if a lookup fails.
func preferredMachines(ctx context.Context, client *kube.Client, state *desired.State) map[string]string {
	preferred := map[string]string{}
	for _, companion := range state.Shaper.Companions {
		previous := state.PreferredMachines[companion.Name]
		for _, claim := range companion.SharedClaims() {
			if previous != "" {
				preferred[companion.Name] = previous
			}
			templateHash := state.Shaper.Stamp(companion, previous)
			if machine := machineWithClaim(ctx, client, claim, companion.Name, templateHash); machine != "" {
				preferred[companion.Name] = machine
				break
			}
		}
	}
	return preferred
}

// machineWithClaim returns the machine on which a running pod that is not the companion's mounts a ReadWriteOnce claim,
// or "". It also returns "" if the companion is running from the template with this hash, because a new preference
// would restart it for no reason.
func machineWithClaim(ctx context.Context, client *kube.Client, claimName, companion, templateHash string) string {
	claim, err := getClaim(ctx, client, claimName)
	oneMachineOnly := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	if err != nil || !slices.Equal(claim.Status.AccessModes, oneMachineOnly) {
		return ""
	}
	var machine string
	companionIsRunning := false
	_ = client.EachPod(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running"}, func(pod *corev1.Pod) {
		isCompanion := client.Cluster.Owns(pod.Labels) && pod.Labels[names.LabelCompanion] == companion
		if isCompanion && pod.Annotations[names.AnnotationTemplate] == templateHash {
			companionIsRunning = true
		}
		if !isCompanion && machine == "" && slices.Contains(podshape.Claims(pod), claimName) {
			machine = pod.Spec.NodeName
		}
	})
	if companionIsRunning {
		return ""
	}
	return machine
}
