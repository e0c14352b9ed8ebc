package settings

import (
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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podscale/podscale/internal/document"
)

// Object is a Kubernetes object, typed or unstructured.
type Object interface {
	metav1.Object
	runtime.Object
}

// commonKinds are the kinds that get extra checks, and for which a manifest may leave out apiVersion.
var commonKinds = map[string]struct {
	version   schema.GroupVersion
	empty     Object
	checkName validator
}{
	"ConfigMap":      {corev1.SchemeGroupVersion, &corev1.ConfigMap{}, validation.IsDNS1123Subdomain},
	"Secret":         {corev1.SchemeGroupVersion, &corev1.Secret{}, validation.IsDNS1123Subdomain},
	"Service":        {corev1.SchemeGroupVersion, &corev1.Service{}, validation.IsDNS1035Label},
	"ServiceAccount": {corev1.SchemeGroupVersion, &corev1.ServiceAccount{}, validation.IsDNS1123Subdomain},
	"Role":           {rbacv1.SchemeGroupVersion, &rbacv1.Role{}, nil},
	"RoleBinding":    {rbacv1.SchemeGroupVersion, &rbacv1.RoleBinding{}, nil},
	"Ingress":        {networkingv1.SchemeGroupVersion, &networkingv1.Ingress{}, validation.IsDNS1123Subdomain},
}

// readObjects checks the objects that the provider block contains in full, and adds them to p.
func (p *Parsed) readObjects(r *report) {
	if account := p.Settings.ServiceAccount; account != nil {
		p.addCommonObject(r, []string{"autoscaler_service_account"}, account)
	}
	if role := p.Settings.Role; role != nil {
		p.addCommonObject(r, []string{"autoscaler_role"}, role)
	}
	if binding := p.Settings.RoleBinding; binding != nil {
		p.addCommonObject(r, []string{"autoscaler_role_binding"}, binding)
	}
	for i := range p.Settings.Services {
		p.addCommonObject(r, []string{"services", strconv.Itoa(i)}, &p.Settings.Services[i])
	}
	for i, node := range p.Settings.Manifests {
		path := []string{"manifests", strconv.Itoa(i)}
		if object := newCommonObject(node); object != nil {
			r.decode(path, node, object)
			p.addCommonObject(r, path, object)
		} else if checkManifestKind(r, path, node) {
			p.addOtherManifest(r, path, node)
		}
	}
}

// newCommonObject returns an empty object of a manifest's kind, or nil if that is not one of commonKinds.
func newCommonObject(manifest *yaml.Node) Object {
	kind, found := commonKinds[document.Text(manifest, "kind")]
	if !found {
		return nil
	}
	// A custom resource may have the name of a built-in kind: Knative has a Service, for example.
	given, _ := schema.ParseGroupVersion(document.Text(manifest, "apiVersion"))
	if given.Group != "" && given.Group != kind.version.Group && builtinKinds()[given.Group] == nil {
		return nil
	}
	return kind.empty.DeepCopyObject().(Object)
}

// addCommonObject checks a typed object of one of commonKinds, and adds it to p.Objects.
func (p *Parsed) addCommonObject(r *report, path []string, object Object) {
	switch object := object.(type) {
	case *corev1.Secret:
		moveStringData(object)
	case *corev1.Service:
		p.checkSelector(r, path, object)
	case *rbacv1.RoleBinding:
		for i := range object.Subjects {
			if subject := &object.Subjects[i]; subject.Kind == rbacv1.ServiceAccountKind {
				p.checkNamespace(r, at(path, "subjects", strconv.Itoa(i), "namespace"), subject.Namespace)
				subject.Namespace = p.Namespace
			}
		}
	}
	kind := reflect.TypeOf(object).Elem().Name()
	meta := object.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
	checkKind(r, path, object.GetObjectKind().(*metav1.TypeMeta), commonKinds[kind].version.String(), kind)
	p.checkMetadata(r, path, meta)
	checkName(r, path, kind, meta.Name, commonKinds[kind].checkName)
	p.define(r, path, schema.GroupKind{Group: commonKinds[kind].version.Group, Kind: kind}, meta.Name)
	p.Objects = append(p.Objects, object)
}

// moveStringData moves a Secret's stringData to its data. The API server stores only data, so only that can be
// compared with the live Secret.
func moveStringData(secret *corev1.Secret) {
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

// addOtherManifest checks a manifest of any other kind, and adds it to p as an unstructured object.
func (p *Parsed) addOtherManifest(r *report, path []string, node *yaml.Node) {
	kind := schema.FromAPIVersionAndKind(document.Text(node, "apiVersion"), document.Text(node, "kind"))
	// A kind in checkedTypes is checked against its Go type. Of any other, only the metadata's type is known.
	goType := reflect.TypeFor[metav1.PartialObjectMetadata]()
	if typed, err := checkedTypes().New(kind); err == nil {
		goType = reflect.TypeOf(typed)
		r.decode(path, node, typed)
		if claim, isClaim := typed.(*corev1.PersistentVolumeClaim); isClaim {
			checkClaimClass(r, path, claim)
		}
	} else {
		r.failAll(document.CheckAmounts(node, path...))
	}
	object := &unstructured.Unstructured{}
	text, _ := json.Marshal(document.CoerceTo(node, goType))
	err := object.UnmarshalJSON(text)
	if kind.Version == "" || err != nil || object.GetName() == "" {
		r.fail(path, "an object needs apiVersion, kind and metadata.name")
		return
	}
	if kind.Kind == "Namespace" || kind.Kind == "CustomResourceDefinition" {
		r.fail(at(path, "kind"),
			"a %s cannot go with the cluster, since others' objects would go with it; apply it with kubectl", kind.Kind)
		return
	}
	meta := metav1.ObjectMeta{
		Name:        object.GetName(),
		Namespace:   object.GetNamespace(),
		Labels:      object.GetLabels(),
		Annotations: object.GetAnnotations(),
	}
	p.checkMetadata(r, path, &meta)
	p.define(r, path, kind.GroupKind(), meta.Name)

	// Drop the rest of the metadata, in case the user copied the manifest from a live object.
	delete(object.Object, "metadata")
	object.SetName(meta.Name)
	object.SetLabels(meta.Labels)
	object.SetAnnotations(meta.Annotations)
	if kind.Group == "" && strings.HasPrefix(kind.Kind, "PersistentVolume") {
		p.StorageManifests = append(p.StorageManifests, object)
	} else {
		p.Objects = append(p.Objects, object)
	}
}
