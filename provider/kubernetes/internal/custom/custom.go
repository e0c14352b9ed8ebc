// Package custom manages any custom object, through discovery and the dynamic client.
package custom

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	clientset "k8s.io/client-go/kubernetes"
	"k8s.io/client-go/restmapper"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
)

// Client implements [provider.Objects] in one namespace.
type Client struct {
	Typed     clientset.Interface
	Dynamic   dynamic.Interface
	Namespace string
}

// resource is a kind that the server has.
type resource struct {
	dynamic.ResourceInterface
	kind schema.GroupKind
}

// NoCRD says that a kind is not installed.
func NoCRD(kind string) error {
	return provider.Errorf(provider.ErrNotFound, "the CRD for %s is missing from this Kubernetes cluster; install it with its operator, or run the manifest as plain pods with `podscale up`", kind)
}

// mapper asks anew for each call, since CRDs come and go.
func (c Client) mapper() meta.RESTMapper {
	discovery := memory.NewMemCacheClient(c.Typed.Discovery())
	return restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(discovery), discovery, nil)
}

func (c Client) resourceOf(mapper meta.RESTMapper, kind schema.GroupVersionKind) (resource, error) {
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	switch {
	case meta.IsNoMatchError(err):
		return resource{}, NoCRD(kind.Kind + " in " + kind.GroupVersion().String())
	case err != nil:
		return resource{}, apierr.Wrap(err, "looking for the kind %s", kind.Kind)
	case mapping.Scope.Name() == meta.RESTScopeNameRoot:
		return resource{c.Dynamic.Resource(mapping.Resource), kind.GroupKind()}, nil
	}
	return resource{c.Dynamic.Resource(mapping.Resource).Namespace(c.Namespace), kind.GroupKind()}, nil
}

func (c Client) find(name string) (resource, error) {
	mapper := c.mapper()
	kind, err := mapper.KindFor(schema.ParseGroupResource(strings.ToLower(name)).WithVersion(""))
	switch {
	case meta.IsNoMatchError(err):
		return resource{}, NoCRD(name)
	case meta.IsAmbiguousError(err):
		return resource{}, provider.Errorf(provider.ErrInvalid, "%w; add the group, as in KIND.GROUP", err)
	case err != nil:
		return resource{}, apierr.Wrap(err, "looking for the kind %s", name)
	}
	return c.resourceOf(mapper, kind)
}

func (r resource) describe(name string) string { return strings.ToLower(r.kind.Kind) + "/" + name }

func (r resource) get(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	object, err := apierr.Fetch(ctx, func() (*unstructured.Unstructured, error) { return r.Get(ctx, name, metav1.GetOptions{}) })
	return object, apierr.Wrap(err, "reading %s", r.describe(name))
}

func publicForm(object *unstructured.Unstructured) provider.Object {
	object.SetManagedFields(nil)
	body, _ := object.MarshalJSON()
	return provider.Object{
		ObjectRef: provider.ObjectRef{Kind: object.GetKind(), Name: object.GetName()}, Created: object.GetCreationTimestamp().UTC(), State: statusOf(object).word(), Body: body,
	}
}

// GetObject implements [provider.Objects].
func (c Client) GetObject(ctx context.Context, ref provider.ObjectRef) (provider.Object, error) {
	r, err := c.find(ref.Kind)
	if err != nil {
		return provider.Object{}, err
	}
	object, err := r.get(ctx, ref.Name)
	if err != nil {
		return provider.Object{}, err
	}
	return publicForm(object), nil
}

// ListObjects implements [provider.Objects].
func (c Client) ListObjects(ctx context.Context, kind, selector string) ([]provider.Object, error) {
	r, err := c.find(kind)
	if err != nil {
		return nil, err
	}
	list, err := apierr.Fetch(ctx, func() (*unstructured.UnstructuredList, error) {
		return r.List(ctx, metav1.ListOptions{LabelSelector: selector})
	})
	if err != nil {
		return nil, apierr.Wrap(err, "listing %s", kind)
	}
	var objects []provider.Object
	for i := range list.Items {
		objects = append(objects, publicForm(&list.Items[i]))
	}
	return objects, nil
}

