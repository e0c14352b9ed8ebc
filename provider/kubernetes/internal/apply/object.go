package apply

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Object is an object to write.
type Object struct {
	Kind Kind
	*unstructured.Unstructured
	// CreateOnly leaves an object alone once it exists: its content is state, not configuration.
	CreateOnly bool
	// MustOwn says that a stranger's object of the same name cannot stand in for this one.
	MustOwn bool
	// SkipIfMissing says that it has done its work before, so it is not made again if it is gone.
	SkipIfMissing bool
}

// From converts a typed object of one of [Kinds], or an unstructured one. This is the one place where types become maps.
// Where any other kind is served is only a guess, until discovery has been asked.
func From(typed runtime.Object) *Object {
	given := typed.GetObjectKind().GroupVersionKind()
	_, typeName, _ := strings.Cut(fmt.Sprintf("%T", typed), ".")
	guess, _ := meta.UnsafeGuessKindToResource(given)
	k := Kind{GroupVersionResource: guess, Name: given.Kind}
	if i := slices.IndexFunc(Kinds, func(k Kind) bool { return k.Name == typeName || k.GroupVersionKind() == given }); i >= 0 {
		k = Kinds[i]
	}
	body := map[string]any{}
	text, _ := json.Marshal(typed)
	_ = kjson.Unmarshal(text, &body)
	delete(body, "status")
	object := &Object{Kind: k, Unstructured: &unstructured.Unstructured{Object: body}}
	object.SetGroupVersionKind(k.GroupVersionKind())
	return object
}
