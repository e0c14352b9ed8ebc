package apply

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
)

// Ownership says what a server-side apply does about a field that another manager has set to a different value.
type Ownership int

const (
	// FailOnConflict takes over no field.
	FailOnConflict Ownership = iota
	// TakeFromPodscale takes over fields only if podscale itself set all of them, as it does when it scales an object.
	// This is the rule for the user's own objects.
	TakeFromPodscale
	// TakeFromAnyone takes over every field. Use it only for an object that is known to be the cluster's.
	TakeFromAnyone
)

// Options adjusts [ServerSide].
type Options struct {
	Ownership Ownership
	DryRun    bool
	// Retry repeats a request that fails transiently. Leave it off if the caller retries from an earlier step.
	Retry bool
}

// ServerSide applies an object with podscale as the field manager, and returns the object that results.
func ServerSide(
	ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured, options Options,
) (*unstructured.Unstructured, error) {
	send := func(force bool) (*unstructured.Unstructured, error) {
		applyOptions := metav1.ApplyOptions{FieldManager: Manager, Force: force, DryRun: dryRunOption(options.DryRun)}
		request := func() (*unstructured.Unstructured, error) {
			return client.Apply(ctx, object.GetName(), object, applyOptions)
		}
		if options.Retry {
			return apierr.Fetch(ctx, request)
		}
		return request()
	}
	applied, err := send(options.Ownership == TakeFromAnyone)
	if options.Ownership == TakeFromPodscale && conflictsOnlyWithPodscale(err) {
		return send(true)
	}
	return applied, err
}

// conflictsOnlyWithPodscale reports whether an apply conflicts with no manager but podscale itself. That can happen
// because the API server counts podscale's patches and its applies as different managers.
func conflictsOnlyWithPodscale(err error) bool {
	status, ok := err.(apierrors.APIStatus)
	if !ok || !apierrors.IsConflict(err) || status.Status().Details == nil {
		return false
	}
	for _, cause := range status.Status().Details.Causes {
		if !strings.Contains(cause.Message, `"`+Manager+`"`) {
			return false
		}
	}
	return true
}