// DeleteObject implements [provider.Objects].
func (c Client) DeleteObject(ctx context.Context, ref provider.ObjectRef, options provider.ObjectOptions) error {
	r, err := c.find(ref.Kind)
	if err != nil {
		return err
	}
	err = apierr.Retry(ctx, apierr.IsTransient, func() error {
		return r.Delete(ctx, ref.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return apierr.Wrap(err, "deleting %s", r.describe(ref.Name))
	} else if !options.Wait {
		return nil
	}
	return c.awaitGone(ctx, r, ref.Name)
}

// ApplyObjects implements [provider.Objects]. It takes over no field that another manager has set otherwise.
func (c Client) ApplyObjects(ctx context.Context, manifests []byte, options provider.ObjectOptions) ([]provider.Change, error) {
	objects, err := c.parse(manifests)
	if err != nil {
		return nil, err
	}
	mapper, resources := c.mapper(), make([]resource, len(objects))
	for i, object := range objects {
		if resources[i], err = c.resourceOf(mapper, object.GroupVersionKind()); err == nil {
			_, err = resources[i].apply(ctx, object, metav1.DryRunAll)
		}
		if err != nil {
			return nil, err
		}
	}
	var changes []provider.Change
	for i, object := range objects {
		action, err := resources[i].apply(ctx, object)
		if err != nil {
			return changes, err
		}
		changes = append(changes, provider.Change{Kind: object.GetKind(), Name: object.GetName(), Action: action})
	}
	for i, object := range objects {
		if options.Wait && err == nil {
			err = c.awaitReady(ctx, resources[i], object.GetName())
		}
	}
	return changes, err
}

func (r resource) apply(ctx context.Context, object *unstructured.Unstructured, dryRun ...string) (provider.Action, error) {
	before, _ := r.get(ctx, object.GetName())
	applyAs := func(force bool) (*unstructured.Unstructured, error) {
		return apierr.Fetch(ctx, func() (*unstructured.Unstructured, error) {
			return r.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: apply.Manager, DryRun: dryRun, Force: force})
		})
	}
	after, err := applyAs(false)
	if onlyOurs(err) {
		after, err = applyAs(true)
	}
	switch {
	case err != nil:
		return "", apierr.Wrap(err, "applying %s", r.describe(object.GetName()))
	case before == nil:
		return provider.Created, nil
	}
	return map[bool]provider.Action{true: provider.Unchanged, false: provider.Changed}[apply.Alike(before, after)], nil
}

// onlyOurs reports a conflict with nobody but podscale's own scale calls.
func onlyOurs(err error) bool {
	status, ok := err.(apierrors.APIStatus)
	if !ok || !apierrors.IsConflict(err) || status.Status().Details == nil {
		return false
	}
	for _, cause := range status.Status().Details.Causes {
		if !strings.Contains(cause.Message, `"`+apply.Manager+`"`) {
			return false
		}
	}
	return true
}

func (c Client) parse(manifests []byte) ([]*unstructured.Unstructured, error) {
	invalid := func(line int, format string, args ...any) error {
		return provider.Errorf(provider.ErrInvalid, "line %d: %s", max(line, 1), fmt.Sprintf(format, args...))
	}
	if len(manifests) > document.MaxBytes {
		return nil, provider.Errorf(provider.ErrInvalid, "the manifests are past the limit of 1 MiB")
	}
	text, problems := document.Normalize(manifests)
	documents, more := document.Parse(text)
	for _, problem := range append(problems, more...) {
		return nil, invalid(problem.Line, "%s", problem.Message)
	}
	var objects []*unstructured.Unstructured
	for _, root := range documents {
		body, _ := document.Plain(root).(map[string]any)
		object := &unstructured.Unstructured{Object: body}
		if object.GetAPIVersion() == "" || object.GetKind() == "" || object.GetName() == "" {
			return nil, invalid(root.Line, "an object needs apiVersion, kind and metadata.name")
		}
		if named := cmp.Or(object.GetNamespace(), c.Namespace); named != c.Namespace {
			return nil, invalid(root.Line, "%s names the namespace %q, not %q; pass -n %[2]s", object.GetName(), named, c.Namespace)
		}
		object.SetManagedFields(nil)
		objects = append(objects, object)
	}
	if len(objects) == 0 {
		return nil, provider.Errorf(provider.ErrInvalid, "there is no object to apply")
	}
	return objects, nil
}
