package podshape

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/podscale/podscale/internal/document"
)

// manifestKinds are checked more closely than others, and need no apiVersion.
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
	add := func(object Object, path ...string) {
		if reflect.ValueOf(object).IsNil() {
			return
		}
		kind, legal := reflect.TypeOf(object).Elem().Name(), validation.IsDNS1123Subdomain
		switch object := object.(type) {
		case *corev1.Service:
			legal = validation.IsDNS1035Label
		case *corev1.Secret: // the server keeps only data, so only that can be compared
			for key, value := range object.StringData {
				if object.Data == nil {
					object.Data = map[string][]byte{}
				}
				object.Data[key] = []byte(value)
			}
			object.StringData = nil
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
		s.take(r, at(path, "metadata", "name"), kind, meta.Name)
		s.Objects = append(s.Objects, object)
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
		// Other groups have kinds of the same names, as Knative has a Service.
		if given, _ := schema.ParseGroupVersion(document.Text(node, "apiVersion")); !known || given.Group != "" && given.Group != kind.version.Group && !scheme.Scheme.IsGroupRegistered(given.Group) {
			s.readManifest(r, path, node)
			continue
		}
		object := kind.empty.DeepCopyObject().(Object)
		r.take(document.Decode(node, object, path...))
		add(object, path...)
	}
}

// readManifest takes an object of any kind. One that Kubernetes has built in is checked against its type.
func (s *Shaper) readManifest(r *report, path []string, node *yaml.Node) {
	kind := schema.FromAPIVersionAndKind(document.Text(node, "apiVersion"), document.Text(node, "kind"))
	shape := reflect.TypeFor[metav1.PartialObjectMetadata]()
	if typed, err := scheme.Scheme.New(kind); err == nil {
		shape = reflect.TypeOf(typed)
		r.take(document.Decode(node, typed, path...))
	}
	object := &unstructured.Unstructured{}
	text, _ := json.Marshal(document.CoerceTo(node, shape))
	switch {
	case kind.Version == "" || object.UnmarshalJSON(text) != nil || object.GetName() == "":
		r.fail(path, "an object needs apiVersion, kind and metadata.name")
		return
	case kind.Kind == "Namespace" || kind.Kind == "CustomResourceDefinition":
		r.fail(at(path, "kind"), "a %s cannot go with the cluster, since others' objects would go with it; apply it with kubectl", kind.Kind)
		return
	}
	meta := metav1.ObjectMeta{Name: object.GetName(), Namespace: object.GetNamespace(), Labels: object.GetLabels(), Annotations: object.GetAnnotations()}
	s.checkObject(r, path, &metav1.TypeMeta{}, &meta, "", "")
	s.take(r, at(path, "metadata", "name"), kind.Kind, meta.Name)
	delete(object.Object, "metadata") // it may have been copied from a live object
	object.SetName(meta.Name)
	object.SetLabels(meta.Labels)
	object.SetAnnotations(meta.Annotations)
	if kind.Group == "" && strings.HasPrefix(kind.Kind, "PersistentVolume") {
		s.Data = append(s.Data, object)
	} else {
		s.Objects = append(s.Objects, object)
	}
}

func (s *Shaper) takeAll(r *report, path []string, objects []Object) {
	for _, object := range objects {
		s.take(r, path, cmp.Or(object.GetObjectKind().GroupVersionKind().Kind, reflect.TypeOf(object).Elem().Name()), object.GetName())
	}
}

// take refuses a second object of the same kind and name.
func (s *Shaper) take(r *report, path []string, kind, name string) {
	if s.taken[kind+" "+name] {
		r.fail(path, "the cluster already has a %s named %q", kind, name)
	}
	s.taken[kind+" "+name] = true
}
