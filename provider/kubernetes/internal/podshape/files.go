package podshape

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

const (
	// FilesComponent is the component label of the Secrets that hold file mounts.
	FilesComponent = "files"
	// LabelDigest is the label for the digest of the archive that a Secret holds a part of.
	LabelDigest = provider.ReservedPrefix + "digest"
	// partSize is just under Kubernetes' limit of 1 MiB for a Secret.
	partSize = 1000 << 10
	// PartKey is the key under which a Secret holds its part of the archive.
	PartKey = "part"
)

// partName includes the digest of the whole archive, so that a Secret never changes while a node is starting from it.
func partName(cluster names.Cluster, files provider.Files, index int) string {
	return cluster.Own(fmt.Sprintf("%s-%s-%d", FilesComponent, files.Digest, index))
}

// PartNames returns, in order, the names of the Secrets that hold an archive.
func PartNames(cluster names.Cluster, files provider.Files) []string {
	var all []string
	for index := 0; index*partSize < files.Size; index++ {
		all = append(all, partName(cluster, files, index))
	}
	return all
}

// FileSecrets splits the archive of the file mounts into Secrets.
func (s *Shaper) FileSecrets(files provider.Files, packed []byte) []*corev1.Secret {
	var secrets []*corev1.Secret
	for start := 0; start < len(packed); start += partSize {
		secrets = append(secrets, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Name:   partName(s.Cluster, files, start/partSize),
				Labels: map[string]string{LabelDigest: files.Digest},
			},
			Immutable: new(true),
			Data:      map[string][]byte{PartKey: packed[start:min(start+partSize, len(packed))]},
		})
	}
	return secrets
}

// mountFiles mounts the archive's parts as numbered files in one folder.
func (s *Shaper) mountFiles(pod *corev1.Pod, main *corev1.Container, files provider.Files) {
	const volume = "podscale-files"
	parts := &corev1.ProjectedVolumeSource{}
	for index, name := range PartNames(s.Cluster, files) {
		parts.Sources = append(parts.Sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: name},
			Items:                []corev1.KeyToPath{{Key: PartKey, Path: fmt.Sprintf("%04d", index)}},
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
