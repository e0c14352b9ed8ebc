package podnode

import (
	"encoding/json"
	"maps"
	"strings"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// A node's tags are stored as labels. If a tag is not a legal label, its exact key and value are stored as a JSON pair
// in an annotation with this prefix. Each such tag has its own annotation, so that writes of different tags
// never conflict.
const exactPrefix = "tag.podscale.io/"

func legalKey(key string) bool { return len(validation.IsQualifiedName(key)) == 0 }

// CheckTags refuses tags that could not be read back as they were given.
func CheckTags(tags map[string]string) error {
	for key, value := range tags {
		if key == "" || !utf8.ValidString(key) || !utf8.ValidString(value) {
			return provider.Errorf(provider.ErrInvalid,
				"tag %q: a tag needs a key, and both parts must be UTF-8 text", key)
		}
	}
	return nil
}

// TagPatch returns the labels and annotations that store tags. An annotation to delete has the value nil.
func TagPatch(tags map[string]string) (labels map[string]string, annotations map[string]*string) {
	labels, annotations = map[string]string{}, map[string]*string{}
	for key, value := range tags {
		var exact *string
		if legalKey(key) {
			labels[key] = names.LabelValue(value)
		}
		if label, ok := labels[key]; !ok || label != value {
			pair, _ := json.Marshal([2]string{key, value})
			exact = new(string(pair))
		}
		annotations[exactPrefix+names.Hash(key)] = exact
	}
	return labels, annotations
}

// SetTags stores tags on an object that has not been created yet.
func SetTags(object metav1.Object, tags map[string]string) {
	labels, annotations := map[string]string{}, map[string]string{}
	maps.Copy(labels, object.GetLabels())
	maps.Copy(annotations, object.GetAnnotations())
	newLabels, exact := TagPatch(tags)
	maps.Copy(labels, newLabels)
	for key, pair := range exact {
		if pair != nil {
			annotations[key] = *pair
		}
	}
	object.SetLabels(labels)
	if len(annotations) > 0 {
		object.SetAnnotations(annotations)
	}
}

// Tags returns an object's tags. The result may be the object's own map of labels, so the caller must not change it.
func Tags(object metav1.Object) map[string]string {
	labels := object.GetLabels()
	tags := labels
	copied := false
	for name, text := range object.GetAnnotations() {
		if !strings.HasPrefix(name, exactPrefix) {
			continue
		}
		var pair [2]string
		if err := json.Unmarshal([]byte(text), &pair); err != nil {
			continue
		}
		if legalKey(pair[0]) && labels[pair[0]] != names.LabelValue(pair[1]) {
			continue // The label was changed after the annotation was written, so the label wins.
		}
		if !copied {
			tags = make(map[string]string, len(labels)+1)
			maps.Copy(tags, labels)
			copied = true
		}
		tags[pair[0]] = pair[1]
	}
	return tags
}
