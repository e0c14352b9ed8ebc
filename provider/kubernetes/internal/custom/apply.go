package custom

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
)

// ApplyObjects implements [provider.Objects]. It never takes over a field that another manager has set to a different
// value.
func (o *Objects) ApplyObjects(
	ctx context.Context, manifests []byte, options provider.ObjectOptions,
) ([]provider.Change, error) {
	client, err := o.connector.ForNamespace()
	if err != nil {
		return nil, err
	}
	objects, err := parseManifests(manifests, client.Namespace)
	if err != nil {
		return nil, err
	}
	// Nothing is written until the API server has accepted every object in a dry run.
	mapper := client.NewMapper()
	kinds := make([]kindClient, len(objects))
	for i, object := range objects {
		kinds[i], err = newKindClient(client, mapper, object.GroupVersionKind())
		if err != nil {
			return nil, err
		}
		if _, err := kinds[i].apply(ctx, object, true); err != nil {
			return nil, err
		}
	}
	var changes []provider.Change
	for i, object := range objects {
		action, err := kinds[i].apply(ctx, object, false)
		if err != nil {
			return changes, err
		}
		changes = append(changes, provider.Change{Kind: object.GetKind(), Name: object.GetName(), Action: action})
	}
	if !options.Wait {
		return changes, nil
	}
	for i, object := range objects {
		if err := kinds[i].awaitReady(ctx, object.GetName()); err != nil {
			return changes, err
		}
	}
	return changes, nil
}

func (k kindClient) apply(
	ctx context.Context, object *unstructured.Unstructured, dryRun bool,
) (provider.Action, error) {
	before, _ := k.get(ctx, object.GetName())
	options := apply.Options{Ownership: apply.TakeFromPodscale, DryRun: dryRun, Retry: true}
	after, err := apply.ServerSide(ctx, k, object, options)
	switch {
	case err != nil:
		return "", apierr.Wrap(err, "applying %s", k.describe(object.GetName()))
	case before == nil:
		return provider.Created, nil
	case apply.Equivalent(before, after):
		return provider.Unchanged, nil
	}
	return provider.Changed, nil
}

// parseManifests reads a YAML stream of objects, none of which may name another namespace.
func parseManifests(manifests []byte, namespace string) ([]*unstructured.Unstructured, error) {
	invalid := func(line int, format string, args ...any) error {
		return provider.Errorf(provider.ErrInvalid, "line %d: %s", max(line, 1), fmt.Sprintf(format, args...))
	}
	if len(manifests) > document.MaxBytes {
		return nil, provider.Errorf(provider.ErrInvalid, "the manifests are past the limit of 1 MiB")
	}
	text, textProblems := document.Normalize(manifests)
	documents, syntaxProblems := document.Parse(text)
	if problems := slices.Concat(textProblems, syntaxProblems); len(problems) > 0 {
		return nil, invalid(problems[0].Line, "%s", problems[0].Message)
	}
	var objects []*unstructured.Unstructured
	for _, root := range documents {
		if problems := document.CheckAmounts(root); len(problems) > 0 {
			return nil, invalid(problems[0].Line, "%s", problems[0].Message)
		}
		body, _ := document.Plain(root).(map[string]any)
		object := &unstructured.Unstructured{Object: body}
		if object.GetAPIVersion() == "" || object.GetKind() == "" || object.GetName() == "" {
			return nil, invalid(root.Line, "an object needs apiVersion, kind and metadata.name")
		}
		if named := object.GetNamespace(); named != "" && named != namespace {
			return nil, invalid(root.Line,
				"%s names the namespace %q, not %q; pass -n %[2]s", object.GetName(), named, namespace)
		}
		object.SetManagedFields(nil)
		objects = append(objects, object)
	}
	if len(objects) == 0 {
		return nil, provider.Errorf(provider.ErrInvalid, "there is no object to apply")
	}
	return objects, nil
}
