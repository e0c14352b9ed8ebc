package provider

import (
	"context"
	"encoding/json"
	"time"
)

// Objects manages custom objects, such as a RayCluster. These are the user's, and belong to no cluster.
// A kind that the back end does not know gives [ErrNotFound].
type Objects interface {
	// ApplyObjects makes or updates the objects of a YAML stream, if the back end accepts them all.
	ApplyObjects(ctx context.Context, manifests []byte, options ObjectOptions) ([]Change, error)
	GetObject(ctx context.Context, ref ObjectRef) (Object, error)
	// ListObjects returns the objects of a kind that a label selector matches, by name.
	ListObjects(ctx context.Context, kind, selector string) ([]Object, error)
	// ScaleObject sets the replicas of an object, or of one of its groups. An object with one group needs none named.
	ScaleObject(ctx context.Context, ref ObjectRef, group string, replicas int, options ObjectOptions) error
	// DeleteObject removes an object. That it is gone already is no error.
	DeleteObject(ctx context.Context, ref ObjectRef, options ObjectOptions) error
}

// ObjectRef names an object. Kind is in any form that kubectl takes, such as RayCluster or rayclusters.ray.io.
type ObjectRef struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// ObjectOptions adjusts a write of an object.
type ObjectOptions struct {
	// Wait returns only when the object's operator has carried the change out.
	Wait bool
}

// Object is a custom object.
type Object struct {
	ObjectRef
	Created time.Time
	// State is what its status says, in a word, if it says anything.
	State string
	Body  json.RawMessage
}
