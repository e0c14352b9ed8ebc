package podshape

import (
	"path"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
)

const (
	// AuthorityComponent names the Secret with the key of the cluster's certificate authority. No pod mounts it.
	AuthorityComponent = "ca"
	// SharedKeyKey has, in that Secret, a copy of the shared key, from which the next one can be made again.
	SharedKeyKey = "shared.key"
	// TLSComponent names the Secret with the shared certificate, its key and the authority's certificate.
	TLSComponent = "tls"
	// AuthorityKey has the authority's certificate in that Secret.
	AuthorityKey = "ca.crt"
	// AnnotationCertificate holds a pod's own certificate.
	AnnotationCertificate = provider.ReservedPrefix + "certificate"
)

// mountCertificate gives a pod's main container a certificate, its key and the authority's certificate.
func (s *Shaper) mountCertificate(pod *corev1.Pod, kind provider.CertificateKind) {
	if kind == "" {
		return
	}
	const volume = "podscale-tls"
	shared := &corev1.SecretProjection{
		LocalObjectReference: corev1.LocalObjectReference{Name: s.Cluster.Own(TLSComponent)},
		Items: []corev1.KeyToPath{
			{Key: AuthorityKey, Path: path.Base(provider.AuthorityFile)},
			{Key: corev1.TLSPrivateKeyKey, Path: path.Base(provider.KeyFile)},
		},
	}
	files := &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{Secret: shared}}}
	certificate := path.Base(provider.CertificateFile)
	if kind == provider.OwnCertificate {
		// The kubelet writes the file again as soon as the annotation changes.
		annotation := &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + AnnotationCertificate + "']"}
		own := &corev1.DownwardAPIProjection{
			Items: []corev1.DownwardAPIVolumeFile{{Path: certificate, FieldRef: annotation}},
		}
		files.Sources = append(files.Sources, corev1.VolumeProjection{DownwardAPI: own})
		metav1.SetMetaDataLabel(&pod.ObjectMeta, provider.TagAwaitsCertificate, "true")
	} else {
		shared.Items = append(shared.Items, corev1.KeyToPath{Key: corev1.TLSCertKey, Path: certificate})
	}
	main := podnode.Main(pod)
	source := corev1.VolumeSource{Projected: files}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: source})
	mount := corev1.VolumeMount{Name: volume, MountPath: provider.CertificateDir, ReadOnly: true}
	main.VolumeMounts = append(main.VolumeMounts, mount)
}

// ConnectCompanions gives the companions that run the user's own programs what a client of the head needs.
func (s *Shaper) ConnectCompanions(client provider.Process) {
	var env []corev1.EnvVar
	if client.TokenEnv != "" {
		env = append(env, s.envFromToken(client.TokenEnv, nil))
	}
	env = append(literalEnv(client.Env), env...)
	for _, c := range s.Companions {
		if c.Preset != "" {
			continue
		}
		for _, pod := range c.pods() {
			addEnv(podnode.Main(pod), env)
			s.mountCertificate(pod, client.Certificate)
		}
	}
}
