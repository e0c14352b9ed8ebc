package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
)

// rehearse has the server judge every object in a dry run. It returns what would happen to all but the samples.
func rehearse(ctx context.Context, c *connection, objects, samples []*apply.Object, namespaceExists bool) ([]provider.Change, error) {
	applier := c.applier
	applier.DryRun = true
	if !namespaceExists { // the server judges nothing in a namespace that is not there
		applier.Namespace = metav1.NamespaceDefault
	}
	var changes []provider.Change
	var errs []error
	for i, object := range slices.Concat(objects, samples) {
		sample := i >= len(objects)
		trial := &apply.Object{
			Kind: object.Kind, Unstructured: object.DeepCopy(), SkipIfMissing: object.SkipIfMissing,
			CreateOnly: object.CreateOnly || sample || !namespaceExists, MustOwn: object.MustOwn && namespaceExists,
		}
		// Admission refuses a pod that names what is still to be made.
		for field, kind := range map[string]string{"serviceAccountName": apply.ServiceAccount.Name, "priorityClassName": "PriorityClass", "runtimeClassName": "RuntimeClass"} {
			name, _, _ := unstructured.NestedString(trial.Object, "spec", field)
			if !namespaceExists || slices.Contains(changes, provider.Change{Kind: kind, Name: name, Action: provider.Created}) {
				unstructured.RemoveNestedField(trial.Object, "spec", field)
			}
		}
		change, _, err := applier.Apply(ctx, trial)
		if err != nil && isData(object) && change.Action == provider.Changed {
			err = fmt.Errorf("%w; stored data is never replaced: undo the change, give the volume another name, or remove it with `podscale down --volumes`", err)
		}
		switch {
		case err == nil:
		case errors.Is(err, provider.ErrUnavailable):
			return nil, err
		case errors.Is(err, provider.ErrInvalid):
			errs = append(errs, err)
		case !namespaceExists && !object.Kind.ClusterWide: // the stand-in namespace's policies and quotas are not the cluster's
		case sample && errors.Is(err, provider.ErrNoCapacity): // the autoscaler's to deal with
		case object.Kind.Group == apply.Role.Group && errors.Is(err, provider.ErrNotFound): // a binding whose role is still to be made
		default:
			errs = append(errs, err)
		}
		if !namespaceExists {
			change.Action = provider.Created
		}
		if !sample {
			changes = append(changes, change)
		}
	}
	return changes, errors.Join(errs...)
}
