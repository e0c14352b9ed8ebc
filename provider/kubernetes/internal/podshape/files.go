package podshape

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
)

const (
	// FilesComponent is the component label of the Secrets that hold file mounts.
	FilesComponent = "files"
	// LabelDigest is the label for the digest of the archive that a Secret holds a part of.
	LabelDigest = provider.ReservedPrefix + "digest"
	// partSize is just under Kubernetes' limit of 1 MiB for a Secret.
	partSize = 1000 << 10
	partKey  = "part"
)

// partName includes the digest of the whole archive, so that a Secret never changes while a node is starting from it.
func (s *Shaper) partName(files provider.Files, index int) string {
	return s.Cluster.Own(fmt.Sprintf("%s-%s-%d", FilesComponent, files.Digest, index))
}

// FileSecrets splits the archive of the file mounts into Secrets.
func (s *Shaper) FileSecrets(files provider.Files, packed []byte) []*corev1.Secret {
	var secrets []*corev1.Secret
	for start := 0; start < len(packed); start += partSize {
		secrets = append(secrets, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Name:   s.partName(files, start/partSize),
				Labels: map[string]string{LabelDigest: files.Digest},
			},
			Immutable: new(true),
			Data:      map[string][]byte{partKey: packed[start:min(start+partSize, len(packed))]},
		})
	}
	return secrets
}

// mountFiles mounts the archive's parts as numbered files in one folder.
func (s *Shaper) mountFiles(pod *corev1.Pod, main *corev1.Container, files provider.Files) {
	const volume = "podscale-files"
	parts := &corev1.ProjectedVolumeSource{}
	for index := 0; index*partSize < files.Size; index++ {
		parts.Sources = append(parts.Sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: s.partName(files, index)},
			Items:                []corev1.KeyToPath{{Key: partKey, Path: fmt.Sprintf("%04d", index)}},
		}})
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
		Name:         volume,
		VolumeSource: corev1.VolumeSource{Projected: parts},
	})
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{
		Name:      volume,
		MountPath: provider.FilesDir,
		ReadOnly:  true,
	})
}
