package podshape

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// nominalSize is the default size for storage that already exists, such as an NFS export.
// Kubernetes uses that size only to match the claim with the PersistentVolume.
var nominalSize = resource.MustParse("1Gi")

// storageObjects returns a volume's claim, preceded by its PersistentVolume unless a storage class provisions that.
// They have the tag of the cluster that they belong to.
func (s *Shaper) storageObjects(v settings.Storage) []settings.Object {
	spec := v.PersistentVolume.DeepCopy()
	if spec == nil {
		spec = &corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{NFS: v.NFS}}
	}
	size, hasCapacity := spec.Capacity[corev1.ResourceStorage]
	if v.Size != nil || !hasCapacity {
		size = *cmp.Or(v.Size, &nominalSize)
	}
	owner := s.DataOwner(v)
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: v.Claim},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes:      v.AccessModes,
			StorageClassName: v.StorageClass,
			Resources: corev1.VolumeResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceStorage: size},
			},
		},
	}
	podnode.SetTags(claim, map[string]string{provider.TagCluster: string(owner)})
	if v.NFS == nil && v.PersistentVolume == nil {
		return []settings.Object{claim}
	}

	spec.Capacity = corev1.ResourceList{corev1.ResourceStorage: size}
	spec.AccessModes = v.AccessModes
	if spec.PersistentVolumeReclaimPolicy == "" {
		spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	}
	// The volume and the claim name each other, and the claim sets its class even if that is empty.
	// Otherwise the default storage class would provision another volume for the claim.
	name := v.Claim + "-" + names.Hash(s.Namespace, string(owner), v.Claim)
	spec.ClaimRef = &corev1.ObjectReference{Namespace: s.Namespace, Name: v.Claim}
	claim.Spec.VolumeName = name
	claim.Spec.StorageClassName = &spec.StorageClassName
	claim.Spec.VolumeMode = spec.VolumeMode
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: *spec}
	podnode.SetTags(volume, map[string]string{provider.TagCluster: string(owner)})
	return []settings.Object{volume, claim}
}

// mountClaims mounts claims in a pod's main container.
// It reuses the pod's volume for a claim if there is one, since a pod with two volumes of one claim never starts.
func mountClaims(pod *corev1.Pod, mounts ...settings.Mount) {
	main := podnode.Main(pod)
	for _, mount := range mounts {
		i := slices.IndexFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
			return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == mount.Claim
		})
		if i < 0 {
			i = len(pod.Spec.Volumes)
			name := "claim-" + names.Hash(mount.Claim)
			pod.Spec.Volumes = append(pod.Spec.Volumes, claimVolume(name, mount.Claim, mount.ReadOnly))
		}
		volume := &pod.Spec.Volumes[i]
		if !mount.ReadOnly {
			volume.PersistentVolumeClaim.ReadOnly = false
		}
		main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{
			Name:      volume.Name,
			MountPath: mount.Path,
			ReadOnly:  mount.ReadOnly,
		})
	}
}

func claimVolume(name, claim string, readOnly bool) corev1.Volume {
	source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim, ReadOnly: readOnly}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}}
}

// Claims returns the names of the claims that a pod's volumes refer to.
func Claims(pod *corev1.Pod) []string {
	var claims []string
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil {
			claims = append(claims, source.ClaimName)
		}
	}
	return claims
}
