package podshape

import (
	"maps"
	"reflect"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podscale/podscale/internal/document"
)

// manifestKinds are the kinds that a file can spell out.
var manifestKinds = map[string]struct {
	version schema.GroupVersion
	empty   Object
}{
	"ConfigMap": {corev1.SchemeGroupVersion, &corev1.ConfigMap{}}, "Secret": {corev1.SchemeGroupVersion, &corev1.Secret{}},
	"Service": {corev1.SchemeGroupVersion, &corev1.Service{}}, "ServiceAccount": {corev1.SchemeGroupVersion, &corev1.ServiceAccount{}},
	"Role": {rbacv1.SchemeGroupVersion, &rbacv1.Role{}}, "RoleBinding": {rbacv1.SchemeGroupVersion, &rbacv1.RoleBinding{}},
	"Ingress": {networkingv1.SchemeGroupVersion, &networkingv1.Ingress{}},
}

// readObjects checks the objects that the provider block spells out, and lists them in s.Objects.
func (s *Shaper) readObjects(r *report) {
	taken := map[string]bool{"Service " + s.Cluster.Head(): true}
	add := func(object Object, path ...string) {
		if reflect.ValueOf(object).IsNil() {
			return
		}
		kind, legal := reflect.TypeOf(object).Elem().Name(), validation.IsDNS1123Subdomain
		switch object := object.(type) {
		case *corev1.Service:
			legal = validation.IsDNS1035Label
		case *rbacv1.Role:
			legal = nil
		case *rbacv1.RoleBinding:
			legal = nil
			for i := range object.Subjects {
				if subject := &object.Subjects[i]; subject.Kind == rbacv1.ServiceAccountKind {
					s.adoptNamespace(r, at(path, "subjects", strconv.Itoa(i), "namespace"), &subject.Namespace)
				}
			}
		}
		meta := object.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
		s.checkNamed(r, path, object.GetObjectKind().(*metav1.TypeMeta), meta, manifestKinds[kind].version.String(), kind, legal)
		if taken[kind+" "+meta.Name] {
			r.fail(at(path, "metadata", "name"), "the cluster already has a %s named %q", kind, meta.Name)
		}
		taken[kind+" "+meta.Name], s.Objects = true, append(s.Objects, object)
	}
	add(s.Settings.ServiceAccount, "autoscaler_service_account")
	add(s.Settings.Role, "autoscaler_role")
	add(s.Settings.RoleBinding, "autoscaler_role_binding")
	for i := range s.Settings.Services {
		add(&s.Settings.Services[i], "services", strconv.Itoa(i))
	}
	for i, node := range s.Settings.Manifests {
		path, name := []string{"manifests", strconv.Itoa(i)}, document.Text(node, "kind")
		kind, known := manifestKinds[name]
		if !known {
			r.fail(at(path, "kind"), "podscale cannot make a %q%s", name, document.Suggest(name, slices.Collect(maps.Keys(manifestKinds))))
			continue
		}
		object := kind.empty.DeepCopyObject().(Object)
		r.take(document.Decode(node, object, path...))
		add(object, path...)
	}
}
