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

// A tag is a label. One that is no legal label is kept exactly, as a JSON pair, in an annotation
// of its own, so that writers of different tags never conflict.
const exactPrefix = "tag.podscale.io/"

func legalKey(key string) bool { return len(validation.IsQualifiedName(key)) == 0 }

// CheckTags refuses tags that could not be read back as they were given.
func CheckTags(tags map[string]string) error {
	for key, value := range tags {
		if key == "" || !utf8.ValidString(key) || !utf8.ValidString(value) {
			return provider.Errorf(provider.ErrInvalid, "tag %q: a tag needs a key, and both parts must be UTF-8 text", key)
		}
	}
	return nil
}

// TagPatch returns the labels and annotations that store tags. An annotation that must go is nil.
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

// SetTags stores tags on an object that is yet to be created.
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

// Tags reads an object's tags. The result may be the object's own map of labels.
func Tags(object metav1.Object) map[string]string {
	labels := object.GetLabels()
	tags, shared := labels, true
	for name, text := range object.GetAnnotations() {
		var pair [2]string
		if !strings.HasPrefix(name, exactPrefix) || json.Unmarshal([]byte(text), &pair) != nil {
			continue
		}
		if legalKey(pair[0]) && labels[pair[0]] != names.LabelValue(pair[1]) {
			continue // someone has changed the label since
		}
		if shared {
			tags, shared = make(map[string]string, len(labels)+1), false
			maps.Copy(tags, labels)
		}
		tags[pair[0]] = pair[1]
	}
	return tags
}
