package settings

import (
	"cmp"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// PodNamePlaceholder stands for a node's pod name anywhere in a node_config.
const PodNamePlaceholder = "${RAY_POD_NAME}"

// allowPodName returns a validator that also accepts values that contain [PodNamePlaceholder].
func allowPodName(check validator) validator {
	return func(value string) []string { return check(strings.ReplaceAll(value, PodNamePlaceholder, "x")) }
}

var legalKey = regexp.MustCompile(`^[a-z]([a-z0-9_-]{0,38}[a-z0-9])?$`)

// checkKey checks the last key of a path, which becomes a part of object names. It reports whether the key is legal.
func checkKey(r *report, path []string) bool {
	key := path[len(path)-1]
	if legalKey.MatchString(key) {
		return true
	}
	r.fail(path,
		"%q is not allowed: a name has up to 40 lower-case letters, digits, '-' and '_', and starts with a letter", key)
	return false
}

// checkKind checks an object's kind and apiVersion, and fills them in, since a file may leave them out.
func checkKind(r *report, path []string, given *metav1.TypeMeta, version, kind string) {
	if cmp.Or(given.Kind, kind) != kind {
		r.fail(at(path, "kind"), "expected %s, found %q", kind, given.Kind)
	} else if cmp.Or(given.APIVersion, version) != version {
		r.fail(at(path, "apiVersion"), "expected %s, found %q", version, given.APIVersion)
	}
	*given = metav1.TypeMeta{APIVersion: version, Kind: kind}
}

// checkMetadata checks an object's namespace and labels, and puts the object in the cluster's namespace.
// It also drops the fields that the API server sets, in case the user copied the object from a live one.
func (p *Parsed) checkMetadata(r *report, path []string, meta *metav1.ObjectMeta) {
	p.checkNamespace(r, at(path, "metadata", "namespace"), meta.Namespace)
	checkLabels(r, at(path, "metadata", "labels"), meta.Labels)
	*meta = metav1.ObjectMeta{
		Name:         meta.Name,
		GenerateName: meta.GenerateName,
		Namespace:    p.Namespace,
		Labels:       meta.Labels,
		Annotations:  meta.Annotations,
		Finalizers:   meta.Finalizers,
	}
}

// checkNamespace accepts no namespace, the cluster's, or the provider block's, which -n may have overridden.
func (p *Parsed) checkNamespace(r *report, path []string, namespace string) {
	if namespace != "" && namespace != p.Namespace && namespace != p.Settings.Namespace {
		r.fail(path, "names the namespace %q, but the cluster is in %q; remove this key", namespace, p.Namespace)
	}
}

// checkName requires the object at a path to have a name. A nil validator accepts any name.
func checkName(r *report, path []string, kind, name string, check validator) {
	if name == "" {
		r.fail(at(path, "metadata", "name"), "a %s needs a name", kind)
	} else if check != nil {
		r.validate(at(path, "metadata", "name"), name, check)
	}
}

func checkLabels(r *report, path []string, labels map[string]string) {
	for key, value := range labels {
		r.validate(at(path, key), key, validation.IsQualifiedName)
		r.validate(at(path, key), value, allowPodName(validation.IsValidLabelValue))
	}
}

// objectKey identifies one of the cluster's objects.
type objectKey struct{ kind, name string }

// reserveName records that the cluster has an object of each kind under a name, and reports those it already had.
func (p *Parsed) reserveName(r *report, path []string, name string, kinds ...string) {
	for _, kind := range kinds {
		key := objectKey{kind: kind, name: name}
		if p.reserved[key] {
			r.fail(path, "the cluster already has a %s named %q", kind, name)
		}
		p.reserved[key] = true
	}
}
