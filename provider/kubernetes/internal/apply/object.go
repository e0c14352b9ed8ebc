package apply

import (
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Object is an object to apply, with the rules for applying it.
type Object struct {
	Kind Kind
	*unstructured.Unstructured
	// CreateOnly leaves the object alone once it exists, because its content is state and not configuration.
	CreateOnly bool
	// MustOwn makes it an error if an object of this name exists and is not the cluster's.
	// Without it, that object is used as it is.
	MustOwn bool
	// SkipIfMissing does not create the object if it is missing. It is for a Job that has already run.
	SkipIfMissing bool
}

// From converts an unstructured object, or a typed object of one of [Kinds].
// For a kind that is not among Kinds, the resource and the scope are guesses until discovery is asked.
func From(typed runtime.Object) *Object {
	body := map[string]any{}
	text, _ := json.Marshal(typed)
	_ = kjson.Unmarshal(text, &body)
	delete(body, "status")
	object := &Object{Kind: kindOf(typed), Unstructured: &unstructured.Unstructured{Object: body}}
	object.SetGroupVersionKind(object.Kind.GroupVersionKind())
	return object
}

// kindOf also goes by the name of the Go type, because a typed object usually has no apiVersion and kind set.
func kindOf(typed runtime.Object) Kind {
	declared := typed.GetObjectKind().GroupVersionKind()
	_, typeName, _ := strings.Cut(fmt.Sprintf("%T", typed), ".")
	for _, kind := range Kinds {
		if kind.Name == typeName || kind.GroupVersionKind() == declared {
			return kind
		}
	}
	guess, _ := meta.UnsafeGuessKindToResource(declared)
	return Kind{GroupVersionResource: guess, Name: declared.Kind}
}

// OwnedBy returns the owner references that make owner an object's controller. Unlike metav1.NewControllerRef, it
// does not make the object block the owner's deletion.
func OwnedBy(kind Kind, owner metav1.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{{
		APIVersion: kind.GroupVersion().String(),
		Kind:       kind.Name,
		Name:       owner.GetName(),
		UID:        owner.GetUID(),
		Controller: new(true),
	}}
}
