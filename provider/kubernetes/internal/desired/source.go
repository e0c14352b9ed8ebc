package desired

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

const (
	// labelFromSource tells the pod of a source from that of `up -d`, which it may be taking over from.
	labelFromSource = provider.ReservedPrefix + "from-source"
	// AnnotationParts is on the source's ConfigMap, and has the number of its Secrets.
	AnnotationParts = provider.ReservedPrefix + "parts"
	// sourcePartSize leaves room for the copy that `kubectl apply` keeps, in base64, in an annotation of 256 KiB.
	sourcePartSize = 180 << 10
)

func (s *State) hasSource() bool {
	return s.Spec.Autoscaler != nil && len(s.Spec.Autoscaler.Source) > 0
}

// sourceObjects lists the objects that hold the cluster's file and mounts, and that run an autoscaler which brings the
// cluster up from those. podscale never writes them, so it cannot fight whoever applies them.
func (s *State) sourceObjects() ([]*apply.Object, error) {
	extras := s.ExtraObjects()
	for _, object := range extras {
		if object.Kind.ClusterWide || bindsOutsideRole(object, extras) {
			return nil, provider.Errorf(provider.ErrInvalid, "the autoscaler's Role cannot allow it to make %s; "+
				"take that out of the file, and apply it beside these objects", object.Kind.Describe(object.GetName()))
		}
	}
	file := &corev1.ConfigMap{Data: map[string]string{provider.SourceFile: string(s.Spec.Autoscaler.Source)}}
	file.Annotations = map[string]string{AnnotationParts: fmt.Sprint(len(s.sourceParts()))}
	typed := []settings.Object{file}
	for _, part := range s.sourceParts() {
		typed = append(typed, part)
	}
	typed = slices.Concat(typed, s.autoscalerAccount(s.sourceRules()), []settings.Object{s.autoscalerDeployment()})
	return s.ownAll(names.ComponentSource, typed), nil
}

// sourceParts splits the file mounts into Secrets. Their names have no digest, so that an apply replaces the old ones.
func (s *State) sourceParts() []*corev1.Secret {
	var secrets []*corev1.Secret
	for part := range slices.Chunk(s.Spec.Files, sourcePartSize) {
		secrets = append(secrets, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%d", s.autoscalerName(), len(secrets))},
			Data:       map[string][]byte{podshape.PartKey: part},
		})
	}
	return secrets
}

// mountSource makes every part optional, so that an earlier pod can still start once a later source has fewer.
func (s *State) mountSource(pod *corev1.Pod) {
	sources := []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{
		LocalObjectReference: corev1.LocalObjectReference{Name: s.autoscalerName()},
	}}}
	for index, part := range s.sourceParts() {
		path := fmt.Sprintf("%s/%04d", provider.SourceMounts, index)
		sources = append(sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: part.Name},
			Items:                []corev1.KeyToPath{{Key: podshape.PartKey, Path: path}},
			Optional:             new(true),
		}})
	}
	podshape.Mount(pod, provider.SourceDir, corev1.VolumeSource{
		Projected: &corev1.ProjectedVolumeSource{Sources: sources},
	})
}

// sourceRules returns what an autoscaler needs in order to bring the cluster up too.
func (s *State) sourceRules() []rbacv1.PolicyRule {
	cluster := *s
	cluster.Spec.Autoscaler = nil
	made := apply.KindsOf(cluster.Objects(Secrets{}), cluster.NodeSamples())
	rules := append(s.autoscalerRules(), s.componentRule(apply.ConfigMap, names.ComponentRecord, "update"))
	for _, kind := range apply.Union(made, apply.Kinds) {
		switch {
		case slices.Contains(made, kind):
			rules = append(rules, kindRule(kind, "get", "list", "create", "patch", "delete"))
		case !kind.ClusterWide && kind != apply.RayCluster:
			// An earlier file, or an earlier `up -d`, may have made objects that are now to be removed.
			rules = append(rules, kindRule(kind, "get", "list", "delete"))
		}
	}
	return append(rules, rule("", "events", "list"))
}
